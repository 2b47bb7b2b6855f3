/* A leaf's slots are filled in arrival order, and one atomic word lists them in key order, so an
 * insert is published by a single store. Inner nodes are sorted and change only by swapping a child
 * for one with the same key range. A split copies the node and its parent.
 */
#include "btree/nodes.h"

#define SLOTS 15
#define IDENTITY_ORDER UINT64_C(0xedcba98765432100)
#define MIDDLE_SPLIT 8
/* Ascending keys will not come back to the left half, so it is left fuller. */
#define ASCENDING_SPLIT 12

typedef struct {
    /* Four bits of count, then four bits for each key in order: its slot. */
    _Atomic uint64_t order;
    uint64_t heads[SLOTS]; /* after the prefix; UINT64_MAX in a free slot */
    fy_tree_ref keys[SLOTS];
    uint16_t prefix; /* bytes shared by every key that can be routed here */
    uint16_t level;  /* 0 in a leaf */
    _Atomic fy_tree_ref children[];
} node;

#define LEAF_BYTES sizeof(node)
#define INNER_BYTES (sizeof(node) + (SLOTS + 1) * sizeof(fy_tree_ref))
_Static_assert(LEAF_BYTES == 3 * FY_CACHE_LINE, "nodes fill whole cache lines");

/* A node's contents in order, with room for one key too many. */
typedef struct {
    unsigned count, prefix, level;
    uint64_t heads[SLOTS + 1];
    fy_tree_ref keys[SLOTS + 1];
    fy_tree_ref children[SLOTS + 2];
} draft;

size_t fy_nodes_bytes_for(size_t keys)
{
    /* A node takes at least four inserts to split. Each split makes two nodes and a parent. */
    size_t leaf_splits = keys / (SLOTS + 1 - ASCENDING_SPLIT);
    size_t inner_splits = leaf_splits / (SLOTS - ASCENDING_SPLIT);
    return LEAF_BYTES + leaf_splits * (2 * LEAF_BYTES + INNER_BYTES) +
           inner_splits * 2 * INNER_BYTES;
}

FY_INLINE unsigned count_of(uint64_t order)
{
    return order & 15;
}

FY_INLINE unsigned slot_of(uint64_t order, unsigned rank)
{
    return (order >> 4 >> (4 * rank)) & 15;
}

FY_INLINE fydb_slice key_of(const fy_tree *tree, fy_tree_ref key)
{
    return fy_tree_key_slice(fy_tree_at(tree, key));
}

/* How many of the node's keys are below key, or also equal to it in an inner node. Looking at all
 * the slots saves a branch, where no other thread can be filling one. */
FY_INLINE unsigned rank_in(const fy_tree *tree, const node *at, uint64_t order, unsigned slots,
                           fydb_slice key)
{
    uint64_t head = fy_slice_head(key, at->prefix);
    unsigned low = 0;
#pragma GCC unroll 15
    for (unsigned slot = 0; slot < slots; slot++)
        low += at->heads[slot] < head;
    unsigned high = low;
    while (high < count_of(order) && at->heads[slot_of(order, high)] == head)
        high++;
    while (low < high) {
        unsigned middle = (low + high) / 2;
        if (fy_slice_compare(key_of(tree, at->keys[slot_of(order, middle)]), key) < (at->level > 0))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

FY_INLINE void prefetch_node(const node *at)
{
    for (size_t line = 0; line < INNER_BYTES; line += FY_CACHE_LINE)
        __builtin_prefetch((const uint8_t *)at + line);
}

/* Fills the walk's path, except for the position in the leaf. */
FY_INLINE node *descend(fy_tree_walk *walk, const fy_tree *tree, fydb_slice key)
{
    fy_tree_ref ref = FY_LOAD(&tree->root);
    node *at = fy_tree_at(tree, ref);
    walk->tree = tree;
    walk->leaf = at->level;
    for (unsigned depth = 0; depth < walk->leaf; depth++) {
        unsigned position = rank_in(tree, at, FY_LOAD(&at->order), SLOTS, key);
        walk->nodes[depth] = ref;
        walk->positions[depth] = (uint8_t)position;
        ref = FY_LOAD(&at->children[position]);
        at = fy_tree_at(tree, ref);
        prefetch_node(at);
    }
    walk->nodes[walk->leaf] = ref;
    walk->order = FY_LOAD(&at->order);
    return at;
}

void fy_nodes_prefetch(const fy_tree *tree, const fydb_slice *keys, size_t count)
{
    const node *root = fy_tree_at(tree, FY_LOAD(&tree->root));
    const node *reached[FY_TREE_BATCH];
    for (size_t i = 0; i < count; i++)
        reached[i] = root;
    for (unsigned level = root->level; level > 0; level--) {
        for (size_t i = 0; i < count; i++) {
            const node *at = reached[i];
            unsigned position = rank_in(tree, at, FY_LOAD(&at->order), SLOTS, keys[i]);
            reached[i] = fy_tree_at(tree, FY_LOAD(&at->children[position]));
            prefetch_node(reached[i]);
        }
    }
}

/* Makes a node of the draft's keys from first up to end. lower and upper bound its key range. */
static fy_tree_ref build(fy_tree *tree, const draft *from, unsigned first, unsigned end,
                         fy_tree_ref lower, fy_tree_ref upper)
{
    fy_tree_ref ref = (fy_tree_ref)(tree->nodes_end / FY_TREE_UNIT);
    tree->nodes_end += from->level > 0 ? INNER_BYTES : LEAF_BYTES;
    FY_ASSERT(tree->nodes_end <= tree->data_start);
    node *made = fy_tree_at(tree, ref);
    unsigned count = end - first;
    made->level = (uint16_t)from->level;
    made->prefix = (uint16_t)from->prefix;
    atomic_init(&made->order, (IDENTITY_ORDER & ~(~(uint64_t)15 << (4 * count))) | count);
    for (unsigned slot = 0; slot < SLOTS; slot++) {
        made->heads[slot] = slot < count ? from->heads[first + slot] : UINT64_MAX;
        made->keys[slot] = slot < count ? from->keys[first + slot] : 0;
    }
    for (unsigned slot = 0; from->level > 0 && slot <= count; slot++)
        atomic_init(&made->children[slot], from->children[first + slot]);

    /* New heads cost a cache miss for each key, so they wait until the old ones run short. */
    if (lower == 0 || upper == 0 || (made->heads[0] ^ made->heads[count - 1]) >> 16 != 0)
        return ref;
    size_t prefix = fy_slice_common_prefix(key_of(tree, lower), key_of(tree, upper));
    for (unsigned slot = 0; prefix > from->prefix && slot < count; slot++)
        made->heads[slot] = fy_slice_head(key_of(tree, made->keys[slot]), prefix);
    made->prefix = (uint16_t)prefix;
    return ref;
}

void fy_nodes_start(fy_tree *tree)
{
    atomic_init(&tree->root, build(tree, &(draft){0}, 0, 0, 0, 0));
}

/* Copies the node with key added at position. In an inner node, halves replace the child there. */
static void draft_with(draft *made, const fy_tree *tree, const node *from, unsigned position,
                       fy_tree_ref key, const fy_tree_ref halves[2])
{
    uint64_t order = FY_LOAD(&from->order);
    unsigned count = count_of(order);
    made->count = count + 1;
    made->prefix = from->prefix;
    made->level = from->level;
    for (unsigned rank = 0; rank < count; rank++) {
        made->heads[rank + (rank >= position)] = from->heads[slot_of(order, rank)];
        made->keys[rank + (rank >= position)] = from->keys[slot_of(order, rank)];
    }
    made->heads[position] = fy_slice_head(key_of(tree, key), from->prefix);
    made->keys[position] = key;
    for (unsigned rank = 0; from->level > 0 && rank <= count; rank++)
        made->children[rank + (rank > position)] = FY_LOAD(&from->children[rank]);
    made->children[position] = halves[0];
    made->children[position + 1] = halves[1];
}

/* The separators around the path's node at depth; zero where there is none. */
static void find_fences(const fy_tree_walk *path, unsigned depth, fy_tree_ref *lower,
                        fy_tree_ref *upper)
{
    *lower = *upper = 0;
    for (unsigned above = 0; above < depth; above++) {
        const node *at = fy_tree_at(path->tree, path->nodes[above]);
        unsigned position = path->positions[above];
        if (position > 0)
            *lower = at->keys[position - 1];
        if (position < count_of(FY_LOAD(&at->order)))
            *upper = at->keys[position];
    }
}

static void replace(fy_tree *tree, const fy_tree_walk *path, unsigned depth, fy_tree_ref with)
{
    node *parent = depth > 0 ? fy_tree_at(tree, path->nodes[depth - 1]) : NULL;
    FY_STORE(parent != NULL ? &parent->children[path->positions[depth - 1]] : &tree->root, with);
}

static void split_and_insert(fy_tree *tree, const fy_tree_walk *path, fy_tree_ref key)
{
    bool ascending = slot_of(path->order, SLOTS - 1) == SLOTS - 1;
    fy_tree_ref halves[2] = {0};
    draft full;
    for (unsigned depth = path->leaf + 1; depth-- > 0;) {
        unsigned position = path->positions[depth];
        draft_with(&full, tree, fy_tree_at(tree, path->nodes[depth]), position, key, halves);
        if (full.count <= SLOTS) {
            replace(tree, path, depth, build(tree, &full, 0, full.count, 0, 0));
            return;
        }
        fy_tree_ref lower;
        fy_tree_ref upper;
        find_fences(path, depth, &lower, &upper);
        ascending = ascending && position == SLOTS;
        unsigned cut = ascending ? ASCENDING_SPLIT : MIDDLE_SPLIT;
        key = full.keys[cut];
        halves[0] = build(tree, &full, 0, cut, lower, key);
        halves[1] = build(tree, &full, cut + (full.level > 0), full.count, key, upper);
    }
    FY_ASSERT(path->leaf + 1 < FY_TREE_MAX_DEPTH);
    draft root = {.level = path->leaf + 1,
                  .heads = {fy_slice_head(key_of(tree, key), 0)},
                  .keys = {key},
                  .children = {halves[0], halves[1]}};
    FY_STORE(&tree->root, build(tree, &root, 0, 1, 0, 0));
}

void fy_nodes_insert(fy_tree *tree, fy_tree_ref key)
{
    fydb_slice bytes = key_of(tree, key);
    fy_tree_walk path;
    node *leaf = descend(&path, tree, bytes);
    unsigned position = rank_in(tree, leaf, path.order, SLOTS, bytes);
    unsigned slot = count_of(path.order);
    if (slot == SLOTS) {
        path.positions[path.leaf] = (uint8_t)position;
        split_and_insert(tree, &path, key);
        return;
    }
    leaf->heads[slot] = fy_slice_head(bytes, leaf->prefix);
    leaf->keys[slot] = key;
    unsigned shift = 4 + 4 * position;
    uint64_t before = path.order & (((uint64_t)1 << shift) - 1);
    FY_STORE(&leaf->order, ((path.order - before) << 4 | (uint64_t)slot << shift | before) + 1);
}

void fy_tree_walk_seek(fy_tree_walk *walk, const fy_tree *tree, fydb_slice key)
{
    const node *leaf = descend(walk, tree, key);
    unsigned position = rank_in(tree, leaf, walk->order, count_of(walk->order), key);
    walk->positions[walk->leaf] = (uint8_t)position;
    for (unsigned rank = position; rank < FY_MIN(position + 4, count_of(walk->order)); rank++)
        __builtin_prefetch(fy_tree_at(tree, leaf->keys[slot_of(walk->order, rank)]));
}

FY_INLINE void prefetch_data(const void *data)
{
    for (size_t line = 0; line < 3 * FY_CACHE_LINE; line += FY_CACHE_LINE)
        __builtin_prefetch((const uint8_t *)data + line);
}

/* Follows all of a leaf's chains abreast, so that each step waits for memory only once. */
static void prefetch_versions(const fy_tree *tree, const node *leaf, unsigned count, unsigned steps)
{
    const fy_tree_version *versions[SLOTS];
    for (unsigned slot = 0; slot < count; slot++)
        prefetch_data(fy_tree_at(tree, leaf->keys[slot]));
    for (unsigned slot = 0; steps > 0 && slot < count; slot++) {
        versions[slot] = fy_tree_newest(tree, fy_tree_at(tree, leaf->keys[slot]));
        prefetch_data(versions[slot]);
    }
    for (; steps > 1 && count > 0; steps--) {
        unsigned longer = 0;
        for (unsigned i = 0; i < count; i++) {
            if ((versions[longer] = fy_tree_older(tree, versions[i])) != NULL)
                prefetch_data(versions[longer++]);
        }
        count = longer;
    }
}

/* Moves to the near end of the neighbouring leaf, if there is one. */
static bool change_leaf(fy_tree_walk *walk, bool forward)
{
    const fy_tree *tree = walk->tree;
    const node *at;
    unsigned depth = walk->leaf;
    do {
        if (depth-- == 0)
            return false;
        at = fy_tree_at(tree, walk->nodes[depth]);
    } while (walk->positions[depth] == (forward ? count_of(FY_LOAD(&at->order)) : 0));
    walk->positions[depth] += forward ? 1 : -1;
    while (depth < walk->leaf) {
        unsigned position = walk->positions[depth];
        if (forward && position < count_of(FY_LOAD(&at->order)))
            prefetch_node(fy_tree_at(tree, FY_LOAD(&at->children[position + 1])));
        walk->nodes[++depth] = FY_LOAD(&at->children[position]);
        at = fy_tree_at(tree, walk->nodes[depth]);
        walk->order = FY_LOAD(&at->order);
        walk->positions[depth] = (uint8_t)(forward ? 0 : count_of(walk->order));
    }
    prefetch_versions(tree, at, count_of(walk->order), walk->versions_wanted);
    return true;
}

FY_INLINE const fy_tree_key *key_in_leaf(const fy_tree_walk *walk, unsigned position)
{
    const node *leaf = fy_tree_at(walk->tree, walk->nodes[walk->leaf]);
    return fy_tree_at(walk->tree, leaf->keys[slot_of(walk->order, position)]);
}

const fy_tree_key *fy_tree_walk_next(fy_tree_walk *walk)
{
    if (walk->positions[walk->leaf] == count_of(walk->order) && !change_leaf(walk, true))
        return NULL;
    return key_in_leaf(walk, walk->positions[walk->leaf]++);
}

const fy_tree_key *fy_tree_walk_previous(fy_tree_walk *walk)
{
    if (walk->positions[walk->leaf] == 0 && !change_leaf(walk, false))
        return NULL;
    return key_in_leaf(walk, --walk->positions[walk->leaf]);
}
