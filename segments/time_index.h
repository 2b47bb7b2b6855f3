/* segments/time_index.h: which parts of a segment hold versions of a span of time, so that listing
 * changes costs in proportion to them. It holds no keys, and a byte or less for each version.
 *
 * A unit is a group of records in a plain file, and a block in a packed one.
 */
#pragma once
#include "base/sort.h"
#include "segments/segment.h"

#define FY_TIME_CHUNK_BYTES ((size_t)12)

/* Each pair is fy_time_rank of a version's time, and its unit. Reorders them. */
FY_MUST_USE fydb_status fy_time_index_build(fy_sort_pair *pairs, fy_sort_pair *scratch,
                                            size_t count, fy_buffer *chunks, fy_buffer *units);

FY_INLINE uint64_t fy_time_rank(fydb_time time)
{
    return (uint64_t)time ^ (uint64_t)FYDB_EARLIEST;
}

FY_INLINE size_t fy_unit_records(const fy_segment *segment)
{
    return segment->facts.packed ? 1 : FY_GROUP_RECORDS;
}

/* Replaces marks with a byte for each unit: not zero if it may hold a time from from to to. */
FY_MUST_USE fydb_status fy_time_index_mark(const fy_segment *segment, fydb_time from, fydb_time to,
                                           fy_buffer *marks);
