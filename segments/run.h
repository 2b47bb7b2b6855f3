/* segments/run.h: segments whose key ranges follow each other, read as one.
 *
 * A current run has one version of a key. A history run has any number, which may span files.
 *
 * Ownership: counted references. A run never changes.
 * Threading: any thread.
 */
#pragma once
#include "segments/cache.h"

typedef FY_ARRAY(fy_segment *) fy_segment_list;
/* Releases the segments. */
void fy_segment_list_free(fy_segment_list *list);

/* A key's place in a file: its record, and its slot if that is a block. */
typedef struct {
    uint32_t record, slot;
} fy_key_place;

typedef struct {
    size_t count;
    /* A merge has taken the keys below floor, which stands at start in the first file. */
    fydb_slice floor;
    fy_key_place start;
    fydb_time min_time, max_time, max_until;
    uint64_t id; /* kept while a merge trims or extends it */
    uint64_t bytes, versions, dead;
    fy_references references;
    fy_segment *files[];
} fy_run;

typedef FY_ARRAY(fy_run *) fy_run_list;
/* Releases the runs. */
void fy_run_list_free(fy_run_list *list);

/* Appends the runs of from, sharing them. */
FY_MUST_USE fydb_status fy_run_list_copy(fy_run_list *to, const fy_run_list *from);

/* Shares the files, of which there is at least one. */
FY_MUST_USE fydb_status fy_run_create(uint64_t id, fy_segment *const *files, size_t count,
                                      fy_key_place start, fy_cache *cache, fy_run **run);
fy_run *fy_run_share(fy_run *run);
/* Accepts NULL. */
void fy_run_release(fy_run *run);

/* The first file whose last key is >= key; the count of files if there is none. */
FY_INLINE size_t fy_run_file_for(const fy_run *run, fydb_slice key)
{
    size_t low = 0;
    for (size_t high = run->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (fy_slice_compare(run->files[middle]->last_key, key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

typedef struct {
    fydb_slice key;
    uint64_t hash;
    fy_cache *cache;
    fy_buffer *scratch; /* holds a value that came from a block */
} fy_lookup;

/* The newest version of the key at or before at, in a packed file and those that follow it. */
FY_MUST_USE fydb_status fy_run_find_packed(const fy_run *run, size_t file, const fy_lookup *lookup,
                                           fydb_time at, fy_entry *entry);

/* The only file of the run that can hold the key's newest version; the count of files if none. */
FY_INLINE size_t fy_run_locate(const fy_run *run, fydb_slice key)
{
    if (FY_UNLIKELY(run->floor.size > 0) && fy_slice_compare(key, run->floor) < 0)
        return run->count;
    return fy_run_file_for(run, key);
}

/* The key's version in a current run, given its located file. FYDB_NOT_FOUND if there is none. */
FY_MUST_USE FY_INLINE fydb_status fy_run_find_in(const fy_run *run, size_t file,
                                                 const fy_lookup *lookup, fy_entry *entry)
{
    if (file == run->count)
        return FYDB_NOT_FOUND;
    if (FY_UNLIKELY(run->files[file]->facts.packed))
        return fy_run_find_packed(run, file, lookup, FYDB_LATEST, entry);
    return fy_segment_find(run->files[file], lookup->key, lookup->hash, entry);
}

/* The key's version in the first of these current runs that has one. */
FY_MUST_USE fydb_status fy_runs_find(fy_run *const *runs, size_t count, const fy_lookup *lookup,
                                     fy_entry *entry);
