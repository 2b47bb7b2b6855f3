/* segments/format.h: the bytes of a segment file. Specified in docs/formats.md. */
#pragma once
#include "base/buckets.h"
#include "base/entry.h"
#include "base/file.h"

#define FY_SEGMENT_SUFFIX ".segment"
#define FY_SEGMENT_MAGIC UINT64_C(0x6d67657342447946) /* "FyDBsegm" */
#define FY_SEGMENT_VERSION 1
#define FY_SEGMENT_TRAILER_BYTES ((size_t)24)

/* The unit of checksums. */
#define FY_PAGE_BYTES ((size_t)4096)
#define FY_RECORD_HEADER_BYTES ((size_t)14)
/* The key tree leads to groups of this many records. */
#define FY_GROUP_RECORDS 16
/* Bounds the memory that building a file takes. */
#define FY_SEGMENT_MAX_VERSIONS ((size_t)1 << 19)

/* A plain file's records are versions, and a packed file's are compressed blocks of them. Young
 * files are packed for speed, and merged ones for size. These numbers are stored. */
typedef enum { FY_PLAIN, FY_QUICK, FY_DENSE } fy_packing;

/* The footer's fixed part. The sections follow each other in this order. */
typedef struct {
    uint64_t database, id;
    uint64_t packed; /* a fy_packing */
    uint64_t records, versions;
    uint64_t records_end, offsets_start, tree_start, lookup_start, times_start, units_start;
    uint64_t checksums_start;

    fydb_time min_time, max_time, max_until;
    /* What a merge could remove. */
    fydb_time min_release, max_release; /* horizons that release the first and the last version */
    uint64_t dead;                      /* versions kept only for an older run, or only for a tag */
    uint64_t tag_generation;
    fydb_time swept; /* clearings up to this time were applied */
} fy_segment_facts;

_Static_assert(sizeof(fy_segment_facts) == 160, "the footer has no padding");

FY_INLINE fy_file_name fy_segment_name(uint64_t id)
{
    return fy_file_name_of(id, FY_SEGMENT_SUFFIX);
}

FY_INLINE uint64_t fy_page_checksum(fydb_slice page, uint64_t id, size_t number)
{
    return fy_checksum(page, id + number);
}

FY_INLINE size_t fy_record_bytes(const uint8_t *record)
{
    return FY_RECORD_HEADER_BYTES + fy_load16(record) + (fy_load32(record + 2) >> FY_KIND_BITS);
}

FY_INLINE fydb_slice fy_record_key(const uint8_t *record)
{
    return (fydb_slice){record + FY_RECORD_HEADER_BYTES, fy_load16(record)};
}

FY_INLINE fydb_time fy_record_time(const uint8_t *record)
{
    return (fydb_time)fy_load64(record + 6);
}

FY_INLINE fy_kind fy_record_kind(const uint8_t *record)
{
    return (fy_kind)(record[2] & FY_KIND_MASK);
}

FY_INLINE fydb_slice fy_record_value(const uint8_t *record)
{
    return (fydb_slice){record + FY_RECORD_HEADER_BYTES + fy_load16(record),
                        fy_load32(record + 2) >> FY_KIND_BITS};
}

/* The header, and the start of the key and the value if they are of usual sizes. */
FY_INLINE void fy_record_prefetch(const uint8_t *record)
{
    __builtin_prefetch(record);
    __builtin_prefetch(record + 3 * FY_RECORD_HEADER_BYTES);
}

FY_INLINE uint8_t *fy_record_store_header(uint8_t *to, const fy_entry *entry)
{
    to = fy_store16(to, (uint16_t)entry->key.size);
    to = fy_store32(to, (uint32_t)entry->value.size << FY_KIND_BITS | entry->kind);
    return fy_store64(to, (uint64_t)entry->time);
}

/* A packed file's lookup section is a Bloom filter that sets six bits in one word for each key. */
FY_INLINE uint64_t fy_filter_bits(uint64_t hash)
{
    hash *= UINT64_C(0x9e3779b97f4a7c15);
    uint64_t bits = 0;
#pragma GCC unroll 6
    for (unsigned shift = 58; shift >= 28; shift -= 6)
        bits |= (uint64_t)1 << (hash >> shift & 63);
    return bits;
}

#define FY_FILTER_KEYS_PER_WORD 5
