/* segments/key_tree.h: a segment's bulk-built B+tree. It is complete, so it needs no pointers: a
 * node is the length of its keys' common prefix and fifteen key heads, in two cache lines.
 */
#pragma once
#include "segments/segment.h"

#define FY_KEY_NODE_BYTES ((size_t)128)

size_t fy_key_tree_bytes(size_t records);

/* Gives the key of a group's first record; for any later group, the file's last key. */
typedef fydb_slice fy_group_key_fn(const void *context, size_t group);
void fy_key_tree_build(uint8_t *to, size_t records, fy_group_key_fn *key_of, const void *context);

/* The records among which the first one >= key stands; the one at end if all are below it. */
typedef struct {
    size_t start, end;
} fy_record_span;

/* A search in three steps, each of which starts the next one's cache misses. Searches of several
 * files overlap if each step is taken for them all. */
FY_MUST_USE fydb_status fy_key_tree_descend(const fy_segment *segment, fydb_slice key,
                                            fy_record_span *span);
void fy_key_tree_prefetch(const fy_segment *segment, fy_record_span span);
FY_MUST_USE fydb_status fy_key_tree_bisect(const fy_segment *segment, fydb_slice key,
                                           fy_record_span span, size_t *number);

/* The number of the first record whose key is >= key; the count of records if there is none. */
FY_MUST_USE fydb_status fy_key_tree_search(const fy_segment *segment, fydb_slice key,
                                           size_t *number);
