#include "base/file.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define NUMBER_DIGITS 16

static fydb_status outcome(int error, const char *verb, const fy_dir *dir, const char *name)
{
    if (FY_LIKELY(error == 0))
        return FYDB_OK;
    fy_error_set_errno(error, "cannot %s %s%s%s", verb, dir->path, *name != '\0' ? "/" : "", name);
    return fy_status_of_errno(error);
}

static fydb_status sync_outcome(int error, const fy_dir *dir, const char *name)
{
    return outcome(error, "sync", dir, name) == FYDB_OK ? FYDB_OK : FYDB_IO;
}

fydb_status fy_dir_open(const fy_env *env, const char *path, bool create, fy_dir *dir)
{
    *dir = (fy_dir){.env = env, .path = fy_copy_string(path, strlen(path))};
    if (dir->path == NULL)
        return FYDB_NO_MEMORY;
    fydb_status status = outcome(env->dir_open(env, path, create, &dir->handle),
                                 create ? "create" : "open", dir, "");
    if (status != FYDB_OK) {
        fy_free(dir->path);
        dir->path = NULL;
    }
    return status;
}

void fy_dir_close(fy_dir *dir)
{
    if (dir->path == NULL)
        return;
    dir->env->close(dir->env, dir->handle);
    fy_free(dir->path);
    dir->path = NULL;
}

fydb_status fy_dir_list(const fy_dir *dir, bool (*visit)(void *, const char *), void *context)
{
    return outcome(dir->env->dir_list(dir->env, dir->handle, visit, context), "list", dir, "");
}

fydb_status fy_dir_sync(const fy_dir *dir)
{
    return sync_outcome(dir->env->dir_sync(dir->env, dir->handle), dir, "");
}

fydb_status fy_dir_rename(const fy_dir *dir, const char *from, const char *to)
{
    return outcome(dir->env->rename(dir->env, dir->handle, from, to), "replace", dir, to);
}

fydb_status fy_dir_remove(const fy_dir *dir, const char *name)
{
    int error = dir->env->remove(dir->env, dir->handle, name);
    return outcome(error == ENOENT ? 0 : error, "remove", dir, name);
}

void fy_dir_discard(const fy_dir *dir, const char *name)
{
    int error = dir->env->remove(dir->env, dir->handle, name);
    if (error != 0 && error != ENOENT && dir->littered != NULL)
        *dir->littered = true;
}

fydb_status fy_dir_replace(const fy_dir *dir, const char *name, fydb_slice bytes)
{
    fy_file file = {0};
    /* A leftover may hold pages whose sync failed, so it is never written again. */
    fydb_status status = fy_dir_remove(dir, FY_TEMPORARY_NAME);
    if (status == FYDB_OK)
        status = fy_file_open(dir, FY_TEMPORARY_NAME, FY_OPEN_CREATE, &file);
    if (status == FYDB_OK)
        status = fy_file_write(&file, bytes, 0);
    if (status == FYDB_OK)
        status = fy_file_sync(&file);
    fy_file_close(&file);
    if (status == FYDB_OK)
        status = fy_dir_rename(dir, FY_TEMPORARY_NAME, name);
    if (status != FYDB_OK)
        fy_dir_discard(dir, FY_TEMPORARY_NAME);
    return status;
}

fy_file_name fy_file_name_of(uint64_t number, const char *suffix)
{
    fy_file_name name;
    snprintf(name.text, sizeof name.text, "%0*" PRIx64 "%s", NUMBER_DIGITS, number, suffix);
    return name;
}

bool fy_file_name_parse(const char *name, const char *suffix, uint64_t *number)
{
    if (strspn(name, "0123456789abcdef") != NUMBER_DIGITS ||
        strcmp(name + NUMBER_DIGITS, suffix) != 0)
        return false;
    *number = strtoull(name, NULL, 16);
    return true;
}

void fy_dir_blame(const fy_dir *dir, const char *name, uint64_t offset, const char *what)
{
    fy_error_set("%s/%s is damaged at offset %" PRIu64 ": %s", dir->path, name, offset, what);
}

fydb_status fy_file_open(const fy_dir *dir, const char *name, fy_open_mode mode, fy_file *file)
{
    *file = (fy_file){0};
    FY_ASSERT(strlen(name) < sizeof file->name.text);
    memcpy(file->name.text, name, strlen(name));
    int error = dir->env->open(dir->env, dir->handle, name, mode, &file->handle);
    if (error == 0)
        file->dir = dir;
    return outcome(error, mode == FY_OPEN_CREATE ? "create" : "open", dir, name);
}

fydb_status fy_file_open_needed(const fy_dir *dir, const char *name, fy_open_mode mode,
                                fy_file *file)
{
    fydb_status status = fy_file_open(dir, name, mode, file);
    if (status == FYDB_NOT_FOUND)
        return FY_FAIL(FYDB_CORRUPT, "%s/%s is missing", dir->path, name);
    return status;
}

void fy_file_close(fy_file *file)
{
    if (file->dir != NULL)
        file->dir->env->close(file->dir->env, file->handle);
    file->dir = NULL;
}

static fydb_status file_outcome(int error, const char *verb, const fy_file *file)
{
    return outcome(error, verb, file->dir, file->name.text);
}

fydb_status fy_file_size(const fy_file *file, uint64_t *size)
{
    const fy_env *env = file->dir->env;
    return file_outcome(env->size(env, file->handle, size), "measure", file);
}

fydb_status fy_file_read(const fy_file *file, uint64_t offset, size_t size, fy_buffer *contents)
{
    const fy_env *env = file->dir->env;
    contents->size = 0;
    if (fy_buffer_reserve(contents, size) != FYDB_OK)
        return FYDB_NO_MEMORY;
    for (size_t done = 1; contents->size < size && done > 0; contents->size += done) {
        int error = env->read(env, file->handle, fy_buffer_end(contents), size - contents->size,
                              offset + contents->size, &done);
        if (error != 0)
            return file_outcome(error, "read", file);
    }
    return FYDB_OK;
}

fydb_status fy_file_read_all(const fy_file *file, fy_buffer *contents)
{
    uint64_t size = 0;
    fydb_status status = fy_file_size(file, &size);
    return status == FYDB_OK ? fy_file_read(file, 0, size, contents) : status;
}

fydb_status fy_file_write(const fy_file *file, fydb_slice bytes, uint64_t offset)
{
    const fy_env *env = file->dir->env;
    for (size_t written = 0, done = 0; written < bytes.size; written += done) {
        int error =
            env->write(env, file->handle, fy_slice_after(bytes, written), offset + written, &done);
        if (error != 0 || done == 0)
            return file_outcome(error != 0 ? error : EIO, "write", file);
    }
    return FYDB_OK;
}

fydb_status fy_file_sync(const fy_file *file)
{
    const fy_env *env = file->dir->env;
    return sync_outcome(env->sync(env, file->handle), file->dir, file->name.text);
}

fydb_status fy_file_write_synced(const fy_file *file, fydb_slice bytes, uint64_t offset)
{
    const fy_env *env = file->dir->env;
    size_t done = 0;
    int error = env->write_synced(env, file->handle, bytes, offset, &done);
    if (error != ENOSYS && (error != 0 || done == bytes.size))
        return sync_outcome(error, file->dir, file->name.text);
    if (fy_file_write(file, fy_slice_after(bytes, done), offset + done) != FYDB_OK)
        return FYDB_IO;
    return fy_file_sync(file);
}

fydb_status fy_file_reserve(const fy_file *file, uint64_t offset, uint64_t size)
{
    const fy_env *env = file->dir->env;
    return file_outcome(env->reserve(env, file->handle, offset, size), "extend", file);
}

fydb_status fy_file_truncate(const fy_file *file, uint64_t size)
{
    const fy_env *env = file->dir->env;
    return file_outcome(env->truncate(env, file->handle, size), "truncate", file);
}

fydb_status fy_file_map(const fy_file *file, size_t size, fy_map_mode mode, void **address)
{
    const fy_env *env = file->dir->env;
    return file_outcome(env->map(env, file->handle, size, mode, address), "map", file);
}
