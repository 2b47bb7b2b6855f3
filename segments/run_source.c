#include "segments/source.h"
#include "segments/time_index.h"

#define AHEAD_PAGES 32
/* A scan that takes this long over so many bytes may be waiting for the disk. From then on it asks
 * for as much again as it has read. Asking costs system calls, which a fast scan is spared. */
#define SLOW_NS 100000
#define TIMED_BYTES (16 * FY_KIB)
#define MOST_READ_AHEAD_BYTES (2 * FY_MIB)

/* Whether versions within these bounds may pass the scan's filter. */
FY_INLINE bool times_match(const fy_source *source, fydb_time min_time, fydb_time max_time,
                           fydb_time max_until)
{
    const fy_scan *scan = source->scan;
    if (max_time < scan->from)
        return false;
    return scan->all_versions ? min_time <= scan->at
                              : fy_in_force(min_time, max_until, fy_source_time(source));
}

FY_INLINE bool has_left(const fy_source *source, fydb_slice key)
{
    return fy_scan_has_left(source->scan, key) ||
           (source->scan->backward && fy_slice_compare(key, source->of_run.run->floor) < 0);
}

FY_INLINE ptrdiff_t direction_of(const fy_source *source)
{
    return source->scan->backward ? -1 : 1;
}

static void drop_block(fy_run_source *from)
{
    fy_block_release(from->block);
    from->block = NULL;
}

/* Moves on to the next file that may have something, and stands before its first such record. */
static fydb_status enter_file(fy_source *source, const fydb_slice *start)
{
    fy_run_source *from = &source->of_run;
    const fy_scan *scan = source->scan;
    const fy_segment *segment;
    const fy_segment_facts *facts;
    from->segment = NULL;
    from->ahead_end = from->ahead;
    do {
        from->file += direction_of(source);
        if (from->file < 0 || (size_t)from->file >= from->run->count)
            return FYDB_END;
        segment = from->run->files[from->file];
        facts = &segment->facts;
        if (has_left(source, scan->backward ? segment->last_key : segment->first_key))
            return FYDB_END;
    } while (!times_match(source, facts->min_time, facts->max_time, facts->max_until));

    size_t number = scan->backward ? facts->records : 0;
    fydb_status status = start != NULL && segment == from->aimed
                             ? fy_key_tree_bisect(segment, *start, from->span, &number)
                             : FYDB_OK;
    from->entered_at = SIZE_MAX;
    from->read_ahead = 0;
    from->is_slow = false;
    /* A block is named by its last key, so the one that was found may also hold lower ones. */
    if (scan->backward)
        from->record = (ptrdiff_t)FY_MIN(number + (facts->packed != FY_PLAIN), facts->records);
    else
        from->record = (ptrdiff_t)number - 1;
    if (status == FYDB_OK && from->marked != segment) {
        from->marks.size = 0;
        if (scan->all_versions && scan->from != FYDB_EARLIEST &&
            (scan->from > facts->min_time || scan->at < facts->max_time))
            status = fy_time_index_mark(segment, scan->from, scan->at, &from->marks);
        from->marked = status == FYDB_OK ? segment : NULL;
    }
    from->segment = segment;
    return status;
}

/* False at the end of the file. */
FY_INLINE bool next_record(fy_source *source)
{
    fy_run_source *from = &source->of_run;
    from->record += direction_of(source);
    if (from->record < 0 || (size_t)from->record >= from->segment->facts.records)
        return false;
    if (from->marks.size == 0)
        return true;
    size_t unit = (size_t)from->record / fy_unit_records(from->segment);
    const uint8_t *mark = memchr(from->marks.data + unit, 1, from->marks.size - unit);
    if (mark != NULL)
        from->record = FY_MAX(from->record, (mark - from->marks.data) *
                                                (ptrdiff_t)fy_unit_records(from->segment));
    return mark != NULL;
}

static bool turns_slow(fy_run_source *from, size_t gone)
{
    if (gone < from->read_ahead + TIMED_BYTES)
        return false;
    int64_t now = fy_monotonic_ns();
    from->is_slow = from->read_ahead > 0 && now - from->timed_at >= SLOW_NS;
    from->timed_at = now;
    from->read_ahead = gone;
    return from->is_slow;
}

static void read_ahead(fy_source *source, const uint8_t *record)
{
    fy_run_source *from = &source->of_run;
    size_t offset = (size_t)(record - from->segment->base);
    if (from->entered_at == SIZE_MAX)
        from->entered_at = offset;
    size_t gone = source->scan->backward ? from->entered_at - offset : offset - from->entered_at;
    size_t size = FY_MIN(gone, MOST_READ_AHEAD_BYTES - FY_PAGE_BYTES);
    if (from->marks.size > 0 ||
        (from->is_slow ? gone + size * 3 / 4 <= from->read_ahead : !turns_slow(from, gone)))
        return;
    size_t near = FY_MAX(gone, from->read_ahead);
    from->read_ahead = near + size;
    if (!source->scan->backward)
        fy_segment_read_ahead(from->segment, from->entered_at + near, size);
    else if (near < from->entered_at)
        fy_segment_read_ahead(from->segment,
                              from->entered_at - FY_MIN(near + size, from->entered_at), size);
}

/* Lets later steps go by the records' sizes alone, as far as the pages are already checked. */
static void look_ahead(fy_run_source *from, const uint8_t *record)
{
    const fy_segment *segment = from->segment;
    size_t end = (size_t)(record - segment->base) + fy_record_bytes(record);
    from->ahead = segment->base + end;
    size_t page = end / FY_PAGE_BYTES;
    page = fy_segment_first_unchecked(
        segment, page, FY_MIN(page + AHEAD_PAGES, segment->facts.checksums_start / FY_PAGE_BYTES));
    from->ahead_end =
        segment->base + FY_MAX(end, FY_MIN(page * FY_PAGE_BYTES, segment->facts.records_end));
}

/* FYDB_NOT_FOUND if the record is not for this scan. */
FY_INLINE fydb_status read_version(fy_source *source)
{
    fy_run_source *from = &source->of_run;
    const uint8_t *record = fy_run_source_peek(from);
    if (record != NULL) {
        fy_run_source_take(from, record);
    } else {
        record = fy_segment_record(from->segment, (size_t)from->record, true);
        if (record == NULL)
            return FYDB_CORRUPT;
        read_ahead(source, record);
        if (!source->scan->backward && from->marks.size == 0)
            look_ahead(from, record);
    }
    fy_entry *entry = &source->entry;
    fy_segment_entry(from->segment, record, entry);
    if (has_left(source, entry->key))
        return FYDB_END;
    return times_match(source, entry->time, entry->time, FYDB_LATEST) ? FYDB_OK : FYDB_NOT_FOUND;
}

/* FYDB_NOT_FOUND when the block has no more. */
static fydb_status read_in_block(fy_source *source)
{
    fy_run_source *from = &source->of_run;
    const fy_scan *scan = source->scan;
    fy_entry *entry = &source->entry;
    for (bool same_key = scan->all_versions;; same_key = false) {
        if (!same_key) {
            from->slot += direction_of(source);
            if (from->slot < 0 || from->slot >= (ptrdiff_t)from->block->key_count)
                return FYDB_NOT_FOUND;
            if (has_left(source, fy_block_key_at(from->block, (size_t)from->slot)))
                return FYDB_END;
            fy_chain_start(&from->chain, from->block, (size_t)from->slot, &from->scratch);
        }
        fydb_status status = fy_chain_next(&from->chain, fy_source_time(source), entry);
        if (status == FYDB_CORRUPT)
            return fy_block_fail(from->segment, (size_t)from->record);
        if (status == FYDB_NO_MEMORY ||
            (status == FYDB_OK && times_match(source, entry->time, entry->time, entry->until)))
            return status;
    }
}

static fydb_status enter_block(fy_source *source, const fydb_slice *start)
{
    fy_run_source *from = &source->of_run;
    const fy_scan *scan = source->scan;
    fy_block_times times;
    const uint8_t *record = fy_segment_record(from->segment, (size_t)from->record, true);
    if (record == NULL || fy_block_read_times(from->segment, record, &times) != FYDB_OK)
        return FYDB_CORRUPT;
    if (!times_match(source, times.min_time, times.max_time, times.max_until))
        return has_left(source, fy_record_key(record)) ? FYDB_END : FYDB_NOT_FOUND;
    read_ahead(source, record);
    fydb_status status = fy_cache_read(scan->cache, from->segment, (size_t)from->record,
                                       scan->keep_blocks, &from->block);
    if (status != FYDB_OK)
        return status;
    size_t slot = scan->backward ? from->block->key_count : 0;
    if (start != NULL)
        slot = fy_block_search(from->block, *start);
    from->slot = (ptrdiff_t)slot - !scan->backward;
    from->chain = (fy_chain){0};
    return read_in_block(source);
}

FY_INLINE fydb_status advance(fy_source *source, const fydb_slice *start)
{
    fy_run_source *from = &source->of_run;
    fydb_status status = from->block != NULL ? read_in_block(source) : FYDB_NOT_FOUND;
    while (status == FYDB_NOT_FOUND) {
        if (from->block != NULL)
            drop_block(from);
        if (from->segment != NULL && next_record(source))
            status =
                from->segment->facts.packed ? enter_block(source, start) : read_version(source);
        else if ((status = enter_file(source, start)) == FYDB_OK)
            status = FYDB_NOT_FOUND;
    }
    return status;
}

FY_INLINE fydb_slice above_floor(const fy_run *run, fydb_slice key)
{
    return run->floor.size > 0 && fy_slice_compare(key, run->floor) < 0 ? run->floor : key;
}

fydb_status fy_run_source_aim(fy_source *source, fydb_slice key)
{
    fy_run_source *from = &source->of_run;
    const fy_run *run = from->run;
    drop_block(from);
    from->segment = from->aimed = NULL;
    from->file = source->scan->backward ? 0 : (ptrdiff_t)run->count;
    if (!times_match(source, run->min_time, run->max_time, run->max_until))
        return FYDB_OK;
    key = above_floor(run, key);
    size_t file = fy_run_file_for(run, key);
    from->file =
        source->scan->backward ? (ptrdiff_t)FY_MIN(file + 1, run->count) : (ptrdiff_t)file - 1;
    if (file == run->count)
        return FYDB_OK;
    from->aimed = run->files[file];
    return fy_key_tree_descend(from->aimed, key, &from->span);
}

fydb_status fy_run_source_seek(fy_source *source, fydb_slice key)
{
    key = above_floor(source->of_run.run, key);
    return advance(source, &key);
}

fydb_status fy_run_source_step(fy_source *source)
{
    return advance(source, NULL);
}

fydb_status fy_run_source_pass_file(fy_source *source)
{
    drop_block(&source->of_run);
    source->of_run.segment = NULL;
    return fy_run_source_step(source);
}
