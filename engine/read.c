/* Point reads. */
#include "engine/db.h"

/* Runs beyond these are rare, and are searched without prefetching. */
#define PREFETCHED_RUNS 16

/* The key's newest version is after at, or it has none in the present. A staler version may stand
 * in an older current run, and any history run may hold a better one. */
static fydb_status find_in_past(const fy_layout *layout, size_t next_run, const fy_lookup *lookup,
                                fydb_time at, fy_entry *best)
{
    fydb_status status = FYDB_NOT_FOUND;
    for (; status == FYDB_NOT_FOUND && next_run < layout->current.count; next_run++) {
        if (layout->current.items[next_run]->min_time <= at)
            status = fy_runs_find(&layout->current.items[next_run], 1, lookup, best);
        if (status == FYDB_OK && best->time > at)
            status = FYDB_NOT_FOUND;
    }
    if (status != FYDB_OK && status != FYDB_NOT_FOUND)
        return status;

    fy_lookup aside = *lookup;
    aside.scratch++;
    for (size_t i = 0; i < layout->history.count; i++) {
        const fy_run *run = layout->history.items[i];
        if (!fy_in_force(run->min_time, run->max_until, at) ||
            (status == FYDB_OK && run->max_time <= best->time))
            continue;
        fy_entry entry;
        fydb_status found =
            fy_run_find_packed(run, fy_run_locate(run, lookup->key), &aside, at, &entry);
        if (found != FYDB_OK && found != FYDB_NOT_FOUND)
            return found;
        if (found == FYDB_OK && at < entry.until &&
            (status != FYDB_OK || entry.time > best->time)) {
            fy_buffer_swap(lookup->scratch, aside.scratch);
            *best = entry;
            status = FYDB_OK;
        }
    }
    return status;
}

FY_INLINE bool has_history_at(const fy_layout *layout, fydb_time at)
{
    for (size_t i = 0; i < layout->history.count; i++)
        if (at < layout->history.items[i]->max_until)
            return true;
    return false;
}

FY_INLINE fydb_status find(const fy_state *state, fy_cache *cache, fydb_slice key, fydb_time at,
                           fydb_time now, fy_buffer scratch[2], fy_entry *entry)
{
    const fy_lookup lookup = {key, fy_hash(key), cache, scratch};
    const fy_layout *layout = &state->layout;
    fy_run *const *runs = layout->current.items;

    /* Every source's first cache miss is under way before any is waited for. */
    size_t files[PREFETCHED_RUNS];
    for (size_t i = 0; i < state->tree_count; i++)
        if (!fy_tree_is_after(state->trees[i], at))
            fy_tree_prefetch(state->trees[i], lookup.hash);
    for (size_t i = 0; i < FY_MIN(layout->current.count, PREFETCHED_RUNS); i++) {
        files[i] = fy_run_locate(runs[i], key);
        if (files[i] < runs[i]->count)
            fy_segment_prefetch(runs[i]->files[files[i]], lookup.hash);
    }

    for (size_t i = 0; i < state->tree_count; i++) {
        const fy_tree *tree = state->trees[i];
        const fy_tree_key *found =
            fy_tree_is_after(tree, at) ? NULL : fy_tree_find(tree, key, lookup.hash);
        const fy_tree_version *version =
            found != NULL ? fy_tree_version_at(tree, found, at, now) : NULL;
        if (version != NULL) {
            fy_tree_entry(found, version, entry);
            return FYDB_OK;
        }
    }
    for (size_t i = 0; i < layout->current.count; i++) {
        size_t file = i < PREFETCHED_RUNS ? files[i] : fy_run_locate(runs[i], key);
        fydb_status status = fy_run_find_in(runs[i], file, &lookup, entry);
        if (status == FYDB_OK && FY_UNLIKELY(entry->time > at))
            return find_in_past(layout, i + 1, &lookup, at, entry);
        if (status != FYDB_NOT_FOUND)
            return status;
    }
    return has_history_at(layout, at)
               ? find_in_past(layout, layout->current.count, &lookup, at, entry)
               : FYDB_NOT_FOUND;
}

fydb_status fy_state_find(const fy_state *state, fy_cache *cache, fydb_slice key, fydb_time at,
                          fydb_time now, fy_buffer scratch[2], fy_entry *entry)
{
    return find(state, cache, key, at, now, scratch, entry);
}

FY_INLINE fydb_status get(fydb_view *view, fydb_index *index, fydb_slice key, fydb_version *version)
{
    fydb_status status = fy_check_key(view->db, index, key);
    if (status != FYDB_OK)
        return status;
    fy_db_note_read(view->db);
    uint8_t bytes[FY_MAX_KEY_BYTES];
    fydb_slice stored = {bytes, (size_t)(fy_store_key(bytes, index, key) - bytes)};
    fy_entry entry;
    status = find(view->state, view->db->cache, stored, view->at, view->now, view->scratch, &entry);
    return fy_found_version(status, &entry, fy_index_floor(index, view->at), version);
}

fydb_status fydb_get_version(fydb_view *view, fydb_index *index, fydb_slice key,
                             fydb_version *version)
{
    return get(view, index, key, version);
}

fydb_status fydb_get(fydb_view *view, fydb_index *index, fydb_slice key, fydb_slice *value)
{
    fydb_version version;
    fydb_status status = get(view, index, key, &version);
    *value = status == FYDB_OK ? version.value : (fydb_slice){0};
    return status;
}

fydb_status fydb_get_note(fydb_view *view, fydb_time time, fydb_note *note)
{
    if (time < FY_MIN(view->horizon, view->at))
        return fy_fail_released(time, view->horizon);
    fy_entry entry;
    fydb_status status = fy_state_find(view->state, view->db->cache, FY_NOTES_KEY,
                                       FY_MIN(time, view->at), view->now, view->scratch, &entry);
    if (status != FYDB_OK)
        return status;
    return entry.time == time ? fy_note_of(&entry, note) : FYDB_NOT_FOUND;
}
