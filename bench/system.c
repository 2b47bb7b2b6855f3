#include "bench/system.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <pthread.h>
#include <sched.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

void bench_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    flockfile(stderr);
    fputs("fydb-bench: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    _exit(1); /* engines' threads are still running, so exit handlers are not safe */
}

void *bench_alloc(size_t count, size_t size)
{
    void *memory = calloc(FY_MAX(count, 1), size);
    if (memory == NULL)
        bench_fail("out of memory");
    return memory;
}

char *bench_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = NULL;
    if (vasprintf(&text, format, arguments) < 0)
        bench_fail("out of memory");
    va_end(arguments);
    return text;
}

/* What follows label in the first line of the file that has it, or NULL. Free it with free. */
static char *read_field(const char *path, const char *label)
{
    FILE *file = fopen(path, "re");
    if (file == NULL)
        return NULL;
    char *field = NULL;
    for (char line[4096]; field == NULL && fgets(line, sizeof line, file) != NULL;) {
        const char *found = strstr(line, label);
        if (found == NULL)
            continue;
        found += strlen(label);
        field = bench_format("%.*s", (int)strcspn(found, "\n"), found);
    }
    fclose(file);
    return field;
}

static bool read_number(const char *path, const char *label, uint64_t *number)
{
    char *field = read_field(path, label);
    if (field == NULL)
        return false;
    char *end = NULL;
    *number = strtoull(field, &end, 10);
    bool found = end != field;
    free(field);
    return found;
}

static pthread_t watcher;
static atomic_bool watching;
static _Atomic uint64_t peak_bytes;

uint64_t bench_memory_peak_bytes(void)
{
    uint64_t kib = 0;
    if (!read_number("/proc/self/status", "RssAnon:", &kib))
        bench_fail("/proc/self/status does not tell the anonymous memory");
    uint64_t peak = peak_bytes;
    while (peak < kib * FY_KIB && !atomic_compare_exchange_weak(&peak_bytes, &peak, kib * FY_KIB))
        continue;
    return peak_bytes;
}

static void *watch(void *unused)
{
    while (watching) {
        bench_memory_peak_bytes();
        usleep(20000);
    }
    return NULL;
}

void bench_memory_watch(void)
{
    peak_bytes = 0;
    watching = true;
    int error = pthread_create(&watcher, NULL, watch, NULL);
    if (error != 0)
        bench_fail("start a thread: %s", strerror(error));
}

void bench_memory_unwatch(void)
{
    watching = false;
    pthread_join(watcher, NULL);
}

/* Lowers allowed to the limits of this process's group in one hierarchy, and of those above it. */
static uint64_t apply_limits(uint64_t allowed, const char *label, const char *root,
                             const char *name)
{
    char *group = read_field("/proc/self/cgroup", label);
    for (char *end = group != NULL ? strchr(group, '\0') : NULL; end != NULL;
         end = strrchr(group, '/')) {
        *end = '\0';
        char *path = bench_format("%s%s/%s", root, group, name);
        uint64_t limit = 0;
        if (read_number(path, "", &limit))
            allowed = FY_MIN(allowed, limit);
        free(path);
    }
    free(group);
    return allowed;
}

uint64_t bench_memory_allowed_bytes(void)
{
    uint64_t allowed = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    allowed = apply_limits(allowed, "0::", "/sys/fs/cgroup", "memory.max");
    return apply_limits(allowed, ":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes");
}

bool bench_bytes_written(uint64_t *bytes)
{
    return read_number("/proc/self/io", "write_bytes:", bytes);
}

void bench_dir_create(const char *path)
{
    if (mkdir(path, 0777) != 0)
        bench_fail("create %s: %s", path, strerror(errno));
}

static void walk(const char *path, const char *purpose,
                 int (*visit)(const char *, const struct stat *, int, struct FTW *))
{
    if (nftw(path, visit, 16, FTW_DEPTH | FTW_PHYS) != 0)
        bench_fail("%s %s: %s", purpose, path, strerror(errno));
}

static _Thread_local uint64_t walked_bytes;

static int add_size(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    if (kind == FTW_F)
        walked_bytes += (uint64_t)status->st_blocks * 512;
    return 0;
}

uint64_t bench_dir_bytes(const char *path)
{
    walked_bytes = 0;
    walk(path, "measure", add_size);
    return walked_bytes;
}

static int evict(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    if (kind != FTW_F)
        return 0;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return -1;
    int error = fdatasync(file) != 0 ? errno : posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
    close(file);
    errno = error;
    return error;
}

void bench_dir_evict(const char *path)
{
    walk(path, "evict", evict);
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    return remove(path);
}

void bench_dir_remove(const char *path)
{
    walk(path, "remove", remove_one);
}

void bench_dir_settle(const char *path)
{
    int dir = open(path, O_RDONLY | O_CLOEXEC);
    if (dir < 0 || syncfs(dir) != 0)
        bench_fail("sync %s: %s", path, strerror(errno));
    close(dir);
}

char *bench_processor(void)
{
    char *name = read_field("/proc/cpuinfo", "model name\t: ");
    return name != NULL ? name : bench_format("unnamed processor");
}

unsigned bench_processor_count(void)
{
    cpu_set_t set;
    if (sched_getaffinity(0, sizeof set, &set) != 0)
        bench_fail("count the processors: %s", strerror(errno));
    return (unsigned)CPU_COUNT(&set);
}
