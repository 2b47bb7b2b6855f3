#include "engine/manifest.h"
#include "journal/format.h"
#include "tests/files/forge.h"
#include "tests/files/story.h"

#include <stdio.h>

#define STEPS 150

typedef struct {
    char text[16 * FY_KIB];
    size_t size, count;
    fydb_verify_totals totals;
} findings;

static void collect(void *context, const fydb_damage *damage)
{
    findings *found = context;
    assert_non_null(strstr(damage->message, damage->file));
    assert_true(found->size + strlen(damage->message) + 2 < sizeof found->text);
    found->size += (size_t)sprintf(found->text + found->size, "%s\n", damage->message);
    found->count++;
}

static fydb_status verify(const sim_disk *disk, findings *found)
{
    *found = (findings){0};
    return fy_verify(story_reader(disk), collect, found, &found->totals);
}

static void assert_found(const findings *found, const char *part)
{
    if (strstr(found->text, part) == NULL)
        fail_msg("\"%s\" is not in:\n%s", part, found->text);
}

static void assert_found_at(const findings *found, const sim_file *file, size_t offset)
{
    char part[128];
    snprintf(part, sizeof part, "%s is damaged at offset %zu:", file->name.text, offset);
    assert_found(found, part);
}

static sim_file *find_segment(const sim_disk *disk, bool packed, size_t least_bytes)
{
    sim_file *file;
    for (size_t i = 0; (file = forge_find(disk, FY_SEGMENT_SUFFIX, i)) != NULL; i++) {
        fy_segment_facts facts = forge_facts(file);
        if ((facts.packed != FY_PLAIN) == packed && facts.records_end >= least_bytes &&
            facts.min_time < facts.max_time)
            break;
    }
    assert_non_null(file);
    return file;
}

static void every_state_of_a_sound_database_passes(void **state)
{
    for (uint64_t seed = 0; seed < 8; seed++) {
        story s = story_begin(seed);
        sim_disk *disk = story_disk(seed);
        fydb *db = story_open(story_writer(disk), seed % 4 == 3 ? FYDB_COMPRESS : 0);
        for (unsigned round = 0; round < 40; round++) {
            story_tell(&s, db, 6);
            if (seed % 2 == 0 && round % 8 == 7)
                story_write(&s, db, "people", "key-0003", NULL);
            if (seed >= 4 && round % 13 == 12)
                assert_ok(fydb_release(db, s.time - (s.time - STORY_START_NS) / 3));
            findings found;
            fydb_stats stats;
            assert_ok(verify(disk, &found));
            assert_ok(fydb_get_stats(db, &stats));
            assert_int_equal(found.totals.last_commit, stats.last_commit);
            assert_true(found.totals.files > stats.current_files + stats.history_files);
            assert_true(found.totals.bytes > stats.current_bytes + stats.history_bytes);
        }
        assert_ok(fydb_close(db));
        assert_int_equal(sim_disk_held(disk, &disk->readers), 0);
        sim_disk_destroy(disk);
    }
}

static void a_flip_anywhere_in_a_segment_or_the_manifest_is_found(void **state)
{
    sim_disk *disk = story_make(1, STEPS, NULL);
    size_t segments = sim_media_count(&disk->media, FY_SEGMENT_SUFFIX);
    uint64_t random = 1;
    for (unsigned round = 0; round < 400; round++) {
        sim_file *file = round % 8 == 0 ? sim_media_find(&disk->media, FY_MANIFEST_NAME)
                                        : forge_find(disk, FY_SEGMENT_SUFFIX, round % segments);
        size_t bit = test_random_below(&random, file->size * 8);
        findings found;
        file->cache[bit / 8] ^= 1U << bit % 8;
        assert_status(FYDB_CORRUPT, verify(disk, &found));
        assert_message_has(file->name.text);
        assert_int_equal(found.totals.damaged_files, 1);
        file->cache[bit / 8] ^= 1U << bit % 8;
    }
    sim_disk_destroy(disk);
}

static sim_disk *with_three_journals(void)
{
    story s;
    sim_disk *disk = story_make(1, STEPS, &s);
    fydb *db = story_open(story_writer(disk), 0);
    story_overflow(db);
    for (unsigned i = 0; i < 12; i++) {
        story_write(&s, db, "people", "key", "a value that fills the frame");
        if (i == 3 || i == 7)
            assert_ok(fy_db_step(db, FY_WORK_SEAL));
    }
    sim_disk *left = story_clone(disk, 1);
    assert_ok(fydb_close(db));
    sim_disk_destroy(disk);
    assert_int_equal(sim_media_count(&left->media, FY_JOURNAL_SUFFIX), 3);
    return left;
}

static size_t frame_offset(const sim_file *journal, unsigned frame)
{
    size_t offset = FY_JOURNAL_HEADER_BYTES;
    while (frame-- > 0)
        offset += fy_frame_bytes(fy_load32(journal->cache + offset));
    return offset;
}

static void every_damaged_file_is_reported_with_its_offsets(void **state)
{
    sim_disk *disk = with_three_journals();
    sim_file *plain = find_segment(disk, false, 3 * FY_PAGE_BYTES);
    sim_file *packed = find_segment(disk, true, 1);
    sim_file *first = forge_find(disk, FY_JOURNAL_SUFFIX, 0);
    sim_file *last = forge_find(disk, FY_JOURNAL_SUFFIX, 2);
    plain->cache[100] ^= 1;
    plain->cache[2 * FY_PAGE_BYTES + 5] ^= 1;
    sim_file_resize(&disk->media, packed, packed->size - 1);
    first->cache[frame_offset(first, 1) + FY_FRAME_HEADER_BYTES + 3] ^= 1;
    last->cache[frame_offset(last, 2) + 4] ^= 1;
    sim_media_find(&disk->media, FY_MANIFEST_NAME)->cache[20] ^= 1;

    findings found;
    assert_status(FYDB_CORRUPT, verify(disk, &found));
    assert_message_has("5 files are damaged");
    assert_int_equal(found.totals.damaged_files, 5);
    assert_int_equal(found.count, 6);
    assert_found_at(&found, plain, 0);
    assert_found_at(&found, plain, 2 * FY_PAGE_BYTES);
    assert_found(&found, packed->name.text);
    assert_found_at(&found, first, frame_offset(first, 1));
    assert_found_at(&found, last, frame_offset(last, 2));
    assert_found(&found, "manifest is damaged at offset 0");
    sim_disk_destroy(disk);
}

static void a_journal_that_is_missing_or_cut_short_is_named(void **state)
{
    sim_disk *sound = with_three_journals();
    for (unsigned round = 0; round < 6; round++) {
        sim_disk *disk = story_clone(sound, round);
        sim_file *journal = forge_find(disk, FY_JOURNAL_SUFFIX, round % 3);
        fy_file_name name = journal->name;
        size_t cut = frame_offset(journal, 2);
        findings found;
        if (round < 3)
            sim_media_rename(&disk->media, name.text, "");
        else
            sim_file_resize(&disk->media, journal, cut);
        assert_status(FYDB_CORRUPT, verify(disk, &found));
        assert_int_equal(found.count, 1);
        if (round >= 3)
            assert_found_at(&found, journal, cut);
        else
            assert_found(&found, round < 2 ? name.text : "a later journal is missing");
        sim_disk_destroy(disk);
    }
    sim_disk_destroy(sound);
}

static void assert_forgery_found(const sim_disk *disk, sim_file *file, size_t offset, uint8_t bits,
                                 const char *fault)
{
    findings found;
    size_t footer = forge_footer_start(file);
    file->cache[offset] ^= bits;
    forge_segment(file, footer);
    assert_status(FYDB_CORRUPT, verify(disk, &found));
    assert_found(&found, file->name.text);
    assert_found(&found, fault);
    file->cache[offset] ^= bits;
    forge_segment(file, footer);
    assert_ok(verify(disk, &found));
}

#define FACT_AT(file, field) (forge_footer_start(file) + offsetof(fy_segment_facts, field))

static void faults_behind_right_checksums_are_found_in_a_plain_file(void **state)
{
    sim_disk *disk = story_make(1, STEPS, NULL);
    sim_file *file = find_segment(disk, false, 2 * FY_PAGE_BYTES);
    fy_segment_facts facts = forge_facts(file);
    size_t late = fy_load32(file->cache + facts.offsets_start + 4 * (facts.records - 2));
    assert_forgery_found(disk, file, late + FY_RECORD_HEADER_BYTES + 1, 'k', "out of order");
    assert_forgery_found(disk, file, facts.offsets_start + 4, 1, "an offset is not");
    assert_forgery_found(disk, file, facts.tree_start + 15, 1, "its key tree");
    assert_forgery_found(disk, file, facts.lookup_start + 1, 0x40, "its hash index");
    assert_forgery_found(disk, file, facts.times_start, 1, "its time index");
    assert_forgery_found(disk, file, facts.units_start, 1, "its time index");
    assert_forgery_found(disk, file, FACT_AT(file, versions) + 1, 0x40, "its footer's count");
    assert_forgery_found(disk, file, FACT_AT(file, min_time), 1, "its footer's count or times");
    assert_forgery_found(disk, file, FACT_AT(file, max_time), 1, "its footer's count or times");
    assert_forgery_found(disk, file, FACT_AT(file, dead) + 4, 1, "what a merge could remove");
    assert_forgery_found(disk, file, forge_footer_start(file) + sizeof facts + 1, 8, "first key");
    assert_forgery_found(disk, file, file->size - FY_SEGMENT_TRAILER_BYTES - 1, 8, "last record");
    sim_disk_destroy(disk);
}

static void faults_behind_right_checksums_are_found_in_a_packed_file(void **state)
{
    sim_disk *disk = story_make(1, STEPS, NULL);
    sim_file *file = find_segment(disk, true, FY_KIB);
    fy_segment_facts facts = forge_facts(file);
    size_t block = FY_RECORD_HEADER_BYTES + fy_record_key(file->cache).size;
    size_t word = facts.lookup_start;
    while (file->cache[word] == 0)
        word++;
    assert_forgery_found(disk, file, 6, 1, "a block's header");
    assert_forgery_found(disk, file, block, 1, "a block's header");
    assert_forgery_found(disk, file, block + 27, 1, "a block is malformed");
    assert_forgery_found(disk, file, word, file->cache[word], "its filter lacks a key");
    assert_forgery_found(disk, file, FACT_AT(file, max_until), 1, "its footer's count or times");
    assert_forgery_found(disk, file, FACT_AT(file, max_release) + 7, 0x10, "a merge could remove");
    sim_disk_destroy(disk);
}

static void files_that_contradict_the_manifest_or_each_other_are_found(void **state)
{
    story s = story_begin(1);
    sim_disk *sound = story_disk(1);
    fydb *db = story_open(story_writer(sound), 0);
    for (unsigned i = 0; i < 2; i++) {
        story_write(&s, db, "people", "key", "value");
        story_overflow(db);
    }
    const size_t admin_start = 8 * sizeof(uint64_t);
    const size_t run_bytes = 3 + sizeof(fy_segment_label);
    const char *const faults[] = {"reads would look for after it", "stored twice",
                                  "later than the manifest's", "belongs to no index"};
    for (size_t fault = 0; fault < FY_COUNT(faults); fault++) {
        sim_disk *disk = story_clone(sound, fault);
        sim_file *manifest = sim_media_find(&disk->media, FY_MANIFEST_NAME);
        uint8_t *admin_end = manifest->cache + admin_start + fy_load64(manifest->cache + 56);
        uint8_t *runs = admin_end + 1;
        uint8_t *newer = test_copy(runs, run_bytes);
        if (fault <= 1)
            memcpy(runs, runs + run_bytes, run_bytes);
        if (fault == 0)
            memcpy(runs + run_bytes, newer, run_bytes);
        if (fault == 2)
            fy_store64(manifest->cache + 48, (uint64_t)s.time - 1);
        if (fault == 3)
            *(admin_end - sizeof(fydb_time) - strlen("people") - 3) = FY_OP_SEQUENCE;
        forge_manifest(manifest);
        findings found;
        assert_status(FYDB_CORRUPT, verify(disk, &found));
        assert_found(&found, faults[fault]);
        free(newer);
        sim_disk_destroy(disk);
    }
    assert_ok(fydb_close(db));
    sim_disk_destroy(sound);
}

static void a_scan_refuses_a_forged_key_that_is_shorter_than_its_prefix(void **state)
{
    story s = story_begin(1);
    sim_disk *disk = story_disk(1);
    fydb *db = story_open(story_writer(disk), 0);
    const char *const keys[] = {"a", "b", "c"};
    for (size_t i = 0; i < FY_COUNT(keys); i++)
        story_write(&s, db, "people", keys[i], "value");
    story_overflow(db);
    assert_ok(fydb_close(db));
    sim_file *file = forge_find(disk, FY_SEGMENT_SUFFIX, 0);
    uint8_t *second = file->cache + fy_record_bytes(file->cache);
    fy_record_store_header(second, &(fy_entry){.value.size = 7, .time = fy_record_time(second)});
    forge_segment(file, forge_footer_start(file));

    fydb_index *index;
    fydb_view *view;
    fydb_cursor *cursor;
    fydb_slice key;
    fydb_slice value;
    db = story_open(story_reader(disk), FYDB_READ_ONLY);
    assert_ok(fydb_index_open(db, "people", 0, &index));
    assert_ok(fydb_view_open(db, FYDB_LATEST, &view));
    assert_ok(fydb_cursor_open(view, index, &cursor));
    assert_ok(fydb_cursor_next(cursor, &key, &value));
    assert_status(FYDB_CORRUPT, fydb_cursor_next(cursor, &key, &value));
    fydb_cursor_close(cursor);
    fydb_view_close(view);
    assert_ok(fydb_close(db));
    sim_disk_destroy(disk);
}

static void what_a_power_cut_leaves_is_not_damage(void **state)
{
    for (uint64_t seed = 0; seed < 40; seed++) {
        story s;
        sim_disk *disk = story_make(seed, 30, &s);
        fydb *db = story_open(story_writer(disk), 0);
        fydb_index *index;
        assert_ok(fydb_index_open(db, "people", 0, &index));
        for (unsigned i = 0; i < 50; i++)
            assert_ok(fydb_put(index, TEXT("key"), TEXT("an unsynced value"), FYDB_WRITE, NULL));
        disk->fault = (sim_fault){.calls = SIM_CALL_ANY, .skip = seed, .stops = true};
        fydb_compact(db);
        sim_disk_stop(disk);
        fydb_close(db);
        sim_disk_restart(disk, SIM_POWER_CUT);
        findings found;
        assert_ok(verify(disk, &found));
        sim_disk_destroy(disk);
    }
}

static void a_directory_without_a_database_is_not_called_damaged(void **state)
{
    assert_status(FYDB_NOT_FOUND, fydb_verify(*state, NULL, NULL, NULL));
    assert_message_has("holds no database");
    assert_status(FYDB_INVALID, fydb_verify("", NULL, NULL, NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_state_of_a_sound_database_passes),
        cmocka_unit_test(a_flip_anywhere_in_a_segment_or_the_manifest_is_found),
        cmocka_unit_test(every_damaged_file_is_reported_with_its_offsets),
        cmocka_unit_test(a_journal_that_is_missing_or_cut_short_is_named),
        cmocka_unit_test(faults_behind_right_checksums_are_found_in_a_plain_file),
        cmocka_unit_test(faults_behind_right_checksums_are_found_in_a_packed_file),
        cmocka_unit_test(files_that_contradict_the_manifest_or_each_other_are_found),
        cmocka_unit_test(a_scan_refuses_a_forged_key_that_is_shorter_than_its_prefix),
        cmocka_unit_test(what_a_power_cut_leaves_is_not_damage),
        test_in_folder(a_directory_without_a_database_is_not_called_damaged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
