/* The classic anomalies, and which isolation level refuses each. */
#include "tests/engine/rig.h"

static void put(const rig *r, fydb_txn *txn, const char *key, const char *value)
{
    assert_ok(fydb_txn_put(txn, r->index, TEXT(key), TEXT(value)));
}

/* NULL expects no value. */
static void get(const rig *r, fydb_txn *txn, const char *key, const char *expected)
{
    fydb_slice value = {0};
    assert_status(expected != NULL ? FYDB_OK : FYDB_NOT_FOUND,
                  fydb_txn_get(txn, r->index, TEXT(key), &value));
    if (expected != NULL)
        assert_slice(TEXT(expected), value);
}

static const char *scan(const rig *r, fydb_txn *txn, const char *start, const char *end)
{
    fydb_cursor *cursor;
    assert_ok(fydb_txn_cursor_open(txn, r->index, &cursor));
    assert_ok(fydb_cursor_bound(cursor, (fydb_range){TEXT(start), TEXT(end)}));
    return rig_rest_of(cursor);
}

static fydb_status commit(fydb_txn *txn)
{
    return fydb_txn_commit(txn, FYDB_SYNC, NULL);
}

static void uncommitted_and_aborted_writes_are_never_read(void **state)
{
    rig *r = *state;
    rig_put(r, "a", "1");
    for (fydb_isolation level = FYDB_SERIALIZABLE; level <= FYDB_SNAPSHOT; level++) {
        fydb_txn *writer = rig_begin(r, level);
        fydb_txn *reader = rig_begin(r, level);
        put(r, writer, "a", "dirty");
        get(r, reader, "a", "1");
        fydb_txn_abort(writer);
        get(r, reader, "a", "1");
        assert_ok(commit(reader));
    }
    assert_string_equal(rig_history(r, "a"), "1");
}

static void reads_repeat_and_a_pure_reader_never_conflicts(void **state)
{
    rig *r = *state;
    for (fydb_isolation level = FYDB_SERIALIZABLE; level <= FYDB_SNAPSHOT; level++) {
        rig_put(r, "a", "50");
        fydb_time begun = rig_put(r, "b", "50");
        fydb_txn *reader = rig_begin(r, level);
        get(r, reader, "a", "50");
        rig_put(r, "a", "0");
        rig_put(r, "b", "100");
        assert_string_equal(rig_seen_in(reader, r->index), "a=50 b=50");
        assert_int_equal(rig_commit(reader), begun);
    }
}

static void no_update_is_lost(void **state)
{
    rig *r = *state;
    for (fydb_isolation level = FYDB_SERIALIZABLE; level <= FYDB_SNAPSHOT; level++) {
        rig_put(r, "counter", "0");
        fydb_txn *first = rig_begin(r, level);
        fydb_txn *second = rig_begin(r, level);
        get(r, first, "counter", "0");
        get(r, second, "counter", "0");
        put(r, first, "counter", "1");
        put(r, second, "counter", "10");
        assert_ok(commit(first));
        assert_ok(fydb_compact(r->db));
        assert_status(FYDB_CONFLICT, commit(second));
        assert_contents(r, FYDB_LATEST, "counter=1");
    }
}

static void only_serializable_refuses_write_skew(void **state)
{
    rig *r = *state;
    for (fydb_isolation level = FYDB_SERIALIZABLE; level <= FYDB_SNAPSHOT; level++) {
        rig_put(r, "a", "on call");
        rig_put(r, "b", "on call");
        fydb_txn *first = rig_begin(r, level);
        fydb_txn *second = rig_begin(r, level);
        get(r, first, "b", "on call");
        get(r, second, "a", "on call");
        put(r, first, "a", "off");
        put(r, second, "b", "off");
        assert_ok(commit(first));
        assert_status(level == FYDB_SNAPSHOT ? FYDB_OK : FYDB_CONFLICT, commit(second));
    }
}

static void a_phantom_conflicts_only_inside_the_range_that_was_read(void **state)
{
    rig *r = *state;
    static const struct {
        const char *key;
        fydb_status outcome;
    } inserts[] = {{"a", FYDB_OK}, {"d", FYDB_OK}, {"b", FYDB_CONFLICT}, {"czz", FYDB_CONFLICT}};
    for (size_t i = 0; i < FY_COUNT(inserts); i++) {
        fydb_txn *txn = rig_begin(r, FYDB_SERIALIZABLE);
        assert_string_equal(scan(r, txn, "b", "d"), "");
        put(r, txn, "summary", "none");
        rig_put(r, inserts[i].key, "booked");
        assert_status(inserts[i].outcome, commit(txn));
        rig_delete(r, inserts[i].key);
    }
}

static void an_absent_key_that_was_read_must_stay_absent(void **state)
{
    rig *r = *state;
    fydb_txn *txn = rig_begin(r, FYDB_SERIALIZABLE);
    get(r, txn, "name", NULL);
    put(r, txn, "name", "mine");
    rig_put(r, "name", "theirs");
    assert_status(FYDB_CONFLICT, commit(txn));
}

static void a_delete_conflicts_even_once_it_is_released_and_merged_away(void **state)
{
    rig *r = *state;
    for (fydb_isolation level = FYDB_SERIALIZABLE; level <= FYDB_SNAPSHOT; level++) {
        rig_put(r, "a", "1");
        fydb_txn *txn = rig_begin(r, level);
        assert_string_equal(scan(r, txn, "a", "b"), "a=1");
        put(r, txn, "a", "2");
        rig_delete(r, "a");
        rig_put(r, "later", "");
        r->disk->now += FY_SECOND_NS;
        assert_ok(fydb_retain(r->db, 0));
        assert_ok(fydb_compact(r->db));
        assert_status(FYDB_CONFLICT, commit(txn));
    }
}

/* Otherwise a reader would see the deposit without a withdrawal that is ordered before it. */
static void a_read_only_observer_sees_a_serial_order(void **state)
{
    rig *r = *state;
    rig_put(r, "checking", "0");
    rig_put(r, "savings", "0");
    fydb_txn *withdrawal = rig_begin(r, FYDB_SERIALIZABLE);
    assert_string_equal(rig_seen_in(withdrawal, r->index), "checking=0 savings=0");
    rig_put(r, "savings", "20");
    assert_contents(r, FYDB_LATEST, "checking=0 savings=20");
    put(r, withdrawal, "checking", "-11");
    assert_status(FYDB_CONFLICT, commit(withdrawal));
}

static void blind_writes_conflict_only_under_snapshot_isolation(void **state)
{
    rig *r = *state;
    for (fydb_isolation level = FYDB_SERIALIZABLE; level <= FYDB_SNAPSHOT; level++) {
        fydb_txn *txn = rig_begin(r, level);
        put(r, txn, "a", "blind");
        get(r, txn, "a", "blind");
        rig_put(r, "a", "other");
        assert_status(level == FYDB_SNAPSHOT ? FYDB_CONFLICT : FYDB_OK, commit(txn));
    }
}

static void writes_can_depend_on_a_version(void **state)
{
    rig *r = *state;
    fydb_time first;
    assert_ok(fydb_put_if(r->index, TEXT("a"), TEXT("1"), FYDB_ABSENT, FYDB_SYNC, &first));
    assert_status(FYDB_CONFLICT,
                  fydb_put_if(r->index, TEXT("a"), TEXT("2"), FYDB_ABSENT, FYDB_SYNC, NULL));
    fydb_time second = rig_put(r, "a", "1");
    assert_status(FYDB_CONFLICT, fydb_delete_if(r->index, TEXT("a"), first, FYDB_SYNC, NULL));
    fydb_txn *txn = rig_begin(r, FYDB_SNAPSHOT);
    assert_ok(fydb_txn_require(txn, r->index, TEXT("a"), second));
    put(r, txn, "b", "2");
    assert_ok(fydb_delete_if(r->index, TEXT("a"), second, FYDB_SYNC, NULL));
    assert_status(FYDB_CONFLICT, commit(txn));
    assert_contents(r, FYDB_LATEST, "");
}

static void savepoints_nest_across_indices(void **state)
{
    rig *r = *state;
    fydb_index *other;
    assert_ok(fydb_index_open(r->db, "other", FYDB_CREATE, &other));
    rig_put(r, "a", "0");
    fydb_txn *txn = rig_begin(r, FYDB_SERIALIZABLE);
    fydb_savepoint outer;
    fydb_savepoint inner;
    put(r, txn, "b", "1");
    assert_ok(fydb_txn_savepoint(txn, &outer));
    assert_ok(fydb_txn_put(txn, other, TEXT("x"), TEXT("2")));
    assert_ok(fydb_txn_savepoint(txn, &inner));
    assert_ok(fydb_txn_clear_index(txn, r->index));
    assert_string_equal(rig_seen_in(txn, r->index), "");
    assert_ok(fydb_txn_rollback(txn, inner));
    assert_string_equal(rig_seen_in(txn, other), "x=2");
    assert_ok(fydb_txn_rollback(txn, outer));
    assert_status(FYDB_INVALID, fydb_txn_rollback(txn, inner));
    assert_string_equal(rig_seen_in(txn, other), "");
    assert_ok(commit(txn));
    assert_contents(r, FYDB_LATEST, "a=0 b=1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_on_rig(uncommitted_and_aborted_writes_are_never_read),
        test_on_rig(reads_repeat_and_a_pure_reader_never_conflicts),
        test_on_rig(no_update_is_lost),
        test_on_rig(only_serializable_refuses_write_skew),
        test_on_rig(a_phantom_conflicts_only_inside_the_range_that_was_read),
        test_on_rig(an_absent_key_that_was_read_must_stay_absent),
        test_on_rig(a_delete_conflicts_even_once_it_is_released_and_merged_away),
        test_on_rig(a_read_only_observer_sees_a_serial_order),
        test_on_rig(blind_writes_conflict_only_under_snapshot_isolation),
        test_on_rig(writes_can_depend_on_a_version),
        test_on_rig(savepoints_nest_across_indices),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
