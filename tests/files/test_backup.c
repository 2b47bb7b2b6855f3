#include "engine/backup_mark.h"
#include "engine/manifest.h"
#include "journal/format.h"
#include "tests/files/forge.h"
#include "tests/files/story.h"

#define SECRET "the secret that must go"

static fydb_status back_up(const sim_disk *from, const sim_disk *to, fydb_backup_totals *totals)
{
    return fy_backup(story_reader(from), story_writer(to), totals);
}

static sim_disk *backup_of(const sim_disk *from, uint64_t seed)
{
    sim_disk *to = story_disk(1000 + seed);
    assert_ok(back_up(from, to, NULL));
    return to;
}

static void assert_same(const sim_disk *source, const sim_disk *copy)
{
    transcript expected = transcript_of(story_reader(source));
    assert_transcript(&expected, story_reader(copy));
    assert_ok(fy_verify(story_reader(copy), NULL, NULL, NULL));
    free(expected.items);
}

static void commit_to(const sim_disk *disk, story *s, const char *value)
{
    fydb *db = story_open(story_writer(disk), 0);
    story_write(s, db, "people", "key", value);
    assert_ok(fydb_close(db));
}

static void each_backup_equals_its_source_and_copies_only_what_is_new(void **state)
{
    for (uint64_t seed = 0; seed < 4; seed++) {
        story s = story_begin(seed);
        sim_disk *source = story_disk(seed);
        sim_disk *copy = story_disk(seed + 100);
        fydb *db = story_open(story_writer(source), seed == 3 ? FYDB_COMPRESS : 0);
        uint64_t kept = 0;
        for (unsigned round = 0; round < 16; round++) {
            story_tell(&s, db, round == 0 ? 0 : 12);
            size_t missing = 0;
            const sim_file *file;
            for (size_t i = 0; (file = forge_find(source, FY_SEGMENT_SUFFIX, i)) != NULL; i++)
                missing += sim_media_find(&copy->media, file->name.text) == NULL;
            fydb_backup_totals totals;
            assert_ok(back_up(source, copy, &totals));
            sim_disk_restart(copy, SIM_POWER_CUT);
            assert_same(source, copy);
            assert_int_equal(totals.copied_files,
                             missing + sim_media_count(&copy->media, FY_JOURNAL_SUFFIX));
            assert_int_equal(sim_media_count(&copy->media, FY_SEGMENT_SUFFIX),
                             sim_media_count(&source->media, FY_SEGMENT_SUFFIX));
            kept += totals.kept_files;
        }
        assert_true(kept > 0);
        assert_ok(fydb_close(db));
        sim_disk_destroy(source);
        sim_disk_destroy(copy);
    }
}

/* Backs source up into a clone of earlier, striking each call in turn. */
static void strike_each_call(const sim_disk *source, const sim_disk *earlier, bool has_earlier)
{
    transcript before = has_earlier ? transcript_of(story_reader(earlier)) : (transcript){0};
    transcript after = transcript_of(story_reader(source));
    size_t outcomes[2] = {0};
    for (uint64_t round = 0;; round++) {
        sim_disk *copy = story_clone(earlier, round);
        copy->fault = (sim_fault){.calls = SIM_CALL_ANY, .skip = round / 3, .stops = round % 3 > 0};
        fydb_status status = back_up(source, copy, NULL);
        bool struck = copy->failures > 0 || copy->stopped;
        assert_int_equal(sim_disk_held(copy, &copy->writer), 0);
        sim_disk_restart(copy, round % 6 == 1 ? SIM_KILL : SIM_POWER_CUT);
        copy->fault.calls = 0;
        if (has_earlier || sim_media_find(&copy->media, FY_MANIFEST_NAME) != NULL) {
            transcript found = transcript_of(story_reader(copy));
            bool is_new = transcript_equal(&found, &after);
            assert_true(is_new || (status != FYDB_OK && transcript_equal(&found, &before)));
            outcomes[is_new]++;
            free(found.items);
        } else {
            assert_int_not_equal(status, FYDB_OK);
            outcomes[0]++;
        }
        assert_ok(back_up(source, copy, NULL));
        sim_disk_restart(copy, SIM_POWER_CUT);
        assert_transcript(&after, story_reader(copy));
        sim_disk_destroy(copy);
        if (!struck)
            break;
    }
    assert_true(outcomes[0] > 10 && outcomes[1] > 10);
    free(before.items);
    free(after.items);
}

static void a_crash_or_failure_leaves_the_old_backup_or_the_new(void **state)
{
    story s;
    sim_disk *source = story_make(2, 25, &s);
    sim_disk *copy = story_disk(7);
    strike_each_call(source, copy, false);

    /* Once with only the journal grown, and once with its files replaced. */
    fydb *db = story_open(story_writer(source), 0);
    for (unsigned round = 0; round < 2; round++) {
        assert_ok(back_up(source, copy, NULL));
        if (round == 1) {
            story_tell(&s, db, 10);
            assert_ok(fydb_compact(db));
            story_write(&s, db, "people", "key", "in a sealed journal");
            assert_ok(fy_db_step(db, FY_WORK_SEAL));
        }
        story_write(&s, db, "people", "key", "in the live journal");
        strike_each_call(source, copy, true);
    }
    assert_ok(fydb_close(db));
    sim_disk_destroy(source);
    sim_disk_destroy(copy);
}

static void a_power_cut_after_a_killed_backup_leaves_one_that_can_go_on(void **state)
{
    story s;
    sim_disk *source = story_make(1, 5, &s);
    sim_disk *earlier = backup_of(source, 1);
    commit_to(source, &s, "new");
    for (uint64_t round = 0; round < 200; round++) {
        sim_disk *copy = story_clone(earlier, round);
        for (unsigned attempt = 0; attempt < 2; attempt++) {
            uint64_t skip = attempt == 0 ? round % 5 : round / 5 % 2;
            copy->fault = (sim_fault){.calls = SIM_CALL_DIR_SYNC, .skip = skip, .stops = true};
            assert_int_not_equal(FYDB_OK, back_up(source, copy, NULL));
            sim_disk_restart(copy, attempt == 0 ? SIM_KILL : SIM_POWER_CUT);
        }
        assert_ok(back_up(source, copy, NULL));
        sim_disk_destroy(copy);
    }
    sim_disk_destroy(source);
    sim_disk_destroy(earlier);
}

/* Releasing loses nothing of the backup's own, but takes its journal past the source's. */
static void what_a_writer_of_the_backup_attested_is_forgotten(void **state)
{
    story s;
    sim_disk *source = story_make(1, 10, &s);
    sim_disk *earlier = backup_of(source, 1);
    fydb *db = story_open(story_writer(earlier), 0);
    assert_ok(fydb_release(db, s.time));
    assert_ok(fydb_close(db));
    sim_disk *copy = story_clone(earlier, 1);
    assert_ok(back_up(source, copy, NULL));
    copy->media.survival = 0;
    sim_disk_restart(copy, SIM_POWER_CUT);
    assert_same(source, copy);
    sim_disk_destroy(source);
    sim_disk_destroy(earlier);
    sim_disk_destroy(copy);
}

static void a_backup_holds_no_commit_that_the_source_can_lose(void **state)
{
    sim_disk *source = story_make(1, 10, NULL);
    fydb *db = story_open(story_writer(source), 0);
    fydb_index *index;
    assert_ok(fydb_index_open(db, "people", 0, &index));
    assert_ok(fydb_put(index, TEXT("key"), TEXT("not synced"), FYDB_WRITE, NULL));
    sim_disk *copy = backup_of(source, 1);
    sim_disk_stop(source);
    fydb_close(db);
    source->media.survival = 0;
    sim_disk_restart(source, SIM_POWER_CUT);
    assert_non_null(sim_media_search(&copy->media, TEXT("not synced")));
    assert_same(source, copy);
    sim_disk_destroy(source);
    sim_disk_destroy(copy);
}

static void an_erased_key_leaves_the_backup_too(void **state)
{
    story s;
    sim_disk *source = story_make(1, 40, &s);
    fydb *db = story_open(story_writer(source), 0);
    story_write(&s, db, "people", "someone", SECRET);
    story_overflow(db);
    story_write(&s, db, "people", "someone", SECRET);
    sim_disk *copy = backup_of(source, 1);
    assert_non_null(sim_media_search(&copy->media, TEXT(SECRET)));

    story_write(&s, db, "people", "someone", NULL);
    assert_ok(back_up(source, copy, NULL));
    assert_same(source, copy);
    assert_ok(fydb_erase_finish(db, NULL));
    assert_ok(back_up(source, copy, NULL));
    copy->media.survival = 0;
    sim_disk_restart(copy, SIM_POWER_CUT);
    assert_null(sim_media_search(&copy->media, TEXT(SECRET)));
    assert_null(sim_media_search(&copy->media, TEXT("someone")));
    assert_same(source, copy);
    assert_ok(fydb_close(db));
    sim_disk_destroy(source);
    sim_disk_destroy(copy);
}

static void assert_refused(const sim_disk *from, const sim_disk *to, const char *reason)
{
    transcript before = transcript_of(story_reader(to));
    size_t files = to->media.entries.count;
    assert_status(FYDB_INVALID, back_up(from, to, NULL));
    assert_message_has(reason);
    assert_int_equal(files, to->media.entries.count);
    assert_transcript(&before, story_reader(to));
    free(before.items);
}

static void a_destination_with_anything_to_lose_is_refused(void **state)
{
    story s;
    sim_disk *source = story_make(1, 20, &s);
    sim_disk *other = story_make(2, 20, NULL);
    sim_disk *old = backup_of(source, 1);
    commit_to(source, &s, "after the old backup");
    sim_disk *copy = backup_of(source, 2);
    assert_refused(source, other, "is not a backup");
    assert_refused(copy, source, "is not a backup");
    assert_refused(other, copy, "another database");
    assert_refused(old, copy, "would be lost");

    /* The old backup is put to use, and passes the newer one by. */
    for (unsigned i = 0; i < 3; i++)
        commit_to(old, &s, "of its own");
    assert_refused(old, copy, "would be lost");
    commit_to(source, &s, "later still");
    assert_refused(source, old, "changed since it was backed up");

    fydb *db = story_open(story_writer(copy), 0);
    assert_status(FYDB_BUSY, fy_backup(story_reader(source), story_writer(copy), NULL));
    assert_ok(fydb_tag_create(db, "only here", FYDB_LATEST, NULL));
    assert_ok(fydb_close(db));
    assert_refused(source, copy, "changed since it was backed up");
    sim_disk *disks[] = {source, other, old, copy};
    for (size_t i = 0; i < FY_COUNT(disks); i++)
        sim_disk_destroy(disks[i]);
}

static void a_backup_may_be_read_compacted_passed_on_and_restored(void **state)
{
    story s;
    sim_disk *source = story_make(1, 40, &s);
    sim_disk *copy = backup_of(source, 1);
    sim_disk *second = backup_of(copy, 2);
    fydb *db = story_open(story_writer(copy), 0);
    assert_ok(fydb_compact(db));
    assert_ok(fydb_close(db));

    transcript before = transcript_of(story_reader(copy));
    transcript seen;
    db = story_open(story_reader(copy), FYDB_READ_ONLY);
    commit_to(source, &s, "new");
    assert_ok(back_up(source, copy, NULL));
    assert_ok(transcript_read(db, &seen));
    assert_true(transcript_equal(&before, &seen));
    assert_ok(fydb_close(db));
    assert_ok(back_up(copy, second, NULL));
    assert_same(source, second);

    sim_disk *restored = backup_of(copy, 3);
    for (unsigned i = 0; i < 2; i++) {
        commit_to(restored, &s, "after restoring");
        assert_ok(back_up(restored, copy, NULL));
        assert_same(restored, copy);
    }
    free(before.items);
    free(seen.items);
    sim_disk *disks[] = {source, copy, second, restored};
    for (size_t i = 0; i < FY_COUNT(disks); i++)
        sim_disk_destroy(disks[i]);
}

static void damage_is_not_copied_and_a_lost_file_is_copied_again(void **state)
{
    story s;
    sim_disk *source = story_make(1, 60, &s);
    sim_disk *copy = backup_of(source, 1);
    transcript before = transcript_of(story_reader(copy));
    fydb *db = story_open(story_writer(source), 0);
    story_write(&s, db, "people", "key", "new");
    assert_ok(fydb_compact(db));
    sim_file *file = NULL;
    for (size_t i = 0; file == NULL || sim_media_find(&copy->media, file->name.text) != NULL; i++)
        file = forge_find(source, FY_SEGMENT_SUFFIX, i);
    file->cache[20] ^= 1;
    assert_status(FYDB_CORRUPT, back_up(source, copy, NULL));
    assert_message_has(file->name.text);
    assert_transcript(&before, story_reader(copy));
    file->cache[20] ^= 1;

    assert_ok(back_up(source, copy, NULL));
    sim_media_rename(&copy->media, file->name.text, "");
    assert_ok(back_up(source, copy, NULL));
    assert_same(source, copy);

    sim_media_find(&copy->media, FY_BACKUP_MARK_NAME)->cache[30] ^= 1;
    assert_status(FYDB_CORRUPT, fy_verify(story_reader(copy), NULL, NULL, NULL));
    assert_message_has("/backup is damaged");
    assert_status(FYDB_CORRUPT, back_up(source, copy, NULL));
    free(before.items);
    assert_ok(fydb_close(db));
    sim_disk_destroy(source);
    sim_disk_destroy(copy);
}

static void a_full_disk_keeps_the_old_backup_and_the_work_done(void **state)
{
    story s;
    sim_disk *source = story_make(1, 20, &s);
    sim_disk *copy = backup_of(source, 1);
    transcript before = transcript_of(story_reader(copy));
    fydb *db = story_open(story_writer(source), 0);
    story_tell(&s, db, 100);
    copy->room = 30 * FY_KIB;
    assert_status(FYDB_FULL, back_up(source, copy, NULL));
    assert_transcript(&before, story_reader(copy));
    copy->room = SIM_AMPLE_ROOM;
    fydb_backup_totals totals;
    assert_ok(back_up(source, copy, &totals));
    assert_true(totals.kept_files > 0);
    assert_same(source, copy);
    free(before.items);
    assert_ok(fydb_close(db));
    sim_disk_destroy(source);
    sim_disk_destroy(copy);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_backup_equals_its_source_and_copies_only_what_is_new),
        cmocka_unit_test(a_crash_or_failure_leaves_the_old_backup_or_the_new),
        cmocka_unit_test(a_power_cut_after_a_killed_backup_leaves_one_that_can_go_on),
        cmocka_unit_test(what_a_writer_of_the_backup_attested_is_forgotten),
        cmocka_unit_test(a_backup_holds_no_commit_that_the_source_can_lose),
        cmocka_unit_test(an_erased_key_leaves_the_backup_too),
        cmocka_unit_test(a_destination_with_anything_to_lose_is_refused),
        cmocka_unit_test(a_backup_may_be_read_compacted_passed_on_and_restored),
        cmocka_unit_test(damage_is_not_copied_and_a_lost_file_is_copied_again),
        cmocka_unit_test(a_full_disk_keeps_the_old_backup_and_the_work_done),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
