/* Many threads on one database. Most telling under ThreadSanitizer. */
#include "tests/engine/bank.h"
#include "tests/engine/rig.h"

#include <stdatomic.h>
#include <unistd.h>

#define TRANSFERS 400

static uint64_t rounds = 60;

typedef struct {
    bank bank;
    atomic_bool done;
    atomic_size_t next_teller;
    _Atomic uint64_t acknowledged[BANK_TELLERS], synced[BANK_TELLERS];
    size_t transfers; /* that each teller attempts */
    bool may_fail;
} branch;

typedef void *thread_job(void *context);

static void start_threads(pthread_t *threads, size_t count, thread_job *job, void *context)
{
    for (size_t i = 0; i < count; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, job, context), 0);
}

static void join_threads(pthread_t *threads, size_t count)
{
    for (size_t i = 0; i < count; i++)
        assert_int_equal(pthread_join(threads[i], NULL), 0);
}

/* Where faults are injected, refusals are expected. False for those. */
static bool went_well(const branch *shared, fydb_status status)
{
    if (shared->may_fail && (status == FYDB_IO || status == FYDB_FULL || status == FYDB_NO_MEMORY))
        return false;
    REQUIRE_OK(status);
    return true;
}

static void *tell(void *context)
{
    branch *shared = context;
    size_t teller = shared->next_teller++;
    uint64_t random = teller;
    for (size_t i = 0; i < shared->transfers; i++) {
        uint64_t number;
        fydb_durability durability = (fydb_durability)test_random_below(&random, 3);
        fydb_status status = bank_transfer(&shared->bank, teller, &random, durability, &number);
        if (!went_well(shared, status) && status == FYDB_IO)
            break;
        if (status != FYDB_OK)
            continue;
        FY_ASSERT(number == shared->acknowledged[teller] + 1);
        shared->acknowledged[teller] = number;
        if (durability == FYDB_SYNC)
            shared->synced[teller] = number;
    }
    return NULL;
}

/* Each view has all that was acknowledged before it, and the past reads the same again. */
static void *audit(void *context)
{
    branch *shared = context;
    fydb_view *old = NULL;
    bank_counts old_counts = {0};
    for (size_t round = 0; !shared->done; round++) {
        bank_counts before;
        for (size_t teller = 0; teller < BANK_TELLERS; teller++)
            before.transfers[teller] = shared->acknowledged[teller];
        fydb_view *view;
        REQUIRE_OK(fydb_view_open(shared->bank.db, FYDB_LATEST, &view));
        bank_counts counts = bank_audit(&shared->bank, view);
        for (size_t teller = 0; teller < BANK_TELLERS; teller++)
            FY_ASSERT(counts.transfers[teller] >= before.transfers[teller]);
        if (round % 50 == 0) {
            fydb_view_close(old);
            old = view;
            old_counts = counts;
            continue;
        }
        fydb_view_close(view);
        counts = bank_audit(&shared->bank, old);
        FY_ASSERT(memcmp(&counts, &old_counts, sizeof counts) == 0);
        fydb_status status = fydb_view_open(shared->bank.db, fydb_view_time(old), &view);
        if (status != FYDB_RELEASED) {
            REQUIRE_OK(status);
            counts = bank_audit(&shared->bank, view);
            FY_ASSERT(memcmp(&counts, &old_counts, sizeof counts) == 0);
        }
        fydb_view_close(view);
        usleep(200);
    }
    fydb_view_close(old);
    return NULL;
}

static void *administer(void *context)
{
    branch *shared = context;
    fydb *db = shared->bank.db;
    for (size_t round = 0; !shared->done; round++) {
        char name[32];
        fydb_index *index;
        fydb_stats stats;
        fydb_time tagged;
        snprintf(name, sizeof name, "round %zu", round);
        REQUIRE_OK(fydb_tag_create(db, name, FYDB_LATEST, &tagged));
        REQUIRE_OK(fydb_index_open(db, name, FYDB_CREATE, &index));
        REQUIRE_OK(fydb_put(index, TEXT("key"), TEXT("value"), FYDB_MEMORY, NULL));
        REQUIRE_OK(fydb_get_stats(db, &stats));
        REQUIRE_OK(round % 2 == 0 ? fydb_erase(index, TEXT("key"), NULL) : fydb_sync(db));
        REQUIRE_OK(round % 3 == 2 ? fydb_release(db, stats.last_commit) : fydb_compact(db));
        bank_audit_at(&shared->bank, tagged);
        REQUIRE_OK(fydb_tag_delete(db, name));
        usleep(20000);
    }
    return NULL;
}

static void tellers_auditors_and_administration_run_together(void **state)
{
    branch shared = {.transfers = TRANSFERS};
    fydb_options options = bank_options();
    fydb *db;
    assert_ok(fydb_open(*state, &options, &db));
    assert_ok(bank_attach(&shared.bank, db));
    pthread_t tellers[BANK_TELLERS];
    pthread_t others[3];
    start_threads(tellers, BANK_TELLERS, tell, &shared);
    start_threads(others, 2, audit, &shared);
    start_threads(others + 2, 1, administer, &shared);
    join_threads(tellers, BANK_TELLERS);
    shared.done = true;
    join_threads(others, FY_COUNT(others));
    assert_ok(fydb_close(db));

    assert_ok(fydb_open(*state, &options, &db));
    assert_ok(bank_attach(&shared.bank, db));
    bank_counts counts = bank_audit_at(&shared.bank, FYDB_LATEST);
    for (size_t teller = 0; teller < BANK_TELLERS; teller++)
        assert_int_equal(counts.transfers[teller], TRANSFERS);
    assert_ok(fydb_close(db));
}

/* ---- Faults. Threads make these unrepeatable, but only they have group commits and background
 * work in flight at a fault. ---- */

static void *churn(void *context)
{
    branch *shared = context;
    for (size_t round = 0; !shared->done; round++) {
        went_well(shared, round % 2 == 0 ? fydb_compact(shared->bank.db)
                                         : fydb_erase(shared->bank.receipts, TEXT("none"), NULL));
        usleep(3000);
    }
    return NULL;
}

static sim_disk *open_branch(branch *shared, uint64_t seed)
{
    sim_disk *disk = sim_disk_create(seed, RIG_SECTOR_BYTES);
    disk->short_transfers = true;
    disk->linked_syncs = seed % 2 == 0;
    fydb_options options = bank_options();
    fydb *db;
    assert_ok(fy_db_open(&disk->writer.env, SIM_DIR, &options, FY_THREADED, &db));
    assert_ok(bank_attach(&shared->bank, db));
    return disk;
}

static void run_branch(branch *shared)
{
    pthread_t tellers[BANK_TELLERS];
    pthread_t churner;
    shared->next_teller = 0;
    shared->done = false;
    start_threads(tellers, BANK_TELLERS, tell, shared);
    start_threads(&churner, 1, churn, shared);
    join_threads(tellers, BANK_TELLERS);
    shared->done = true;
    join_threads(&churner, 1);
}

/* Each teller may have had so many transfers in doubt. */
static void check_after_power_cut(branch *shared, sim_disk *disk, uint64_t doubtful)
{
    fydb *db;
    fydb_options options = bank_options();
    sim_disk_restart(disk, SIM_POWER_CUT);
    assert_ok(fy_db_open(&disk->writer.env, SIM_DIR, &options, FY_STEPPED, &db));
    assert_ok(bank_attach(&shared->bank, db));
    bank_counts counts = bank_audit_at(&shared->bank, FYDB_LATEST);
    for (size_t teller = 0; teller < BANK_TELLERS; teller++)
        assert_in_range(counts.transfers[teller], shared->synced[teller],
                        shared->acknowledged[teller] + doubtful);
    assert_ok(fydb_close(db));
    sim_disk_destroy(disk);
}

static void concurrent_commits_are_acknowledged_only_once_synced(void **state)
{
    for (uint64_t seed = 0; seed < rounds; seed++) {
        branch shared = {.transfers = TRANSFERS, .may_fail = true};
        sim_disk *disk = open_branch(&shared, seed);
        sim_fault in_journal = {SIM_CALL_SYNC | SIM_CALL_WRITE, ".journal", seed * 13 % 800,
                                seed % 3 > 0};
        sim_fault elsewhere = {SIM_CALL_ANY & ~SIM_CALL_REMOVE,
                               seed % 8 == 1 ? FY_TEMPORARY_NAME : ".segment", seed % 11,
                               seed % 3 > 0};
        pthread_mutex_lock(&disk->mutex);
        disk->fault = seed % 4 == 1 ? elsewhere : in_journal;
        pthread_mutex_unlock(&disk->mutex);
        run_branch(&shared);
        assert_status(FYDB_IO, fydb_close(shared.bank.db));
        check_after_power_cut(&shared, disk, 1);
    }
}

static atomic_bool starving;
static atomic_uint allocations;

static bool now_and_then(void)
{
    return starving && allocations++ % 97 == 0;
}

static void set_room(sim_disk *disk, uint64_t room)
{
    pthread_mutex_lock(&disk->mutex);
    disk->room = room;
    pthread_mutex_unlock(&disk->mutex);
}

static void work_resumes_after_a_lack_of_room_and_memory(void **state)
{
    fy_memory_should_fail = now_and_then;
    for (uint64_t seed = 0; seed < rounds / 10; seed++) {
        branch shared = {.transfers = 100, .may_fail = true};
        sim_disk *disk = open_branch(&shared, seed);
        set_room(disk, seed % 8 * 20 * FY_KIB);
        starving = seed % 2 == 1;
        run_branch(&shared);
        starving = shared.may_fail = false;
        set_room(disk, SIM_AMPLE_ROOM);
        run_branch(&shared);
        assert_ok(fydb_close(shared.bank.db));
        for (size_t teller = 0; teller < BANK_TELLERS; teller++)
            shared.synced[teller] = shared.acknowledged[teller];
        check_after_power_cut(&shared, disk, 0);
    }
    fy_memory_should_fail = NULL;
}

/* ---- Single writes ---- */

#define WRITES 3000

typedef struct {
    rig rig;
    atomic_uint next_thread;
} counter;

static void increment(const rig *r)
{
    fydb_status status = FYDB_CONFLICT;
    while (status == FYDB_CONFLICT) {
        fydb_view *view;
        fydb_version version;
        REQUIRE_OK(fydb_view_open(r->db, FYDB_LATEST, &view));
        REQUIRE_OK(fydb_get_version(view, r->index, TEXT("counter"), &version));
        uint64_t next = fy_load64(version.value.data) + 1;
        fydb_view_close(view);
        status = fydb_put_if(r->index, TEXT("counter"), (fydb_slice){&next, sizeof next},
                             version.time, FYDB_WRITE, NULL);
    }
    REQUIRE_OK(status);
}

/* Random keys split the tree's nodes under the other threads' lookups and scans. */
static void *insert_and_count(void *context)
{
    counter *shared = context;
    const rig *r = &shared->rig;
    uint64_t random = (uint64_t)shared->next_thread++ << 32;
    fydb_time last = FYDB_EARLIEST;
    for (size_t i = 0; i < WRITES; i++) {
        uint64_t number = test_random(&random);
        fydb_slice own = {&number, sizeof number};
        fydb_time time;
        REQUIRE_OK(fydb_put(r->index, own, own, i % 100 == 0 ? FYDB_SYNC : FYDB_MEMORY, &time));
        FY_ASSERT(time > last);
        last = time;
        fydb_view *view;
        fydb_cursor *cursor;
        fydb_slice key;
        fydb_slice value;
        REQUIRE_OK(fydb_view_open(r->db, FYDB_LATEST, &view));
        REQUIRE_OK(fydb_get(view, r->index, own, &value));
        REQUIRE_OK(fydb_cursor_open(view, r->index, &cursor));
        REQUIRE_OK(fydb_cursor_seek(cursor, own));
        REQUIRE_OK(fydb_cursor_next(cursor, &key, &value));
        FY_ASSERT(fy_slice_equal(key, own) && fy_slice_equal(value, own));
        fydb_cursor_close(cursor);
        fydb_view_close(view);
        if (i % 10 == 0)
            increment(r);
    }
    return NULL;
}

static void threads_read_their_own_writes_and_lose_no_increment(void **state)
{
    counter shared = {0};
    rig *r = &shared.rig;
    rig_start_in(r, *state, (fydb_options){.journal_bytes = 256 * FY_KIB});
    uint64_t zero = 0;
    assert_ok(
        fydb_put(r->index, TEXT("counter"), (fydb_slice){&zero, sizeof zero}, FYDB_SYNC, NULL));
    pthread_t threads[6];
    start_threads(threads, FY_COUNT(threads), insert_and_count, &shared);
    join_threads(threads, FY_COUNT(threads));
    assert_ok(fydb_compact(r->db));
    assert_int_equal(rig_stats(r).current_versions, FY_COUNT(threads) * WRITES + 1);
    fydb_view *view = rig_view(r, FYDB_LATEST);
    fydb_slice value;
    assert_ok(fydb_get(view, r->index, TEXT("counter"), &value));
    assert_int_equal(fy_load64(value.data), FY_COUNT(threads) * WRITES / 10);
    fydb_view_close(view);
    rig_finish(r);
}

static void *open_view(void *context)
{
    fydb_view *view;
    REQUIRE_OK(fydb_view_open(((const rig *)context)->db, FYDB_LATEST, &view));
    return view;
}

static void views_pass_between_threads_and_outlive_them(void **state)
{
    rig r;
    rig_start_in(&r, *state, (fydb_options){0});
    void *views[300];
    char text[32];
    for (size_t i = 0; i < FY_COUNT(views); i++) {
        pthread_t thread;
        snprintf(text, sizeof text, "%zu", i);
        assert_ok(fydb_put(r.index, TEXT("a"), TEXT(text), FYDB_MEMORY, NULL));
        start_threads(&thread, 1, open_view, &r);
        assert_int_equal(pthread_join(thread, &views[i]), 0);
        if (i % 100 == 99)
            assert_ok(fydb_compact(r.db));
    }
    for (size_t i = 0; i < FY_COUNT(views); i++) {
        snprintf(text, sizeof text, "a=%zu", i);
        assert_string_equal(rig_seen_by(views[i], r.index), text);
        fydb_view_close(views[i]);
    }
    rig_finish(&r);
}

int main(int count, char **arguments)
{
    if (count > 1 && !test_parse_number(arguments[1], &rounds)) {
        fputs("Usage: test-threads [ROUNDS OF FAULTS]\n", stderr);
        return 2;
    }
    const struct CMUnitTest tests[] = {
        test_in_folder(tellers_auditors_and_administration_run_together),
        cmocka_unit_test(concurrent_commits_are_acknowledged_only_once_synced),
        cmocka_unit_test(work_resumes_after_a_lack_of_room_and_memory),
        test_in_folder(threads_read_their_own_writes_and_lose_no_increment),
        test_in_folder(views_pass_between_threads_and_outlive_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
