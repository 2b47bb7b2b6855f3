/* tests/sim/media.h: what the simulated disk's cache holds, and what would survive a power cut. */
#pragma once
#include "base/file.h"
#include "tests/support/support.h"

typedef struct {
    size_t sector;
    uint8_t *bytes;
} sim_sector_image;

typedef struct {
    fy_file_name name; /* the latest */
    size_t references;
    size_t capacity; /* of cache and stored, which are zero beyond their sizes */
    uint8_t *cache, *stored;
    size_t size, stored_size;
    size_t least_size;                   /* since the last sync */
    bool *dirty;                         /* by sector */
    TEST_LIST(sim_sector_image) earlier; /* overwritten while dirty, so they may be on the disk */
    TEST_LIST(uint8_t *) retired;        /* former caches that may still be mapped */
    size_t mapped;
    bool diverged; /* a failed sync left clean sectors that differ from the disk */
} sim_file;

typedef struct {
    fy_file_name name;
    sim_file *file;
} sim_entry;

typedef TEST_LIST(sim_entry) sim_entries;

/* A creation has no from, and a removal no to. */
typedef struct {
    fy_file_name from, to;
    sim_file *file;
} sim_entry_change;

#define SIM_ANY_SURVIVAL (-1)

typedef struct {
    uint64_t random;
    size_t sector_bytes;
    int survival; /* the percentage of unsynced things that survive, or SIM_ANY_SURVIVAL */
    bool dropped; /* a sync failed; the test clears it */
    sim_entries entries, stored_entries;
    TEST_LIST(sim_entry_change) unsynced;
} sim_media;

void sim_media_free(sim_media *media);
sim_file *sim_media_find(const sim_media *media, const char *name);
sim_file *sim_media_create(sim_media *media, const char *name);
/* With an empty to, removes the file. */
void sim_media_rename(sim_media *media, const char *from, const char *to);
void sim_media_sync_entries(sim_media *media);
/* Forgets the cached data that failed syncs dropped. */
void sim_media_evict(sim_media *media);
void sim_media_cut_power(sim_media *media);
/* The number of files whose names end in suffix. */
size_t sim_media_count(const sim_media *media, const char *suffix);
/* The name of a file that holds the bytes, plainly or in a zstd frame, or NULL. */
const char *sim_media_search(const sim_media *media, fydb_slice bytes);
bool sim_name_ends(const char *name, const char *suffix);

void sim_file_release(sim_file *file);
void sim_file_grow(const sim_media *media, sim_file *file, size_t capacity);
void sim_file_resize(const sim_media *media, sim_file *file, size_t size);
void sim_file_write(const sim_media *media, sim_file *file, fydb_slice bytes, size_t offset);
/* Notes that the cache may have been written through a mapping. */
void sim_file_touch(const sim_media *media, sim_file *file);
void sim_file_sync(const sim_media *media, sim_file *file);
/* As Linux does: the dirty sectors count as clean, whether or not they reached the disk. */
void sim_file_fail_sync(sim_media *media, sim_file *file);
/* Leaves the cache as it is now, whatever the present mappings write. */
void sim_file_detach(sim_file *file);
