#include "engine/manifest.h"
#include "journal/format.h"
#include "tests/files/forge.h"
#include "tests/files/story.h"

#include <stdio.h>

#define SECRET "the secret that must go"

typedef struct {
    fydb_loss loss; /* without its pointers */
    char file[FY_FILE_NAME_BYTES], index[32], first[32], last[32];
} noted_loss;

typedef struct {
    sim_disk *disk;
    TEST_LIST(noted_loss) losses;
    transcript facts;
} rescue;

static void collect(void *context, const fydb_loss *loss)
{
    noted_loss noted = {.loss = *loss, .last = "\x7f"};
    assert_true(loss->from <= loss->to);
    assert_non_null(strstr(loss->message, " lost"));
    snprintf(noted.file, sizeof noted.file, "%s", loss->file);
    snprintf(noted.index, sizeof noted.index, "%s", loss->index != NULL ? loss->index : "");
    fy_store_bytes((uint8_t *)noted.first, loss->first_key.data, loss->first_key.size);
    fy_store_bytes((uint8_t *)noted.last, loss->last_key.data, loss->last_key.size);
    TEST_PUSH(&((rescue *)context)->losses, noted);
}

static uint64_t digest_of(const sim_disk *disk)
{
    uint64_t digest = 0;
    for (size_t i = 0; i < disk->media.entries.count; i++) {
        const sim_file *file = disk->media.entries.items[i].file;
        digest +=
            fy_checksum((fydb_slice){file->cache, file->size}, fy_hash(TEXT(file->name.text)));
    }
    return digest;
}

/* Also checks that the source is untouched, and that the result is durable and sound. */
static rescue salvage(const sim_disk *source)
{
    rescue saved = {.disk = story_disk(77)};
    fydb_salvage_totals totals;
    uint64_t digest = digest_of(source);
    assert_ok(fy_salvage(story_reader(source), story_writer(saved.disk), collect, &saved, &totals));
    assert_int_equal(digest, digest_of(source));
    assert_int_equal(totals.losses, saved.losses.count);
    saved.disk->media.survival = 0;
    sim_disk_restart(saved.disk, SIM_POWER_CUT);
    assert_ok(fy_verify(story_reader(saved.disk), NULL, NULL, NULL));
    saved.facts = transcript_of(story_reader(saved.disk));
    return saved;
}

static void finish(rescue *saved, sim_disk *source)
{
    sim_disk_destroy(saved->disk);
    sim_disk_destroy(source);
    free(saved->losses.items);
    free(saved->facts.items);
}

static bool covers(const noted_loss *noted, const fact *missing)
{
    if (missing->time < noted->loss.from || missing->time > noted->loss.to)
        return false;
    if (noted->loss.kind == FYDB_LOST_VERSIONS)
        return strcmp(missing->index, noted->index) == 0 &&
               strcmp(missing->key, noted->first) >= 0 && strcmp(missing->key, noted->last) <= 0;
    return noted->loss.kind == FYDB_LOST_RECORDS ||
           (noted->loss.kind == FYDB_LOST_NOTES && missing->kind == FACT_NOTE);
}

static size_t next_of_history(const transcript *facts, size_t at)
{
    while (at < facts->count && facts->items[at].kind > FACT_NOTE)
        at++;
    return at;
}

/* Nothing is made up, and all that is missing was reported. Returns how much that is. */
static size_t assert_accounted_for(const transcript *original, const rescue *saved)
{
    size_t missing = 0;
    size_t kept = next_of_history(&saved->facts, 0);
    for (size_t i = 0; (i = next_of_history(original, i)) < original->count; i++) {
        const fact *wanted = &original->items[i];
        if (kept < saved->facts.count && strcmp(wanted->text, saved->facts.items[kept].text) == 0) {
            kept = next_of_history(&saved->facts, kept + 1);
            continue;
        }
        bool reported = false;
        for (size_t j = 0; j < saved->losses.count; j++)
            reported |= covers(&saved->losses.items[j], wanted);
        if (!reported)
            fail_msg("lost without a word: %s", wanted->text);
        missing++;
    }
    assert_int_equal(kept, saved->facts.count);
    return missing;
}

static void a_sound_database_is_copied_whole(void **state)
{
    for (uint64_t seed = 0; seed < 12; seed++) {
        story s;
        sim_disk *source = story_make(seed, 20 * (unsigned)seed, &s);
        if (seed % 3 == 2) {
            fydb *db = story_open(story_writer(source), 0);
            assert_ok(fydb_release(db, s.time - (s.time - STORY_START_NS) / 2));
            story_tell(&s, db, 20);
            assert_ok(fydb_close(db));
        }
        transcript original = transcript_of(story_reader(source));
        rescue saved = salvage(source);
        assert_int_equal(saved.losses.count, 0);
        assert_transcript(&original, story_reader(saved.disk));
        free(original.items);
        finish(&saved, source);
    }
}

static void harm(sim_disk *disk, uint64_t *random)
{
    const char *suffix = test_random_below(random, 3) == 0 ? FY_JOURNAL_SUFFIX : FY_SEGMENT_SUFFIX;
    size_t count = sim_media_count(&disk->media, suffix);
    sim_file *file = forge_find(disk, suffix, test_random_below(random, FY_MAX(count, 1)));
    size_t used = file != NULL ? file->size : 0;
    while (used > 0 && file->cache[used - 1] == 0)
        used--;
    if (used == 0)
        return;
    size_t at = test_random_below(random, used);
    size_t way = test_random_below(random, 8);
    fy_file_name name = file->name;
    if (way == 0)
        sim_media_rename(&disk->media, name.text, "");
    else if (way == 1)
        sim_file_resize(&disk->media, file, at);
    else if (way <= 3)
        memset(file->cache + at / 512 * 512, 0, FY_MIN(512, file->size - at / 512 * 512));
    else
        file->cache[at] ^= 1U << test_random_below(random, 8);
}

static void whatever_random_damage_takes_is_reported(void **state)
{
    uint64_t random = 5;
    size_t missing = 0;
    for (uint64_t seed = 0; seed < 8; seed++) {
        sim_disk *sound = story_make(seed, 100, NULL);
        transcript original = transcript_of(story_reader(sound));
        for (unsigned round = 0; round < 40; round++) {
            sim_disk *source = story_clone(sound, round);
            for (unsigned harms = 1 + round % 3; harms > 0; harms--)
                harm(source, &random);
            rescue saved = salvage(source);
            missing += assert_accounted_for(&original, &saved);
            if (saved.losses.count == 0)
                assert_true(transcript_equal(&original, &saved.facts));
            else
                assert_status(FYDB_CORRUPT, fy_verify(story_reader(source), NULL, NULL, NULL));
            finish(&saved, source);
        }
        free(original.items);
        sim_disk_destroy(sound);
    }
    assert_true(missing > 1000);
}

static void a_page_costs_only_its_own_keys_and_an_index_page_none(void **state)
{
    story s = story_begin(1);
    sim_disk *sound = story_disk(1);
    fydb *db = story_open(story_writer(sound), 0);
    for (unsigned i = 0; i < 120; i++) {
        char key[16];
        char value[128];
        snprintf(key, sizeof key, "key-%04u", i);
        snprintf(value, sizeof value, "%0*u", 128 - 14 - 9, i);
        story_write(&s, db, "people", key, value);
    }
    story_overflow(db);
    assert_ok(fydb_close(db));
    transcript original = transcript_of(story_reader(sound));

    sim_disk *source = story_clone(sound, 1);
    sim_file *file = forge_find(source, FY_SEGMENT_SUFFIX, 0);
    file->cache[FY_PAGE_BYTES + 1] ^= 1;
    rescue saved = salvage(source);
    assert_int_equal(assert_accounted_for(&original, &saved), FY_PAGE_BYTES / 128);
    assert_int_equal(saved.losses.count, 1);
    assert_string_equal(saved.losses.items[0].file, file->name.text);
    assert_string_equal(saved.losses.items[0].first, "key-0031");
    assert_string_equal(saved.losses.items[0].last, "key-0064");
    finish(&saved, source);

    file = forge_find(sound, FY_SEGMENT_SUFFIX, 0);
    fy_segment_facts facts = forge_facts(file);
    assert_true(facts.checksums_start > fy_round_up(facts.records_end, FY_PAGE_BYTES));
    file->cache[facts.checksums_start - 1] ^= 1;
    saved = salvage(sound);
    assert_int_equal(saved.losses.count, 0);
    assert_true(transcript_equal(&original, &saved.facts));
    free(original.items);
    finish(&saved, sound);
}

static void a_lost_footer_costs_nothing(void **state)
{
    for (uint64_t seed = 0; seed < 8; seed++) {
        sim_disk *source = story_make(seed, 150, NULL);
        transcript original = transcript_of(story_reader(source));
        sim_file *file;
        for (size_t i = 0; (file = forge_find(source, FY_SEGMENT_SUFFIX, i)) != NULL; i++) {
            size_t footer = forge_footer_start(file);
            if (i % 2 == 0)
                memset(file->cache + footer, 0, file->size - footer);
            else
                sim_file_resize(&source->media, file, footer + i % 100);
        }
        rescue saved = salvage(source);
        assert_int_equal(saved.losses.count, 0);
        assert_true(transcript_equal(&original, &saved.facts));
        free(original.items);
        finish(&saved, source);
    }
}

static void spoil(const sim_disk *disk, const char *text)
{
    sim_file *file = sim_media_find(&disk->media, sim_media_search(&disk->media, TEXT(text)));
    *(uint8_t *)memmem(file->cache, file->size, text, strlen(text)) ^= 1;
}

static void a_version_known_to_have_ended_does_not_become_the_present(void **state)
{
    story s = story_begin(1);
    sim_disk *source = story_disk(1);
    fydb *db = story_open(story_writer(source), 0);
    story_write(&s, db, "people", "key", "oldest");
    story_overflow(db);
    story_write(&s, db, "people", "key", "middle");
    story_write(&s, db, "people", "key", "newest");
    story_overflow(db);
    assert_ok(fydb_close(db));
    spoil(source, "newest");
    rescue saved = salvage(source);
    assert_true(transcript_has(&saved.facts, "oldest") && transcript_has(&saved.facts, "middle"));
    assert_true(transcript_has(&saved.facts, "read people: 0 keys"));
    finish(&saved, source);
}

static void a_flip_in_a_journal_costs_at_most_one_commit(void **state)
{
    story s = story_begin(1);
    sim_disk *sound = story_disk(1);
    fydb *db = story_open(story_writer(sound), 0);
    story_write(&s, db, "people", "key", "in a segment");
    story_overflow(db);
    for (unsigned i = 0; i < 4; i++)
        story_write(&s, db, "people", "key", "in the journal");
    assert_ok(fydb_close(db));
    transcript original = transcript_of(story_reader(sound));
    for (size_t at = 0; at < forge_find(sound, FY_JOURNAL_SUFFIX, 0)->size; at++) {
        sim_disk *source = story_clone(sound, at);
        forge_find(source, FY_JOURNAL_SUFFIX, 0)->cache[at] ^= 1U << at % 8;
        rescue saved = salvage(source);
        size_t missing = assert_accounted_for(&original, &saved);
        assert_in_range(missing, 0, 1);
        assert_int_equal(saved.losses.count, missing);
        if (missing > 0)
            assert_int_equal(saved.losses.items[0].loss.records, 1);
        finish(&saved, source);
    }
    free(original.items);
    sim_disk_destroy(sound);
}

static void keys_stay_in_their_own_index_when_a_creation_is_lost(void **state)
{
    story s = story_begin(1);
    sim_disk *source = story_disk(1);
    fydb *db = story_open(story_writer(source), 0);
    fydb_index *index;
    fydb_txn *txn;
    assert_ok(fydb_index_open(db, "forgotten", FYDB_CREATE, &index));
    story_write(&s, db, "second", "b", "2");
    story_write(&s, db, "forgotten", "a", "1");
    assert_ok(fydb_txn_begin(db, &txn));
    assert_ok(fydb_txn_drop_index(txn, index));
    assert_ok(fydb_txn_set_time(txn, ++s.time));
    assert_ok(fydb_txn_commit(txn, FYDB_SYNC, NULL));
    story_write(&s, db, "forgotten", "a", "again");
    story_write(&s, db, "third", "c", "3");
    assert_ok(fydb_close(db));
    spoil(source, "forgotten");

    rescue saved = salvage(source);
    assert_int_equal(saved.losses.count, 3);
    assert_int_equal(saved.losses.items[0].loss.kind, FYDB_LOST_NAME);
    char line[128];
    snprintf(line, sizeof line, "put %s a 0 0 again", saved.losses.items[0].index);
    assert_true(transcript_has(&saved.facts, line));
    assert_true(transcript_has(&saved.facts, "put second b 0 0 2"));
    assert_true(transcript_has(&saved.facts, "put third c 0 0 3"));
    finish(&saved, source);
}

static void either_copy_of_the_manifest_is_enough(void **state)
{
    sim_disk *sound = story_make(1, 60, NULL);
    transcript original = transcript_of(story_reader(sound));
    for (unsigned way = 0; way < 5; way++) {
        sim_disk *source = story_clone(sound, way);
        sim_file *manifest = sim_media_find(&source->media, FY_MANIFEST_NAME);
        size_t half = manifest->size / 2;
        if (way < 2)
            memset(manifest->cache + way * half, 0, half);
        else
            sim_file_resize(&source->media, manifest, half + (way - 2) * 5);
        rescue saved = salvage(source);
        assert_int_equal(saved.losses.count, 0);
        assert_true(transcript_equal(&original, &saved.facts));
        finish(&saved, source);
    }
    sim_media_rename(&sound->media, FY_MANIFEST_NAME, "");
    sim_disk *disk = story_disk(1);
    assert_status(FYDB_CORRUPT,
                  fy_salvage(story_reader(sound), story_writer(disk), NULL, NULL, NULL));
    assert_message_has("manifest is missing");
    assert_false(disk->dir_exists);
    free(original.items);
    sim_disk_destroy(disk);
    sim_disk_destroy(sound);
}

static void a_database_that_never_overflowed_needs_no_manifest(void **state)
{
    story s = story_begin(1);
    sim_disk *source = story_disk(1);
    fydb *db = story_open(story_writer(source), 0);
    story_write(&s, db, "people", "key", "value");
    assert_ok(fydb_close(db));
    transcript original = transcript_of(story_reader(source));
    sim_media_rename(&source->media, FY_MANIFEST_NAME, "");
    rescue saved = salvage(source);
    assert_true(transcript_equal(&original, &saved.facts));
    free(original.items);
    finish(&saved, source);
}

/* The erasure is cut short at each call, and the record just before it is damaged. */
static void an_erased_key_never_comes_back(void **state)
{
    story s;
    sim_disk *sound = story_make(1, 30, &s);
    fydb *db = story_open(story_writer(sound), 0);
    for (unsigned i = 0; i < 3; i++) {
        story_write(&s, db, "people", "key-0300 someone", SECRET);
        if (i > 0)
            story_overflow(db);
    }
    story_write(&s, db, "people", "key-0300 someone", SECRET);
    story_write(&s, db, "people", "key", "just before");
    story_write(&s, db, "people", "key-0300 someone", NULL);
    sim_disk *begun = story_clone(sound, 1);
    assert_ok(fydb_close(db));

    bool finished = false;
    for (uint64_t skip = 0; !finished; skip++) {
        sim_disk *source = story_clone(begun, skip);
        db = story_open(story_writer(source), 0);
        source->fault = (sim_fault){.calls = SIM_CALL_ANY, .skip = skip, .stops = true};
        finished = fydb_erase_finish(db, NULL) == FYDB_OK;
        sim_disk_stop(source);
        fydb_close(db);
        sim_disk_restart(source, SIM_POWER_CUT);
        spoil(source, "just before");
        rescue saved = salvage(source);
        assert_false(transcript_has(&saved.facts, "someone"));
        assert_true(transcript_has(&saved.facts, "1 erased") || saved.losses.count > 0);
        assert_null(sim_media_search(&saved.disk->media, TEXT(SECRET)));
        finish(&saved, source);
    }
    sim_disk_destroy(begun);
    sim_disk_destroy(sound);
}

static void a_crash_leaves_the_whole_copy_or_nothing_that_opens(void **state)
{
    sim_disk *source = story_make(1, 40, NULL);
    forge_find(source, FY_SEGMENT_SUFFIX, 0)->cache[0] ^= 1;
    rescue whole = salvage(source);
    assert_status(FYDB_INVALID,
                  fy_salvage(story_reader(source), story_writer(whole.disk), NULL, NULL, NULL));
    assert_message_has("is not empty");
    for (uint64_t round = 0;; round++) {
        sim_disk *disk = story_disk(round);
        disk->fault = (sim_fault){.calls = SIM_CALL_ANY, .skip = round / 2, .stops = round % 2 > 0};
        fydb_status status = fy_salvage(story_reader(source), story_writer(disk), NULL, NULL, NULL);
        bool struck = disk->failures > 0 || disk->stopped;
        assert_int_equal(sim_disk_held(disk, &disk->writer), 0);
        sim_disk_restart(disk, SIM_POWER_CUT);
        fydb *db = NULL;
        fydb_options options = story_options(FYDB_READ_ONLY);
        if (status == FYDB_OK || sim_media_find(&disk->media, FY_MANIFEST_NAME) != NULL)
            assert_transcript(&whole.facts, story_reader(disk));
        else
            assert_int_not_equal(
                FYDB_OK, fy_db_open(&disk->readers.env, SIM_DIR, &options, FY_STEPPED, &db));
        sim_disk_destroy(disk);
        if (!struck)
            break;
    }
    finish(&whole, source);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sound_database_is_copied_whole),
        cmocka_unit_test(whatever_random_damage_takes_is_reported),
        cmocka_unit_test(a_page_costs_only_its_own_keys_and_an_index_page_none),
        cmocka_unit_test(a_lost_footer_costs_nothing),
        cmocka_unit_test(a_version_known_to_have_ended_does_not_become_the_present),
        cmocka_unit_test(a_flip_in_a_journal_costs_at_most_one_commit),
        cmocka_unit_test(keys_stay_in_their_own_index_when_a_creation_is_lost),
        cmocka_unit_test(either_copy_of_the_manifest_is_enough),
        cmocka_unit_test(a_database_that_never_overflowed_needs_no_manifest),
        cmocka_unit_test(an_erased_key_never_comes_back),
        cmocka_unit_test(a_crash_leaves_the_whole_copy_or_nothing_that_opens),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
