#include "segments/source.h"

#define PREFETCHED_VERSIONS 32

static fydb_slice key_of(const void *tree, uint64_t ref)
{
    return fy_tree_key_slice(fy_tree_at(tree, (fy_tree_ref)ref));
}

static fydb_status list_changed_keys(fy_tree_source *from, size_t first, size_t end)
{
    size_t count = end - first;
    fy_sort_pair *pairs = from->changed = fy_alloc(2 * count * sizeof *pairs);
    if (pairs == NULL)
        return FYDB_NO_MEMORY;
    for (size_t i = 0; i < count; i++)
        pairs[i].item = fy_tree_logged(from->tree, first + i)->key;
    fy_sort_by_key(pairs, pairs + count, count, key_of, from->tree);
    for (size_t i = 0; i < count; i++)
        if (i == 0 || pairs[i].item != pairs[i - 1].item)
            pairs[from->changed_count++] = pairs[i];
    return FYDB_OK;
}

/* FYDB_END if the tree has nothing for the scan's times. */
static fydb_status choose_keys(fy_source *source)
{
    fy_tree_source *from = &source->of_tree;
    const fy_scan *scan = source->scan;
    size_t count = FY_LOAD(&from->tree->version_count);
    if (count == 0)
        return FYDB_END;
    /* An erasure at any time may mask what other sources give. */
    if (source->uncommitted || FY_LOAD(&from->tree->has_erasures))
        return FYDB_OK;
    if (fy_tree_logged(from->tree, 0)->time > scan->at)
        return FYDB_END;
    if (!scan->all_versions || scan->from == FYDB_EARLIEST || from->changed != NULL)
        return FYDB_OK;
    size_t first = fy_tree_count_before(from->tree, count, scan->from);
    size_t end =
        scan->at == FYDB_LATEST ? count : fy_tree_count_before(from->tree, count, scan->at + 1);
    if (first >= end)
        return FYDB_END;
    return end - first <= count / 4 ? list_changed_keys(from, first, end) : FYDB_OK;
}

fydb_status fy_tree_source_seek(fy_source *source, fydb_slice key)
{
    fy_tree_source *from = &source->of_tree;
    fydb_status status = choose_keys(source);
    if (status != FYDB_OK)
        return status;
    from->version = NULL;
    from->walk.versions_wanted = source->scan->all_versions ? PREFETCHED_VERSIONS : 0;
    from->changed_next = 0;
    if (from->changed == NULL)
        fy_tree_walk_seek(&from->walk, from->tree, key);
    for (size_t high = from->changed_count; from->changed_next < high;) {
        size_t middle = (from->changed_next + high) / 2;
        if (fy_slice_compare(key_of(from->tree, from->changed[middle].item), key) < 0)
            from->changed_next = middle + 1;
        else
            high = middle;
    }
    return fy_tree_source_step(source);
}

static const fy_tree_key *next_key(fy_tree_source *from, bool backward)
{
    if (from->changed == NULL)
        return backward ? fy_tree_walk_previous(&from->walk) : fy_tree_walk_next(&from->walk);
    if (from->changed_next == from->changed_count)
        return NULL;
    return fy_tree_at(from->tree, (fy_tree_ref)from->changed[from->changed_next++].item);
}

fydb_status fy_tree_source_step(fy_source *source)
{
    fy_tree_source *from = &source->of_tree;
    const fy_scan *scan = source->scan;
    const fy_tree_version *version = NULL;
    if (scan->all_versions && from->version != NULL && fy_tree_kind(from->version) != FY_ERASED)
        version = fy_tree_older(from->tree, from->version);
    while (version == NULL || version->time < scan->from || fy_tree_is_undone(version)) {
        from->key = next_key(from, scan->backward);
        if (from->key == NULL || fy_scan_has_left(scan, fy_tree_key_slice(from->key)))
            return FYDB_END;
        version = fy_tree_version_at(from->tree, from->key, fy_source_time(source),
                                     source->uncommitted ? FYDB_LATEST : scan->now);
    }
    from->version = version;
    fy_tree_entry(from->key, version, &source->entry);
    return FYDB_OK;
}
