/* tests/sim/disk.h: one directory on a simulated disk that keeps only what POSIX promises.
 *
 * Two processes use it: the writer, which faults strike, and the readers. All its choices follow
 * from its seed.
 * Threading: the environments may be used by any thread. Use the rest while no call is running.
 */
#pragma once
#include "base/env.h"
#include "tests/sim/media.h"

#include <pthread.h>

#define SIM_DIR "/simulated"
#define SIM_MAX_HANDLES 256

enum {
    SIM_CALL_DIR_OPEN = 1 << 0,
    SIM_CALL_DIR_LIST = 1 << 1,
    SIM_CALL_DIR_SYNC = 1 << 2,
    SIM_CALL_RENAME = 1 << 3,
    SIM_CALL_REMOVE = 1 << 4,
    SIM_CALL_OPEN = 1 << 5,
    SIM_CALL_SIZE = 1 << 6,
    SIM_CALL_READ = 1 << 7,
    SIM_CALL_WRITE = 1 << 8,
    SIM_CALL_SYNC = 1 << 9,
    SIM_CALL_RESERVE = 1 << 10,
    SIM_CALL_TRUNCATE = 1 << 11,
    SIM_CALL_MAP = 1 << 12,
    SIM_CALL_LOCK = 1 << 13,
    SIM_CALL_ANY = (1 << 14) - 1,
};

/* Strikes once, at one of the writer's calls. */
typedef struct {
    unsigned calls;     /* the kinds of call that count; none disarms the fault */
    const char *suffix; /* only calls on files whose names end so count; may be NULL */
    uint64_t skip;      /* this many pass first */
    bool stops;         /* the writer stops: every later call fails too, until the restart */
} sim_fault;

typedef enum {
    SIM_KILL,      /* the writer's memory is gone; the system's cache stays */
    SIM_POWER_CUT, /* what was not synced is kept, lost or torn, in any order */
} sim_crash;

typedef struct sim_disk sim_disk;

typedef struct {
    fy_env env;
    sim_disk *disk;
    /* Runs before each of this process's calls, so that the other process can act in between. */
    void (*interrupt)(void *context);
    void *context;
} sim_process;

typedef struct {
    sim_process *owner; /* NULL if the handle is free */
    sim_file *file;     /* NULL for the directory */
    bool writable;
    uint8_t locks[4]; /* per byte: 0, or 1 + its fy_lock_mode */
} sim_handle;

typedef struct {
    sim_process *owner;
    sim_file *file;
    void *address;
    bool writable;
} sim_mapping;

/* A part of a file that the writer stores to. The disk takes the changes at its next call. */
typedef struct {
    sim_file *file; /* NULL if there is none */
    size_t offset, size;
    uint8_t *bytes, *taken;
} sim_window;

struct sim_disk {
    sim_process writer, readers;
    sim_media media;

    /* For the test to set: */
    sim_fault fault;
    fydb_time now;
    uint64_t room; /* bytes by which the files may still grow */
    bool short_transfers, linked_syncs, trace;
    bool maps_writes; /* only for a writer without threads */

    /* For the test to read: */
    uint64_t calls, failures, refusals; /* the writer's calls, those failed, those without room */
    uint64_t windows;
    bool stopped;

    pthread_mutex_t mutex;
    bool dir_exists;
    sim_handle handles[SIM_MAX_HANDLES];
    TEST_LIST(sim_mapping) mappings;
    sim_window window;
};

#define SIM_AMPLE_ROOM (UINT64_C(1) << 60)

sim_disk *sim_disk_create(uint64_t seed, size_t sector_bytes);
void sim_disk_destroy(sim_disk *disk);

/* Stops the writer now. Closing its database then frees memory, and changes nothing on the disk. */
void sim_disk_stop(sim_disk *disk);
/* The writer must hold nothing, and before a power cut neither must the readers. */
void sim_disk_restart(sim_disk *disk, sim_crash crash);
/* The number of handles and mappings that the process holds. */
size_t sim_disk_held(const sim_disk *disk, const sim_process *process);
