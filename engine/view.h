/* engine/view.h: a view is a slot in its database's pool. Claiming the slot also pins a state, with
 * one atomic operation on a line that the thread most likely used last.
 */
#pragma once
#include "engine/state.h"

#define FY_VIEW_CHUNKS 20

struct fydb_view {
    _Alignas(FY_CACHE_LINE) _Atomic(fy_state *) pinned; /* NULL while the slot is free */
    const fy_state *state;
    fydb *db;
    fydb_time at;
    fydb_time now; /* the last visible commit when it was opened */
    fydb_time horizon;
    uint32_t creations; /* a view of the latest also lists the indices created since that commit */
    uint32_t holders;
    fy_buffer scratch[2];
    fydb_txn *spare_txn; /* kept with its buffers, so that a commit allocates nothing */
};

typedef struct {
    _Atomic(fydb_view *) chunks[FY_VIEW_CHUNKS]; /* each twice the size of the one before */
    atomic_size_t count;
} fy_view_pool;

void fy_view_pool_free(fy_view_pool *pool);
/* Looks first at slot, and leaves it at a view that pins the state, if there is one. */
bool fy_view_pool_find_pin(fy_view_pool *pool, const fy_state *state, size_t *slot);
/* How many views pin some other state than this. */
size_t fy_view_pool_count_others(fy_view_pool *pool, const fy_state *state);

FY_INLINE fydb_view *fy_view_share(fydb_view *view)
{
    view->holders++;
    return view;
}

FY_MUST_USE fydb_status fy_fail_released(fydb_time time, fydb_time horizon);

/* A scan of what is in force at the view's time, without bounds. */
fy_scan fy_view_scan(const fydb_view *view);

/* The key's version in force at at, which may be a delete; FYDB_NOT_FOUND if there is none.
 * Erasures up to now count. The value may lie in one of the two scratch buffers. */
FY_MUST_USE fydb_status fy_state_find(const fy_state *state, fy_cache *cache, fydb_slice key,
                                      fydb_time at, fydb_time now, fy_buffer scratch[2],
                                      fy_entry *entry);

/* Turns the result of a lookup into a user's: FYDB_NOT_FOUND unless it is a value from floor on. */
FY_MUST_USE FY_INLINE fydb_status fy_found_version(fydb_status status, const fy_entry *entry,
                                                   fydb_time floor, fydb_version *version)
{
    if (status != FYDB_OK)
        return status;
    if (!fy_kind_has_value(entry->kind) || entry->time < floor)
        return FYDB_NOT_FOUND;
    fy_version_of(entry, version);
    return FYDB_OK;
}
