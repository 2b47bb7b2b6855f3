#include "base/env.h"

#include "base/uring.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <time.h>
#include <unistd.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23 /* Linux 5.14; older kernels refuse it */
#endif

static int result_of(long returned)
{
    return returned < 0 ? errno : 0;
}

static int transferred(ssize_t returned, size_t *done)
{
    *done = returned < 0 ? 0 : (size_t)returned;
    return result_of(returned);
}

/* A program that runs with a standard stream closed would print into a file that took its number.
 */
static int above_streams(int file)
{
    if (file < 0 || file > STDERR_FILENO)
        return file;
    int moved = fcntl(file, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    int error = errno;
    close(file);
    errno = error;
    return moved;
}

static int sync_parent(int dir)
{
    int parent = openat(dir, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (parent < 0)
        return errno == EACCES ? result_of(syncfs(dir)) : errno;
    int error = result_of(fsync(parent));
    close(parent);
    return error;
}

static int system_dir_open(const fy_env *env, const char *path, bool create, int *dir)
{
    if (create && mkdir(path, 0700) != 0 && errno != EEXIST)
        return errno;
    *dir = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (*dir < 0)
        return errno;
    int error = create ? sync_parent(*dir) : 0;
    if (error != 0)
        close(*dir);
    return error;
}

static int system_dir_list(const fy_env *env, int dir, bool (*visit)(void *, const char *),
                           void *context)
{
    int handle = openat(dir, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (handle < 0)
        return errno;
    DIR *stream = fdopendir(handle);
    if (stream == NULL) {
        int error = errno;
        close(handle);
        return error;
    }
    int error = 0;
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(stream);
        if (entry == NULL) {
            error = errno;
            break;
        }
        if (entry->d_name[0] != '.' && !visit(context, entry->d_name))
            break;
    }
    closedir(stream);
    return error;
}

static int system_dir_sync(const fy_env *env, int dir)
{
    return result_of(fsync(dir));
}

static int system_rename(const fy_env *env, int dir, const char *from, const char *to)
{
    return result_of(renameat(dir, from, dir, to));
}

static int system_remove(const fy_env *env, int dir, const char *name)
{
    return result_of(unlinkat(dir, name, 0));
}

static int system_open(const fy_env *env, int dir, const char *name, fy_open_mode mode, int *file)
{
    static const int flags[] = {
        [FY_OPEN_READ] = O_RDONLY, [FY_OPEN_WRITE] = O_RDWR, [FY_OPEN_CREATE] = O_RDWR | O_CREAT};
    *file = above_streams(openat(dir, name, flags[mode] | O_CLOEXEC, 0666));
    return result_of(*file);
}

static void system_close(const fy_env *env, int handle)
{
    close(handle);
}

static int system_size(const fy_env *env, int file, uint64_t *size)
{
    struct stat facts;
    if (fstat(file, &facts) != 0)
        return errno;
    *size = (uint64_t)facts.st_size;
    return 0;
}

static int system_read(const fy_env *env, int file, void *data, size_t size, uint64_t offset,
                       size_t *done)
{
    return transferred(TEMP_FAILURE_RETRY(pread(file, data, size, (off_t)offset)), done);
}

static int system_write(const fy_env *env, int file, fydb_slice bytes, uint64_t offset,
                        size_t *done)
{
    return transferred(TEMP_FAILURE_RETRY(pwrite(file, bytes.data, bytes.size, (off_t)offset)),
                       done);
}

static int ring_write_synced(const fy_env *env, int file, fydb_slice bytes, uint64_t offset,
                             size_t *done)
{
    return fy_uring_write_synced(file, bytes, offset, done);
}

static int plain_write_synced(const fy_env *env, int file, fydb_slice bytes, uint64_t offset,
                              size_t *done)
{
    *done = 0;
    return ENOSYS;
}

static int system_sync(const fy_env *env, int file)
{
    return result_of(fdatasync(file));
}

static void system_start_sync(const fy_env *env, int file, uint64_t offset, uint64_t size)
{
    /* This flag alone does not consume a write error: the later sync still reports it. */
    sync_file_range(file, (off_t)offset, (off_t)size, SYNC_FILE_RANGE_WRITE);
}

static int system_reserve(const fy_env *env, int file, uint64_t offset, uint64_t size)
{
    int error;
    do
        error = posix_fallocate(file, (off_t)offset, (off_t)size);
    while (error == EINTR);
    return error;
}

static int system_truncate(const fy_env *env, int file, uint64_t size)
{
    return result_of(TEMP_FAILURE_RETRY(ftruncate(file, (off_t)size)));
}

static int system_map(const fy_env *env, int file, size_t size, fy_map_mode mode, void **address)
{
    int access = mode == FY_MAP_WRITE ? PROT_READ | PROT_WRITE : PROT_READ;
    void *mapped = mmap(NULL, size, access, MAP_SHARED, file, 0);
    if (mapped == MAP_FAILED)
        return errno;
    madvise(mapped, size, MADV_RANDOM);
    *address = mapped;
    return 0;
}

static int system_map_to_write(const fy_env *env, int file, uint64_t offset, size_t size,
                               void **address)
{
    /* These two overwrite reserved blocks in place. Others may copy on write, and need room then.
     */
    struct statfs facts;
    if (fstatfs(file, &facts) != 0 ||
        (facts.f_type != EXT4_SUPER_MAGIC && facts.f_type != TMPFS_MAGIC))
        return ENOSYS;
    *address = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, (off_t)offset);
    if (*address == MAP_FAILED)
        return errno;
    /* Takes the faults now, as an error instead of a signal. */
    int error = result_of(madvise(*address, size, MADV_POPULATE_WRITE));
    if (error != 0)
        munmap(*address, size);
    return error;
}

static void system_unmap(const fy_env *env, void *address, size_t size)
{
    munmap(address, size);
}

static void system_read_ahead(const fy_env *env, const void *address, size_t size)
{
    /* The kernel reads no more for one hint than the device's read-ahead, which may be this small.
     */
    const size_t piece = 128 * FY_KIB;
    const size_t page = (size_t)getpagesize();
    uint8_t *at = (uint8_t *)address - (uintptr_t)address % page;
    size += (uintptr_t)address % page;
    unsigned char resident[512];
    size_t pages = (size + page - 1) / page;
    if (pages <= sizeof resident && mincore(at, size, resident) == 0 &&
        memchr(resident, 0, pages) == NULL)
        return;
    for (size_t done = 0; done < size; done += piece)
        madvise(at + done, FY_MIN(piece, size - done), MADV_WILLNEED);
}

static int system_lock(const fy_env *env, int file, unsigned byte, fy_lock_mode mode)
{
    struct flock lock = {
        .l_type = mode == FY_LOCK_EXCLUSIVE ? F_WRLCK : F_RDLCK, .l_start = byte, .l_len = 1};
    int error = result_of(fcntl(file, F_OFD_SETLK, &lock));
    return error == EACCES ? EAGAIN : error;
}

static void system_unlock(const fy_env *env, int file)
{
    fcntl(file, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
}

static bool system_is_locked(const fy_env *env, int file, unsigned byte)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = byte, .l_len = 1};
    return fcntl(file, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

static fydb_time system_now(const fy_env *env)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * FY_SECOND_NS + now.tv_nsec;
}

static uint64_t system_random(const fy_env *env)
{
    uint64_t value = 0;
    FY_ASSERT(TEMP_FAILURE_RETRY(getrandom(&value, sizeof value, 0)) == sizeof value);
    return value;
}

#define SYSTEM_CALLS                                                                               \
    .dir_open = system_dir_open, .dir_list = system_dir_list, .dir_sync = system_dir_sync,         \
    .rename = system_rename, .remove = system_remove, .open = system_open, .close = system_close,  \
    .size = system_size, .read = system_read, .write = system_write, .sync = system_sync,          \
    .start_sync = system_start_sync, .reserve = system_reserve, .truncate = system_truncate,       \
    .map = system_map, .unmap = system_unmap, .lock = system_lock, .is_locked = system_is_locked,  \
    .map_to_write = system_map_to_write, .read_ahead = system_read_ahead, .now = system_now,       \
    .random = system_random, .unlock = system_unlock

const fy_env *fy_env_system(bool use_io_uring)
{
    static const fy_env with_ring = {SYSTEM_CALLS, .write_synced = ring_write_synced};
    static const fy_env plain = {SYSTEM_CALLS, .write_synced = plain_write_synced};
    return use_io_uring ? &with_ring : &plain;
}
