/* base/env.h: files, the clock and randomness, behind a table that tests replace.
 *
 * Calls that return int give 0 or an errno value. Directories and files are small integers.
 * Threading: any thread may make any call. Code above base/ uses base/file.h, not this table.
 */
#pragma once
#include "base/common.h"

typedef enum {
    FY_OPEN_READ,
    FY_OPEN_WRITE,  /* an existing file, also for reading */
    FY_OPEN_CREATE, /* like FY_OPEN_WRITE, creating the file if it is absent */
} fy_open_mode;

typedef enum { FY_LOCK_SHARED, FY_LOCK_EXCLUSIVE } fy_lock_mode;

typedef enum {
    FY_MAP_READ,
    FY_MAP_WRITE, /* shared with the file and with other processes */
} fy_map_mode;

typedef struct fy_env fy_env;

struct fy_env {
    /* With create, makes the directory if it is absent and syncs its parent. */
    int (*dir_open)(const fy_env *env, const char *path, bool create, int *dir);
    /* Stops early when visit returns false. visit may remove the file that it is given. */
    int (*dir_list)(const fy_env *env, int dir, bool (*visit)(void *context, const char *name),
                    void *context);
    int (*dir_sync)(const fy_env *env, int dir);
    int (*rename)(const fy_env *env, int dir, const char *from, const char *to);
    int (*remove)(const fy_env *env, int dir, const char *name);

    int (*open)(const fy_env *env, int dir, const char *name, fy_open_mode mode, int *file);
    /* Closes a file or a directory, and drops its locks. Mappings stay. */
    void (*close)(const fy_env *env, int handle);
    int (*size)(const fy_env *env, int file, uint64_t *size);
    /* Both may do less than was asked. A read of nothing is the end of the file. */
    int (*read)(const fy_env *env, int file, void *data, size_t size, uint64_t offset,
                size_t *done);
    int (*write)(const fy_env *env, int file, fydb_slice bytes, uint64_t offset, size_t *done);
    /* A write with a sync linked behind it. If it is short, nothing was synced. ENOSYS means that
     * nothing was done, and that the caller should write and sync by itself. */
    int (*write_synced)(const fy_env *env, int file, fydb_slice bytes, uint64_t offset,
                        size_t *done);
    int (*sync)(const fy_env *env, int file);
    /* A hint that the range will be synced soon. */
    void (*start_sync)(const fy_env *env, int file, uint64_t offset, uint64_t size);
    /* Allocates the range, growing the file with zeros, so that writes to it find room. */
    int (*reserve)(const fy_env *env, int file, uint64_t offset, uint64_t size);
    int (*truncate)(const fy_env *env, int file, uint64_t size);
    int (*map)(const fy_env *env, int file, size_t size, fy_map_mode mode, void **address);
    /* Maps a reserved, page-aligned range so that storing to it is as good as writing it. Fails
     * where a store could later fault for lack of room. May be NULL. */
    int (*map_to_write)(const fy_env *env, int file, uint64_t offset, size_t size, void **address);
    void (*unmap)(const fy_env *env, void *address, size_t size);

    /* A hint that this mapped range will be read soon. Without one, a fault reads only its own
     * page. May be NULL. */
    void (*read_ahead)(const fy_env *env, const void *address, size_t size);

    /* Locks one byte for this open file, without waiting: EAGAIN if another holds it. */
    int (*lock)(const fy_env *env, int file, unsigned byte, fy_lock_mode mode);
    /* Drops all of the file's locks, which closing it does not while a forked child shares it. May
     * be NULL. */
    void (*unlock)(const fy_env *env, int file);
    /* Whether any other open file holds a lock on the byte. */
    bool (*is_locked)(const fy_env *env, int file, unsigned byte);

    fydb_time (*now)(const fy_env *env);
    uint64_t (*random)(const fy_env *env);
};

/* The operating system. It falls back to plain calls by itself where io_uring is denied. */
const fy_env *fy_env_system(bool use_io_uring);
