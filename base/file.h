/* base/file.h: directories and files of an environment, with failures that name the file.
 *
 * Ownership: a directory outlives its files. Closing a zeroed or closed one does nothing.
 * Threading: as the environment; a handle has no state that calls change.
 * Failure:   a failed sync is always FYDB_IO: whatever its cause, the data may be gone.
 */
#pragma once
#include "base/buffer.h"
#include "base/env.h"

#include <stdatomic.h>

#define FY_FILE_NAME_BYTES 40

typedef struct {
    char text[FY_FILE_NAME_BYTES];
} fy_file_name;

typedef struct {
    const fy_env *env;
    int handle;
    char *path;
    atomic_bool *littered; /* if the owner sets this, told of a discard that failed */
} fy_dir;

typedef struct {
    const fy_dir *dir;
    int handle;
    fy_file_name name;
} fy_file;

FY_MUST_USE fydb_status fy_dir_open(const fy_env *env, const char *path, bool create, fy_dir *dir);
void fy_dir_close(fy_dir *dir);
FY_MUST_USE fydb_status fy_dir_list(const fy_dir *dir,
                                    bool (*visit)(void *context, const char *name), void *context);
FY_MUST_USE fydb_status fy_dir_sync(const fy_dir *dir);
FY_MUST_USE fydb_status fy_dir_rename(const fy_dir *dir, const char *from, const char *to);
/* A file that is already absent is no failure. */
FY_MUST_USE fydb_status fy_dir_remove(const fy_dir *dir, const char *name);
/* For cleanup: sets no message. The next open removes what this leaves. */
void fy_dir_discard(const fy_dir *dir, const char *name);

/* Writes bytes to a temporary file, syncs it, and renames it to name. After a crash, name has its
 * old contents or the new ones; the new ones for certain once the directory is synced. */
FY_MUST_USE fydb_status fy_dir_replace(const fy_dir *dir, const char *name, fydb_slice bytes);
#define FY_TEMPORARY_NAME "temporary"

/* Names of the form <16 hexadecimal digits><suffix>. */
fy_file_name fy_file_name_of(uint64_t number, const char *suffix);
bool fy_file_name_parse(const char *name, const char *suffix, uint64_t *number);

/* Sets the message for damage in a file. */
void fy_dir_blame(const fy_dir *dir, const char *name, uint64_t offset, const char *what);
#define FY_FAIL_DAMAGED(dir, name, offset, what)                                                   \
    (fy_dir_blame(dir, name, offset, what), FYDB_CORRUPT)
#define FY_FAIL_FOREIGN(dir, name)                                                                 \
    FY_FAIL(FYDB_CORRUPT, "%s/%s belongs to another database, or was renamed", (dir)->path, name)
#define FY_FAIL_VERSION(dir, name, found, known)                                                   \
    FY_FAIL(FYDB_UNSUPPORTED, "%s/%s has format version %llu, and this build reads version %d",    \
            (dir)->path, name, (unsigned long long)(found), known)

FY_MUST_USE fydb_status fy_file_open(const fy_dir *dir, const char *name, fy_open_mode mode,
                                     fy_file *file);
/* For a file that the database depends on: its absence is FYDB_CORRUPT. */
FY_MUST_USE fydb_status fy_file_open_needed(const fy_dir *dir, const char *name, fy_open_mode mode,
                                            fy_file *file);
void fy_file_close(fy_file *file);
FY_MUST_USE fydb_status fy_file_size(const fy_file *file, uint64_t *size);
/* Replaces contents with up to size bytes from offset: fewer only at the end of the file. */
FY_MUST_USE fydb_status fy_file_read(const fy_file *file, uint64_t offset, size_t size,
                                     fy_buffer *contents);
FY_MUST_USE fydb_status fy_file_read_all(const fy_file *file, fy_buffer *contents);
FY_MUST_USE fydb_status fy_file_write(const fy_file *file, fydb_slice bytes, uint64_t offset);
FY_MUST_USE fydb_status fy_file_sync(const fy_file *file);
/* Writes and syncs, in one submission where the environment can. Any failure is FYDB_IO. */
FY_MUST_USE fydb_status fy_file_write_synced(const fy_file *file, fydb_slice bytes,
                                             uint64_t offset);
FY_MUST_USE fydb_status fy_file_reserve(const fy_file *file, uint64_t offset, uint64_t size);
FY_MUST_USE fydb_status fy_file_truncate(const fy_file *file, uint64_t size);
FY_MUST_USE fydb_status fy_file_map(const fy_file *file, size_t size, fy_map_mode mode,
                                    void **address);
