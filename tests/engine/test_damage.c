/* Damaged, missing and foreign files are refused by name, and nothing is cleaned up. */
#include "tests/engine/rig.h"

/* Leaves a closed database with segments, and two synced commits in its journal. */
static void build(rig *r, uint64_t seed, bool crashed)
{
    rig_start(r, seed);
    rig_put(r, "a", "old");
    rig_put(r, "a", "in a segment");
    rig_overflow(r);
    rig_put(r, "b", "in the journal");
    rig_put(r, "c", "the last commit");
    if (crashed)
        rig_crash(r, SIM_KILL);
    else
        rig_close(r);
}

static void assert_refused(rig *r, fy_file_name name)
{
    size_t files = r->disk->media.entries.count;
    for (unsigned flags = 0; flags <= FYDB_READ_ONLY; flags++) {
        assert_status(FYDB_CORRUPT, rig_try_open(r, flags, &r->db));
        assert_null(r->db);
        assert_message_has(name.text);
        assert_int_equal(r->disk->media.entries.count, files);
    }
}

static void flip_in(sim_file *file, const char *text)
{
    uint8_t *found = memmem(file->cache, file->size, text, strlen(text));
    FY_ASSERT(found != NULL);
    *found ^= 1;
}

static void a_flip_in_synced_journal_data_is_no_torn_tail(void **state)
{
    static const char *const places[] = {"in the journal", "the last commit"};
    for (size_t i = 0; i < FY_COUNT(places); i++) {
        rig r;
        build(&r, 1, true);
        sim_file *journal = rig_last_file(&r, ".journal");
        flip_in(journal, places[i]);
        assert_refused(&r, journal->name);
        assert_message_has("offset");
        sim_disk_destroy(r.disk);
    }
}

static void a_flip_in_a_segment_is_an_error_and_not_an_absent_key(void **state)
{
    rig r;
    build(&r, 1, false);
    const char *name = sim_media_search(&r.disk->media, TEXT("in a segment"));
    flip_in(sim_media_find(&r.disk->media, name), "in a segment");
    rig_open(&r);
    fydb_view *view = rig_view(&r, FYDB_LATEST);
    for (int attempt = 0; attempt < 2; attempt++) {
        fydb_slice value;
        assert_status(FYDB_CORRUPT, fydb_get(view, r.index, TEXT("a"), &value));
        assert_message_has(name);
        assert_message_has("offset");
    }
    fydb_view_close(view);
    /* A merge must not launder the damage under a new checksum. */
    rig_put(&r, "0", "overlaps the damaged file");
    assert_status(FYDB_CORRUPT, fydb_compact(r.db));
    assert_non_null(sim_media_find(&r.disk->media, name));
    (void)fydb_close(r.db);
    sim_disk_destroy(r.disk);
}

static void a_flip_in_any_bit_of_the_manifest_is_refused(void **state)
{
    rig r;
    build(&r, 1, false);
    sim_file *manifest = rig_last_file(&r, "manifest");
    for (size_t bit = 0; bit < 8 * manifest->size; bit++) {
        manifest->cache[bit / 8] ^= (uint8_t)(1 << bit % 8);
        fydb_status status = rig_try_open(&r, 0, &r.db);
        assert_true(status == FYDB_CORRUPT || status == FYDB_UNSUPPORTED);
        assert_message_has("manifest");
        manifest->cache[bit / 8] ^= (uint8_t)(1 << bit % 8);
    }
    rig_open(&r);
    assert_contents(&r, FYDB_LATEST, "a=in a segment b=in the journal c=the last commit");
    rig_finish(&r);
}

typedef enum { REMOVED, EMPTIED, CUT_SHORT, FOREIGN, HARM_COUNT } harm;

static void harm_file(const char *suffix, harm kind, bool crashed)
{
    rig r;
    rig other;
    build(&r, 1, crashed);
    build(&other, 2, crashed);
    sim_media *media = &r.disk->media;
    sim_file *file = rig_last_file(&r, suffix);
    const sim_file *foreign = rig_last_file(&other, suffix);
    fy_file_name name = file->name;
    size_t used = file->size;
    while (file->cache[used - 1] == 0)
        used--;
    if (kind == REMOVED)
        sim_media_rename(media, name.text, "");
    else
        sim_file_resize(media, file, kind == CUT_SHORT ? used / 2 : 0);
    if (kind == FOREIGN)
        sim_file_write(media, file, (fydb_slice){foreign->cache, foreign->size}, 0);
    /* A foreign manifest is whole in itself: what is refused is the first file that it names. */
    if (kind == FOREIGN && strcmp(suffix, "manifest") == 0)
        name = (fy_file_name){SIM_DIR "/"};
    assert_refused(&r, name);
    sim_disk_destroy(r.disk);
    sim_disk_destroy(other.disk);
}

static void missing_short_and_foreign_files_are_refused_by_name(void **state)
{
    static const char *const suffixes[] = {"manifest", ".segment", ".journal"};
    for (size_t i = 0; i < FY_COUNT(suffixes); i++) {
        for (harm kind = 0; kind < HARM_COUNT; kind++) {
            harm_file(suffixes[i], kind, false);
            harm_file(suffixes[i], kind, true);
        }
    }
}

static void the_lock_file_may_be_lost(void **state)
{
    rig r;
    build(&r, 1, true);
    sim_media_rename(&r.disk->media, "lock", "");
    fydb *reader;
    assert_ok(rig_try_open(&r, FYDB_READ_ONLY, &reader));
    assert_ok(fydb_close(reader));
    rig_open(&r);
    assert_contents(&r, FYDB_LATEST, "a=in a segment b=in the journal c=the last commit");
    rig_finish(&r);
}

/* A tear leaves noise in the bytes that were changing: here, any two of them. */
static void a_torn_lock_file_never_has_a_sound_database_refused(void **state)
{
    rig r;
    build(&r, 1, true);
    sim_file *lock = sim_media_find(&r.disk->media, "lock");
    uint64_t seed = 1;
    for (size_t round = 0; round < 20000; round++) {
        uint8_t *low = lock->cache + 24;
        uint8_t *other = low + 1 + test_random_below(&seed, lock->size - 25);
        uint8_t kept[] = {*low, *other};
        *low = (uint8_t)test_random(&seed);
        *other = (uint8_t)test_random(&seed);
        assert_ok(rig_try_open(&r, FYDB_READ_ONLY, &r.db));
        rig_close(&r);
        *low = kept[0];
        *other = kept[1];
    }
    sim_disk_destroy(r.disk);
}

static void files_of_others_are_left_alone(void **state)
{
    rig *r = *state;
    sim_media_create(&r->disk->media, "notes.txt");
    sim_media_create(&r->disk->media, "0000000000000001.journal.bak");
    rig_put(r, "a", "1");
    assert_ok(fydb_compact(r->db));
    rig_reopen(r);
    assert_non_null(sim_media_find(&r->disk->media, "notes.txt"));
    assert_non_null(sim_media_find(&r->disk->media, "0000000000000001.journal.bak"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_flip_in_synced_journal_data_is_no_torn_tail),
        cmocka_unit_test(a_flip_in_a_segment_is_an_error_and_not_an_absent_key),
        cmocka_unit_test(a_flip_in_any_bit_of_the_manifest_is_refused),
        cmocka_unit_test(missing_short_and_foreign_files_are_refused_by_name),
        cmocka_unit_test(the_lock_file_may_be_lost),
        cmocka_unit_test(a_torn_lock_file_never_has_a_sound_database_refused),
        test_on_rig(files_of_others_are_left_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
