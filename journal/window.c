#include "journal/window.h"

#define WINDOW_BYTES FY_MIB
/* A multiple of every page size. */
#define WINDOW_ALIGNMENT (64 * FY_KIB)
#define SMALL_WRITE_BYTES (4 * FY_KIB)
#define LEAST_STREAK 1024

static void unmap(fy_window *window)
{
    if (window->bytes != NULL)
        window->env->unmap(window->env, window->bytes, window->end - window->start);
    window->bytes = NULL;
}

void fy_window_close(fy_window *window)
{
    unmap(window);
    *window = (fy_window){0};
}

static void move_to(fy_window *window, const fy_file *file, uint64_t offset, uint64_t reserved_end)
{
    const fy_env *env = window->env = file->dir->env;
    void *bytes;
    unmap(window);
    window->start = offset - offset % WINDOW_ALIGNMENT;
    window->end = FY_MIN(window->start + WINDOW_BYTES, reserved_end);
    if (env->map_to_write != NULL && env->map_to_write(env, file->handle, window->start,
                                                       window->end - window->start, &bytes) == 0)
        window->bytes = bytes;
}

fydb_status fy_window_write(fy_window *window, const fy_file *file, fydb_slice bytes,
                            uint64_t offset, uint64_t reserved_end)
{
    uint64_t end = offset + bytes.size;
    if (end > window->end && bytes.size > 0 && bytes.size <= SMALL_WRITE_BYTES &&
        ++window->streak > LEAST_STREAK)
        move_to(window, file, offset, reserved_end);
    if (window->bytes == NULL || end > window->end)
        return fy_file_write(file, bytes, offset);
    fy_store_bytes(window->bytes + (offset - window->start), bytes.data, bytes.size);
    return FYDB_OK;
}
