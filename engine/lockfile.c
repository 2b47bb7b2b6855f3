#include "engine/lockfile.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

enum { WRITER_BYTE, READERS_BYTE, SERVING_BYTE };

enum { DATABASE, PROCESS, WRITTEN, DURABLE, CHECK, WORDS };

static bool is_locked(const fy_lockfile *lock, unsigned byte)
{
    const fy_dir *dir = lock->file.dir;
    return dir != NULL && dir->env->is_locked(dir->env, lock->file.handle, byte);
}

/* Zeros if the file is absent or short. */
static fydb_status read_words(const fy_lockfile *lock, uint64_t words[WORDS])
{
    memset(words, 0, sizeof(fy_lock_words));
    if (lock->file.dir == NULL)
        return FYDB_OK;
    uint64_t size = 0;
    void *mapped = NULL;
    fydb_status status = fy_file_size(&lock->file, &size);
    if (status != FYDB_OK || size < sizeof(fy_lock_words))
        return status;
    /* A read call could see half of a word that the writer is changing. */
    status = fy_file_map(&lock->file, sizeof(fy_lock_words), FY_MAP_READ, &mapped);
    if (status != FYDB_OK)
        return status;
    for (size_t i = 0; i < WORDS; i++)
        words[i] = atomic_load((_Atomic uint64_t *)mapped + i);
    lock->file.dir->env->unmap(lock->file.dir->env, mapped, sizeof(fy_lock_words));
    return FYDB_OK;
}

static fydb_status take(const fy_lockfile *lock, unsigned byte, fy_lock_mode mode)
{
    const fy_dir *dir = lock->file.dir;
    int error = dir->env->lock(dir->env, lock->file.handle, byte, mode);
    uint64_t words[WORDS];
    if (error == EAGAIN && read_words(lock, words) == FYDB_OK)
        return FY_FAIL(FYDB_BUSY, "%s is already open for writing, in process %" PRIu64, dir->path,
                       words[PROCESS]);
    if (error != 0)
        fy_error_set_errno(error, "cannot lock %s/%s", dir->path, FY_LOCK_NAME);
    return error == 0 ? FYDB_OK : FYDB_IO;
}

static fydb_status open_file(const fy_dir *dir, fy_open_mode mode, fy_lockfile *lock)
{
    fydb_status status = fy_forks_watch();
    lock->forks = fy_forks;
    return status == FYDB_OK ? fy_file_open(dir, FY_LOCK_NAME, mode, &lock->file) : status;
}

fydb_status fy_lockfile_open_writer(const fy_dir *dir, fy_lockfile *lock)
{
    void *words = NULL;
    fydb_status status = open_file(dir, FY_OPEN_CREATE, lock);
    if (status == FYDB_OK)
        status = take(lock, WRITER_BYTE, FY_LOCK_EXCLUSIVE);
    if (status == FYDB_OK)
        status = fy_file_reserve(&lock->file, 0, sizeof(fy_lock_words));
    if (status == FYDB_OK)
        status = fy_file_map(&lock->file, sizeof(fy_lock_words), FY_MAP_WRITE, &words);
    lock->words = words;
    if (status == FYDB_OK)
        atomic_store(&lock->words->process, (uint64_t)getpid());
    return status;
}

fydb_status fy_lockfile_open_reader(const fy_dir *dir, fy_lockfile *lock)
{
    fydb_status status = open_file(dir, FY_OPEN_READ, lock);
    if (status == FYDB_OK)
        return take(lock, READERS_BYTE, FY_LOCK_SHARED);
    return status == FYDB_NOT_FOUND ? FYDB_OK : status;
}

void fy_lockfile_close(fy_lockfile *lock)
{
    if (lock->file.dir == NULL)
        return;
    const fy_env *env = lock->file.dir->env;
    if (lock->words != NULL)
        env->unmap(env, lock->words, sizeof(fy_lock_words));
    if (env->unlock != NULL && !fy_lockfile_is_inherited(lock))
        env->unlock(env, lock->file.handle);
    fy_file_close(&lock->file);
    lock->words = NULL;
}

fydb_status fy_lockfile_read(const fy_lockfile *lock, uint64_t database, uint64_t *written,
                             uint64_t *durable)
{
    /* A serving writer's words are true, and it may be between two of its stores. */
    bool served = fy_lockfile_is_served(lock);
    uint64_t words[WORDS];
    fydb_status status = read_words(lock, words);
    bool holds = words[DATABASE] == database &&
                 (served || words[CHECK] == fy_lock_check(database, words[DURABLE]));
    *written = words[DATABASE] == database ? words[WRITTEN] : 0;
    *durable = holds ? words[DURABLE] : 0;
    return status;
}

fydb_status fy_lockfile_serve(const fy_lockfile *lock, uint64_t database)
{
    atomic_store(&lock->words->database, database);
    return take(lock, SERVING_BYTE, FY_LOCK_EXCLUSIVE);
}

bool fy_lockfile_is_served(const fy_lockfile *lock)
{
    return is_locked(lock, SERVING_BYTE);
}

bool fy_lockfile_has_readers(const fy_lockfile *lock)
{
    return is_locked(lock, READERS_BYTE);
}
