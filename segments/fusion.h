/* segments/fusion.h: many sources read as one, by key and then newest first.
 *
 * Ownership: the sources' trees and runs, and the scan's bounds, outlive it. It must not move once
 *            it has sources. The first entry is borrowed until the next call that moves it.
 * Failure:   after one, only seeking and closing are allowed.
 */
#pragma once
#include "segments/source.h"

typedef struct {
    fy_scan scan; /* may change before a seek, except that its times may only narrow */
    fy_source *sources;
    size_t count, capacity;
    fy_source **order; /* those that have an entry, the first one first */
    size_t live;
} fy_fusion;

/* Zeroed, with the scan set, is a fusion without room. Makes room for so many sources. */
FY_MUST_USE fydb_status fy_fusion_open(fy_fusion *fusion, size_t capacity);
/* Of two versions with the same time, that of the source added first comes first. */
void fy_fusion_add_tree(fy_fusion *fusion, const fy_tree *tree, bool uncommitted);
void fy_fusion_add_runs(fy_fusion *fusion, fy_run *const *runs, size_t count, bool uncommitted);
/* Keeps the scan. */
void fy_fusion_close(fy_fusion *fusion);

FY_MUST_USE fydb_status fy_fusion_seek(fy_fusion *fusion, fydb_slice key);
/* Prepares for a forward scan in the source that is likely to supply most of it. */
void fy_fusion_prefetch(const fy_fusion *fusion);
/* Moves only the source that was added first, which is a tree. */
FY_MUST_USE fydb_status fy_fusion_seek_first_source(fy_fusion *fusion, fydb_slice key);
/* Puts the source at this position in order, after a move that gave status. */
FY_MUST_USE fydb_status fy_fusion_reorder(fy_fusion *fusion, size_t position, fydb_status status);
/* Moves the source at this position of the order. */
FY_MUST_USE fydb_status fy_fusion_step(fy_fusion *fusion, size_t position);
/* Drops the other sources' versions of the first entry's key. */
FY_MUST_USE fydb_status fy_fusion_drop_older(fy_fusion *fusion);

/* NULL at the end. */
FY_INLINE const fy_entry *fy_fusion_first(const fy_fusion *fusion)
{
    return fusion->live > 0 ? &fusion->order[0]->entry : NULL;
}
