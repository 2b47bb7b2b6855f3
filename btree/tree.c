#include "btree/tree.h"

#include "base/memory.h"
#include "btree/nodes.h"

#define KEY_HEADER_BYTES offsetof(fy_tree_key, bytes)
#define VERSION_HEADER_BYTES offsetof(fy_tree_version, value)

static size_t data_bytes_for(fy_tree_load load)
{
    return load.bytes + load.entries * (KEY_HEADER_BYTES + VERSION_HEADER_BYTES + 2 * FY_TREE_UNIT);
}

fy_tree *fy_tree_create(size_t key_limit, size_t data_bytes, fy_tree_load load)
{
    fy_tree *tree = fy_alloc_zeroed(1, sizeof *tree);
    if (tree == NULL)
        return NULL;
    tree->key_limit = FY_MAX(FY_MAX(key_limit, load.entries), 1);
    data_bytes = FY_MAX(FY_MAX(data_bytes, data_bytes_for(load)), FY_TREE_UNIT);
    tree->bucket_count = fy_buckets_for(tree->key_limit);

    size_t log_start = tree->bucket_count * sizeof(fy_bucket);
    size_t log_bytes = data_bytes / VERSION_HEADER_BYTES * sizeof(fy_tree_ref);
    tree->nodes_end = fy_round_up(log_start + log_bytes, FY_CACHE_LINE);
    tree->data_start = tree->data_end = tree->nodes_end + fy_nodes_bytes_for(tree->key_limit);
    tree->arena_bytes = tree->data_start + data_bytes;
    FY_ASSERT(tree->arena_bytes / FY_TREE_UNIT <= UINT32_MAX);
    bool zeroed;
    tree->arena = fy_region_borrow(tree->arena_bytes, &zeroed);
    if (tree->arena == NULL) {
        fy_free(tree);
        return NULL;
    }
    tree->buckets = zeroed ? fy_tree_at(tree, 0) : memset(tree->arena, 0, log_start);
    tree->log = fy_tree_at(tree, (fy_tree_ref)(log_start / FY_TREE_UNIT));
    atomic_init(&tree->references, 1);
    fy_nodes_start(tree);
    return tree;
}

fy_tree *fy_tree_share(fy_tree *tree)
{
    fy_reference_add(&tree->references);
    return tree;
}

void fy_tree_release(fy_tree *tree)
{
    if (tree == NULL || !fy_reference_drop(&tree->references))
        return;
    fy_region_return(tree->arena, tree->arena_bytes);
    fy_free(tree);
}

bool fy_tree_fits(const fy_tree *tree, fy_tree_load load)
{
    return tree->key_count + load.entries <= tree->key_limit &&
           tree->data_end + data_bytes_for(load) <= tree->arena_bytes;
}

unsigned fy_tree_fullness(const fy_tree *tree)
{
    size_t by_keys = tree->key_count * FY_TREE_FULL / tree->key_limit;
    size_t by_data =
        (tree->data_end - tree->data_start) * FY_TREE_FULL / (tree->arena_bytes - tree->data_start);
    return (unsigned)FY_MAX(by_keys, by_data);
}

FY_INLINE fy_tree_ref take_data(fy_tree *tree, size_t size)
{
    fy_tree_ref ref = (fy_tree_ref)(tree->data_end / FY_TREE_UNIT);
    tree->data_end += fy_round_up(size, FY_TREE_UNIT);
    FY_ASSERT(tree->data_end <= tree->arena_bytes);
    return ref;
}

FY_INLINE void write_entry(fy_tree *tree, const fy_entry *entry, uint64_t hash)
{
    fy_tree_key *key = fy_tree_find(tree, entry->key, hash);
    bool is_new = key == NULL;
    fy_tree_ref older = 0;
    if (is_new) {
        key = fy_tree_at(tree, take_data(tree, KEY_HEADER_BYTES + entry->key.size));
        key->size = (uint16_t)entry->key.size;
        fy_store_bytes(key->bytes, entry->key.data, entry->key.size);
    } else {
        const fy_tree_version *newest = fy_tree_newest(tree, key);
        bool replaces = newest->time == entry->time && entry->time != FYDB_LATEST;
        older = replaces ? newest->older : FY_LOAD(&key->newest);
    }

    fy_tree_ref key_ref = (fy_tree_ref)(((uint8_t *)key - tree->arena) / FY_TREE_UNIT);
    fy_tree_ref ref = take_data(tree, VERSION_HEADER_BYTES + entry->value.size);
    fy_tree_version *version = fy_tree_at(tree, ref);
    version->time = entry->time;
    version->older = older;
    version->key = key_ref;
    version->size_and_kind = (uint32_t)entry->value.size << FY_KIND_BITS | entry->kind;
    fy_store_bytes(version->value, entry->value.data, entry->value.size);
    FY_STORE(&key->newest, ref);

    if (is_new) {
        tree->key_count++;
        fy_buckets_insert(tree->buckets, tree->bucket_count, hash, key_ref);
        fy_nodes_insert(tree, key_ref);
    }
    if (entry->kind == FY_ERASED)
        FY_STORE(&tree->has_erasures, true);
    size_t number = FY_LOAD(&tree->version_count);
    tree->log[number] = ref;
    FY_STORE(&tree->version_count, number + 1);
}

/* Fetches what each write will touch: the key if it seems to be there, else its leaf. */
static void prefetch_targets(const fy_tree *tree, const fy_entry *entries, const uint64_t *hashes,
                             size_t count)
{
    fydb_slice new_keys[FY_TREE_BATCH];
    const fy_tree_key *old_keys[FY_TREE_BATCH];
    size_t new_count = 0;
    size_t old_count = 0;
    for (size_t i = 0; i < count; i++) {
        const fy_bucket *bucket = &tree->buckets[fy_hash_bucket(hashes[i], tree->bucket_count)];
        uint64_t matches = fy_bucket_matches(bucket, hashes[i]);
        if (matches == 0) {
            new_keys[new_count++] = entries[i].key;
            continue;
        }
        old_keys[old_count] = fy_tree_at(tree, fy_bucket_take(bucket, &matches));
        __builtin_prefetch(old_keys[old_count++]);
    }
    fy_nodes_prefetch(tree, new_keys, new_count);
    for (size_t i = 0; i < old_count; i++)
        __builtin_prefetch(fy_tree_newest(tree, old_keys[i]));
}

void fy_tree_write(fy_tree *tree, const fy_entry *entries, size_t count)
{
    uint64_t hashes[FY_TREE_BATCH];
    for (size_t i = 0; i < count; i++) {
        hashes[i] = fy_hash(entries[i].key);
        fy_tree_prefetch(tree, hashes[i]);
    }
    if (count > 1)
        prefetch_targets(tree, entries, hashes, count);
    for (size_t i = 0; i < count; i++)
        write_entry(tree, &entries[i], hashes[i]);
}

void fy_tree_undo(fy_tree *tree, size_t count)
{
    for (size_t number = FY_LOAD(&tree->version_count); number-- > count;) {
        fy_tree_version *version = fy_tree_at(tree, tree->log[number]);
        fy_tree_key *key = fy_tree_at(tree, version->key);
        if (version->older != 0)
            FY_STORE(&key->newest, version->older);
        version->key = 0;
    }
    FY_STORE(&tree->version_count, count);
}

size_t fy_tree_count_before(const fy_tree *tree, size_t count, fydb_time time)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = (low + count) / 2;
        if (fy_tree_logged(tree, middle)->time < time)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}
