#include "tests/files/story.h"

#include <inttypes.h>
#include <stdio.h>

#define KEYS 600

static const char *const INDICES[] = {"people", "prices", "scratch"};

fydb_options story_options(unsigned flags)
{
    return (fydb_options){.flags = flags,
                          .journal_bytes = FY_MIB,
                          .segment_bytes = 16 * FY_KIB,
                          .cache_bytes = FY_MIB,
                          .transaction_bytes = 8 * FY_KIB};
}

story story_begin(uint64_t seed)
{
    return (story){.random = seed, .time = STORY_START_NS};
}

static size_t below(story *s, size_t limit)
{
    return test_random_below(&s->random, limit);
}

static fydb_index *index_of(fydb *db, const char *name)
{
    fydb_index *index;
    assert_ok(fydb_index_open(db, name, FYDB_CREATE, &index));
    return index;
}

/* The steps between commits are whole nanoseconds, microseconds, milliseconds or seconds. */
static void commit(story *s, fydb_txn *txn)
{
    static const int64_t units[] = {1, 1000, 1000000, FY_SECOND_NS};
    int64_t unit = units[s->step / 16 % FY_COUNT(units)];
    s->time += (int64_t)(1 + below(s, 900)) * unit;
    assert_ok(fydb_txn_set_time(txn, s->time));
    assert_ok(fydb_txn_commit(txn, FYDB_SYNC, NULL));
}

/* A key's values are edits of each other in several ways, as a block stores them. */
static void write_key(story *s, fydb_txn *txn, fydb_index *index, size_t number)
{
    char key[32];
    char value[128];
    size_t form = below(s, 12);
    uint64_t noise = test_random(&s->random);
    snprintf(key, sizeof key, "key-%04zu", number);
    if (form < 6)
        snprintf(value, sizeof value, "row %04zu has %016" PRIx64 " in the middle of it", number,
                 noise);
    else if (form < 9)
        snprintf(value, sizeof value, "row %04zu has %" PRIu64 " in the middle of it", number,
                 noise % 1000);
    else
        snprintf(value, sizeof value, "%" PRIx64 "%" PRIx64, noise, noise * noise);
    fydb_version version = {.value = TEXT(value), .deleted = form == 11};
    if (form == 10)
        version = (fydb_version){.value = TEXT(value), .type = 7, .deadline = s->time};
    assert_ok(fydb_txn_put_version(txn, index, TEXT(key), &version));
}

static void write_keys(story *s, fydb *db, size_t count, size_t among)
{
    fydb_txn *txn;
    char note[32];
    fydb_index *index = index_of(db, INDICES[below(s, 5) / 2]);
    assert_ok(fydb_txn_begin(db, &txn));
    for (size_t i = 0; i < count; i++)
        write_key(s, txn, index, below(s, among));
    snprintf(note, sizeof note, "step %u", s->step);
    if (below(s, 3) == 0)
        assert_ok(fydb_txn_set_note(txn, "teller", note));
    commit(s, txn);
}

void story_bulk(story *s, fydb *db)
{
    write_keys(s, db, 250, KEYS);
}

static void end_scratch(story *s, fydb *db)
{
    fydb_txn *txn;
    fydb_index *index = index_of(db, "scratch");
    assert_ok(fydb_txn_begin(db, &txn));
    assert_ok(below(s, 2) == 0 ? fydb_txn_clear_index(txn, index)
                               : fydb_txn_drop_index(txn, index));
    commit(s, txn);
}

void story_overflow(fydb *db)
{
    assert_ok(fy_db_step(db, FY_WORK_SEAL));
    fydb_status status;
    while ((status = fy_db_step(db, FY_WORK_OVERFLOW)) == FYDB_OK)
        continue;
    assert_status(FYDB_END, status);
}

static void work(const story *s, fydb *db, fy_work kind)
{
    fydb_status status = s->journal_only ? FYDB_OK : fy_db_step(db, kind);
    if (status != FYDB_END)
        assert_ok(status);
}

void story_tell(story *s, fydb *db, unsigned steps)
{
    for (size_t i = 0; s->step == 0 && i < FY_COUNT(INDICES); i++)
        index_of(db, INDICES[i]);
    for (unsigned end = s->step + steps; s->step < end; s->step++) {
        char name[32];
        uint64_t first;
        size_t choice = below(s, 100);
        snprintf(name, sizeof name, "tag-%u", s->step);
        if (choice < 3)
            story_bulk(s, db);
        else if (choice < 5)
            end_scratch(s, db);
        else if (choice < 7)
            assert_ok(fydb_tag_create(db, name, FYDB_LATEST, NULL));
        else if (choice < 9)
            assert_ok(fydb_sequence_reserve(db, "numbers", 10, &first));
        else if (choice < 17)
            work(s, db, FY_WORK_SEAL);
        else if (choice < 25)
            work(s, db, FY_WORK_OVERFLOW);
        else if (choice < 35)
            work(s, db, choice % 2 == 0 ? FY_WORK_MERGE : FY_WORK_IDLE_MERGE);
        else
            write_keys(s, db, 1 + below(s, 24), choice % 2 == 0 ? 20 : KEYS);
    }
}

void story_write(story *s, fydb *db, const char *index, const char *key, const char *value)
{
    fydb_txn *txn;
    fydb_index *opened = index_of(db, index);
    assert_ok(fydb_txn_begin(db, &txn));
    assert_ok(value != NULL ? fydb_txn_put(txn, opened, TEXT(key), TEXT(value))
                            : fydb_txn_erase(txn, opened, TEXT(key)));
    commit(s, txn);
}

sim_disk *story_disk(uint64_t seed)
{
    sim_disk *disk = sim_disk_create(seed, 512);
    disk->now = STORY_START_NS + 1000000 * FY_SECOND_NS;
    return disk;
}

fy_location story_writer(const sim_disk *disk)
{
    return (fy_location){&disk->writer.env, SIM_DIR};
}

fy_location story_reader(const sim_disk *disk)
{
    return (fy_location){&disk->readers.env, SIM_DIR};
}

fy_location story_folder(const char *path)
{
    return (fy_location){fy_env_system(false), path};
}

fydb *story_open(fy_location dir, unsigned flags)
{
    fydb *db;
    fydb_options options = story_options(flags);
    assert_ok(fy_db_open(dir.env, dir.path, &options, FY_STEPPED, &db));
    return db;
}

sim_disk *story_make(uint64_t seed, unsigned steps, story *s)
{
    story told = story_begin(seed);
    sim_disk *disk = story_disk(seed);
    fydb *db = story_open(story_writer(disk), seed % 4 == 3 ? FYDB_COMPRESS : 0);
    story_tell(&told, db, steps);
    /* Closing would otherwise finish the merges that are under way. */
    sim_disk_stop(disk);
    fydb_close(db);
    sim_disk_restart(disk, SIM_KILL);
    if (s != NULL)
        *s = told;
    return disk;
}

sim_disk *story_clone(const sim_disk *disk, uint64_t seed)
{
    sim_disk *clone = story_disk(test_random(&seed));
    clone->dir_exists = true;
    for (size_t i = 0; i < disk->media.entries.count; i++) {
        const sim_entry *entry = &disk->media.entries.items[i];
        sim_file *file = sim_media_create(&clone->media, entry->name.text);
        if (entry->file->size > 0)
            sim_file_write(&clone->media, file, (fydb_slice){entry->file->cache, entry->file->size},
                           0);
        sim_file_sync(&clone->media, file);
    }
    sim_media_sync_entries(&clone->media);
    return clone;
}
