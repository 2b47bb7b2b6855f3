/* segments/builder.h: writes segment files, one after another, with the same memory. */
#pragma once
#include "segments/block_builder.h"
#include "segments/time_index.h"

/* What every file of a database is built with. */
typedef struct {
    const fy_dir *dir;
    uint64_t database;
    size_t file_bytes;
    _Atomic uint64_t *bytes_written;
} fy_build_site;

/* Zeroed, with the first two set, is ready. */
typedef struct {
    const fy_build_site *site;
    fy_packing packed;

    fy_segment_facts facts; /* the caller adds what a merge could remove */
    fy_file file;
    uint64_t offset; /* of the buffer in the file */
    size_t buffered, buffer_bytes, max_versions, key_count, pair_count;
    uint8_t *memory, *buffer;
    size_t memory_bytes;
    uint32_t *offsets;
    uint64_t *hashes;
    fy_sort_pair *time_pairs, *scratch;
    fy_buffer checksums, group_keys, first_key, last_key;
    FY_ARRAY(size_t) group_key_ends;
    fy_block_builder block;
} fy_builder;

/* Versions come in order of key, and then newest first. Starts a file if none is open. */
FY_MUST_USE fydb_status fy_builder_add(fy_builder *builder, const fy_entry *entry, bool same_key);

FY_INLINE bool fy_builder_is_empty(const fy_builder *builder)
{
    return builder->facts.versions == 0;
}

/* Whether the file has reached so many sixteenths of its limits. At sixteen it must be finished. */
FY_INLINE bool fy_builder_has_reached(const fy_builder *builder, size_t sixteenths)
{
    return !fy_builder_is_empty(builder) &&
           (builder->facts.versions * 16 >= builder->max_versions * sixteenths ||
            (builder->offset + builder->buffered) * 16 >= builder->site->file_bytes * sixteenths);
}

/* Syncs the file, but not the directory, and opens it. */
FY_MUST_USE fydb_status fy_builder_finish(fy_builder *builder, fy_segment **segment);
/* Removes an unfinished file. */
void fy_builder_free(fy_builder *builder);
