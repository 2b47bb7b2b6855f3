/* A database written when the formats were fixed, which every later build must read as it was
 * written. Never make it again: a new format gets a fixture of its own, from --make. */
#include "engine/snapshot.h"
#include "tests/files/story.h"

#include <stdio.h>

#define PATH_BYTES 1024

static const char *fixture;

typedef struct {
    bool packings[FY_DENSE + 1], bulk, partial_merge, journals;
} features;

static bool has_every_feature(fy_location dir)
{
    fy_snapshot *snapshot;
    assert_ok(fy_snapshot_open(dir.env, dir.path, &snapshot));
    assert_ok(fy_snapshot_check(snapshot));
    features has = {.journals = snapshot->replay.chained > 1 && snapshot->ledger.versions > 0};
    for (size_t i = 0; i < snapshot->runs.count; i++) {
        const fy_snapshot_run *run = &snapshot->runs.items[i];
        has.partial_merge |= run->listed.start.record > 0;
        for (size_t file = 0; file < run->listed.count; file++) {
            has.packings[run->files[file].segment->facts.packed] = true;
            has.bulk |= run->files[file].segment->label.stamp != FYDB_LATEST;
        }
    }
    fy_snapshot_close(snapshot);
    return memchr(&has, false, sizeof has) == NULL;
}

static void assert_reads_as_expected(const char *dir)
{
    char path[PATH_BYTES];
    char line[sizeof(fact)];
    snprintf(path, sizeof path, "%s/expected.txt", fixture);
    FILE *expected = fopen(path, "r");
    assert_non_null(expected);
    transcript facts = transcript_of(story_folder(dir));
    for (size_t i = 0; i < facts.count; i++) {
        assert_non_null(fgets(line, sizeof line, expected));
        line[strcspn(line, "\n")] = '\0';
        assert_string_equal(line, facts.items[i].text);
    }
    assert_null(fgets(line, sizeof line, expected));
    fclose(expected);
    free(facts.items);
    assert_ok(fydb_verify(dir, NULL, NULL, NULL));
}

typedef struct {
    fy_dir from, to;
} folders;

static bool copy_file(void *context, const char *name)
{
    const folders *both = context;
    fy_file file;
    fy_buffer bytes = {0};
    assert_ok(fy_file_open(&both->from, name, FY_OPEN_READ, &file));
    assert_ok(fy_file_read_all(&file, &bytes));
    assert_ok(fy_dir_replace(&both->to, name, fy_buffer_slice(&bytes)));
    fy_file_close(&file);
    fy_buffer_free(&bytes);
    return true;
}

static void copy_files(fy_location from, fy_location to)
{
    folders both;
    assert_ok(fy_dir_open(from.env, from.path, false, &both.from));
    assert_ok(fy_dir_open(to.env, to.path, true, &both.to));
    assert_ok(fy_dir_list(&both.from, copy_file, &both));
    fy_dir_close(&both.from);
    fy_dir_close(&both.to);
}

static void the_fixture_reads_as_it_was_written_before_and_after_compacting(void **state)
{
    char path[PATH_BYTES];
    snprintf(path, sizeof path, "%s/database", fixture);
    copy_files(story_folder(path), story_folder(*state));
    assert_true(has_every_feature(story_folder(*state)));
    assert_reads_as_expected(*state);
    fydb *db;
    assert_ok(fydb_open(*state, &(fydb_options){.flags = FYDB_EXISTING}, &db));
    assert_ok(fydb_compact(db));
    assert_ok(fydb_close(db));
    assert_reads_as_expected(*state);
}

/* Edits of one field that is half noise, which blocks keep apart. */
static void write_readings(story *s, fydb *db)
{
    for (unsigned i = 0; i < 150; i++) {
        char value[] = "a sensor's reading, [........], and what never changes";
        for (size_t at = 0; at < 8; at++)
            value[21 + at] = (char)(1 + (at < 4 ? i % 7 : test_random_below(&s->random, 255)));
        story_write(s, db, "sensors", "the sensor", value);
    }
}

/* Stops as a killed process would, with whatever work is under way. */
static sim_disk *tell_story(uint64_t seed, bool journal_only)
{
    story s = story_begin(seed);
    s.journal_only = journal_only;
    sim_disk *disk = story_disk(seed);
    fydb *db;
    fydb_options options = story_options(0);
    options.journal_bytes = journal_only ? FY_MIB : 32 * FY_KIB;
    options.segment_bytes = 4 * FY_KIB;
    options.transaction_bytes *= journal_only ? 100 : 1;
    assert_ok(fy_db_open(&disk->writer.env, SIM_DIR, &options, FY_STEPPED, &db));
    story_tell(&s, db, 10);
    write_readings(&s, db);
    story_tell(&s, db, 70);
    sim_disk_stop(disk);
    fydb_close(db);
    sim_disk_restart(disk, SIM_KILL);
    return disk;
}

static bool tells_of_everything(const transcript *facts)
{
    const char *const parts[] = {" tag ", " note ", " clear ", " delete ", "sequence "};
    for (size_t i = 0; i < FY_COUNT(parts); i++)
        if (!transcript_has(facts, parts[i]))
            return false;
    return facts->count < 1200;
}

/* What is expected comes from a twin that never wrote a segment. */
static bool make_fixture(uint64_t seed)
{
    sim_disk *disk = tell_story(seed, false);
    sim_disk *twin = tell_story(seed, true);
    transcript facts = transcript_of(story_reader(twin));
    bool will_do = has_every_feature(story_reader(disk)) && tells_of_everything(&facts);
    if (will_do) {
        char path[PATH_BYTES];
        snprintf(path, sizeof path, "%s/database", fixture);
        copy_files(story_reader(disk), story_folder(path));
        snprintf(path, sizeof path, "%s/expected.txt", fixture);
        FILE *expected = fopen(path, "w");
        assert_non_null(expected);
        for (size_t i = 0; i < facts.count; i++)
            fprintf(expected, "%s\n", facts.items[i].text);
        assert_int_equal(fclose(expected), 0);
    }
    free(facts.items);
    sim_disk_destroy(disk);
    sim_disk_destroy(twin);
    return will_do;
}

int main(int argc, char **argv)
{
    fixture = argv[argc - 1];
    if (argc == 3 && strcmp(argv[1], "--make") == 0) {
        for (uint64_t seed = 0; !make_fixture(seed);)
            seed++;
        return 0;
    }
    const struct CMUnitTest tests[] = {
        test_in_folder(the_fixture_reads_as_it_was_written_before_and_after_compacting),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
