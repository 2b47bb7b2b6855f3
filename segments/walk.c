#include "segments/walk.h"

typedef struct {
    const fy_segment *segment;
    const fy_walker *walker;
    const uint8_t *record;
    size_t number;
    ZSTD_DCtx *zstd;
    bool started;
    fy_buffer key, scratch; /* key and time are those of the last version */
    fydb_time time;
} walk;

static fydb_status fail(const walk *at, const char *what)
{
    return FY_FAIL_SEGMENT(at->segment, (size_t)(at->record - at->segment->base), what);
}

static fydb_status take_version(walk *at, const fy_entry *entry)
{
    int order = at->started ? fy_slice_compare(entry->key, fy_buffer_slice(&at->key)) : 1;
    if (order < 0 || (order == 0 && (!at->segment->facts.packed || entry->time >= at->time)))
        return fail(at, "a version is out of order");
    if (entry->key.size == 0 || entry->key.size > FY_MAX_KEY_BYTES ||
        entry->value.size > FY_MAX_VALUE_BYTES || entry->time == FYDB_EARLIEST ||
        entry->time == FYDB_LATEST || entry->until < entry->time)
        return fail(at, "a version is malformed");
    const char *fault = at->walker->rule.find_fault(at->walker->rule.context, entry);
    if (fault != NULL)
        return fail(at, fault);
    if (order > 0 && fy_buffer_set(&at->key, entry->key) != FYDB_OK)
        return FYDB_NO_MEMORY;
    at->started = true;
    at->time = entry->time;
    return at->walker->visit(at->walker->context, entry, at->number, order == 0);
}

static fydb_status take_chain(walk *at, const fy_block *block, size_t slot, fy_block_times *seen)
{
    fy_chain chain;
    fy_chain_start(&chain, block, slot, &at->scratch);
    for (bool is_first = true;; is_first = false) {
        fy_entry entry;
        fydb_status status = fy_chain_next(&chain, FYDB_LATEST, &entry);
        if (status == FYDB_CORRUPT || (status == FYDB_END && is_first))
            return fail(at, "a block is malformed");
        if (status != FYDB_OK)
            return status == FYDB_END ? FYDB_OK : status;
        if (is_first && slot > 0 && fy_slice_equal(entry.key, fy_buffer_slice(&at->key)))
            return fail(at, "a block lists a key twice");
        *seen = (fy_block_times){.min_time = FY_MIN(seen->min_time, entry.time),
                                 .max_time = FY_MAX(seen->max_time, entry.time),
                                 .max_until = FY_MAX(seen->max_until, entry.until)};
        status = take_version(at, &entry);
        if (status != FYDB_OK)
            return status;
    }
}

static fydb_status take_block(walk *at, size_t first_slot)
{
    fy_block *block = NULL;
    fy_block_times times;
    fy_block_times seen = {FYDB_LATEST, FYDB_EARLIEST, FYDB_EARLIEST};
    fydb_status status = fy_block_read_times(at->segment, at->record, &times);
    if (status == FYDB_OK)
        status = fy_block_decode(at->segment, at->record, at->zstd, &block);
    for (size_t slot = first_slot; status == FYDB_OK && slot < block->key_count; slot++)
        status = take_chain(at, block, slot, &seen);
    fy_block_release(block);
    if (status != FYDB_OK || first_slot > 0)
        return status;
    if (memcmp(&seen, &times, sizeof seen) != 0 || fy_record_time(at->record) != at->time ||
        !fy_slice_equal(fy_record_key(at->record), fy_buffer_slice(&at->key)))
        return fail(at, "a block's header does not describe its versions");
    return FYDB_OK;
}

static fydb_status take_record(walk *at, size_t first_slot)
{
    if (at->segment->facts.packed)
        return take_block(at, first_slot);
    fy_entry entry;
    fy_segment_entry(at->segment, at->record, &entry);
    return take_version(at, &entry);
}

fydb_status fy_segment_walk(const fy_segment *segment, fy_key_place start, const fy_walker *walker)
{
    walk at = {.segment = segment, .walker = walker};
    if (segment->facts.packed && (at.zstd = ZSTD_createDCtx()) == NULL)
        return FY_FAIL_MEMORY();
    fydb_status status = FYDB_OK;
    const size_t unknown = SIZE_MAX;
    size_t next = start.record == 0 ? 0 : unknown;
    for (at.number = start.record; status == FYDB_OK && at.number < segment->facts.records;
         at.number++) {
        at.record = next != unknown ? fy_segment_record_at(segment, next, true)
                                    : fy_segment_record(segment, at.number, true);
        next = at.record != NULL ? (size_t)(at.record - segment->base) + fy_record_bytes(at.record)
                                 : unknown;
        status = at.record != NULL ? take_record(&at, at.number == start.record ? start.slot : 0)
                                   : FYDB_CORRUPT;
        if (status == FYDB_CORRUPT && walker->pass_damage != NULL)
            status = walker->pass_damage(walker->context);
    }
    ZSTD_freeDCtx(at.zstd);
    fy_buffer_free(&at.key);
    fy_buffer_free(&at.scratch);
    return status;
}
