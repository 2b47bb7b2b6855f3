/* bench/system.h: the clock, and what a process and its files cost the machine.
 *
 * Failure: every call that can fail ends the process through bench_fail.
 */
#pragma once
#include "base/common.h"

#include <time.h>

/* Prints the message and ends the process with status 1. Any thread may call it. */
_Noreturn void bench_fail(const char *format, ...) FY_PRINTF(1, 2) __attribute__((cold));

/* Free both with free. The memory is zeroed. */
void *bench_alloc(size_t count, size_t size) __attribute__((returns_nonnull));
char *bench_format(const char *format, ...) FY_PRINTF(1, 2);

FY_INLINE uint64_t bench_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)(now.tv_sec * FY_SECOND_NS + now.tv_nsec);
}

FY_INLINE double bench_seconds_since(uint64_t start_ns)
{
    return (double)(bench_now_ns() - start_ns) / 1e9;
}

/* A thread samples this process's anonymous memory from watch until unwatch. */
void bench_memory_watch(void);
void bench_memory_unwatch(void);
uint64_t bench_memory_peak_bytes(void);
/* The machine's memory, or the tightest limit of this process's control groups. */
uint64_t bench_memory_allowed_bytes(void);

/* Bytes of files that this process has dirtied, by system calls or through mappings. Gives false
 * if the kernel keeps no such count. */
bool bench_bytes_written(uint64_t *bytes);

void bench_dir_create(const char *path);
/* Allocated blocks, so holes do not count and preallocation does. */
uint64_t bench_dir_bytes(const char *path);
/* Drops the files from the page cache. None may be mapped. */
void bench_dir_evict(const char *path);
void bench_dir_remove(const char *path);
/* Waits until the file system that holds path has nothing left to write. */
void bench_dir_settle(const char *path);

/* The processor's name. Free it with free. */
char *bench_processor(void);
unsigned bench_processor_count(void);
