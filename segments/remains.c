#include "segments/remains.h"

#include "segments/block.h"

#define WORD sizeof(uint64_t)

/* The checksums start with the first page's, which is seeded by the file's random id. */
static fydb_status find_checksums(fy_segment *segment)
{
    size_t size = segment->label.bytes;
    uint64_t first = 0;
    for (size_t start = 1; start + (start / FY_PAGE_BYTES + 1) * WORD <= size; start++) {
        if (start <= FY_PAGE_BYTES)
            first = fy_page_checksum((fydb_slice){segment->base, start}, segment->label.id, 0);
        if (fy_load64(segment->base + start) != first)
            continue;
        segment->facts.checksums_start = segment->facts.records_end = start;
        segment->checked_pages = fy_alloc_zeroed(start / FY_PAGE_BYTES / 64 + 1, WORD);
        return segment->checked_pages != NULL ? FYDB_OK : FYDB_NO_MEMORY;
    }
    return FY_FAIL_SEGMENT(segment, 0, "its checksums cannot be found");
}

/* No key is empty, and what follows the records starts with zeros: padding, or the first offset. */
static fydb_status find_records(fy_segment *segment)
{
    fy_segment_facts *facts = &segment->facts;
    size_t offset = 0;
    while (offset + sizeof(uint16_t) <= facts->checksums_start) {
        if (fy_segment_check(segment, offset, sizeof(uint16_t)) == NULL)
            return FYDB_CORRUPT;
        if (fy_load16(segment->base + offset) == 0)
            break;
        const uint8_t *record = fy_segment_record_at(segment, offset, false);
        if (record == NULL)
            return FYDB_CORRUPT;
        segment->last_key = fy_record_key(record);
        facts->records++;
        offset += fy_record_bytes(record);
    }
    facts->records_end = offset;
    facts->offsets_start = fy_round_up(offset, FY_CACHE_LINE);
    if (facts->records == 0 ||
        facts->offsets_start + facts->records * sizeof(uint32_t) > facts->checksums_start)
        return FY_FAIL_SEGMENT(segment, offset, "its records have no end");
    return FYDB_OK;
}

/* A packed file's first record decodes as a block that ends in the record's key. */
static fydb_status find_packing(fy_segment *segment)
{
    const uint8_t *record = fy_segment_record_at(segment, 0, true);
    if (record == NULL)
        return FYDB_CORRUPT;
    fy_block *block = NULL;
    ZSTD_DCtx *context = ZSTD_createDCtx();
    fydb_status status =
        context != NULL ? fy_block_decode(segment, record, context, &block) : FY_FAIL_MEMORY();
    if (status == FYDB_OK &&
        fy_slice_equal(fy_block_key_at(block, block->key_count - 1), fy_record_key(record)))
        segment->facts.packed = FY_QUICK;
    fy_block_release(block);
    ZSTD_freeDCtx(context);
    return status == FYDB_CORRUPT ? FYDB_OK : status;
}

fydb_status fy_segment_open_remains(const fy_dir *dir, fy_segment_label label, fy_segment **segment)
{
    fy_segment *opened = *segment = fy_alloc(sizeof *opened);
    if (opened == NULL)
        return FYDB_NO_MEMORY;
    *opened = (fy_segment){.dir = dir, .label = label, .references = 1};
    fy_file file;
    void *base = NULL;
    fydb_status status =
        fy_file_open_needed(dir, fy_segment_name(label.id).text, FY_OPEN_READ, &file);
    if (status == FYDB_OK)
        status = fy_file_size(&file, &opened->label.bytes);
    if (status == FYDB_OK && opened->label.bytes > 0)
        status = fy_file_map(&file, opened->label.bytes, FY_MAP_READ, &base);
    fy_file_close(&file);
    opened->base = base;
    if (status == FYDB_OK)
        status = base != NULL ? find_checksums(opened) : FY_FAIL_SEGMENT(opened, 0, "it is empty");
    if (status == FYDB_OK)
        status = find_records(opened);
    if (status == FYDB_OK)
        status = find_packing(opened);
    if (status != FYDB_OK) {
        fy_segment_release(opened);
        *segment = NULL;
    }
    return status;
}
