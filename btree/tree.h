/* btree/tree.h: the mutable B+tree, from each key to its versions, newest first.
 *
 * Everything lives in one arena of fixed capacity, so a write that fits cannot fail, and nothing
 * that a reader can reach is ever moved or overwritten. A hash table beside the tree serves point
 * reads and updates, which therefore never descend.
 *
 * Ownership: counted references. Keys and values stay valid while one is held.
 * Threading: one thread at a time asks fy_tree_fits and writes; any number read, without locks.
 */
#pragma once
#include "base/buckets.h"
#include "base/entry.h"
#include "base/sort.h"
#include "base/threads.h"

/* A place in the arena, in units of FY_TREE_UNIT. Zero is none. */
typedef uint32_t fy_tree_ref;
#define FY_TREE_UNIT ((size_t)8)

typedef struct {
    _Atomic fy_tree_ref newest;
    uint16_t size;
    uint8_t bytes[];
} fy_tree_key;

typedef struct {
    fydb_time time;
    fy_tree_ref older, key;
    uint32_t size_and_kind;
    uint8_t value[];
} fy_tree_version;

typedef struct {
    size_t entries;
    size_t bytes; /* of their keys and values */
} fy_tree_load;

typedef struct {
    uint8_t *arena;
    size_t arena_bytes;
    fy_bucket *buckets;
    uint32_t bucket_count;
    _Atomic fy_tree_ref root;
    fy_tree_ref *log; /* every version, in the order written */
    atomic_size_t version_count;

    size_t key_count, key_limit;
    size_t nodes_end, data_start, data_end;
    atomic_bool has_erasures;
    fy_references references;
} fy_tree;

/* Holds at least the load. Returns NULL when memory is short. */
FY_MUST_USE fy_tree *fy_tree_create(size_t key_limit, size_t data_bytes, fy_tree_load load);
fy_tree *fy_tree_share(fy_tree *tree);
/* Accepts NULL. */
void fy_tree_release(fy_tree *tree);

bool fy_tree_fits(const fy_tree *tree, fy_tree_load load);
/* From 0 to FY_TREE_FULL. */
unsigned fy_tree_fullness(const fy_tree *tree);
#define FY_TREE_FULL 256U

/* A batch lets the cache misses of its entries overlap. */
#define FY_TREE_BATCH 32
/* Takes up to FY_TREE_BATCH entries that fit. Times never decrease; a version replaces one of the
 * same key and time, or only covers it if that is FYDB_LATEST. */
void fy_tree_write(fy_tree *tree, const fy_entry *entries, size_t count);
/* For a tree that one thread has to itself, with every version at FYDB_LATEST: takes back all but
 * the first count. A key that is left with none keeps one that fy_tree_is_undone. */
void fy_tree_undo(fy_tree *tree, size_t count);

FY_INLINE void *fy_tree_at(const fy_tree *tree, fy_tree_ref ref)
{
    return tree->arena + ref * FY_TREE_UNIT;
}

FY_INLINE fydb_slice fy_tree_key_slice(const fy_tree_key *key)
{
    return (fydb_slice){key->bytes, key->size};
}

FY_INLINE bool fy_tree_is_empty(const fy_tree *tree)
{
    return FY_LOAD(&tree->version_count) == 0;
}

FY_INLINE void fy_tree_prefetch(const fy_tree *tree, uint64_t hash)
{
    __builtin_prefetch(&tree->buckets[fy_hash_bucket(hash, tree->bucket_count)]);
}

/* NULL if the key is absent. */
FY_INLINE fy_tree_key *fy_tree_find(const fy_tree *tree, fydb_slice key, uint64_t hash)
{
    size_t at = fy_hash_bucket(hash, tree->bucket_count);
    for (uint32_t left = tree->bucket_count; left > 0; left--) {
        const fy_bucket *bucket = &tree->buckets[at];
        for (uint64_t matches = fy_bucket_matches(bucket, hash); matches != 0;) {
            fy_tree_key *found = fy_tree_at(tree, fy_bucket_take(bucket, &matches));
            if (fy_slice_equal(fy_tree_key_slice(found), key))
                return found;
        }
        if (!fy_bucket_passed(bucket, hash))
            break;
        at = fy_bucket_after(at, tree->bucket_count);
    }
    return NULL;
}

FY_INLINE const fy_tree_version *fy_tree_newest(const fy_tree *tree, const fy_tree_key *key)
{
    return fy_tree_at(tree, FY_LOAD(&key->newest));
}

FY_INLINE const fy_tree_version *fy_tree_older(const fy_tree *tree, const fy_tree_version *version)
{
    return version->older != 0 ? fy_tree_at(tree, version->older) : NULL;
}

FY_INLINE bool fy_tree_is_undone(const fy_tree_version *version)
{
    return version->key == 0;
}

FY_INLINE fy_kind fy_tree_kind(const fy_tree_version *version)
{
    return (fy_kind)(version->size_and_kind & FY_KIND_MASK);
}

/* The newest version at or before at, or NULL. An erasure made by now counts whatever at is. */
FY_INLINE const fy_tree_version *fy_tree_version_at(const fy_tree *tree, const fy_tree_key *key,
                                                    fydb_time at, fydb_time now)
{
    const fy_tree_version *version = fy_tree_newest(tree, key);
    while (version != NULL && version->time > (fy_tree_kind(version) == FY_ERASED ? now : at))
        version = fy_tree_older(tree, version);
    return version;
}

FY_INLINE bool fy_tree_erases(const fy_tree *tree, const fy_tree_key *key)
{
    return fy_tree_version_at(tree, key, FYDB_EARLIEST, FYDB_LATEST) != NULL;
}

FY_INLINE void fy_tree_entry(const fy_tree_key *key, const fy_tree_version *version,
                             fy_entry *entry)
{
    *entry = (fy_entry){.key = fy_tree_key_slice(key),
                        .value = {version->value, version->size_and_kind >> FY_KIND_BITS},
                        .time = version->time,
                        .until = FYDB_LATEST,
                        .kind = fy_tree_kind(version)};
}

/* Versions are numbered in the order written. */
FY_INLINE const fy_tree_version *fy_tree_logged(const fy_tree *tree, size_t number)
{
    return fy_tree_at(tree, tree->log[number]);
}

/* Whether the tree has nothing for a read at this time. An erasure counts at any time. */
FY_INLINE bool fy_tree_is_after(const fy_tree *tree, fydb_time at)
{
    return fy_tree_is_empty(tree) ||
           (fy_tree_logged(tree, 0)->time > at && !FY_LOAD(&tree->has_erasures));
}

/* How many of the first count versions are older than time. */
size_t fy_tree_count_before(const fy_tree *tree, size_t count, fydb_time time);

/* ---- Keys in order ---- */

#define FY_TREE_MAX_DEPTH 16

/* Stands between keys. It meets every key that was there when it was placed, and may meet later
 * ones. */
typedef struct {
    const fy_tree *tree;
    unsigned versions_wanted; /* of each key, to prefetch; set by the caller */
    unsigned leaf;            /* the depth of the leaves */
    uint64_t order;           /* the leaf's, when the walk entered it */
    fy_tree_ref nodes[FY_TREE_MAX_DEPTH];
    uint8_t positions[FY_TREE_MAX_DEPTH];
} fy_tree_walk;

/* Before the first key >= key. */
void fy_tree_walk_seek(fy_tree_walk *walk, const fy_tree *tree, fydb_slice key);
/* Both give NULL at the end. */
const fy_tree_key *fy_tree_walk_next(fy_tree_walk *walk);
const fy_tree_key *fy_tree_walk_previous(fy_tree_walk *walk);
