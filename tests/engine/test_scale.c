/* More data than the process keeps in memory: many random keys, and one bulk commit.
 *
 * Usage: test-scale [keys|bulk COUNT]
 * With arguments, runs one test with the default options, and watches its memory.
 */
#include "tests/engine/rig.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <unistd.h>

#define KEY_BYTES 16
#define VALUE_WORDS 13
#define STAGES 4
#define MEMORY_LIMIT_MIB 768

static uint64_t key_count = 100000;
static fydb_options options = {
    .journal_bytes = FY_MIB, .segment_bytes = 2 * FY_MIB, .transaction_bytes = 256 * FY_KIB};

typedef struct {
    uint64_t key[KEY_BYTES / 8], value[VALUE_WORDS];
} row;

/* The value starts with the row's number and generation, so that a scan can check it. */
static row row_of(uint64_t number, uint64_t generation)
{
    uint64_t random = number * 1000003;
    row made = {.key = {test_random(&random), number}, .value = {number, generation}};
    for (size_t i = 2; i < VALUE_WORDS; i++)
        made.value[i] = test_random(&random) + generation;
    return made;
}

#define KEY_OF(made) ((fydb_slice){(made).key, sizeof(made).key})
#define VALUE_OF(made) ((fydb_slice){(made).value, sizeof(made).value})

/* What the database holds at a time: the rows below count, each tenth one in its generation. */
typedef struct {
    fydb_time time;
    uint64_t count, generation;
} state_at;

static row expected_row(const state_at *expected, uint64_t number)
{
    return row_of(number, number % 10 == 0 ? expected->generation : 0);
}

static void check_scan(const rig *r, fydb_view *view, const state_at *expected)
{
    fydb_cursor *cursor;
    fydb_slice key;
    fydb_slice value;
    fydb_status status;
    uint8_t previous[KEY_BYTES] = {0};
    uint64_t count = 0;
    assert_ok(fydb_cursor_open(view, r->index, &cursor));
    for (; (status = fydb_cursor_next(cursor, &key, &value)) == FYDB_OK; count++) {
        uint64_t number = fy_load64(value.data);
        row made = expected_row(expected, number);
        assert_true(number < expected->count && fy_slice_equal(key, KEY_OF(made)) &&
                    fy_slice_equal(value, VALUE_OF(made)) &&
                    memcmp(previous, key.data, KEY_BYTES) < 0);
        memcpy(previous, key.data, KEY_BYTES);
    }
    assert_status(FYDB_END, status);
    assert_int_equal(count, expected->count);
    fydb_cursor_close(cursor);
}

/* Scans all, and looks up every stride-th key. */
static void check_state(const rig *r, const state_at *expected, uint64_t stride)
{
    fydb_view *view = rig_view(r, expected->time);
    check_scan(r, view, expected);
    for (uint64_t number = 0; number < key_count; number += stride) {
        row made = expected_row(expected, number);
        fydb_slice value;
        assert_status(number < expected->count ? FYDB_OK : FYDB_NOT_FOUND,
                      fydb_get(view, r->index, KEY_OF(made), &value));
        assert_true(number >= expected->count || fy_slice_equal(value, VALUE_OF(made)));
    }
    fydb_view_close(view);
}

static void put_row(const rig *r, uint64_t number, uint64_t generation, fydb_time *time)
{
    row made = row_of(number, generation);
    assert_ok(fydb_put(r->index, KEY_OF(made), VALUE_OF(made), FYDB_MEMORY, time));
}

static void random_keys_read_back_at_present_and_past_times(void **state)
{
    rig r;
    rig_start_in(&r, *state, options);
    state_at stages[STAGES];
    for (uint64_t stage = 0, number = 0; stage < STAGES - 1; stage++) {
        stages[stage] = (state_at){.count = key_count * (stage + 1) / (STAGES - 1)};
        for (; number < stages[stage].count; number++)
            put_row(&r, number, 0, &stages[stage].time);
    }
    stages[STAGES - 1] = (state_at){.count = key_count, .generation = 1};
    for (uint64_t number = 0; number < key_count; number += 10)
        put_row(&r, number, 1, &stages[STAGES - 1].time);
    rig_reopen(&r);
    for (size_t stage = 0; stage < STAGES; stage++)
        check_state(&r, &stages[stage], stage == STAGES - 1 ? 1 : 37);
    rig_finish(&r);
}

static void one_commit_may_be_larger_than_memory(void **state)
{
    rig r;
    rig_start_in(&r, *state, options);
    state_at before = {.count = 1000};
    for (uint64_t number = 0; number < before.count; number++)
        put_row(&r, number, 0, &before.time);
    state_at after = {.count = key_count, .generation = 1};
    fydb_txn *txn = rig_begin(&r, FYDB_SERIALIZABLE);
    for (uint64_t number = 0; number < key_count; number++) {
        row made = expected_row(&after, number);
        assert_ok(fydb_txn_put(txn, r.index, KEY_OF(made), VALUE_OF(made)));
    }
    row first = expected_row(&after, 0);
    fydb_slice value;
    assert_ok(fydb_txn_get(txn, r.index, KEY_OF(first), &value));
    assert_slice(VALUE_OF(first), value);
    assert_int_equal(rig_stats(&r).last_commit, before.time);
    after.time = rig_commit(txn);
    rig_reopen(&r);
    before.time = after.time - 1;
    check_state(&r, &before, 37);
    check_state(&r, &after, 37);
    rig_finish(&r);
}

static atomic_ulong peak_mib;

/* Anonymous memory only: the kernel can take back the pages of mapped segments. */
static void *watch_memory(void *unused)
{
    for (char line[128];; usleep(10000)) {
        FILE *status = fopen("/proc/self/status", "re");
        FY_ASSERT(status != NULL);
        while (fgets(line, sizeof line, status) != NULL)
            if (strncmp(line, "RssAnon:", 8) == 0)
                peak_mib = FY_MAX(peak_mib, strtoul(line + 8, NULL, 10) / 1024);
        fclose(status);
    }
    return NULL;
}

int main(int count, char **arguments)
{
    const struct CMUnitTest tests[] = {
        test_in_folder(random_keys_read_back_at_present_and_past_times),
        test_in_folder(one_commit_may_be_larger_than_memory),
    };
    if (count == 1)
        return cmocka_run_group_tests(tests, NULL, NULL);

    bool bulk = strcmp(arguments[1], "bulk") == 0;
    if (count != 3 || (!bulk && strcmp(arguments[1], "keys") != 0) ||
        !test_parse_number(arguments[2], &key_count)) {
        fputs("Usage: test-scale [keys|bulk COUNT]\n", stderr);
        return 2;
    }
    cmocka_set_test_filter(tests[bulk].name);
    options = (fydb_options){0};
    pthread_t watcher;
    FY_ASSERT(pthread_create(&watcher, NULL, watch_memory, NULL) == 0);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    printf("%" PRIu64 " MiB of keys and values took at most %lu MiB of memory; the limit is %d\n",
           key_count * sizeof(row) / FY_MIB, (unsigned long)peak_mib, MEMORY_LIMIT_MIB);
    return failures > 0 || peak_mib == 0 || peak_mib > MEMORY_LIMIT_MIB;
}
