/* Verify, backup and salvage beside a writer, and when memory is short. */
#include "base/memory.h"
#include "tests/engine/bank.h"
#include "tests/files/forge.h"
#include "tests/files/story.h"

#include <stdatomic.h>
#include <stdio.h>

#define PATH_BYTES 512

typedef struct {
    bank bank;
    atomic_bool stop;
    _Atomic uint64_t acknowledged;
} branch;

static void *keep_transferring(void *context)
{
    branch *open = context;
    for (uint64_t random = 1, number; !open->stop; open->acknowledged = number)
        REQUIRE_OK(bank_transfer(&open->bank, 0, &random, FYDB_WRITE, &number));
    return NULL;
}

static uint64_t transfers_in(const char *dir)
{
    fydb *db;
    bank copy;
    assert_ok(fydb_verify(dir, NULL, NULL, NULL));
    assert_ok(fydb_open(dir, &(fydb_options){.flags = FYDB_EXISTING}, &db));
    assert_ok(bank_attach(&copy, db));
    uint64_t transfers = bank_audit_at(&copy, FYDB_LATEST).transfers[0];
    assert_ok(fydb_close(db));
    return transfers;
}

static void real_copies_hold_whole_commits_while_a_thread_writes(void **state)
{
    char dir[PATH_BYTES];
    char copy[PATH_BYTES];
    snprintf(dir, sizeof dir, "%s/db", (const char *)*state);
    fydb *db;
    fydb_options options = bank_options();
    branch open = {0};
    pthread_t teller;
    assert_ok(fydb_open(dir, &options, &db));
    assert_ok(bank_attach(&open.bank, db));
    assert_int_equal(pthread_create(&teller, NULL, keep_transferring, &open), 0);
    fydb_stats stats = {0};
    for (unsigned round = 0; round < 8 || stats.merges < 3; round++) {
        uint64_t before = open.acknowledged;
        assert_ok(fydb_verify(dir, NULL, NULL, NULL));
        snprintf(copy, sizeof copy, "%s/backup", (const char *)*state);
        assert_ok(fydb_backup(dir, copy, NULL));
        assert_true(transfers_in(copy) >= before);
        fydb_salvage_totals totals;
        snprintf(copy, sizeof copy, "%s/salvaged-%u", (const char *)*state, round);
        assert_ok(fydb_salvage(dir, copy, NULL, NULL, &totals));
        assert_int_equal(totals.losses, 0);
        assert_true(transfers_in(copy) >= before);
        assert_ok(fydb_get_stats(db, &stats));
    }
    open.stop = true;
    assert_int_equal(pthread_join(teller, NULL), 0);
    assert_ok(fydb_close(db));
}

static void a_real_folder_with_other_files_is_left_alone(void **state)
{
    char dir[PATH_BYTES];
    char lock[PATH_BYTES];
    snprintf(dir, sizeof dir, "%s/db", (const char *)*state);
    snprintf(lock, sizeof lock, "%s/lock", (const char *)*state);
    assert_ok(fydb_close(story_open(story_folder(dir), 0)));
    assert_status(FYDB_INVALID, fydb_backup(dir, *state, NULL));
    assert_status(FYDB_INVALID, fydb_salvage(dir, *state, NULL, NULL, NULL));
    assert_status(FYDB_INVALID, fydb_backup(dir, dir, NULL));
    assert_status(FYDB_INVALID, fydb_salvage(dir, dir, NULL, NULL, NULL));
    assert_status(FYDB_INVALID, fydb_backup(dir, NULL, NULL));
    assert_null(fopen(lock, "rb"));
}

typedef struct {
    story story;
    fydb *db;
    uint64_t calls_left;
} meddler;

static void replace_every_file(void *context)
{
    meddler *writer = context;
    if (writer->calls_left-- != 0)
        return;
    story_write(&writer->story, writer->db, "people", "key", "meanwhile");
    assert_ok(fydb_compact(writer->db));
}

static void the_writer_may_replace_every_file_between_any_two_calls(void **state)
{
    story s;
    sim_disk *sound = story_make(1, 40, &s);
    transcript before = transcript_of(story_reader(sound));
    for (uint64_t round = 0;; round++) {
        sim_disk *source = story_clone(sound, round);
        sim_disk *copy = story_disk(round);
        meddler writer = {s, story_open(story_writer(source), 0), round / 2};
        source->readers.interrupt = replace_every_file;
        source->readers.context = &writer;
        assert_ok(round % 2 == 0 ? fy_verify(story_reader(source), NULL, NULL, NULL)
                                 : fy_backup(story_reader(source), story_writer(copy), NULL));
        source->readers.interrupt = NULL;
        if (round % 2 != 0) {
            transcript after = transcript_of(story_reader(source));
            transcript found = transcript_of(story_reader(copy));
            assert_true(transcript_equal(&found, &before) || transcript_equal(&found, &after));
            free(after.items);
            free(found.items);
        }
        assert_ok(fydb_close(writer.db));
        sim_disk_destroy(source);
        sim_disk_destroy(copy);
        if (round % 2 != 0 && writer.story.time == s.time)
            break;
    }
    free(before.items);
    sim_disk_destroy(sound);
}

static uint64_t allocations_left;

static bool count_down(void)
{
    return allocations_left-- == 0;
}

static fydb_status run_tool(unsigned tool, const sim_disk *source, const sim_disk *copy)
{
    if (tool == 0)
        return fy_verify(story_reader(source), NULL, NULL, NULL);
    if (tool == 1)
        return fy_backup(story_reader(source), story_writer(copy), NULL);
    return fy_salvage(story_reader(source), story_writer(copy), NULL, NULL, NULL);
}

static void any_allocation_may_fail(void **state)
{
    sim_disk *sound = story_make(1, 30, NULL);
    sim_disk *damaged = story_clone(sound, 1);
    forge_find(damaged, ".segment", 0)->cache[0] ^= 1;
    forge_find(damaged, ".journal", 0)->cache[80] ^= 1;
    for (unsigned tool = 0; tool < 3; tool++) {
        const sim_disk *source = tool == 1 ? sound : damaged;
        fydb_status status = FYDB_NO_MEMORY;
        uint64_t round = 0;
        for (; status == FYDB_NO_MEMORY; round++) {
            sim_disk *copy = story_disk(round);
            allocations_left = round;
            fy_memory_should_fail = count_down;
            status = run_tool(tool, source, copy);
            fy_memory_should_fail = NULL;
            assert_int_equal(sim_disk_held(copy, &copy->writer), 0);
            assert_int_equal(sim_disk_held(source, &source->readers), 0);
            sim_disk_destroy(copy);
        }
        assert_status(tool == 0 ? FYDB_CORRUPT : FYDB_OK, status);
        assert_true(round > 20 && allocations_left < round);
    }
    sim_disk_destroy(sound);
    sim_disk_destroy(damaged);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_folder(real_copies_hold_whole_commits_while_a_thread_writes),
        test_in_folder(a_real_folder_with_other_files_is_left_alone),
        cmocka_unit_test(the_writer_may_replace_every_file_between_any_two_calls),
        cmocka_unit_test(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
