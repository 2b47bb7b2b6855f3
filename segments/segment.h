/* segments/segment.h: one immutable, mapped file of records in key order.
 *
 * Each page is checked against its checksum the first time that it is read.
 *
 * Ownership: counted references. The directory outlives its segments; deleting the file does not
 *            disturb one that is open.
 * Threading: any thread.
 * Failure:   FYDB_CORRUPT, naming the file and offset. A call that returns a pointer gives NULL.
 */
#pragma once
#include "base/threads.h"
#include "segments/format.h"

/* As the manifest lists it. */
typedef struct {
    uint64_t id, bytes;
    /* A bulk commit's files are written before its time is known: this is it, or FYDB_LATEST. */
    fydb_time stamp;
} fy_segment_label;

typedef struct {
    const uint8_t *base;
    _Atomic uint64_t *checked_pages;
    uint32_t lookup_count; /* buckets, or words of the filter */
    fy_segment_label label;
    fydb_slice first_key, last_key;
    fy_segment_facts facts;
    const fy_dir *dir;
    fy_references references;
} fy_segment;

FY_MUST_USE fydb_status fy_segment_open(const fy_dir *dir, uint64_t database,
                                        fy_segment_label label, fy_segment **segment);
fy_segment *fy_segment_share(fy_segment *segment);
/* Accepts NULL. */
void fy_segment_release(fy_segment *segment);
/* Gives its time to a file of a bulk commit that no other thread can see yet. */
void fy_segment_stamp(fy_segment *segment, fydb_time time);

void fy_segment_blame(const fy_segment *segment, size_t offset, const char *what);
#define FY_FAIL_SEGMENT(segment, offset, what)                                                     \
    (fy_segment_blame(segment, offset, what), FYDB_CORRUPT)

FY_INLINE bool fy_segment_page_is_checked(const fy_segment *segment, size_t page)
{
    return atomic_load_explicit(&segment->checked_pages[page / 64], memory_order_relaxed) >>
               (page % 64) &
           1;
}

FY_MUST_USE const uint8_t *fy_segment_check(const fy_segment *segment, size_t offset, size_t size);

/* The checked bytes at offset. The range is not empty, and lies before the checksums. */
FY_MUST_USE FY_INLINE const uint8_t *fy_segment_bytes(const fy_segment *segment, size_t offset,
                                                      size_t size)
{
    if (FY_LIKELY(size <= FY_PAGE_BYTES &&
                  fy_segment_page_is_checked(segment, offset / FY_PAGE_BYTES) &&
                  fy_segment_page_is_checked(segment, (offset + size - 1) / FY_PAGE_BYTES)))
        return segment->base + offset;
    return fy_segment_check(segment, offset, size);
}

/* The first page from this one on that is not checked, or else one at or after end. */
FY_INLINE size_t fy_segment_first_unchecked(const fy_segment *segment, size_t page, size_t end)
{
    for (; page < end; page += 64 - page % 64) {
        uint64_t unchecked =
            ~atomic_load_explicit(&segment->checked_pages[page / 64], memory_order_relaxed) >>
            (page % 64);
        if (unchecked != 0)
            return page + (size_t)__builtin_ctzll(unchecked);
    }
    return page;
}

/* A hint. The range may reach beyond the file. */
void fy_segment_read_ahead(const fy_segment *segment, size_t offset, size_t size);

FY_MUST_USE const uint8_t *fy_segment_check_record(const fy_segment *segment, size_t offset,
                                                   bool whole);

/* The record at an offset that came from the file. Unless whole, only its header and key. */
FY_MUST_USE FY_INLINE const uint8_t *fy_segment_record_at(const fy_segment *segment, size_t offset,
                                                          bool whole)
{
    const uint8_t *record = segment->base + offset;
    if (FY_LIKELY(offset + FY_RECORD_HEADER_BYTES <= segment->facts.records_end &&
                  fy_segment_page_is_checked(segment, offset / FY_PAGE_BYTES))) {
        size_t size = whole ? fy_record_bytes(record) : FY_RECORD_HEADER_BYTES + fy_load16(record);
        if (FY_LIKELY(size <= FY_PAGE_BYTES && offset + size <= segment->facts.records_end &&
                      fy_segment_page_is_checked(segment, (offset + size - 1) / FY_PAGE_BYTES) &&
                      fy_record_kind(record) <= FY_DELETED))
            return record;
    }
    return fy_segment_check_record(segment, offset, whole);
}

FY_MUST_USE FY_INLINE const uint8_t *fy_segment_record(const fy_segment *segment, size_t number,
                                                       bool whole)
{
    const uint8_t *offset = fy_segment_bytes(
        segment, segment->facts.offsets_start + number * sizeof(uint32_t), sizeof(uint32_t));
    return offset != NULL ? fy_segment_record_at(segment, fy_load32(offset), whole) : NULL;
}

/* For a whole record of a plain file. */
FY_INLINE void fy_segment_entry(const fy_segment *segment, const uint8_t *record, fy_entry *entry)
{
    *entry = (fy_entry){.key = fy_record_key(record),
                        .value = fy_record_value(record),
                        .time = FY_MIN(fy_record_time(record), segment->label.stamp),
                        .until = FYDB_LATEST,
                        .kind = fy_record_kind(record)};
}

FY_INLINE size_t fy_segment_lookup_offset(const fy_segment *segment, uint64_t hash)
{
    return segment->facts.lookup_start +
           fy_hash_bucket(hash, segment->lookup_count) *
               (segment->facts.packed ? sizeof(uint64_t) : sizeof(fy_bucket));
}

FY_INLINE void fy_segment_prefetch(const fy_segment *segment, uint64_t hash)
{
    __builtin_prefetch(segment->base + fy_segment_lookup_offset(segment, hash));
}

/* For a plain file. FYDB_NOT_FOUND if the key is absent. */
FY_MUST_USE FY_INLINE fydb_status fy_segment_find(const fy_segment *segment, fydb_slice key,
                                                  uint64_t hash, fy_entry *entry)
{
    size_t at = fy_hash_bucket(hash, segment->lookup_count);
    for (uint32_t left = segment->lookup_count; left > 0; left--) {
        const fy_bucket *bucket = (const fy_bucket *)fy_segment_bytes(
            segment, segment->facts.lookup_start + at * sizeof *bucket, sizeof *bucket);
        if (bucket == NULL)
            return FYDB_CORRUPT;
        for (uint64_t matches = fy_bucket_matches(bucket, hash); matches != 0;) {
            uint32_t offset = fy_bucket_take(bucket, &matches);
            __builtin_prefetch(segment->base + offset + FY_CACHE_LINE);
            __builtin_prefetch(segment->base + offset + 2 * FY_CACHE_LINE);
            const uint8_t *record = fy_segment_record_at(segment, offset, true);
            if (record == NULL)
                return FYDB_CORRUPT;
            if (FY_LIKELY(fy_slice_equal(fy_record_key(record), key))) {
                fy_segment_entry(segment, record, entry);
                return FYDB_OK;
            }
        }
        if (!fy_bucket_passed(bucket, hash))
            break;
        at = fy_bucket_after(at, segment->lookup_count);
    }
    return FYDB_NOT_FOUND;
}

/* For a packed file: FYDB_NOT_FOUND if no key has this hash, FYDB_OK if one may. */
FY_MUST_USE fydb_status fy_segment_filter(const fy_segment *segment, uint64_t hash);
