/* btree/nodes.h: the nodes that keep a tree's keys in order. Private to btree/. */
#pragma once
#include "btree/tree.h"

/* The most arena that nodes can take while a tree grows to this many keys. */
size_t fy_nodes_bytes_for(size_t keys);
void fy_nodes_start(fy_tree *tree);
/* Warms the cache for inserting these keys. */
void fy_nodes_prefetch(const fy_tree *tree, const fydb_slice *keys, size_t count);
/* The key is not in the tree yet. */
void fy_nodes_insert(fy_tree *tree, fy_tree_ref key);
