#include "segments/time_index.h"

/* A query reads up to this many units more than it needs. */
#define CHUNK_VERSIONS 128
/* The gaps between a chunk's units are small, so they take half-bytes of three bits and a flag. */
#define MAX_UNIT_BYTES 4
#define MORE 8U

static fydb_status add_chunk(fy_sort_pair *pairs, fy_sort_pair *scratch, size_t count,
                             fy_buffer *chunks, fy_buffer *units)
{
    if (fy_buffer_reserve(chunks, FY_TIME_CHUNK_BYTES) != FYDB_OK ||
        fy_buffer_reserve(units, count * MAX_UNIT_BYTES) != FYDB_OK)
        return FYDB_NO_MEMORY;
    uint64_t first_time = pairs[0].rank ^ fy_time_rank(0);
    for (size_t i = 0; i < count; i++)
        pairs[i].rank = pairs[i].item;
    fy_sort_pairs(pairs, scratch, count);

    uint8_t *to = fy_buffer_end(units);
    size_t halves = 0;
    for (size_t i = 0, next = 0; i < count; next = pairs[i++].item + 1) {
        for (uint64_t gap = pairs[i].item - next, more = pairs[i].item >= next; more; gap >>= 3) {
            more = gap >= MORE;
            unsigned half = (gap & (MORE - 1)) | (more ? MORE : 0);
            /* A last half-byte that only says "more" pads the chunk. */
            to[halves / 2] =
                (uint8_t)(halves % 2 == 0 ? half | MORE << 4 : (to[halves / 2] & 15) | half << 4);
            halves++;
        }
    }
    units->size += (halves + 1) / 2;
    fy_buffer_end_at(
        chunks, fy_store32(fy_store64(fy_buffer_end(chunks), first_time), (uint32_t)units->size));
    return FYDB_OK;
}

fydb_status fy_time_index_build(fy_sort_pair *pairs, fy_sort_pair *scratch, size_t count,
                                fy_buffer *chunks, fy_buffer *units)
{
    fy_sort_pairs(pairs, scratch, count);
    fydb_status status = FYDB_OK;
    for (size_t start = 0, end; status == FYDB_OK && start < count; start = end) {
        /* A time is never split between chunks. */
        for (end = FY_MIN(start + CHUNK_VERSIONS, count);
             end < count && pairs[end].rank == pairs[end - 1].rank;)
            end++;
        status = add_chunk(pairs + start, scratch, end - start, chunks, units);
    }
    return status;
}

static size_t chunks_up_to(const uint8_t *chunks, size_t count, fydb_time time)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = (low + count) / 2;
        if ((fydb_time)fy_load64(chunks + middle * FY_TIME_CHUNK_BYTES) <= time)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

/* Where the units of the chunk start, which is where those of the one before end. */
static size_t units_offset(const uint8_t *chunks, size_t chunk)
{
    return chunk > 0 ? fy_load32(chunks + chunk * FY_TIME_CHUNK_BYTES - sizeof(uint32_t)) : 0;
}

static fydb_status mark_chunk(const fy_segment *segment, size_t start, size_t end, fy_buffer *marks)
{
    const fy_segment_facts *facts = &segment->facts;
    if (start < end && end <= facts->checksums_start - facts->units_start) {
        const uint8_t *bytes = fy_segment_bytes(segment, facts->units_start + start, end - start);
        if (bytes == NULL)
            return FYDB_CORRUPT;
        uint64_t unit = 0;
        unsigned shift = 0;
        for (size_t i = 0; i < 2 * (end - start) && unit < marks->size && shift < 32; i++) {
            unsigned half = bytes[i / 2] >> (i % 2 * 4) & 15;
            unit += (uint64_t)(half & (MORE - 1)) << shift;
            shift = half >= MORE ? shift + 3 : 0;
            if (half < MORE && unit < marks->size)
                marks->data[unit++] = 1;
            else if (half < MORE)
                shift = 32;
        }
        if (shift <= 3)
            return FYDB_OK;
    }
    return FY_FAIL_SEGMENT(segment, facts->times_start, "its time index is malformed");
}

fydb_status fy_time_index_mark(const fy_segment *segment, fydb_time from, fydb_time to,
                               fy_buffer *marks)
{
    const fy_segment_facts *facts = &segment->facts;
    size_t unit_count = (facts->records - 1) / fy_unit_records(segment) + 1;
    marks->size = 0;
    if (fy_buffer_reserve(marks, unit_count) != FYDB_OK)
        return FYDB_NO_MEMORY;
    marks->size = unit_count;
    memset(marks->data, 0, unit_count);

    size_t count = (facts->units_start - facts->times_start) / FY_TIME_CHUNK_BYTES;
    const uint8_t *chunks =
        fy_segment_check(segment, facts->times_start, count * FY_TIME_CHUNK_BYTES);
    if (chunks == NULL)
        return FYDB_CORRUPT;
    fydb_status status = FYDB_OK;
    size_t first = chunks_up_to(chunks, count, from);
    size_t end = chunks_up_to(chunks, count, to);
    for (size_t chunk = first - (first > 0); status == FYDB_OK && chunk < end; chunk++)
        status = mark_chunk(segment, units_offset(chunks, chunk), units_offset(chunks, chunk + 1),
                            marks);
    return status;
}
