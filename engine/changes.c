/* The changes of a span of time. Sources give them by key. To give them by time, the earliest that
 * fit in memory are gathered and sorted, slice after slice; a commit too large for that is already
 * in order, and is streamed.
 */
#include "engine/db.h"

#include <stdlib.h>

#define HELD_VERSION_BYTES (2 * sizeof(fy_sort_pair))

typedef struct {
    fydb_time time;
    fydb_index *index;
} clearing;

struct fydb_changes {
    fydb_view *view;
    fydb_order order;
    fy_scan scan; /* of what is not in the present slice */
    FY_ARRAY(clearing) clearings;
    size_t next_clearing;

    fy_fusion fusion;
    bool streaming;
    fy_buffer erased_key;
    fy_buffer held; /* ops */
    FY_ARRAY(fy_sort_pair) held_order;
    size_t next_held;
    uint64_t slice_ns; /* how far the next slice reaches at most */

    fy_entry entry;
    bool has_entry, must_step;
    fydb_index *last_index;
    fy_error failure;
};

void fydb_changes_close(fydb_changes *changes)
{
    if (changes == NULL)
        return;
    fy_fusion_close(&changes->fusion);
    fy_free(changes->clearings.items);
    fy_free(changes->held_order.items);
    fy_buffer_free(&changes->erased_key);
    fy_buffer_free(&changes->held);
    fydb_view_close(changes->view);
    fy_free(changes);
}

/* Steps past the versions of any erased key that comes first. */
static fydb_status pass_erased(fydb_changes *changes, fydb_status status)
{
    for (const fy_entry *entry;
         status == FYDB_OK && (entry = fy_fusion_first(&changes->fusion)) != NULL;) {
        if (entry->kind == FY_ERASED)
            status = fy_buffer_set(&changes->erased_key, entry->key);
        else if (!fy_slice_equal(entry->key, fy_buffer_slice(&changes->erased_key)))
            break;
        if (status == FYDB_OK)
            status = fy_fusion_step(&changes->fusion, 0);
    }
    return status;
}

static fydb_status start_scan(fydb_changes *changes, fydb_time to)
{
    fy_fusion *fusion = &changes->fusion;
    fy_fusion_close(fusion);
    fusion->scan = changes->scan;
    fusion->scan.at = to;
    changes->erased_key.size = 0;
    changes->must_step = false;
    if (fy_state_open_fusion(changes->view->state, 0, fusion) != FYDB_OK)
        return FYDB_NO_MEMORY;
    fy_state_add_sources(changes->view->state, fusion);
    return pass_erased(changes, fy_fusion_seek(fusion, fusion->scan.lower));
}

static fy_entry held_entry(const fydb_changes *changes, fy_sort_pair pair)
{
    fy_reader reader = fy_reader_of(fy_slice_after(fy_buffer_slice(&changes->held), pair.item));
    fy_op op = fy_op_read(&reader);
    return (fy_entry){op.key, op.value, (fydb_time)(pair.rank ^ fy_time_rank(0)), FYDB_LATEST,
                      (fy_kind)op.code};
}

static fydb_status hold(fydb_changes *changes, fy_buffer *ops, const fy_entry *entry)
{
    fy_sort_pair pair = {fy_time_rank(entry->time), ops->size};
    fydb_status status = fy_op_append(ops, (fy_op){entry->kind, entry->key, entry->value});
    return status == FYDB_OK ? FY_ARRAY_PUSH(&changes->held_order, pair) : status;
}

static fydb_status sort_held(fydb_changes *changes)
{
    size_t count = changes->held_order.count;
    if (count > 1 && FY_ARRAY_RESERVE(&changes->held_order, count) != FYDB_OK)
        return FYDB_NO_MEMORY;
    if (count > 1)
        fy_sort_pairs(changes->held_order.items, changes->held_order.items + count, count);
    return FYDB_OK;
}

/* Ends the slice before the middle of what is held, or before the entry that does not fit. */
static fydb_status narrow_slice(fydb_changes *changes, const fy_entry *entry)
{
    fydb_status status = sort_held(changes);
    size_t count = changes->held_order.count;
    const fy_sort_pair *pairs = changes->held_order.items;
    fydb_time cut = count > 0 ? held_entry(changes, pairs[count / 2]).time : entry->time;
    changes->fusion.scan.at = cut - 1;
    changes->held_order.count = 0;
    fy_buffer kept = {0};
    for (size_t i = 0; status == FYDB_OK && i < count; i++) {
        fy_entry held = held_entry(changes, pairs[i]);
        if (held.time < cut)
            status = hold(changes, &kept, &held);
    }
    fy_buffer_swap(&changes->held, &kept);
    fy_buffer_free(&kept);
    return status;
}

static fydb_status gather_slice(fydb_changes *changes)
{
    const fy_scan *scan = &changes->fusion.scan;
    size_t budget = changes->view->db->options.transaction_bytes;
    changes->held.size = changes->held_order.count = changes->next_held = 0;
    uint64_t left_ns = (uint64_t)changes->scan.at - (uint64_t)changes->scan.from;
    fydb_time to = (fydb_time)((uint64_t)changes->scan.from + FY_MIN(left_ns, changes->slice_ns));
    fydb_status status = start_scan(changes, to);
    while (status == FYDB_OK && changes->fusion.live > 0 && scan->at >= scan->from) {
        const fy_entry *entry = fy_fusion_first(&changes->fusion);
        size_t bytes = changes->held.size + changes->held_order.count * HELD_VERSION_BYTES;
        if (entry->time <= scan->at && bytes + entry->key.size + entry->value.size > budget) {
            status = narrow_slice(changes, entry);
            continue;
        }
        if (entry->time <= scan->at)
            status = hold(changes, &changes->held, entry);
        if (status == FYDB_OK)
            status = pass_erased(changes, fy_fusion_step(&changes->fusion, 0));
    }
    changes->streaming = scan->at < scan->from;
    /* Asking for about what fits spares the next slice from reading all that lies beyond it. */
    if (!changes->streaming && scan->at < to)
        changes->slice_ns = (uint64_t)scan->at - (uint64_t)scan->from;
    else if (!changes->streaming && changes->held.size < budget / 4)
        changes->slice_ns = FY_MIN(changes->slice_ns, UINT64_MAX / 2) * 2 + 1;
    if (status == FYDB_OK)
        status = changes->streaming ? start_scan(changes, scan->from) : sort_held(changes);
    changes->scan.from = scan->at + 1;
    return status;
}

/* Sets entry to the next version, unless there is none. */
static fydb_status fetch(fydb_changes *changes)
{
    fydb_status status = FYDB_OK;
    if (changes->must_step)
        status = pass_erased(changes, fy_fusion_step(&changes->fusion, 0));
    changes->must_step = false;
    while (status == FYDB_OK && !changes->has_entry) {
        if (changes->streaming && changes->fusion.live > 0) {
            changes->entry = *fy_fusion_first(&changes->fusion);
            changes->has_entry = changes->must_step = true;
        } else if (changes->next_held < changes->held_order.count) {
            changes->entry = held_entry(changes, changes->held_order.items[changes->next_held++]);
            changes->has_entry = true;
        } else if (changes->order == FYDB_BY_TIME && changes->scan.from <= changes->scan.at) {
            status = gather_slice(changes);
        } else {
            break;
        }
    }
    return status;
}

static int compare_clearings(const void *left, const void *right)
{
    const clearing *a = left;
    const clearing *b = right;
    if (a->time != b->time)
        return a->time < b->time ? -1 : 1;
    return (a->index->id > b->index->id) - (a->index->id < b->index->id);
}

static fydb_status list_clearings(fydb_changes *changes, const fydb_index *only)
{
    fy_index_list cleared = {0};
    fydb_status status = fy_admin_list_cleared(&changes->view->db->admin, &cleared);
    for (size_t i = 0; status == FYDB_OK && i < cleared.count; i++) {
        fydb_index *index = cleared.items[i];
        fydb_time time = changes->scan.from - 1;
        while (status == FYDB_OK && (only == NULL || index == only) &&
               (time = fy_index_cleared_after(index, time)) <= changes->scan.at)
            status = FY_ARRAY_PUSH(&changes->clearings, (clearing){time, index});
    }
    fy_free(cleared.items);
    if (changes->clearings.count > 1)
        qsort(changes->clearings.items, changes->clearings.count, sizeof(clearing),
              compare_clearings);
    return status;
}

fydb_status fydb_changes_open(fydb_view *view, fydb_index *index, fydb_time from, fydb_order order,
                              fydb_changes **changes)
{
    *changes = NULL;
    if ((unsigned)order > FYDB_BY_KEY)
        return FY_FAIL(FYDB_INVALID, "%d is not an order", (int)order);
    if (index != NULL && fy_check_key(view->db, index, (fydb_slice){0}) != FYDB_OK)
        return FYDB_INVALID;
    if (from == FYDB_EARLIEST)
        from = FY_MIN(view->horizon, view->at);
    if (from < view->horizon)
        return fy_fail_released(from, view->horizon);

    fydb_changes *opened = fy_alloc_zeroed(1, sizeof *opened);
    if (opened == NULL)
        return FYDB_NO_MEMORY;
    opened->view = fy_view_share(view);
    opened->order = order;
    opened->slice_ns = UINT64_MAX;
    opened->scan = fy_view_scan(view);
    opened->scan.all_versions = true;
    opened->scan.from = FY_MAX(from, FYDB_EARLIEST + 1);
    opened->scan.lower = index != NULL ? fy_prefix_slice(&index->prefix) : FY_USER_KEYS_START;
    opened->scan.upper = index != NULL ? fy_prefix_slice(&index->end) : FY_KEYS_END;
    opened->streaming = order == FYDB_BY_KEY && from <= view->at;
    fydb_status status = list_clearings(opened, index);
    if (status == FYDB_OK && opened->streaming)
        status = start_scan(opened, view->at);
    if (status != FYDB_OK)
        fydb_changes_close(opened);
    else
        *changes = opened;
    return status;
}

static fydb_status give_entry(fydb_changes *changes, fydb_change *change)
{
    uint32_t id = fy_key_index_id(changes->entry.key);
    if (changes->last_index == NULL || changes->last_index->id != id)
        changes->last_index = fy_admin_index(&changes->view->db->admin, id);
    if (changes->last_index == NULL)
        return FY_FAIL(FYDB_CORRUPT, "%s holds a key of no index", changes->view->db->dir.path);
    *change =
        (fydb_change){.index = changes->last_index,
                      .key = fy_slice_after(changes->entry.key, changes->last_index->prefix.size)};
    fy_version_of(&changes->entry, &change->version);
    changes->has_entry = false;
    return FYDB_OK;
}

fydb_status fydb_changes_next(fydb_changes *changes, fydb_change *change)
{
    if (changes->failure.status != FYDB_OK)
        return fy_error_raise(&changes->failure);
    fydb_status status = changes->has_entry ? FYDB_OK : fetch(changes);
    if (status != FYDB_OK) {
        fy_error_save(&changes->failure, status);
        return status;
    }
    if (changes->next_clearing < changes->clearings.count) {
        const clearing *next = &changes->clearings.items[changes->next_clearing];
        if (changes->order == FYDB_BY_KEY || !changes->has_entry ||
            next->time <= changes->entry.time) {
            changes->next_clearing++;
            *change = (fydb_change){.index = next->index,
                                    .cleared = true,
                                    .version = {.time = next->time, .deleted = true}};
            return FYDB_OK;
        }
    }
    return changes->has_entry ? give_entry(changes, change) : FYDB_END;
}
