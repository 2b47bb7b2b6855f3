#include "tests/fuzz/specimen.h"

#include "tests/files/story.h"

#include <stdio.h>

static void require(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "%s; the last message: %s\n", what, fydb_error_message());
    abort();
}

static sim_disk *grow_specimen(void)
{
    story s = story_begin(1);
    sim_disk *disk = story_disk(1);
    fydb *db = story_open(story_writer(disk), 0);
    story_tell(&s, db, 8);
    story_overflow(db);
    story_bulk(&s, db);
    story_tell(&s, db, 3);
    story_overflow(db);
    story_write(&s, db, "people", "key-0001", "in a sealed journal");
    assert_ok(fy_db_step(db, FY_WORK_SEAL));
    assert_ok(fydb_tag_create(db, "tag", FYDB_LATEST, NULL));
    story_write(&s, db, "new", "key-0002", "in the live journal");
    story_write(&s, db, "people", "key-0002", "in the live journal");
    sim_disk *copy = story_disk(2);
    assert_ok(fy_backup(story_reader(disk), story_writer(copy), NULL));
    assert_ok(fydb_close(db));
    sim_disk_destroy(disk);
    return copy;
}

sim_disk *specimen_take(void)
{
    static sim_disk *original;
    if (original == NULL)
        original = grow_specimen();
    return story_clone(original, 1);
}

void specimen_edit(fy_reader *input, uint8_t *bytes, size_t size)
{
    while (size > 0 && fy_reader_left(input) > 0) {
        size_t at = fy_read8(input);
        at = (at | (size_t)fy_read8(input) << 8) % size;
        uint8_t form = fy_read8(input);
        for (size_t left = form % 8 + 1; left > 0 && at < size; left--, at++)
            bytes[at] = (uint8_t)(fy_read8(input) + (form >= 0x80 ? 0 : bytes[at]));
    }
}

/* Goes backward through an index, and into the past of some keys, as a transcript does not. */
static fydb_status read_backward(void *view, fydb_index *index)
{
    fydb_cursor *cursor;
    fydb_slice key;
    fydb_slice value;
    fydb_status status = fydb_cursor_open(view, index, &cursor);
    if (status == FYDB_OK)
        status = fydb_cursor_seek_end(cursor);
    for (size_t count = 0; status == FYDB_OK; count++) {
        status = fydb_cursor_previous(cursor, &key, &value);
        if (status != FYDB_OK || count % 16 != 0)
            continue;
        fydb_history *history;
        fydb_version version;
        status = fydb_history_open(view, index, key, &history);
        while (status == FYDB_OK)
            status = fydb_history_next(history, &version);
        fydb_history_close(history);
        status = status == FYDB_END ? FYDB_OK : status;
    }
    fydb_cursor_close(cursor);
    return status == FYDB_END ? FYDB_OK : status;
}

/* A short span in the past goes through the time index. */
static fydb_status read_the_past(fydb *db)
{
    fydb_view *view;
    fydb_changes *changes = NULL;
    fydb_change change;
    fydb_status status = fydb_view_open(db, STORY_START_NS + 2500, &view);
    if (status == FYDB_OK)
        status = fydb_index_list(view, read_backward, view);
    if (status == FYDB_OK)
        status = fydb_changes_open(view, NULL, STORY_START_NS + 1000, FYDB_BY_KEY, &changes);
    while (status == FYDB_OK)
        status = fydb_changes_next(changes, &change);
    fydb_changes_close(changes);
    fydb_view_close(view);
    return status == FYDB_END ? FYDB_OK : status;
}

/* Edited settings may put a time out of reach, which is a refusal and not a misreading. */
static bool went_well(fydb_status status)
{
    return status == FYDB_OK || status == FYDB_RELEASED || status == FYDB_INVALID;
}

static bool reads_well(const sim_disk *disk)
{
    fydb *db;
    fydb_options options = story_options(FYDB_EXISTING);
    if (fy_db_open(&disk->writer.env, SIM_DIR, &options, FY_STEPPED, &db) != FYDB_OK)
        return false;
    transcript facts;
    bool well = went_well(read_the_past(db));
    well &= went_well(transcript_read(db, &facts));
    free(facts.items);
    well &= fydb_compact(db) == FYDB_OK;
    return fydb_close(db) == FYDB_OK && well;
}

void specimen_examine(sim_disk *disk)
{
    bool verifies = fy_verify(story_reader(disk), NULL, NULL, NULL) == FYDB_OK;
    sim_disk *copy = story_disk(3);
    if (!verifies &&
        fy_salvage(story_reader(disk), story_writer(copy), NULL, NULL, NULL) == FYDB_OK)
        require(fy_verify(story_reader(copy), NULL, NULL, NULL) == FYDB_OK,
                "a salvaged database does not verify");
    require(reads_well(disk) || !verifies, "a database that verifies cannot be read");
    require(sim_disk_held(disk, &disk->writer) + sim_disk_held(disk, &disk->readers) == 0,
            "a file is left open");
    sim_disk_destroy(copy);
    sim_disk_destroy(disk);
}
