#include "segments/builder.h"

#include "segments/key_tree.h"

/* Files written in pieces of this size get huge pages in the cache, and read faster. */
#define WRITE_BYTES (2 * FY_MIB)

static fydb_status allocate(fy_builder *builder)
{
    size_t file_bytes = builder->site->file_bytes;
    size_t versions = FY_MIN(file_bytes / FY_RECORD_HEADER_BYTES + 1, FY_SEGMENT_MAX_VERSIONS);
    builder->max_versions = versions;
    builder->buffer_bytes = FY_MIN(fy_round_up(file_bytes, FY_PAGE_BYTES), WRITE_BYTES);
    /* The scratch space also takes the key tree and the lookup section, each in its turn. */
    size_t scratch_bytes = fy_round_up(versions * sizeof(fy_sort_pair), FY_PAGE_BYTES);
    builder->memory_bytes = builder->buffer_bytes + scratch_bytes +
                            versions * (sizeof(fy_sort_pair) + sizeof(uint64_t) + sizeof(uint32_t));
    bool zeroed;
    builder->memory = builder->buffer = fy_region_borrow(builder->memory_bytes, &zeroed);
    if (builder->memory == NULL)
        return FYDB_NO_MEMORY;
    builder->scratch = (fy_sort_pair *)(builder->buffer + builder->buffer_bytes);
    builder->time_pairs = builder->scratch + scratch_bytes / sizeof(fy_sort_pair);
    builder->hashes = (uint64_t *)(builder->time_pairs + versions);
    builder->offsets = (uint32_t *)(builder->hashes + versions);
    return FYDB_OK;
}

static fydb_status start_file(fy_builder *builder, fydb_slice first_key)
{
    const fy_dir *dir = builder->site->dir;
    if (builder->memory == NULL && allocate(builder) != FYDB_OK)
        return FYDB_NO_MEMORY;
    /* Random, so that no name is ever used twice, whatever is restored or rolled back. */
    builder->facts = (fy_segment_facts){.database = builder->site->database,
                                        .id = dir->env->random(dir->env),
                                        .packed = builder->packed,
                                        .min_time = FYDB_LATEST,
                                        .max_time = FYDB_EARLIEST,
                                        .max_until = FYDB_EARLIEST,
                                        .min_release = FYDB_LATEST,
                                        .max_release = FYDB_EARLIEST};
    builder->offset = builder->buffered = builder->key_count = builder->pair_count = 0;
    builder->checksums.size = builder->group_keys.size = builder->group_key_ends.count = 0;
    if (fy_buffer_set(&builder->first_key, first_key) != FYDB_OK)
        return FYDB_NO_MEMORY;
    return fy_file_open(dir, fy_segment_name(builder->facts.id).text, FY_OPEN_CREATE,
                        &builder->file);
}

static fydb_status write_out(fy_builder *builder, fydb_slice bytes)
{
    fydb_status status = fy_file_write(&builder->file, bytes, builder->offset);
    builder->offset += bytes.size;
    atomic_fetch_add_explicit(builder->site->bytes_written, bytes.size, memory_order_relaxed);
    return status;
}

static fydb_status flush(fy_builder *builder)
{
    fy_buffer *checksums = &builder->checksums;
    if (fy_buffer_reserve(checksums, (builder->buffered / FY_PAGE_BYTES + 1) * sizeof(uint64_t)) !=
        FYDB_OK)
        return FYDB_NO_MEMORY;
    for (size_t at = 0; at < builder->buffered; at += FY_PAGE_BYTES) {
        fydb_slice page = {builder->buffer + at, FY_MIN(FY_PAGE_BYTES, builder->buffered - at)};
        uint64_t checksum =
            fy_page_checksum(page, builder->facts.id, checksums->size / sizeof(uint64_t));
        fy_buffer_end_at(checksums, fy_store64(fy_buffer_end(checksums), checksum));
    }
    uint64_t start = builder->offset;
    fydb_status status = write_out(builder, (fydb_slice){builder->buffer, builder->buffered});
    const fy_env *env = builder->site->dir->env;
    if (status == FYDB_OK && builder->buffered == WRITE_BYTES)
        env->start_sync(env, builder->file.handle, start, WRITE_BYTES);
    builder->buffered = 0;
    return status;
}

static fydb_status append(fy_builder *builder, fydb_slice bytes)
{
    fydb_status status = FYDB_OK;
    while (status == FYDB_OK && bytes.size > 0) {
        size_t size = FY_MIN(bytes.size, builder->buffer_bytes - builder->buffered);
        memcpy(builder->buffer + builder->buffered, bytes.data, size);
        builder->buffered += size;
        bytes = fy_slice_after(bytes, size);
        if (builder->buffered == builder->buffer_bytes)
            status = flush(builder);
    }
    return status;
}

FY_INLINE uint64_t position(const fy_builder *builder)
{
    return builder->offset + builder->buffered;
}

static fydb_status add_group_key(fy_builder *builder, fydb_slice key)
{
    if (fy_buffer_append(&builder->group_keys, key) != FYDB_OK)
        return FYDB_NO_MEMORY;
    return FY_ARRAY_PUSH(&builder->group_key_ends, builder->group_keys.size);
}

FY_INLINE fydb_status add_record(fy_builder *builder, const fy_entry *entry)
{
    size_t number = builder->facts.records++;
    builder->offsets[number] = (uint32_t)position(builder);
    /* A packed file's first key is below its first record's, and must share the root's prefix. */
    if (number % FY_GROUP_RECORDS == 0 &&
        add_group_key(builder, number > 0 ? entry->key : fy_buffer_slice(&builder->first_key)) !=
            FYDB_OK)
        return FYDB_NO_MEMORY;
    if (fy_buffer_set(&builder->last_key, entry->key) != FYDB_OK)
        return FYDB_NO_MEMORY;

    size_t size = FY_RECORD_HEADER_BYTES + entry->key.size + entry->value.size;
    if (FY_LIKELY(builder->buffered + size < builder->buffer_bytes)) {
        uint8_t *to = fy_record_store_header(builder->buffer + builder->buffered, entry);
        fy_store_bytes(fy_store_bytes(to, entry->key.data, entry->key.size), entry->value.data,
                       entry->value.size);
        builder->buffered += size;
        return FYDB_OK;
    }
    uint8_t header[FY_RECORD_HEADER_BYTES];
    fy_record_store_header(header, entry);
    fydb_status status = append(builder, (fydb_slice){header, sizeof header});
    if (status == FYDB_OK)
        status = append(builder, entry->key);
    return status == FYDB_OK ? append(builder, entry->value) : status;
}

static fydb_status finish_block(fy_builder *builder)
{
    fy_entry record;
    fydb_status status = fy_block_builder_finish(&builder->block, builder->packed, &record);
    return status == FYDB_OK ? add_record(builder, &record) : status;
}

fydb_status fy_builder_add(fy_builder *builder, const fy_entry *entry, bool same_key)
{
    fy_segment_facts *facts = &builder->facts;
    fydb_status status = FYDB_OK;
    if (FY_UNLIKELY(fy_builder_is_empty(builder))) {
        status = start_file(builder, entry->key);
        same_key = false;
    } else if (builder->packed &&
               fy_block_builder_is_full(&builder->block, builder->packed, same_key)) {
        status = finish_block(builder);
    }
    if (status != FYDB_OK)
        return status;

    FY_ASSERT(facts->versions < builder->max_versions);
    facts->versions++;
    facts->min_time = FY_MIN(facts->min_time, entry->time);
    facts->max_time = FY_MAX(facts->max_time, entry->time);
    facts->max_until = FY_MAX(facts->max_until, entry->until);
    if (!same_key)
        builder->hashes[builder->key_count++] = fy_hash(entry->key);
    fy_sort_pair pair = {fy_time_rank(entry->time),
                         builder->packed ? facts->records : facts->records / FY_GROUP_RECORDS};
    const fy_sort_pair *last = &builder->time_pairs[builder->pair_count] - 1;
    if (builder->pair_count == 0 || last->rank != pair.rank || last->item != pair.item)
        builder->time_pairs[builder->pair_count++] = pair;
    return builder->packed ? fy_block_builder_add(&builder->block, entry, same_key)
                           : add_record(builder, entry);
}

static fydb_status append_section(fy_builder *builder, size_t alignment, uint64_t *start,
                                  fydb_slice bytes)
{
    static const uint8_t zeros[FY_KEY_NODE_BYTES];
    *start = fy_round_up(position(builder), alignment);
    fydb_status status = append(builder, (fydb_slice){zeros, *start - position(builder)});
    return status == FYDB_OK ? append(builder, bytes) : status;
}

static fydb_slice group_key(const void *context, size_t group)
{
    const fy_builder *builder = context;
    if (group >= builder->group_key_ends.count)
        return fy_buffer_slice(&builder->last_key);
    size_t start = group > 0 ? builder->group_key_ends.items[group - 1] : 0;
    return (fydb_slice){builder->group_keys.data + start,
                        builder->group_key_ends.items[group] - start};
}

static fydb_slice build_lookup(fy_builder *builder)
{
    const size_t ahead = 16;
    const uint64_t *hashes = builder->hashes;
    size_t keys = builder->key_count;
    if (builder->packed) {
        uint64_t *words = (uint64_t *)builder->scratch;
        uint32_t count = (uint32_t)fy_round_up(keys / FY_FILTER_KEYS_PER_WORD + 1, 8);
        memset(words, 0, count * sizeof *words);
        for (size_t i = 0; i < keys; i++)
            words[fy_hash_bucket(hashes[i], count)] |= fy_filter_bits(hashes[i]);
        return (fydb_slice){words, count * sizeof *words};
    }
    fy_bucket *buckets = (fy_bucket *)builder->scratch;
    uint32_t count = fy_buckets_for(keys);
    memset(buckets, 0, count * sizeof *buckets);
    for (size_t i = 0; i < keys; i++) {
        if (i + ahead < keys)
            __builtin_prefetch(&buckets[fy_hash_bucket(hashes[i + ahead], count)]);
        fy_buckets_insert(buckets, count, hashes[i], builder->offsets[i]);
    }
    return (fydb_slice){buckets, count * sizeof *buckets};
}

static fydb_status append_indexes(fy_builder *builder)
{
    fy_segment_facts *facts = &builder->facts;
    facts->records_end = position(builder);
    fydb_status status =
        append_section(builder, FY_CACHE_LINE, &facts->offsets_start,
                       (fydb_slice){builder->offsets, facts->records * sizeof(uint32_t)});
    fy_key_tree_build((uint8_t *)builder->scratch, facts->records, group_key, builder);
    if (status == FYDB_OK)
        status = append_section(builder, FY_KEY_NODE_BYTES, &facts->tree_start,
                                (fydb_slice){builder->scratch, fy_key_tree_bytes(facts->records)});
    if (status == FYDB_OK)
        status = append_section(builder, 1, &facts->lookup_start, build_lookup(builder));

    fy_buffer chunks = {0};
    fy_buffer units = {0};
    if (status == FYDB_OK && facts->min_time < facts->max_time)
        status = fy_time_index_build(builder->time_pairs, builder->scratch, builder->pair_count,
                                     &chunks, &units);
    if (status == FYDB_OK)
        status = append_section(builder, 1, &facts->times_start, fy_buffer_slice(&chunks));
    if (status == FYDB_OK)
        status = append_section(builder, 1, &facts->units_start, fy_buffer_slice(&units));
    fy_buffer_free(&chunks);
    fy_buffer_free(&units);
    facts->checksums_start = position(builder);
    return status == FYDB_OK ? flush(builder) : status;
}

static fydb_status write_checksums_and_footer(fy_builder *builder)
{
    fy_buffer *tail = &builder->checksums;
    if (fy_buffer_reserve(tail, sizeof builder->facts + builder->first_key.size +
                                    builder->last_key.size + 2 * FY_VARINT_MAX_BYTES +
                                    FY_SEGMENT_TRAILER_BYTES) != FYDB_OK)
        return FYDB_NO_MEMORY;
    uint8_t *footer = fy_buffer_end(tail);
    uint8_t *to = fy_store_bytes(footer, &builder->facts, sizeof builder->facts);
    to = fy_store_sized(to, fy_buffer_slice(&builder->first_key));
    to = fy_store_sized(to, fy_buffer_slice(&builder->last_key));
    uint32_t footer_bytes = (uint32_t)(to - footer);
    to = fy_store32(fy_store32(fy_store64(to, FY_SEGMENT_MAGIC), FY_SEGMENT_VERSION), footer_bytes);
    to = fy_store64(to, fy_checksum((fydb_slice){footer, (size_t)(to - footer)}, 0));
    fy_buffer_end_at(tail, to);
    return write_out(builder, fy_buffer_slice(tail));
}

fydb_status fy_builder_finish(fy_builder *builder, fy_segment **segment)
{
    *segment = NULL;
    fydb_status status = builder->packed ? finish_block(builder) : FYDB_OK;
    if (status == FYDB_OK)
        status = append_indexes(builder);
    if (status == FYDB_OK)
        status = write_checksums_and_footer(builder);
    if (status == FYDB_OK)
        status = fy_file_sync(&builder->file);
    if (status == FYDB_OK)
        status = fy_segment_open(
            builder->site->dir, builder->site->database,
            (fy_segment_label){builder->facts.id, builder->offset, FYDB_LATEST}, segment);
    if (status == FYDB_OK) {
        fy_file_close(&builder->file);
        builder->facts.versions = 0;
    }
    return status;
}

void fy_builder_free(fy_builder *builder)
{
    if (builder->file.dir != NULL) {
        fy_file_close(&builder->file);
        fy_dir_discard(builder->site->dir, builder->file.name.text);
    }
    fy_region_return(builder->memory, builder->memory_bytes);
    fy_buffer_free(&builder->checksums);
    fy_buffer_free(&builder->group_keys);
    fy_buffer_free(&builder->first_key);
    fy_buffer_free(&builder->last_key);
    fy_free(builder->group_key_ends.items);
    fy_block_builder_free(&builder->block);
    *builder = (fy_builder){0};
}
