/* segments/block.h: a self-contained block of versions, the record of a packed file.
 *
 * A key's versions lie together, newest first, each stored as an edit of the one before where that
 * is shorter. They are spread over streams that compress differently.
 */
#pragma once
#include "segments/segment.h"

#include <zstd.h>

/* A version's first byte: two bits each of its kind, these two, and the unit of its times. */
typedef enum { FY_UNTIL_PREVIOUS, FY_UNTIL_GIVEN, FY_UNTIL_NEVER } fy_until_form;
typedef enum { FY_FORM_WHOLE, FY_FORM_PATCH, FY_FORM_SPLICE } fy_value_form;

FY_INLINE uint64_t fy_time_unit(unsigned code)
{
    static const uint32_t nanoseconds[] = {1, 1000, 1000000, 1000000000};
    return nanoseconds[code];
}

/* Edits often rewrite a field of one size, and those have a stream of rows to themselves. Columns
 * of it that look random bypass zstd, which then codes the others better. */
enum { FY_FORMS, FY_TIMES, FY_VALUES, FY_FIELDS, FY_STREAMS };
#define FY_MAX_FIELD_BYTES 63

FY_INLINE uint64_t fy_field_columns(size_t field_bytes)
{
    return ((uint64_t)1 << field_bytes) - 1;
}

/* Before the compressed bytes, so that a reader can pass a block by. */
typedef struct {
    fydb_time min_time, max_time, max_until;
} fy_block_times;

typedef struct {
    uint32_t key_start, key_size;
    uint32_t starts[FY_STREAMS]; /* each stream ends where the next key's starts */
    fydb_time time;              /* of its first version */
} fy_block_key;

/* Decoded. Counted references; any thread. */
typedef struct fy_block {
    struct fy_block *same_bucket; /* the cache's, as are the next four */
    uint64_t segment_id;
    uint32_t number;
    bool recently_used;
    struct fy_block *next_in_clock;

    fy_references references;
    size_t bytes;
    const uint8_t *data;
    uint32_t key_count, prefix, field_bytes;
    fy_block_key *keys;
    uint64_t heads[]; /* of the keys, after their common prefix */
} fy_block;

/* These take a whole record. */
FY_MUST_USE fydb_status fy_block_read_times(const fy_segment *segment, const uint8_t *record,
                                            fy_block_times *times);
FY_MUST_USE fydb_status fy_block_decode(const fy_segment *segment, const uint8_t *record,
                                        ZSTD_DCtx *context, fy_block **block);
/* Accepts NULL. */
void fy_block_release(fy_block *block);

FY_INLINE fydb_slice fy_block_key_at(const fy_block *block, size_t slot)
{
    return (fydb_slice){block->data + block->keys[slot].key_start, block->keys[slot].key_size};
}

/* The slot of the first key >= key. */
size_t fy_block_search(const fy_block *block, fydb_slice key);

/* Reads one key's versions in a block, which outlives it. */
typedef struct {
    fy_reader streams[FY_STREAMS];
    size_t field_bytes;
    fydb_slice key;
    fydb_time time;
    fydb_slice base; /* the last value, in the block or in scratch */
    fy_buffer *scratch;
} fy_chain;

void fy_chain_start(fy_chain *chain, const fy_block *block, size_t slot, fy_buffer *scratch);
/* Gives the next version at or before at: FYDB_END if there is none, and FYDB_CORRUPT without a
 * message. */
FY_MUST_USE fydb_status fy_chain_next(fy_chain *chain, fydb_time at, fy_entry *entry);

FY_MUST_USE fydb_status fy_block_fail(const fy_segment *segment, size_t number);
