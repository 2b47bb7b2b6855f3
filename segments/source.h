/* segments/source.h: a tree or a run, read in order through a filter of keys and times. Used
 * through fusion.h.
 */
#pragma once
#include "btree/tree.h"
#include "segments/key_tree.h"
#include "segments/run.h"

/* How far a scan prefetches. */
#define FY_RECORDS_AHEAD 20

/* Above every key, since no index's prefix starts with this byte. */
#define FY_KEYS_END ((fydb_slice){"\xff", 1})

typedef struct {
    fydb_slice lower, upper; /* upper is not included */
    bool backward;
    /* Every version from from to at, which goes only forward; else those in force at at. */
    bool all_versions;
    fydb_time from, at;
    fydb_time now; /* erasures up to here count, whatever at is */
    fy_cache *cache;
    bool keep_blocks;
} fy_scan;

typedef struct {
    const fy_tree *tree;
    fy_tree_walk walk;
    const fy_tree_key *key;
    const fy_tree_version *version;
    /* For a short span of time, the keys that it changed, in place of the walk. */
    fy_sort_pair *changed;
    size_t changed_count, changed_next;
} fy_tree_source;

typedef struct {
    const fy_run *run;
    const fy_segment *segment; /* the file being read, if any */
    ptrdiff_t file, record, slot;
    /* Checked bytes that start with the next record of a plain file; may be empty. */
    const uint8_t *ahead, *ahead_end;
    size_t entered_at,
        read_ahead; /* the first offset read in the file, and how far beyond it is asked for */
    int64_t timed_at;
    bool is_slow;
    const fy_segment *aimed; /* the file in which a seek has found span */
    fy_record_span span;
    fy_block *block;
    fy_chain chain;
    fy_buffer scratch;
    fy_buffer marks; /* of the units worth reading in marked; empty for all */
    const fy_segment *marked;
} fy_run_source;

typedef struct {
    fy_entry entry;
    uint64_t head; /* of the entry's key, set by the fusion */
    const fy_scan *scan;
    bool is_tree;
    bool uncommitted; /* a transaction's writes, which are in force at any time */
    union {
        fy_tree_source of_tree;
        fy_run_source of_run;
    };
} fy_source;

/* Each gives FYDB_END when no entry is left. Seeking finds the first key >= key, or backward the
 * last key < key. */
FY_MUST_USE fydb_status fy_tree_source_seek(fy_source *source, fydb_slice key);
FY_MUST_USE fydb_status fy_tree_source_step(fy_source *source);
/* A run's seek starts with this. */
FY_MUST_USE fydb_status fy_run_source_aim(fy_source *source, fydb_slice key);
FY_MUST_USE fydb_status fy_run_source_seek(fy_source *source, fydb_slice key);
FY_MUST_USE fydb_status fy_run_source_step(fy_source *source);
/* Goes on from the file after the one being read. */
FY_MUST_USE fydb_status fy_run_source_pass_file(fy_source *source);

FY_INLINE fydb_time fy_source_time(const fy_source *source)
{
    return source->uncommitted ? FYDB_LATEST : source->scan->at;
}

FY_INLINE fy_key_place fy_run_source_place(const fy_run_source *from)
{
    return (fy_key_place){(uint32_t)from->record, from->block != NULL ? (uint32_t)from->slot : 0};
}

/* The next record, if it is a plain value that needs no further check. */
FY_INLINE const uint8_t *fy_run_source_peek(const fy_run_source *from)
{
    size_t left = (uintptr_t)from->ahead_end - (uintptr_t)from->ahead;
    if (left < FY_RECORD_HEADER_BYTES || fy_record_bytes(from->ahead) > left ||
        fy_record_kind(from->ahead) != FY_VALUE)
        return NULL;
    return from->ahead;
}

FY_INLINE void fy_run_source_take(fy_run_source *from, const uint8_t *record)
{
    size_t size = fy_record_bytes(record);
    from->ahead = record + size;
    fy_record_prefetch(record + FY_RECORDS_AHEAD * size);
}

/* Whether the scan is over once it reaches this key. */
FY_INLINE bool fy_scan_has_left(const fy_scan *scan, fydb_slice key)
{
    return scan->backward ? fy_slice_compare(key, scan->lower) < 0
                          : fy_slice_compare(key, scan->upper) >= 0;
}
