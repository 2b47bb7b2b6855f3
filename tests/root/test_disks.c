/* A full disk and a failed sync on real file systems, which the script beside this file mounts. */
#include "tests/support/support.h"

#include <errno.h>
#include <fcntl.h>
#include <fydb_files.h>
#include <stdio.h>
#include <unistd.h>

#define VALUE_BYTES 1000
#define MOST_COMMITS 100000

static struct {
    char db[256], filler[256], tally[256];
    fydb_options options;
} setting = {.options = {.journal_bytes = 256 * FY_KIB,
                         .segment_bytes = 256 * FY_KIB,
                         .transaction_bytes = 64 * FY_KIB}};

typedef struct {
    fydb *db;
    fydb_index *index;
    uint64_t count; /* the keys below this number were acknowledged */
} store;

static void open_store(store *s)
{
    assert_ok(fydb_open(setting.db, &setting.options, &s->db));
    assert_ok(fydb_index_open(s->db, "rows", FYDB_CREATE, &s->index));
}

/* Keys are scattered, so that merges have to rewrite them, and values do not compress. */
static uint64_t row_of(uint64_t number, uint64_t *value)
{
    for (size_t i = 0; i < VALUE_BYTES / sizeof *value; i++)
        value[i] = test_random(&number);
    return test_random(&number);
}

static fydb_status add_rows(store *s, uint64_t rows, fydb_durability durability)
{
    fydb_txn *txn;
    fydb_status status = fydb_txn_begin(s->db, &txn);
    for (uint64_t i = 0; status == FYDB_OK && i < rows; i++) {
        uint64_t value[VALUE_BYTES / sizeof(uint64_t)];
        uint64_t key = row_of(s->count + i, value);
        status = fydb_txn_put(txn, s->index, (fydb_slice){&key, sizeof key},
                              (fydb_slice){value, sizeof value});
    }
    if (status == FYDB_OK)
        status = fydb_txn_commit(txn, durability, NULL);
    else
        fydb_txn_abort(txn);
    s->count += status == FYDB_OK ? rows : 0;
    return status;
}

static fydb_status add_until_refused(store *s, uint64_t rows, fydb_durability durability)
{
    fydb_status status = FYDB_OK;
    for (unsigned i = 0; status == FYDB_OK && i < MOST_COMMITS; i++)
        status = add_rows(s, rows, durability);
    return status;
}

/* With exact, the refused commit is absent too. */
static void assert_rows(const store *s, bool exact)
{
    fydb_view *view;
    assert_ok(fydb_view_open(s->db, FYDB_LATEST, &view));
    for (uint64_t number = 0; number < s->count + exact; number++) {
        uint64_t value[VALUE_BYTES / sizeof(uint64_t)];
        uint64_t key = row_of(number, value);
        fydb_slice found;
        assert_status(number < s->count ? FYDB_OK : FYDB_NOT_FOUND,
                      fydb_get(view, s->index, (fydb_slice){&key, sizeof key}, &found));
        if (number < s->count)
            assert_slice(((fydb_slice){value, sizeof value}), found);
    }
    fydb_view_close(view);
}

static void fill_disk_but(off_t spare_bytes)
{
    static const char page[4096] = {1};
    int file = open(setting.filler, O_WRONLY | O_CREAT | O_APPEND, 0600);
    assert_true(file >= 0);
    while (write(file, page, sizeof page) > 0)
        continue;
    assert_int_equal(errno, ENOSPC);
    assert_int_equal(ftruncate(file, lseek(file, 0, SEEK_END) - spare_bytes), 0);
    close(file);
}

static void assert_full(fydb_status status)
{
    assert_status(FYDB_FULL, status);
    assert_message_has("No space left on device");
    assert_message_has(setting.db);
}

static void a_full_disk_refuses_writes_until_there_is_room(void **state)
{
    store s = {0};
    open_store(&s);
    for (unsigned round = 0; round < 8; round++) {
        /* Single rows at each durability, and then bulk commits. */
        uint64_t rows = round % 4 == 3 ? 150 : 1;
        fydb_durability durability = (fydb_durability)(round % 4 % 3);
        fill_disk_but(round < 4 ? 0 : 700 * 1024);
        assert_full(add_until_refused(&s, rows, durability));
        assert_rows(&s, true);
        fill_disk_but(0);
        assert_full(fydb_compact(s.db));
        assert_ok(fydb_sync(s.db));
        assert_ok(fydb_verify(setting.db, NULL, NULL, NULL));
        if (round % 2 != 0) {
            assert_ok(fydb_close(s.db));
            open_store(&s);
        }
        assert_rows(&s, true);

        assert_int_equal(unlink(setting.filler), 0);
        assert_ok(add_rows(&s, rows, durability));
        assert_ok(fydb_compact(s.db));
        assert_ok(add_rows(&s, 1, FYDB_SYNC));
    }
    assert_ok(fydb_close(s.db));
    assert_ok(fydb_verify(setting.db, NULL, NULL, NULL));
    open_store(&s);
    assert_rows(&s, true);
    assert_ok(fydb_close(s.db));
}

static void a_failed_sync_stops_writes_until_reopening(void **state)
{
    store s = {0};
    setting.options.journal_bytes = 0;
    open_store(&s);
    for (unsigned i = 0; i < 100; i++)
        assert_ok(add_rows(&s, 1, FYDB_SYNC));
    fill_disk_but(0);
    assert_status(FYDB_IO, add_until_refused(&s, 8, FYDB_SYNC));
    assert_message_has(setting.db);
    print_message("%s\n", fydb_error_message());

    /* The kernel would now let a second sync succeed, with the data gone. */
    assert_int_equal(unlink(setting.filler), 0);
    assert_status(FYDB_IO, fydb_sync(s.db));
    assert_status(FYDB_IO, add_rows(&s, 1, FYDB_SYNC));
    assert_status(FYDB_IO, add_rows(&s, 1, FYDB_MEMORY));
    assert_rows(&s, true);
    assert_status(FYDB_IO, fydb_close(s.db));

    open_store(&s);
    assert_rows(&s, false);
    for (unsigned i = 0; i < 20; i++)
        assert_ok(add_rows(&s, 1, FYDB_SYNC));
    assert_ok(fydb_close(s.db));
    FILE *tally = fopen(setting.tally, "wb");
    assert_non_null(tally);
    assert_int_equal(fwrite(&s.count, sizeof s.count, 1, tally), 1);
    assert_int_equal(fclose(tally), 0);
}

static void every_acknowledged_commit_reached_the_disk(void **state)
{
    store s = {0};
    FILE *tally = fopen(setting.tally, "rb");
    assert_non_null(tally);
    assert_int_equal(fread(&s.count, sizeof s.count, 1, tally), 1);
    fclose(tally);
    assert_ok(fydb_verify(setting.db, NULL, NULL, NULL));
    open_store(&s);
    assert_rows(&s, true);
    assert_ok(fydb_close(s.db));
}

int main(int argc, char **argv)
{
    if (argc < 4) {
        fprintf(stderr, "usage: %s fill|fail|check io_uring|plain DISK [DISK_UNDER_IT]\n", argv[0]);
        return 2;
    }
    setting.options.flags = strcmp(argv[2], "plain") == 0 ? FYDB_NO_IO_URING : 0;
    snprintf(setting.db, sizeof setting.db, "%s/db", argv[3]);
    snprintf(setting.filler, sizeof setting.filler, "%s/filler", argv[argc - 1]);
    snprintf(setting.tally, sizeof setting.tally, "%s/tally", argv[argc - 1]);
    struct CMUnitTest tests[] = {cmocka_unit_test(every_acknowledged_commit_reached_the_disk)};
    if (strcmp(argv[1], "fill") == 0)
        tests[0] =
            (struct CMUnitTest)cmocka_unit_test(a_full_disk_refuses_writes_until_there_is_room);
    if (strcmp(argv[1], "fail") == 0)
        tests[0] = (struct CMUnitTest)cmocka_unit_test(a_failed_sync_stops_writes_until_reopening);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
