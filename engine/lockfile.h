/* engine/lockfile.h: how processes share a directory: one writer, and any number of readers.
 *
 * The writer publishes how far its journal has come through a mapping that is never synced. What
 * survives of it is true, if stale, so it also helps recovery to tell damage from a torn tail.
 */
#pragma once
#include "base/file.h"
#include "base/hash.h"
#include "base/threads.h"

#define FY_LOCK_NAME "lock"

typedef struct {
    _Atomic uint64_t database, process, written, durable, check;
} fy_lock_words;

/* Zeroed means closed. */
typedef struct {
    fy_file file;
    fy_lock_words *words; /* a writer's */
    unsigned forks;
    bool has_published;
} fy_lockfile;

/* FYDB_BUSY, naming the holder, if there is a writer. */
FY_MUST_USE fydb_status fy_lockfile_open_writer(const fy_dir *dir, fy_lockfile *lock);
/* Succeeds without a lock file too, as in a copy of the directory. */
FY_MUST_USE fydb_status fy_lockfile_open_reader(const fy_dir *dir, fy_lockfile *lock);
void fy_lockfile_close(fy_lockfile *lock);

/* Whether the lock was taken before this process was forked, and so is its parent's. */
FY_INLINE bool fy_lockfile_is_inherited(const fy_lockfile *lock)
{
    return lock->forks != fy_forks;
}

/* Sequence numbers; zero where nothing valid was published for this database. written
 * holds only while the database is served. */
FY_MUST_USE fydb_status fy_lockfile_read(const fy_lockfile *lock, uint64_t database,
                                         uint64_t *written, uint64_t *durable);

/* A power cut may tear the file, and a false durable would have a sound journal refused. */
FY_INLINE uint64_t fy_lock_check(uint64_t database, uint64_t durable)
{
    return fy_checksum((fydb_slice){&durable, sizeof durable}, database);
}

FY_INLINE void fy_lockfile_publish(fy_lockfile *lock, uint64_t database, uint64_t written,
                                   uint64_t durable)
{
    FY_STORE(&lock->words->written, written);
    if (lock->has_published && durable == FY_LOAD(&lock->words->durable))
        return;
    lock->has_published = true;
    FY_STORE(&lock->words->durable, durable);
    FY_STORE(&lock->words->check, fy_lock_check(database, durable));
}

/* Says that recovery is over, and that what is published holds for this database. */
FY_MUST_USE fydb_status fy_lockfile_serve(const fy_lockfile *lock, uint64_t database);
bool fy_lockfile_is_served(const fy_lockfile *lock);
bool fy_lockfile_has_readers(const fy_lockfile *lock);
