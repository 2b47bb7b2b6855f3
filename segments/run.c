#include "segments/run.h"

#include "segments/key_tree.h"

void fy_segment_list_free(fy_segment_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        fy_segment_release(list->items[i]);
    fy_free(list->items);
    *list = (fy_segment_list){0};
}

void fy_run_list_free(fy_run_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        fy_run_release(list->items[i]);
    fy_free(list->items);
    *list = (fy_run_list){0};
}

fydb_status fy_run_list_copy(fy_run_list *to, const fy_run_list *from)
{
    fydb_status status = FYDB_OK;
    for (size_t i = 0; status == FYDB_OK && i < from->count; i++)
        status = FY_ARRAY_PUSH(to, fy_run_share(from->items[i]));
    return status;
}

/* The manifest gives a place and not a key, so that erased keys never have to be taken out of it.
 */
static fydb_status read_floor(fy_run *run, fy_cache *cache)
{
    const fy_segment *first = run->files[0];
    fy_block *block = NULL;
    fydb_status status = FYDB_OK;
    if (first->facts.packed && run->start.record < first->facts.records)
        status = fy_cache_read(cache, first, run->start.record, false, &block);
    if (status != FYDB_OK)
        return status;
    fydb_slice key = {0};
    if (run->start.record >= first->facts.records ||
        run->start.slot >= (block != NULL ? block->key_count : 1)) {
        status = FY_FAIL_SEGMENT(first, 0, "the manifest names a record that it lacks");
    } else if (block != NULL) {
        key = fy_block_key_at(block, run->start.slot);
    } else {
        const uint8_t *record = fy_segment_record(first, run->start.record, false);
        status = record != NULL ? FYDB_OK : FYDB_CORRUPT;
        key = record != NULL ? fy_record_key(record) : key;
    }
    if (status == FYDB_OK) {
        run->floor = (fydb_slice){fy_copy_string(key.data, key.size), key.size};
        status = run->floor.data != NULL ? FYDB_OK : FYDB_NO_MEMORY;
    }
    fy_block_release(block);
    return status;
}

fydb_status fy_run_create(uint64_t id, fy_segment *const *files, size_t count, fy_key_place start,
                          fy_cache *cache, fy_run **run)
{
    FY_ASSERT(count > 0);
    fy_run *made = *run = fy_alloc(sizeof *made + count * sizeof(fy_segment *));
    if (made == NULL)
        return FYDB_NO_MEMORY;
    *made = (fy_run){.count = count,
                     .start = start,
                     .min_time = FYDB_LATEST,
                     .max_time = FYDB_EARLIEST,
                     .max_until = FYDB_EARLIEST,
                     .id = id,
                     .references = 1};
    for (size_t i = 0; i < count; i++) {
        const fy_segment_facts *facts = &files[i]->facts;
        made->files[i] = fy_segment_share(files[i]);
        made->min_time = FY_MIN(made->min_time, facts->min_time);
        made->max_time = FY_MAX(made->max_time, facts->max_time);
        made->max_until = FY_MAX(made->max_until, facts->max_until);
        made->bytes += files[i]->label.bytes;
        made->versions += facts->versions;
        made->dead += facts->dead;
    }
    fydb_status status = start.record > 0 || start.slot > 0 ? read_floor(made, cache) : FYDB_OK;
    if (status != FYDB_OK) {
        fy_run_release(made);
        *run = NULL;
    }
    return status;
}

fy_run *fy_run_share(fy_run *run)
{
    fy_reference_add(&run->references);
    return run;
}

void fy_run_release(fy_run *run)
{
    if (run == NULL || !fy_reference_drop(&run->references))
        return;
    for (size_t i = 0; i < run->count; i++)
        fy_segment_release(run->files[i]);
    fy_free((void *)run->floor.data);
    fy_free(run);
}

/* Moves number past the blocks that end in a version of the key newer than at. Gallops, since
 * usually there are none and sometimes there are thousands. */
static fydb_status pass_newer_blocks(const fy_segment *segment, fydb_slice key, fydb_time at,
                                     size_t *number)
{
    bool bounded = false;
    for (size_t step = 1; step > 0; step = bounded ? step / 2 : step * 2) {
        const uint8_t *record = NULL;
        if (*number + step <= segment->facts.records &&
            (record = fy_segment_record(segment, *number + step - 1, false)) == NULL)
            return FYDB_CORRUPT;
        if (record != NULL && fy_record_time(record) > at &&
            fy_slice_equal(fy_record_key(record), key))
            *number += step;
        else
            bounded = true;
    }
    return FYDB_OK;
}

static fydb_status find_in_block(const fy_segment *segment, size_t number, const fy_lookup *lookup,
                                 fydb_time at, fy_entry *entry)
{
    fy_block *block;
    fydb_status status = fy_cache_read(lookup->cache, segment, number, true, &block);
    if (status != FYDB_OK)
        return status;
    size_t slot = fy_block_search(block, lookup->key);
    status = FYDB_END;
    if (slot < block->key_count && fy_slice_equal(fy_block_key_at(block, slot), lookup->key)) {
        fy_chain chain;
        fy_chain_start(&chain, block, slot, lookup->scratch);
        status = fy_chain_next(&chain, at, entry);
    }
    if (status == FYDB_OK && entry->value.data != lookup->scratch->data) {
        status = fy_buffer_set(lookup->scratch, entry->value);
        entry->value = fy_buffer_slice(lookup->scratch);
    }
    entry->key = lookup->key;
    fy_block_release(block);
    if (status == FYDB_CORRUPT)
        return fy_block_fail(segment, number);
    return status == FYDB_END ? FYDB_NOT_FOUND : status;
}

fydb_status fy_run_find_packed(const fy_run *run, size_t file, const fy_lookup *lookup,
                               fydb_time at, fy_entry *entry)
{
    for (; file < run->count; file++) {
        const fy_segment *segment = run->files[file];
        size_t number = 0;
        fydb_status status = fy_segment_filter(segment, lookup->hash);
        if (status == FYDB_OK)
            status = fy_key_tree_search(segment, lookup->key, &number);
        if (status == FYDB_OK && at != FYDB_LATEST)
            status = pass_newer_blocks(segment, lookup->key, at, &number);
        if (status != FYDB_OK)
            return status;
        if (number < segment->facts.records)
            return find_in_block(segment, number, lookup, at, entry);
    }
    return FYDB_NOT_FOUND;
}

fydb_status fy_runs_find(fy_run *const *runs, size_t count, const fy_lookup *lookup,
                         fy_entry *entry)
{
    fydb_status status = FYDB_NOT_FOUND;
    for (size_t i = 0; status == FYDB_NOT_FOUND && i < count; i++)
        status = fy_run_find_in(runs[i], fy_run_locate(runs[i], lookup->key), lookup, entry);
    return status;
}
