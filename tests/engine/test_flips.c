/* Flips one random bit of a database at a time. Every read must then give what it gave before, or
 * an error that names the file.
 *
 * Usage: test-flips [FLIPS [SEED]]
 */
#include "base/hash.h"
#include "tests/engine/rig.h"

#include <inttypes.h>

#define KEYS ((size_t)300)
#define TIMES ((size_t)6)
#define FLIPS_PER_DATABASE 250

static uint64_t flips = 500;
static uint64_t first_seed = 1;

typedef struct {
    rig rig;
    fydb_time times[TIMES];
    TEST_LIST(uint64_t) answers; /* a digest of each read of the sound database */
    const char *damaged;         /* NULL while the answers are being recorded */
    size_t reads, errors;
} subject;

static fydb_slice key_of(size_t number)
{
    static char text[32];
    snprintf(text, sizeof text, "key:%zu", number * 37 % KEYS);
    return TEXT(text);
}

static void write_some(rig *r, uint64_t *random, size_t commits, size_t writes)
{
    for (size_t i = 0; i < commits; i++) {
        fydb_txn *txn = rig_begin(r, FYDB_SERIALIZABLE);
        for (size_t left = writes; left > 0; left--) {
            uint64_t value[12] = {test_random(random), i};
            fydb_slice key = key_of(test_random_below(random, KEYS));
            fydb_slice bytes = {value, test_random_below(random, sizeof value)};
            assert_ok(left % 7 == 0 ? fydb_txn_delete(txn, r->index, key)
                                    : fydb_txn_put(txn, r->index, key, bytes));
        }
        if (i % 5 == 0)
            assert_ok(fydb_txn_set_note(txn, "ana", "a note"));
        r->disk->now += 1000;
        rig_commit(txn);
    }
}

/* Several runs of each kind, a bulk commit, and both a sealed and a live journal. */
static void build(subject *s, uint64_t seed)
{
    rig *r = &s->rig;
    rig_start(r, seed);
    r->options.segment_bytes = 8 * FY_KIB;
    r->options.flags = seed % 3 == 0 ? FYDB_COMPRESS : 0;
    rig_reopen(r);
    bool killed = seed % 2 == 0;
    for (size_t phase = 0; phase < TIMES; phase++) {
        write_some(r, &seed, phase == 3 ? 1 : 12, phase == 3 ? 600 : 10);
        s->times[phase] = rig_stats(r).last_commit;
        if (phase == 1)
            assert_ok(fydb_compact(r->db));
        else if (phase == 2)
            rig_overflow(r);
        else if (phase == 4)
            assert_ok(fy_db_step(r->db, FY_WORK_SEAL));
    }
    assert_ok(fydb_tag_create(r->db, "tag", s->times[2], NULL));
    if (killed)
        rig_crash(r, SIM_KILL);
    else
        rig_close(r);
}

/* ---- Reading everything ---- */

static bool is_refusal(subject *s, fydb_status status)
{
    if (status == FYDB_OK || status == FYDB_END || status == FYDB_NOT_FOUND)
        return false;
    if (s->damaged == NULL || (status != FYDB_CORRUPT && status != FYDB_UNSUPPORTED))
        assert_ok(status);
    assert_message_has(s->damaged);
    s->errors++;
    return true;
}

static void answer(subject *s, fydb_status status, uint64_t digest)
{
    digest += status;
    if (!is_refusal(s, status) && s->damaged != NULL && digest != s->answers.items[s->reads])
        fail_msg("read %zu gives a wrong answer after a flip in %s", s->reads, s->damaged);
    if (s->damaged == NULL)
        TEST_PUSH(&s->answers, digest);
    s->reads++;
}

static uint64_t mix(uint64_t digest, fydb_slice key, const fydb_version *version)
{
    digest = fy_checksum(key, digest + (uint64_t)version->time + version->deleted);
    return fy_checksum(version->value, digest + (uint64_t)version->deadline + version->type);
}

static void read_keys(subject *s, fydb_view *view)
{
    for (size_t i = 0; i < KEYS + 20; i++) {
        fydb_version version;
        fydb_slice key = i < KEYS ? key_of(i) : fy_slice_after(key_of(i), 1);
        fydb_status status = fydb_get_version(view, s->rig.index, key, &version);
        answer(s, status, status == FYDB_OK ? mix(0, key, &version) : 0);
    }
}

static void read_scan(subject *s, fydb_view *view, bool forward)
{
    fydb_cursor *cursor;
    fydb_slice key;
    fydb_version version;
    uint64_t digest = 0;
    fydb_status status = fydb_cursor_open(view, s->rig.index, &cursor);
    if (status == FYDB_OK && !forward)
        status = fydb_cursor_seek_end(cursor);
    while (status == FYDB_OK) {
        status = (forward ? fydb_cursor_next : fydb_cursor_previous)(cursor, &key, &version.value);
        if (status == FYDB_OK) {
            fydb_cursor_version(cursor, &version);
            digest = mix(digest, key, &version);
        }
    }
    answer(s, status, digest);
    fydb_cursor_close(cursor);
}

static void read_history(subject *s, fydb_view *view, fydb_slice key)
{
    fydb_history *history;
    fydb_version version;
    uint64_t digest = 0;
    fydb_status status = fydb_history_open(view, s->rig.index, key, &history);
    while (status == FYDB_OK && (status = fydb_history_next(history, &version)) == FYDB_OK)
        digest = mix(digest, key, &version);
    answer(s, status, digest);
    fydb_history_close(history);
}

static void read_changes_and_notes(subject *s, fydb_view *view, fydb_time from)
{
    fydb_changes *changes;
    fydb_change change;
    uint64_t digest = 0;
    fydb_status status = fydb_changes_open(view, NULL, from, FYDB_BY_TIME, &changes);
    while (status == FYDB_OK && (status = fydb_changes_next(changes, &change)) == FYDB_OK)
        digest = mix(digest, change.key, &change.version);
    answer(s, status, digest);
    fydb_changes_close(changes);

    fydb_log *log;
    fydb_note note;
    digest = 0;
    status = fydb_log_open(view, &log);
    while (status == FYDB_OK && (status = fydb_log_next(log, &note)) == FYDB_OK)
        digest = mix(digest, note.author, &(fydb_version){.time = note.time, .value = note.note});
    answer(s, status, digest);
    fydb_log_close(log);
}

static void read_everything(subject *s, unsigned flags)
{
    rig *r = &s->rig;
    s->reads = s->errors = 0;
    fydb_status status = rig_try_open(r, flags | FYDB_EXISTING, &r->db);
    answer(s, status, 0);
    if (status != FYDB_OK)
        return;
    assert_ok(fydb_index_open(r->db, "main", 0, &r->index));
    fydb_time tagged = 0;
    status = fydb_tag_get(r->db, "tag", &tagged);
    answer(s, status, (uint64_t)tagged);
    answer(s, FYDB_OK, (uint64_t)rig_stats(r).last_commit);
    for (size_t i = 0; i < TIMES; i++) {
        fydb_view *view = rig_view(r, s->times[i]);
        read_keys(s, view);
        read_scan(s, view, i % 2 == 0);
        if (i % 2 == 1)
            read_changes_and_notes(s, view, i + 1 == TIMES ? FYDB_EARLIEST : s->times[i - 1]);
        for (size_t key = i; key < KEYS; key += TIMES)
            read_history(s, view, key_of(key));
        fydb_view_close(view);
    }
    status = fydb_close(r->db);
    r->db = NULL;
    is_refusal(s, status);
}

/* ---- Flipping ---- */

static sim_disk *copy_disk(const sim_disk *original)
{
    sim_disk *copy = sim_disk_create(original->media.random, RIG_SECTOR_BYTES);
    copy->dir_exists = true;
    copy->now = original->now;
    for (size_t i = 0; i < original->media.entries.count; i++) {
        const sim_entry *entry = &original->media.entries.items[i];
        sim_file *file = sim_media_create(&copy->media, entry->name.text);
        sim_file_write(&copy->media, file, (fydb_slice){entry->file->cache, entry->file->size}, 0);
    }
    return copy;
}

/* Each file is as likely as any other. Most flips avoid the zeros that end a journal. */
static fy_file_name flip(sim_disk *disk, uint64_t *random)
{
    const sim_entries *entries = &disk->media.entries;
    sim_file *file = entries->items[test_random_below(random, entries->count)].file;
    size_t size = file->size;
    if (test_random_below(random, 10) > 0)
        while (size > 1 && file->cache[size - 1] == 0)
            size--;
    file->cache[test_random_below(random, size)] ^= (uint8_t)(1 << test_random_below(random, 8));
    return file->name;
}

/* Returns the number of flips that were reported. */
static uint64_t flip_database(uint64_t seed, uint64_t count)
{
    subject s = {0};
    build(&s, seed);
    sim_disk *original = s.rig.disk;
    read_everything(&s, FYDB_READ_ONLY);
    uint64_t reported = 0;
    for (uint64_t i = 0; i < count; i++) {
        s.rig.disk = copy_disk(original);
        fy_file_name name = flip(s.rig.disk, &seed);
        s.damaged = name.text;
        read_everything(&s, i % 4 == 0 ? FYDB_READ_ONLY : 0);
        reported += s.errors > 0;
        s.damaged = NULL;
        sim_disk_destroy(s.rig.disk);
    }
    sim_disk_destroy(original);
    free(s.answers.items);
    return reported;
}

static void a_flipped_bit_gives_the_right_answer_or_names_its_file(void **state)
{
    uint64_t reported = 0;
    for (uint64_t done = 0; done < flips; done += FLIPS_PER_DATABASE)
        reported += flip_database(first_seed + 1 + done / FLIPS_PER_DATABASE,
                                  FY_MIN(flips - done, FLIPS_PER_DATABASE));
    print_message("%" PRIu64 " flips: %" PRIu64 " reported, and the rest changed no answer\n",
                  flips, reported);
    assert_true(reported > flips / 2);
}

int main(int count, char **arguments)
{
    if ((count > 1 && !test_parse_number(arguments[1], &flips)) ||
        (count > 2 && !test_parse_number(arguments[2], &first_seed))) {
        fputs("Usage: test-flips [FLIPS [SEED]]\n", stderr);
        return 2;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_flipped_bit_gives_the_right_answer_or_names_its_file)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
