/* A file from a later build is refused by name, and is neither changed nor taken for damage. */
#include "engine/backup_mark.h"
#include "engine/manifest.h"
#include "journal/format.h"
#include "tests/files/forge.h"
#include "tests/files/story.h"

#include <stdio.h>

#define LATER_VERSION 9

static void assert_refusal(fydb_status status, const sim_file *file)
{
    char expected[128];
    snprintf(expected, sizeof expected, "/%s has format version 9, and this build reads version 1",
             file->name.text);
    assert_status(FYDB_UNSUPPORTED, status);
    assert_message_has(expected);
}

static void assert_refused_everywhere(sim_disk *disk, const sim_file *file)
{
    sim_disk *copy = story_disk(2);
    uint8_t *bytes = test_copy(file->cache, file->size);
    size_t size = file->size;
    size_t files = disk->media.entries.count;
    for (unsigned flags = 0; flags <= FYDB_READ_ONLY; flags++) {
        fydb *db;
        fydb_options options = story_options(flags);
        assert_refusal(fy_db_open(&disk->writer.env, SIM_DIR, &options, FY_STEPPED, &db), file);
    }
    assert_refusal(fy_verify(story_reader(disk), NULL, NULL, NULL), file);
    assert_refusal(fy_backup(story_reader(disk), story_writer(copy), NULL), file);
    assert_refusal(fy_salvage(story_reader(disk), story_writer(copy), NULL, NULL, NULL), file);
    assert_int_equal(files, disk->media.entries.count);
    assert_int_equal(size, file->size);
    assert_memory_equal(bytes, file->cache, size);
    free(bytes);
    sim_disk_destroy(copy);
    sim_disk_destroy(disk);
}

static void of_the_manifest(void **state)
{
    sim_disk *disk = story_make(1, 60, NULL);
    sim_file *file = sim_media_find(&disk->media, FY_MANIFEST_NAME);
    file->cache[8] = LATER_VERSION;
    forge_manifest(file);
    assert_refused_everywhere(disk, file);
}

static void of_any_journal(void **state)
{
    for (size_t position = 0; position < 2; position++) {
        story s;
        sim_disk *open = story_make(1, 60, &s);
        fydb *db = story_open(story_writer(open), 0);
        story_write(&s, db, "people", "key", "value");
        assert_ok(fy_db_step(db, FY_WORK_SEAL));
        sim_disk *disk = story_clone(open, 1);
        assert_ok(fydb_close(db));
        sim_disk_destroy(open);
        sim_file *file = forge_find(disk, FY_JOURNAL_SUFFIX, position);
        file->cache[8] = LATER_VERSION;
        forge_journal(file);
        assert_refused_everywhere(disk, file);
    }
}

static void of_a_segment(void **state)
{
    sim_disk *disk = story_make(1, 60, NULL);
    sim_file *file = forge_find(disk, FY_SEGMENT_SUFFIX, 1);
    file->cache[file->size - FY_SEGMENT_TRAILER_BYTES + 8] = LATER_VERSION;
    forge_segment(file, forge_footer_start(file));
    assert_refused_everywhere(disk, file);
}

static void of_the_mark_of_a_backup(void **state)
{
    sim_disk *source = story_make(1, 10, NULL);
    sim_disk *copy = story_disk(2);
    assert_ok(fy_backup(story_reader(source), story_writer(copy), NULL));
    sim_file *file = sim_media_find(&copy->media, FY_BACKUP_MARK_NAME);
    file->cache[8] = LATER_VERSION;
    forge_backup_mark(file);
    assert_refusal(fy_backup(story_reader(source), story_writer(copy), NULL), file);
    assert_refusal(fy_verify(story_reader(copy), NULL, NULL, NULL), file);
    sim_disk_destroy(source);
    sim_disk_destroy(copy);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(of_the_manifest),
        cmocka_unit_test(of_any_journal),
        cmocka_unit_test(of_a_segment),
        cmocka_unit_test(of_the_mark_of_a_backup),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
