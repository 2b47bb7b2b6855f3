#include "segments/segment.h"

#include "segments/key_tree.h"
#include "segments/time_index.h"

#include <inttypes.h>

void fy_segment_blame(const fy_segment *segment, size_t offset, const char *what)
{
    fy_dir_blame(segment->dir, fy_segment_name(segment->label.id).text, offset, what);
}

static size_t page_count(const fy_segment_facts *facts)
{
    return fy_round_up(facts->checksums_start, FY_PAGE_BYTES) / FY_PAGE_BYTES;
}

/* Readers index the sections without further checks, so each must have its exact size. */
static bool sections_fit(const fy_segment_facts *facts, size_t footer_start)
{
    const uint64_t edges[] = {facts->records_end,     facts->offsets_start, facts->tree_start,
                              facts->lookup_start,    facts->times_start,   facts->units_start,
                              facts->checksums_start, footer_start};
    for (size_t i = 1; i < FY_COUNT(edges); i++)
        if (edges[i - 1] > edges[i])
            return false;
    return facts->packed <= FY_DENSE && facts->records > 0 && facts->records <= facts->versions &&
           facts->versions <= FY_SEGMENT_MAX_VERSIONS && facts->records_end <= UINT32_MAX &&
           facts->offsets_start + facts->records * sizeof(uint32_t) <= facts->tree_start &&
           facts->tree_start % FY_KEY_NODE_BYTES == 0 &&
           facts->lookup_start - facts->tree_start == fy_key_tree_bytes(facts->records) &&
           facts->times_start > facts->lookup_start && facts->times_start <= UINT32_MAX &&
           facts->times_start % FY_CACHE_LINE == 0 &&
           (facts->units_start - facts->times_start) % FY_TIME_CHUNK_BYTES == 0 &&
           facts->checksums_start + page_count(facts) * sizeof(uint64_t) == footer_start;
}

static fydb_status read_footer(fy_segment *segment, uint64_t database)
{
    fy_file_name name = fy_segment_name(segment->label.id);
    size_t trailer_start = segment->label.bytes - FY_SEGMENT_TRAILER_BYTES;
    const uint8_t *trailer = segment->base + trailer_start;
    size_t footer_bytes = fy_load32(trailer + 12);
    if (fy_load64(trailer) != FY_SEGMENT_MAGIC || footer_bytes > trailer_start ||
        fy_load64(trailer + 16) !=
            fy_checksum((fydb_slice){trailer - footer_bytes, footer_bytes + 16}, 0))
        return FY_FAIL_SEGMENT(segment, trailer_start, "its footer fails its checksum");
    if (fy_load32(trailer + 8) != FY_SEGMENT_VERSION)
        return FY_FAIL_VERSION(segment->dir, name.text, fy_load32(trailer + 8), FY_SEGMENT_VERSION);

    fy_reader reader = fy_reader_of((fydb_slice){trailer - footer_bytes, footer_bytes});
    fydb_slice facts = fy_read_bytes(&reader, sizeof segment->facts);
    fy_store_bytes((uint8_t *)&segment->facts, facts.data, facts.size);
    segment->first_key = fy_read_sized(&reader);
    segment->last_key = fy_read_sized(&reader);
    if (reader.failed || !sections_fit(&segment->facts, trailer_start - footer_bytes))
        return FY_FAIL_SEGMENT(segment, trailer_start - footer_bytes, "its footer is malformed");
    if (segment->facts.database != database || segment->facts.id != segment->label.id)
        return FY_FAIL_FOREIGN(segment->dir, name.text);
    segment->lookup_count =
        (uint32_t)((segment->facts.times_start - segment->facts.lookup_start) /
                   (segment->facts.packed ? sizeof(uint64_t) : sizeof(fy_bucket)));
    fy_segment_stamp(segment, segment->label.stamp);
    return FYDB_OK;
}

static fydb_status map_file(fy_segment *segment)
{
    fy_file file;
    uint64_t bytes = 0;
    void *base = NULL;
    fydb_status status = fy_file_open_needed(segment->dir, fy_segment_name(segment->label.id).text,
                                             FY_OPEN_READ, &file);
    if (status == FYDB_OK)
        status = fy_file_size(&file, &bytes);
    if (status == FYDB_OK && (bytes != segment->label.bytes || bytes < FY_SEGMENT_TRAILER_BYTES))
        status = FY_FAIL(FYDB_CORRUPT, "%s/%s has %" PRIu64 " bytes instead of %" PRIu64,
                         segment->dir->path, file.name.text, bytes, segment->label.bytes);
    if (status == FYDB_OK)
        status = fy_file_map(&file, bytes, FY_MAP_READ, &base);
    fy_file_close(&file);
    segment->base = base;
    return status;
}

fydb_status fy_segment_open(const fy_dir *dir, uint64_t database, fy_segment_label label,
                            fy_segment **segment)
{
    fy_segment *opened = *segment = fy_alloc(sizeof *opened);
    if (opened == NULL)
        return FYDB_NO_MEMORY;
    *opened = (fy_segment){.dir = dir, .label = label, .references = 1};
    fydb_status status = map_file(opened);
    if (status == FYDB_OK)
        status = read_footer(opened, database);
    if (status == FYDB_OK) {
        opened->checked_pages =
            fy_alloc_zeroed(page_count(&opened->facts) / 64 + 1, sizeof *opened->checked_pages);
        status = opened->checked_pages != NULL ? FYDB_OK : FYDB_NO_MEMORY;
    }
    if (status != FYDB_OK) {
        fy_segment_release(opened);
        *segment = NULL;
    }
    return status;
}

fy_segment *fy_segment_share(fy_segment *segment)
{
    fy_reference_add(&segment->references);
    return segment;
}

void fy_segment_release(fy_segment *segment)
{
    if (segment == NULL || !fy_reference_drop(&segment->references))
        return;
    if (segment->base != NULL)
        segment->dir->env->unmap(segment->dir->env, (void *)segment->base, segment->label.bytes);
    fy_free((void *)segment->checked_pages);
    fy_free(segment);
}

void fy_segment_stamp(fy_segment *segment, fydb_time time)
{
    segment->label.stamp = time;
    if (time != FYDB_LATEST)
        segment->facts.min_time = segment->facts.max_time = time;
}

void fy_segment_read_ahead(const fy_segment *segment, size_t offset, size_t size)
{
    const fy_env *env = segment->dir->env;
    if (env->read_ahead != NULL && offset < segment->label.bytes)
        env->read_ahead(env, segment->base + offset, FY_MIN(size, segment->label.bytes - offset));
}

/* The indexes are small and every lookup needs them, so the first use of a page brings its
 * neighbours from the disk too. */
static void read_index_pages(const fy_segment *segment, size_t page)
{
    if (atomic_load_explicit(&segment->checked_pages[page / 64], memory_order_relaxed) == 0)
        fy_segment_read_ahead(segment, page / 64 * 64 * FY_PAGE_BYTES, 64 * FY_PAGE_BYTES);
}

const uint8_t *fy_segment_check(const fy_segment *segment, size_t offset, size_t size)
{
    size_t end = segment->facts.checksums_start;
    FY_ASSERT(offset + size <= end);
    size_t end_page = fy_round_up(offset + size, FY_PAGE_BYTES) / FY_PAGE_BYTES;
    size_t page = fy_segment_first_unchecked(segment, offset / FY_PAGE_BYTES, end_page);
    if (page + 2 < end_page)
        fy_segment_read_ahead(segment, offset, size);
    else if (page < end_page && offset >= segment->facts.offsets_start)
        read_index_pages(segment, page);
    for (; page < end_page; page = fy_segment_first_unchecked(segment, page + 1, end_page)) {
        size_t start = page * FY_PAGE_BYTES;
        fydb_slice bytes = {segment->base + start, FY_MIN(FY_PAGE_BYTES, end - start)};
        if (fy_page_checksum(bytes, segment->label.id, page) !=
            fy_load64(segment->base + end + page * sizeof(uint64_t))) {
            fy_segment_blame(segment, start, "a page fails its checksum");
            return NULL;
        }
        atomic_fetch_or_explicit(&segment->checked_pages[page / 64], (uint64_t)1 << (page % 64),
                                 memory_order_relaxed);
    }
    return segment->base + offset;
}

const uint8_t *fy_segment_check_record(const fy_segment *segment, size_t offset, bool whole)
{
    if (offset + FY_RECORD_HEADER_BYTES <= segment->facts.records_end) {
        const uint8_t *record = fy_segment_bytes(segment, offset, FY_RECORD_HEADER_BYTES);
        if (record == NULL)
            return NULL;
        fy_kind kind = fy_record_kind(record);
        size_t key_end = FY_RECORD_HEADER_BYTES + fy_record_key(record).size;
        if (offset + fy_record_bytes(record) <= segment->facts.records_end && kind != FY_ERASED &&
            fy_kind_allows(kind, fy_record_value(record).size))
            return fy_segment_bytes(segment, offset, whole ? fy_record_bytes(record) : key_end);
    }
    fy_segment_blame(segment, offset, "a record is malformed");
    return NULL;
}

fydb_status fy_segment_filter(const fy_segment *segment, uint64_t hash)
{
    const uint8_t *word =
        fy_segment_bytes(segment, fy_segment_lookup_offset(segment, hash), sizeof(uint64_t));
    if (word == NULL)
        return FYDB_CORRUPT;
    return (~fy_load64(word) & fy_filter_bits(hash)) == 0 ? FYDB_OK : FYDB_NOT_FOUND;
}
