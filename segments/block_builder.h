/* segments/block_builder.h: gathers versions into the blocks of block.h. Zeroed means empty. */
#pragma once
#include "segments/block.h"

typedef struct {
    fydb_time time; /* of its first version */
    uint32_t shared, suffix_size;
    uint32_t starts[FY_STREAMS];
} fy_block_draft_key;

typedef struct {
    FY_ARRAY(fy_block_draft_key) keys;
    fy_buffer suffixes, streams[FY_STREAMS];
    size_t key_bytes;
    fy_block_times times;
    fy_buffer key, base; /* the last key, and its last value */
    fydb_time time;      /* of the last version */

    size_t field_bytes;            /* the commonest size of a run in the block before */
    size_t voted_bytes, votes;     /* the same for this block, by a majority vote */
    size_t field_start, field_end; /* where the last field was */

    fy_buffer raw, packed;
    ZSTD_CCtx *context;
} fy_block_builder;

/* Versions come in order of key, and then newest first. */
FY_MUST_USE fydb_status fy_block_builder_add(fy_block_builder *builder, const fy_entry *entry,
                                             bool same_key);
/* Whether to finish the block before the next version. */
bool fy_block_builder_is_full(const fy_block_builder *builder, fy_packing packing, bool same_key);
/* Empties the builder. record borrows from it until the next call. */
FY_MUST_USE fydb_status fy_block_builder_finish(fy_block_builder *builder, fy_packing packing,
                                                fy_entry *record);
void fy_block_builder_free(fy_block_builder *builder);
