/* The C API's edges: wrong arguments, limits, and what fydb.h says about ownership. */
#include "tests/engine/rig.h"

#include <sys/mman.h>
#include <unistd.h>

/* Zeros that cost no memory. */
static fydb_slice zeros(size_t size)
{
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(bytes != MAP_FAILED);
    return (fydb_slice){bytes, size};
}

static char *repeated(char letter, size_t count)
{
    return memset(test_zeroed(count + 1, 1), letter, count);
}

static void a_new_database_is_empty_at_every_time(void **state)
{
    rig *r = *state;
    fydb_stats stats = rig_stats(r);
    assert_int_equal(stats.last_commit, FYDB_EARLIEST);
    assert_int_equal(stats.oldest_readable, FYDB_EARLIEST);
    assert_int_equal(stats.retention_ns, FYDB_FOREVER);
    assert_int_equal(stats.indices, 1);
    assert_ok(fydb_compact(r->db));
    assert_contents(r, FYDB_EARLIEST, "");
    assert_contents(r, FYDB_LATEST, "");
    assert_string_equal(rig_changes(r, FYDB_EARLIEST), "");
}

static void opening_creates_only_when_it_may(void **state)
{
    char path[256];
    snprintf(path, sizeof path, "%s/new", (char *)*state);
    fydb *db;
    assert_status(FYDB_NOT_FOUND, fydb_open(path, &(fydb_options){.flags = FYDB_EXISTING}, &db));
    assert_message_has(path);
    assert_status(FYDB_NOT_FOUND, fydb_open(path, &(fydb_options){.flags = FYDB_READ_ONLY}, &db));
    assert_status(FYDB_NOT_FOUND, fydb_open(*state, &(fydb_options){.flags = FYDB_EXISTING}, &db));
    assert_int_not_equal(access(path, F_OK), 0);
    assert_int_not_equal(fydb_open(path, &(fydb_options){.flags = 1U << 30}, &db), FYDB_OK);
    assert_null(db);
    assert_status(FYDB_INVALID, fydb_open(path, &(fydb_options){.journal_bytes = SIZE_MAX}, &db));
    assert_message_has("journal_bytes");
    assert_ok(fydb_open(path, NULL, &db));
    assert_ok(fydb_close(db));
    assert_ok(fydb_open(path, &(fydb_options){.flags = FYDB_EXISTING}, &db));
    assert_ok(fydb_close(db));
    assert_status(FYDB_INVALID, fydb_open(*state, NULL, &db));
    assert_message_has("other files");
}

static void closing_nothing_is_harmless(void **state)
{
    fydb_txn_abort(NULL);
    fydb_view_close(NULL);
    fydb_cursor_close(NULL);
    fydb_history_close(NULL);
    fydb_changes_close(NULL);
    fydb_log_close(NULL);
    assert_ok(fydb_close(NULL));
}

static void an_empty_key_and_value_are_ordinary(void **state)
{
    rig *r = *state;
    assert_ok(fydb_put(r->index, (fydb_slice){0}, (fydb_slice){0}, FYDB_SYNC, NULL));
    assert_contents(r, FYDB_LATEST, "=");
    assert_ok(fydb_compact(r->db));
    assert_contents(r, FYDB_LATEST, "=");
    assert_ok(fydb_delete_range(r->index, (fydb_range){TEXT(""), TEXT("")}, FYDB_SYNC, NULL));
    assert_ok(fydb_delete_range(r->index, (fydb_range){TEXT("z"), TEXT("")}, FYDB_SYNC, NULL));
    assert_contents(r, FYDB_LATEST, "=");
    assert_ok(fydb_delete_range(r->index, (fydb_range){0}, FYDB_SYNC, NULL));
    assert_contents(r, FYDB_LATEST, "");
}

static void assert_stored(const rig *r, fydb_time at, fydb_slice key, fydb_slice expected)
{
    fydb_view *view = rig_view(r, at);
    fydb_slice value;
    assert_ok(fydb_get(view, r->index, key, &value));
    assert_true(fy_slice_equal(expected, value));
    fydb_view_close(view);
}

static size_t large_value_bytes = 40 * FY_MIB;

static void the_longest_key_and_a_large_value_are_kept(void **state)
{
    rig r;
    rig_start_in(&r, *state, (fydb_options){0});
    fydb_slice key = zeros(FYDB_MAX_KEY_BYTES);
    fydb_slice value = {repeated('v', large_value_bytes), large_value_bytes};
    fydb_time first;
    assert_ok(fydb_put(r.index, key, value, FYDB_SYNC, &first));
    rig_reopen(&r);
    assert_stored(&r, FYDB_LATEST, key, value);
    assert_ok(fydb_put(r.index, key, TEXT("small"), FYDB_SYNC, NULL));
    assert_ok(fydb_compact(r.db));
    assert_stored(&r, first, key, value);
    assert_stored(&r, FYDB_LATEST, key, TEXT("small"));
    free((void *)value.data);
    rig_finish(&r);
}

static void what_is_beyond_a_limit_is_refused_and_harms_nothing(void **state)
{
    rig *r = *state;
    fydb_slice key = zeros(FYDB_MAX_KEY_BYTES + 1);
    fydb_slice value = zeros(FYDB_MAX_VALUE_BYTES + 1);
    char *name = repeated('n', FYDB_MAX_NAME_BYTES + 1);
    char *note = repeated('n', FYDB_MAX_NOTE_BYTES + 1);
    fydb_index *index;
    uint64_t first;
    assert_status(FYDB_TOO_LARGE, fydb_put(r->index, key, TEXT(""), FYDB_SYNC, NULL));
    assert_message_has("32768");
    assert_status(FYDB_TOO_LARGE, fydb_put(r->index, TEXT("a"), value, FYDB_SYNC, NULL));
    assert_message_has("536870912");
    assert_status(FYDB_TOO_LARGE, fydb_delete(r->index, key, FYDB_SYNC, NULL));
    assert_status(FYDB_TOO_LARGE, fydb_index_open(r->db, name, FYDB_CREATE, &index));
    assert_status(FYDB_TOO_LARGE, fydb_tag_create(r->db, name, FYDB_LATEST, NULL));
    assert_status(FYDB_TOO_LARGE, fydb_sequence_reserve(r->db, name, 1, &first));

    fydb_txn *txn = rig_begin(r, FYDB_SERIALIZABLE);
    assert_status(FYDB_TOO_LARGE, fydb_txn_put(txn, r->index, key, TEXT("")));
    assert_status(FYDB_TOO_LARGE, fydb_txn_put(txn, r->index, TEXT("a"), value));
    assert_status(FYDB_TOO_LARGE, fydb_txn_erase(txn, r->index, key));
    assert_status(FYDB_TOO_LARGE, fydb_txn_set_note(txn, name, NULL));
    assert_status(FYDB_TOO_LARGE, fydb_txn_set_note(txn, NULL, note));
    assert_ok(fydb_txn_set_note(txn, name + 1, note + 1));
    assert_ok(fydb_txn_put(txn, r->index, TEXT("a"), TEXT("1")));
    fydb_time time = rig_commit(txn);
    assert_ok(fydb_index_open(r->db, name + 1, FYDB_CREATE, &index));
    assert_ok(fydb_compact(r->db));
    rig_reopen(r);

    assert_contents(r, FYDB_LATEST, "a=1");
    assert_ok(fydb_index_open(r->db, name + 1, 0, &index));
    fydb_view *view = rig_view(r, FYDB_LATEST);
    fydb_note found;
    assert_ok(fydb_get_note(view, time, &found));
    assert_slice(TEXT(name + 1), found.author);
    assert_slice(TEXT(note + 1), found.note);
    assert_int_not_equal(fydb_get(view, r->index, key, &value), FYDB_OK);
    fydb_view_close(view);
    free(name);
    free(note);
}

static void a_cursor_takes_bounds_longer_than_any_key(void **state)
{
    rig *r = *state;
    rig_put(r, "a", "1");
    rig_put(r, "c", "2");
    rig_overflow(r);
    char *bound = repeated('b', 3 * FYDB_MAX_KEY_BYTES);
    fydb_view *view = rig_view(r, FYDB_LATEST);
    fydb_cursor *cursor;
    assert_ok(fydb_cursor_open(view, r->index, &cursor));
    assert_ok(fydb_cursor_seek(cursor, TEXT(bound)));
    free(bound);
    assert_string_equal(rig_rest_of(cursor), "c=2");
    fydb_view_close(view);
}

static void wrong_arguments_are_refused(void **state)
{
    rig *r = *state;
    fydb_index *index;
    fydb_txn *txn;
    fydb_view *view;
    fydb_time time;
    assert_status(FYDB_NOT_FOUND, fydb_index_open(r->db, "absent", 0, &index));
    assert_message_has("absent");
    assert_null(index);
    assert_status(FYDB_INVALID, fydb_index_open(r->db, "", FYDB_CREATE, &index));
    assert_status(FYDB_INVALID, fydb_put(r->index, TEXT("a"), TEXT("1"), (fydb_durability)7, NULL));
    assert_status(FYDB_INVALID, fydb_txn_begin_with(r->db, (fydb_isolation)7, &txn));
    assert_status(FYDB_INVALID, fydb_view_open(r->db, r->disk->now + 1, &view));
    assert_message_has("future");
    assert_status(FYDB_INVALID, fydb_retain(r->db, -1));
    rig_put(r, "a", "1");
    assert_ok(fydb_tag_create(r->db, "taken", FYDB_LATEST, NULL));
    assert_status(FYDB_INVALID, fydb_tag_create(r->db, "taken", FYDB_LATEST, NULL));
    assert_message_has("taken");
    assert_status(FYDB_INVALID, fydb_tag_create(r->db, "soon", r->disk->now + FY_SECOND_NS, NULL));
    assert_status(FYDB_NOT_FOUND, fydb_tag_get(r->db, "absent", &time));
    assert_status(FYDB_NOT_FOUND, fydb_tag_delete(r->db, "absent"));
}

static void a_misused_transaction_is_refused_and_writes_nothing(void **state)
{
    rig *r = *state;
    fydb_txn *txn = rig_begin(r, FYDB_EXCLUSIVE);
    assert_status(FYDB_INVALID, fydb_put(r->index, TEXT("a"), TEXT("1"), FYDB_SYNC, NULL));
    assert_message_has("wait for itself");
    assert_ok(fydb_txn_erase(txn, r->index, TEXT("a")));
    assert_status(FYDB_INVALID, fydb_txn_put(txn, r->index, TEXT("a"), TEXT("1")));
    assert_ok(fydb_txn_drop_index(txn, r->index));
    assert_status(FYDB_NOT_FOUND, fydb_txn_put(txn, r->index, TEXT("b"), TEXT("1")));

    fydb_cursor *cursor;
    fydb_slice key;
    fydb_slice value;
    assert_ok(fydb_txn_cursor_open(txn, r->index, &cursor));
    assert_status(FYDB_INVALID, fydb_txn_commit(txn, FYDB_SYNC, NULL));
    assert_status(FYDB_INVALID, fydb_cursor_next(cursor, &key, &value));
    fydb_cursor_close(cursor);
    assert_int_equal(rig_stats(r).last_commit, FYDB_EARLIEST);
    rig_put(r, "a", "1");
}

static void an_index_of_another_database_is_refused(void **state)
{
    rig *r = *state;
    rig other;
    rig_start(&other, 2);
    fydb_slice value;
    fydb_cursor *cursor;
    fydb_view *view = rig_view(r, FYDB_LATEST);
    fydb_txn *txn = rig_begin(r, FYDB_SERIALIZABLE);
    assert_status(FYDB_INVALID, fydb_get(view, other.index, TEXT("a"), &value));
    assert_status(FYDB_INVALID, fydb_cursor_open(view, other.index, &cursor));
    assert_status(FYDB_INVALID, fydb_txn_get(txn, other.index, TEXT("a"), &value));
    assert_status(FYDB_INVALID, fydb_txn_put(txn, other.index, TEXT("a"), TEXT("1")));
    assert_status(FYDB_INVALID, fydb_txn_clear_index(txn, other.index));
    fydb_txn_abort(txn);
    fydb_view_close(view);
    rig_finish(&other);
}

static void a_read_only_handle_refuses_every_change(void **state)
{
    rig *r = *state;
    rig_put(r, "a", "1");
    fydb *db;
    fydb_index *index;
    uint64_t first;
    assert_ok(rig_try_open(r, FYDB_READ_ONLY, &db));
    assert_status(FYDB_INVALID, fydb_index_open(db, "new", FYDB_CREATE, &index));
    assert_ok(fydb_index_open(db, "main", 0, &index));
    assert_status(FYDB_INVALID, fydb_put(index, TEXT("a"), TEXT("2"), FYDB_SYNC, NULL));
    assert_message_has("only for reading");
    assert_status(FYDB_INVALID, fydb_delete_range(index, (fydb_range){0}, FYDB_SYNC, NULL));
    assert_status(FYDB_INVALID, fydb_erase(index, TEXT("a"), NULL));
    assert_status(FYDB_INVALID, fydb_compact(db));
    assert_status(FYDB_INVALID, fydb_retain(db, 0));
    assert_status(FYDB_INVALID, fydb_tag_create(db, "tag", FYDB_LATEST, NULL));
    assert_status(FYDB_INVALID, fydb_sequence_reserve(db, "ids", 1, &first));
    assert_ok(fydb_close(db));
}

static void a_sequence_never_wraps(void **state)
{
    rig *r = *state;
    uint64_t first;
    assert_ok(fydb_sequence_reserve(r->db, "ids", 10, &first));
    assert_int_equal(first, 1);
    assert_status(FYDB_TOO_LARGE, fydb_sequence_reserve(r->db, "ids", UINT64_MAX - 5, &first));
    rig_crash(r, SIM_POWER_CUT);
    rig_open(r);
    assert_ok(fydb_sequence_reserve(r->db, "ids", 1, &first));
    assert_int_equal(first, 11);
}

static void a_returned_slice_may_be_passed_to_the_next_call(void **state)
{
    rig *r = *state;
    char *text = repeated('x', 3000);
    fydb_txn *txn = rig_begin(r, FYDB_SERIALIZABLE);
    assert_ok(fydb_txn_put(txn, r->index, TEXT("0"), TEXT(text)));
    /* The copies outgrow the transaction's memory several times. */
    char key[16] = "0";
    for (int i = 1; i < 50; i++) {
        fydb_slice value;
        assert_ok(fydb_txn_get(txn, r->index, TEXT(key), &value));
        snprintf(key, sizeof key, "%d", i);
        assert_ok(fydb_txn_put(txn, r->index, TEXT(key), value));
    }
    assert_ok(fydb_txn_put(txn, r->index, TEXT(text), TEXT("0")));
    fydb_time first = rig_commit(txn);
    assert_stored(r, first, TEXT("49"), TEXT(text));

    rig_put(r, "0", "moves the first value into history");
    rig_delete(r, text);
    assert_ok(fydb_compact(r->db));
    fydb_view *view = rig_view(r, first);
    fydb_slice value = TEXT("0");
    for (int i = 0; i < 5; i++)
        assert_ok(fydb_get(view, r->index, value, &value));
    assert_slice(TEXT(text), value);
    fydb_view_close(view);
    free(text);
}

static fydb_status count_index(void *context, fydb_index *index)
{
    char name[16];
    size_t *count = context;
    snprintf(name, sizeof name, "index%04zu", *count);
    assert_string_equal(fydb_index_name(index), name);
    return ++*count == 1000 ? FYDB_END : FYDB_OK;
}

static void a_thousand_indices_share_a_few_files(void **state)
{
    rig *r = *state;
    for (size_t i = 1000; i-- > 0;) {
        char name[16];
        fydb_index *index;
        snprintf(name, sizeof name, "index%04zu", i);
        assert_ok(fydb_index_open(r->db, name, FYDB_CREATE, &index));
        assert_ok(fydb_put(index, TEXT("name"), TEXT(name), FYDB_MEMORY, NULL));
    }
    assert_ok(fydb_compact(r->db));
    rig_reopen(r);
    assert_true(r->disk->media.entries.count < 10);
    size_t count = 0;
    fydb_index *index;
    fydb_view *view = rig_view(r, FYDB_LATEST);
    assert_status(FYDB_END, fydb_index_list(view, count_index, &count));
    assert_ok(fydb_index_open(r->db, "index0700", 0, &index));
    assert_string_equal(rig_seen_by(view, index), "name=index0700");
    fydb_view_close(view);
}

/* With --largest, the large value is as large as a value can be. */
int main(int count, char **arguments)
{
    if (count > 1 && strcmp(arguments[1], "--largest") == 0)
        large_value_bytes = FYDB_MAX_VALUE_BYTES;
    const struct CMUnitTest tests[] = {
        test_on_rig(a_new_database_is_empty_at_every_time),
        test_in_folder(opening_creates_only_when_it_may),
        cmocka_unit_test(closing_nothing_is_harmless),
        test_on_rig(an_empty_key_and_value_are_ordinary),
        test_in_folder(the_longest_key_and_a_large_value_are_kept),
        test_on_rig(what_is_beyond_a_limit_is_refused_and_harms_nothing),
        test_on_rig(a_cursor_takes_bounds_longer_than_any_key),
        test_on_rig(wrong_arguments_are_refused),
        test_on_rig(a_misused_transaction_is_refused_and_writes_nothing),
        test_on_rig(an_index_of_another_database_is_refused),
        test_on_rig(a_read_only_handle_refuses_every_change),
        test_on_rig(a_sequence_never_wraps),
        test_on_rig(a_returned_slice_may_be_passed_to_the_next_call),
        test_on_rig(a_thousand_indices_share_a_few_files),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
