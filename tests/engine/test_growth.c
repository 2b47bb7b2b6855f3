/* Work that must not grow faster than its job, counted instead of timed. */
#include "engine/db.h"
#include "tests/engine/rig.h"

#define STATEMENTS 3000
#define LATE_RUNS 4

static size_t allocations;

static bool count_allocation(void)
{
    allocations++;
    return false;
}

static void a_rollback_does_not_index_the_earlier_writes_again(void **state)
{
    rig r;
    rig_start_in(&r, *state, (fydb_options){0});
    rig_put(&r, "kept", "0");
    fydb_txn *txn = rig_begin(&r, FYDB_SERIALIZABLE);
    fydb_slice value;
    fy_memory_should_fail = count_allocation;
    for (size_t i = 0; i < STATEMENTS; i++) {
        fydb_slice number = {&i, sizeof i};
        fydb_savepoint savepoint;
        assert_ok(fydb_txn_put(txn, r.index, TEXT("last"), number));
        assert_ok(fydb_txn_savepoint(txn, &savepoint));
        assert_ok(fydb_txn_delete(txn, r.index, TEXT("last")));
        assert_ok(fydb_txn_put(txn, r.index, TEXT("kept"), number));
        assert_ok(fydb_txn_put(txn, r.index, number, number));
        assert_ok(fydb_txn_get(txn, r.index, number, &value));
        assert_ok(fydb_txn_rollback(txn, savepoint));
        assert_ok(fydb_txn_release(txn, savepoint));
        assert_status(FYDB_NOT_FOUND, fydb_txn_get(txn, r.index, number, &value));
        assert_ok(fydb_txn_get(txn, r.index, TEXT("last"), &value));
        assert_slice(number, value);
    }
    fy_memory_should_fail = NULL;
    assert_in_range(allocations, 1, STATEMENTS / 10);
    assert_ok(fydb_txn_put(txn, r.index, TEXT("last"), TEXT("1")));
    assert_string_equal(rig_seen_in(txn, r.index), "kept=0 last=1");
    rig_commit(txn);
    assert_contents(&r, FYDB_LATEST, "kept=0 last=1");
    rig_finish(&r);
}

static const rig *compacted;

static void add_run(const rig *r, size_t number)
{
    char key[32];
    snprintf(key, sizeof key, "%zu", number);
    rig_put(r, key, "v");
    rig_put(r, "z", key);
    assert_ok(fy_db_step(r->db, FY_WORK_SEAL));
    assert_ok(fy_db_step(r->db, FY_WORK_OVERFLOW));
}

/* Does what other threads could, while the compaction is syncing its first file. */
static int sync_beside_other_work(const fy_env *env, int file)
{
    const rig *r = compacted;
    if (r != NULL && r->db->merges[FY_FOREGROUND_MERGE].stepping) {
        compacted = NULL;
        uint64_t runs = rig_stats(r).current_runs;
        for (size_t i = 0; i < LATE_RUNS; i++)
            add_run(r, runs + i);
        assert_ok(fy_db_step(r->db, FY_WORK_MERGE));
        assert_int_equal(rig_stats(r).current_runs, runs + 1);
    }
    return fy_env_system(false)->sync(env, file);
}

static void runs_that_come_during_a_compaction_are_merged_meanwhile(void **state)
{
    fy_env env = *fy_env_system(false);
    env.sync = sync_beside_other_work;
    rig r = {0};
    assert_ok(fy_db_open(&env, *state, NULL, FY_STEPPED, &r.db));
    assert_ok(fydb_index_open(r.db, "main", FYDB_CREATE, &r.index));
    add_run(&r, 0);
    add_run(&r, 1);
    compacted = &r;
    assert_ok(fydb_compact(r.db));
    assert_null(compacted);
    assert_int_equal(rig_stats(&r).current_runs, 2);
    assert_contents(&r, FYDB_LATEST, "0=v 1=v 2=v 3=v 4=v 5=v z=5");
    assert_string_equal(rig_history(&r, "z"), "5 4 3 2 1 0");
    rig_finish(&r);
}

static void a_retired_state_goes_with_the_last_of_its_views(void **state)
{
    rig *r = *state;
    fydb_view *views[101];
    for (size_t i = 0; i < FY_COUNT(views); i++)
        views[i] = rig_view(r, FYDB_LATEST);
    rig_overflow(r);
    for (size_t i = 0; i < FY_COUNT(views); i++) {
        fydb_holders holders;
        assert_ok(fydb_erase_finish(r->db, &holders));
        assert_int_equal(holders.open_views, FY_COUNT(views) - i);
        assert_non_null(r->db->retired);
        fydb_view_close(views[i * 37 % FY_COUNT(views)]);
    }
    assert_null(r->db->retired);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_folder(a_rollback_does_not_index_the_earlier_writes_again),
        test_in_folder(runs_that_come_during_a_compaction_are_merged_meanwhile),
        test_on_rig(a_retired_state_goes_with_the_last_of_its_views),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
