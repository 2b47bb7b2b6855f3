/* The past: retention, tags, erasure and views that outlive them. */
#include "base/timetext.h"
#include "tests/engine/rig.h"

/* Moves the data on, through every place where it can be. False after the last. */
static bool next_stage(rig *r, int *stage)
{
    switch ((*stage)++) {
    case 0:
        return true;
    case 1:
        rig_crash(r, SIM_POWER_CUT);
        rig_open(r);
        return true;
    case 2:
        rig_put(r, "", "");
        rig_delete(r, "");
        assert_ok(fydb_erase(r->index, TEXT(""), NULL));
        return true;
    case 3:
        assert_ok(fydb_compact(r->db));
        return true;
    case 4:
        rig_reopen(r);
        return true;
    default:
        return false;
    }
}

static int balance(fydb_view *view, fydb_index *index, const char *key)
{
    fydb_slice value;
    assert_ok(fydb_get(view, index, TEXT(key), &value));
    return (int)fy_load32(value.data);
}

static void transfers_keep_their_total_at_every_time(void **state)
{
    rig *r = *state;
    fydb_time times[300];
    for (int i = 0; i < (int)FY_COUNT(times); i++) {
        fydb_txn *txn = rig_begin(r, FYDB_SERIALIZABLE);
        int rest = 1000 - i;
        assert_ok(fydb_txn_put(txn, r->index, TEXT("a"), (fydb_slice){&i, sizeof i}));
        assert_ok(fydb_txn_put(txn, r->index, TEXT("z"), (fydb_slice){&rest, sizeof rest}));
        times[i] = rig_commit(txn);
        r->disk->now += 10;
        if (i % 17 == 0)
            rig_overflow(r);
    }
    for (int stage = 0; next_stage(r, &stage);) {
        for (fydb_time at = times[0]; at <= times[FY_COUNT(times) - 1]; at += 5) {
            fydb_view *view = rig_view(r, at);
            assert_int_equal(balance(view, r->index, "a"), (at - times[0]) / 10);
            assert_int_equal(balance(view, r->index, "a") + balance(view, r->index, "z"), 1000);
            fydb_view_close(view);
        }
    }
}

static void releasing_keeps_what_is_in_force_at_the_horizon(void **state)
{
    rig *r = *state;
    rig_put(r, "a", "1");
    fydb_time first = rig_put(r, "b", "1");
    fydb_time second = rig_put(r, "x", "0");
    rig_put(r, "a", "2");
    assert_ok(fydb_release(r->db, second));
    for (int stage = 0; next_stage(r, &stage);) {
        assert_contents(r, second, "a=1 b=1 x=0");
        assert_string_equal(rig_history(r, "a"), "2 1");
        fydb_view *view;
        assert_status(FYDB_RELEASED, fydb_view_open(r->db, first, &view));
        assert_message_has(fy_time_format(second).text);
        assert_null(view);
    }
}

static void changes_from_the_horizon_include_its_delete(void **state)
{
    rig *r = *state;
    fydb_time first = rig_put(r, "k", "1");
    fydb_time second = rig_delete(r, "k");
    rig_put(r, "k", "3");
    assert_ok(fydb_release(r->db, second));
    for (int stage = 0; next_stage(r, &stage);) {
        assert_string_equal(rig_changes(r, second), "-k k=3");
        fydb_view *view = rig_view(r, FYDB_LATEST);
        fydb_changes *changes;
        assert_status(FYDB_RELEASED, fydb_changes_open(view, NULL, first, FYDB_BY_TIME, &changes));
        fydb_view_close(view);
    }
}

static void retention_frees_history_but_for_tags(void **state)
{
    rig *r = *state;
    fydb_time tagged = 0;
    for (int i = 0; i < 100; i++) {
        rig_put(r, "key", i == 50 ? "tagged" : "other");
        if (i == 50)
            assert_ok(fydb_tag_create(r->db, "half", FYDB_LATEST, &tagged));
    }
    assert_ok(fydb_compact(r->db));
    assert_int_equal(rig_stats(r).history_versions, 99);
    r->disk->now += FY_SECOND_NS;
    assert_ok(fydb_retain(r->db, 0));
    for (int stage = 0; next_stage(r, &stage);)
        assert_contents(r, tagged, "key=tagged");
    assert_int_equal(rig_stats(r).history_versions, 1);
    assert_ok(fydb_tag_delete(r->db, "half"));
    assert_ok(fydb_compact(r->db));
    assert_int_equal(rig_stats(r).history_versions, 0);
    assert_contents(r, FYDB_LATEST, "key=other");
}

static void a_retention_age_moves_the_horizon_as_time_passes(void **state)
{
    rig *r = *state;
    assert_ok(fydb_retain(r->db, 10 * FY_SECOND_NS));
    for (int i = 0; i < 30; i++) {
        r->disk->now += FY_SECOND_NS;
        rig_put(r, "key", "value");
    }
    rig_overflow(r);
    assert_int_equal(rig_stats(r).oldest_readable, r->disk->now - 10 * FY_SECOND_NS);
}

/* Some of the tags find the journal full, and sealing it must not release what they name. */
static void a_tag_is_safe_from_the_retention_that_its_own_record_sets_off(void **state)
{
    for (size_t filler = 0; filler < 1024; filler += 16) {
        rig r;
        rig_start(&r, 1);
        r.options.journal_bytes = FY_KIB;
        rig_reopen(&r);
        assert_ok(fydb_retain(r.db, FY_SECOND_NS));
        fydb_time first = rig_put(&r, "a", "1");
        char *value = memset(test_zeroed(filler + 1, 1), 'x', filler);
        rig_put(&r, "a", value);
        free(value);
        r.disk->now += 2 * FY_SECOND_NS;
        assert_ok(fydb_tag_create(r.db, "first", first, NULL));
        assert_ok(fydb_compact(r.db));
        assert_contents(&r, first, "a=1");
        rig_finish(&r);
    }
}

static void clear(const rig *r, bool drop)
{
    fydb_txn *txn = rig_begin(r, FYDB_SERIALIZABLE);
    assert_ok(drop ? fydb_txn_drop_index(txn, r->index) : fydb_txn_clear_index(txn, r->index));
    rig_commit(txn);
}

static void open_views_outlive_merges_retention_and_drops(void **state)
{
    rig *r = *state;
    fydb_time first = rig_put(r, "a", "1");
    rig_put(r, "a", "2");
    rig_overflow(r);
    rig_put(r, "b", "3");
    fydb *reader;
    fydb_index *index;
    fydb_view *theirs;
    assert_ok(rig_try_open(r, FYDB_READ_ONLY, &reader));
    fydb_view *past = rig_view(r, first);
    fydb_view *present = rig_view(r, FYDB_LATEST);
    clear(r, true);
    r->disk->now += FY_SECOND_NS;
    assert_ok(fydb_retain(r->db, 0));
    assert_ok(fydb_compact(r->db));
    assert_int_equal(rig_stats(r).current_versions + rig_stats(r).history_versions, 0);

    assert_string_equal(rig_seen_by(past, r->index), "a=1");
    assert_string_equal(rig_seen_by(present, r->index), "a=2 b=3");
    assert_ok(fydb_index_open(reader, "main", 0, &index));
    assert_ok(fydb_view_open(reader, first, &theirs));
    assert_string_equal(rig_seen_by(theirs, index), "a=1");
    fydb_view_close(theirs);
    fydb_view_close(present);
    fydb_view_close(past);
    assert_ok(fydb_close(reader));
}

static void an_emptied_or_dropped_index_keeps_its_past(void **state)
{
    rig *r = *state;
    fydb_time first = rig_put(r, "a", "1");
    clear(r, false);
    fydb_time second = rig_put(r, "b", "2");
    clear(r, true);
    assert_status(FYDB_NOT_FOUND, fydb_put(r->index, TEXT("c"), TEXT("3"), FYDB_SYNC, NULL));
    assert_message_has("main");
    assert_ok(fydb_index_open(r->db, "main", FYDB_CREATE, &r->index));
    rig_put(r, "a", "4");
    for (int stage = 0; next_stage(r, &stage);) {
        assert_contents(r, first, "a=1");
        assert_contents(r, second, "b=2");
        assert_contents(r, FYDB_LATEST, "a=4");
        assert_string_equal(rig_history(r, "a"), "4 - 1");
        assert_string_equal(rig_changes(r, FYDB_EARLIEST), "a=1 cleared b=2 cleared a=4");
    }
}

static void a_delete_before_a_clearing_hides_a_value_that_was_swept_alone(void **state)
{
    rig *r = *state;
    char key[16];
    for (int i = 0; i < 500; i++) {
        snprintf(key, sizeof key, "key%d", i);
        rig_put(r, key, "part of a large old run");
    }
    assert_ok(fydb_compact(r->db));
    fydb_time deleted = rig_delete(r, "key7");
    rig_overflow(r);
    clear(r, false);
    rig_overflow(r);
    while (fy_db_step(r->db, FY_WORK_IDLE_MERGE) == FYDB_OK) {
        fydb_view *view = rig_view(r, deleted);
        fydb_slice value;
        assert_status(FYDB_NOT_FOUND, fydb_get(view, r->index, TEXT("key7"), &value));
        fydb_view_close(view);
    }
    assert_int_equal(rig_stats(r).current_versions, 0);
}

#define SECRET_KEY "\x9c\x01Kx7-q!Zr"
#define SECRET "\xe3w0#Vb8~Lm"

/* False if the erasure has fewer calls than skip. */
static bool crash_while_erasing(uint64_t skip)
{
    rig r;
    rig_start(&r, skip);
    rig_put(&r, "kept", "1");
    fydb_time first = rig_put(&r, SECRET_KEY, SECRET);
    assert_ok(fydb_tag_create(r.db, "before", first, NULL));
    rig_overflow(&r);
    rig_put(&r, SECRET_KEY, SECRET SECRET);
    rig_delete(&r, SECRET_KEY);
    fydb_txn *txn = rig_begin(&r, FYDB_SERIALIZABLE);
    assert_ok(fydb_txn_erase(txn, r.index, TEXT(SECRET_KEY)));
    assert_ok(fydb_txn_set_note(txn, "ana", "on request"));
    fydb_time erased = rig_commit(txn);
    assert_contents(&r, first, "kept=1");
    assert_non_null(sim_media_search(&r.disk->media, TEXT(SECRET)));

    r.disk->fault = (sim_fault){.calls = SIM_CALL_ANY, .skip = skip, .stops = true};
    fydb_status status = fydb_erase_finish(r.db, NULL);
    r.disk->fault.calls = 0;
    bool crashed = r.disk->stopped;
    rig_crash(&r, SIM_POWER_CUT);
    assert_true(status != FYDB_OK || sim_media_search(&r.disk->media, TEXT(SECRET)) == NULL);
    rig_open(&r);
    assert_contents(&r, first, "kept=1");
    assert_string_equal(rig_history(&r, SECRET_KEY), "");
    assert_string_equal(rig_changes(&r, FYDB_EARLIEST), "kept=1");
    assert_ok(fydb_erase_finish(r.db, NULL));
    assert_null(sim_media_search(&r.disk->media, TEXT(SECRET)));
    assert_null(sim_media_search(&r.disk->media, TEXT(SECRET_KEY)));

    fydb_view *view = rig_view(&r, FYDB_LATEST);
    fydb_note note;
    assert_ok(fydb_get_note(view, erased, &note));
    assert_slice(TEXT("on request"), note.note);
    assert_int_equal(note.erased_keys, 1);
    fydb_view_close(view);
    rig_finish(&r);
    return crashed;
}

static void an_erased_key_leaves_every_time_and_file_despite_crashes(void **state)
{
    uint64_t skip = 0;
    while (crash_while_erasing(skip))
        skip++;
    assert_true(skip > 5);
}

static void an_erasure_is_not_finished_while_a_leftover_may_hold_the_key(void **state)
{
    rig *r = *state;
    rig_put(r, "key", SECRET);
    r->disk->fault = (sim_fault){.calls = SIM_CALL_REMOVE, .suffix = ".segment"};
    assert_ok(fy_db_step(r->db, FY_WORK_SEAL));
    r->disk->room = 100;
    assert_status(FYDB_FULL, fy_db_step(r->db, FY_WORK_OVERFLOW));
    r->disk->room = SIM_AMPLE_ROOM;
    assert_status(FYDB_IO, fydb_erase(r->index, TEXT("key"), NULL));
    assert_non_null(sim_media_search(&r->disk->media, TEXT(SECRET)));
    rig_crash(r, SIM_KILL);
    rig_open(r);
    assert_ok(fydb_erase_finish(r->db, NULL));
    assert_null(sim_media_search(&r->disk->media, TEXT(SECRET)));
}

static void erasure_reports_who_may_hold_copies(void **state)
{
    rig *r = *state;
    rig_put(r, "key", SECRET);
    fydb *reader;
    fydb_holders holders;
    fydb_view *view = rig_view(r, FYDB_LATEST);
    assert_ok(rig_try_open(r, FYDB_READ_ONLY, &reader));
    assert_ok(fydb_erase(r->index, TEXT("key"), &holders));
    assert_int_equal(holders.open_views, 1);
    assert_true(holders.read_only_processes);
    fydb_view_close(view);
    assert_ok(fydb_close(reader));
    assert_ok(fydb_erase_finish(r->db, &holders));
    assert_int_equal(holders.open_views, 0);
    assert_false(holders.read_only_processes);
    rig_put(r, "key", "anew");
    assert_string_equal(rig_history(r, "key"), "anew");
}

static fydb_status put_dated(const rig *r, fydb_time time)
{
    fydb_txn *txn = rig_begin(r, FYDB_SERIALIZABLE);
    assert_ok(fydb_txn_put(txn, r->index, TEXT("key"), TEXT("dated")));
    fydb_status status = fydb_txn_set_time(txn, time);
    if (status == FYDB_OK)
        return fydb_txn_commit(txn, FYDB_SYNC, NULL);
    fydb_txn_abort(txn);
    return status;
}

static void back_dating_only_goes_forward(void **state)
{
    rig *r = *state;
    fydb_time in_1960 = -FY_SECOND_NS * 86400 * 3653;
    assert_ok(put_dated(r, in_1960));
    assert_ok(fydb_tag_create(r->db, "takes no time", FYDB_LATEST, NULL));
    assert_ok(put_dated(r, 0));
    assert_status(FYDB_INVALID, put_dated(r, 0));
    assert_status(FYDB_INVALID, put_dated(r, -1));
    assert_message_has("1970-01-01T00:00:00");
    assert_status(FYDB_INVALID, put_dated(r, r->disk->now + 1));
    assert_message_has("future");
    for (int stage = 0; next_stage(r, &stage);) {
        assert_contents(r, in_1960 - 1, "");
        assert_contents(r, in_1960, "key=dated");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_on_rig(transfers_keep_their_total_at_every_time),
        test_on_rig(releasing_keeps_what_is_in_force_at_the_horizon),
        test_on_rig(changes_from_the_horizon_include_its_delete),
        test_on_rig(retention_frees_history_but_for_tags),
        test_on_rig(a_retention_age_moves_the_horizon_as_time_passes),
        cmocka_unit_test(a_tag_is_safe_from_the_retention_that_its_own_record_sets_off),
        test_on_rig(open_views_outlive_merges_retention_and_drops),
        test_on_rig(an_emptied_or_dropped_index_keeps_its_past),
        cmocka_unit_test(an_erased_key_leaves_every_time_and_file_despite_crashes),
        test_on_rig(a_delete_before_a_clearing_hides_a_value_that_was_swept_alone),
        test_on_rig(an_erasure_is_not_finished_while_a_leftover_may_hold_the_key),
        test_on_rig(erasure_reports_who_may_hold_copies),
        test_on_rig(back_dating_only_goes_forward),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
