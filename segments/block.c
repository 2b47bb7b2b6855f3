#include "segments/block.h"

/* One value of the greatest size, after a block's worth of others. */
#define MAX_RAW_BYTES (FY_MAX_VALUE_BYTES + 16 * FY_MIB)
#define MAX_KEY_AREA_BYTES (4 * FY_MIB)
/* zstd cannot expand its input more than this. */
#define MAX_EXPANSION (ZSTD_BLOCKSIZE_MAX / 3)

static fydb_status fail_at(const fy_segment *segment, const uint8_t *record)
{
    return FY_FAIL_SEGMENT(segment, (size_t)(record - segment->base), "a block is malformed");
}

fydb_status fy_block_fail(const fy_segment *segment, size_t number)
{
    const uint8_t *record = fy_segment_record(segment, number, false);
    return record != NULL ? fail_at(segment, record) : FYDB_CORRUPT;
}

fydb_status fy_block_read_times(const fy_segment *segment, const uint8_t *record,
                                fy_block_times *times)
{
    *times = (fy_block_times){0};
    if (fy_record_value(record).size < sizeof *times)
        return fail_at(segment, record);
    memcpy(times, fy_record_value(record).data, sizeof *times);
    return FYDB_OK;
}

/* Spells each key out after the raw bytes, and finds where its versions start. */
static bool read_directory(fy_block *block, uint8_t *data, const uint64_t stream_bytes[3],
                           size_t key_bytes)
{
    fy_reader reader = fy_reader_of((fydb_slice){data, stream_bytes[0]});
    size_t meta = stream_bytes[0];
    size_t literal = meta + stream_bytes[1];
    size_t key = literal + stream_bytes[2];
    const size_t meta_end = literal;
    const size_t literal_end = key;
    const size_t key_end = key + key_bytes;
    size_t previous_size = 0;
    for (size_t slot = 0; slot < block->key_count; slot++) {
        uint64_t shared = fy_read_varint(&reader);
        fydb_slice suffix = fy_read_sized(&reader);
        uint64_t meta_bytes = fy_read_varint(&reader);
        uint64_t literal_bytes = fy_read_varint(&reader);
        if (shared > previous_size || shared + suffix.size > key_end - key ||
            meta_bytes > meta_end - meta || literal_bytes > literal_end - literal)
            return false;
        fy_store_bytes(fy_store_bytes(data + key, data + key - previous_size, shared), suffix.data,
                       suffix.size);
        previous_size = shared + suffix.size;
        block->keys[slot] = (fy_block_key){(uint32_t)key, (uint32_t)previous_size, (uint32_t)meta,
                                           (uint32_t)literal};
        key += previous_size;
        meta += meta_bytes;
        literal += literal_bytes;
    }
    block->keys[block->key_count] = (fy_block_key){0, 0, (uint32_t)meta, (uint32_t)literal};
    block->prefix = (uint32_t)fy_slice_common_prefix(fy_block_key_at(block, 0),
                                                     fy_block_key_at(block, block->key_count - 1));
    for (size_t slot = 0; slot < block->key_count; slot++)
        block->heads[slot] = fy_slice_head(fy_block_key_at(block, slot), block->prefix);
    return !reader.failed;
}

fydb_status fy_block_decode(const fy_segment *segment, const uint8_t *record, ZSTD_DCtx *context,
                            fy_block **block)
{
    *block = NULL;
    fy_block_times times;
    if (fy_block_read_times(segment, record, &times) != FYDB_OK)
        return FYDB_CORRUPT;
    fy_reader reader = fy_reader_of(fy_slice_after(fy_record_value(record), sizeof times));
    uint64_t key_count = fy_read_varint(&reader);
    uint64_t key_bytes = fy_read_varint(&reader);
    uint64_t stream_bytes[3];
    uint64_t raw_bytes = 0;
    for (size_t i = 0; i < FY_COUNT(stream_bytes); i++) {
        stream_bytes[i] = fy_read_varint(&reader);
        raw_bytes += FY_MIN(stream_bytes[i], MAX_RAW_BYTES + 1);
    }
    if (reader.failed || key_count == 0 || key_count > stream_bytes[0] / 4 ||
        key_bytes > MAX_KEY_AREA_BYTES || key_count > key_bytes + 1 ||
        raw_bytes > FY_MIN(MAX_RAW_BYTES, fy_reader_left(&reader) * MAX_EXPANSION))
        return fail_at(segment, record);

    size_t keys_start = sizeof(fy_block) + key_count * sizeof(uint64_t);
    size_t data_start = keys_start + (key_count + 1) * sizeof(fy_block_key);
    uint8_t *memory = fy_alloc(data_start + raw_bytes + key_bytes);
    if (memory == NULL)
        return FYDB_NO_MEMORY;
    fy_block *decoded = (fy_block *)memory;
    *decoded = (fy_block){.references = 1,
                          .bytes = data_start + raw_bytes + key_bytes,
                          .max_time = times.max_time,
                          .data = memory + data_start,
                          .key_count = (uint32_t)key_count,
                          .keys = (fy_block_key *)(memory + keys_start)};
    if (ZSTD_decompressDCtx(context, memory + data_start, raw_bytes, reader.at,
                            fy_reader_left(&reader)) != raw_bytes ||
        !read_directory(decoded, memory + data_start, stream_bytes, key_bytes)) {
        fy_free(memory);
        return fail_at(segment, record);
    }
    *block = decoded;
    return FYDB_OK;
}

void fy_block_release(fy_block *block)
{
    if (block != NULL && fy_reference_drop(&block->references))
        fy_free(block);
}

size_t fy_block_search(const fy_block *block, fydb_slice key)
{
    fydb_slice prefix = {fy_block_key_at(block, 0).data, block->prefix};
    if (!fy_slice_starts_with(key, prefix))
        return fy_slice_compare(key, prefix) < 0 ? 0 : block->key_count;
    uint64_t head = fy_slice_head(key, block->prefix);
    size_t low = 0;
    for (size_t high = block->key_count; low < high;) {
        size_t middle = (low + high) / 2;
        if (block->heads[middle] != head
                ? block->heads[middle] < head
                : fy_slice_compare(fy_block_key_at(block, middle), key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void fy_chain_start(fy_chain *chain, const fy_block *block, size_t slot, fy_buffer *scratch)
{
    const fy_block_key *key = &block->keys[slot];
    *chain = (fy_chain){
        .meta = {block->data + key->meta_start, block->data + key[1].meta_start},
        .literals = {block->data + key->literal_start, block->data + key[1].literal_start},
        .key = fy_block_key_at(block, slot),
        .time = block->max_time,
        .scratch = scratch};
    const uint8_t *literals = chain->literals.at;
    size_t ahead = FY_MIN(fy_reader_left(&chain->literals), 8 * FY_CACHE_LINE);
    for (size_t line = 0; line < ahead; line += FY_CACHE_LINE)
        __builtin_prefetch(literals + line);
    __builtin_prefetch(chain->meta.at + FY_CACHE_LINE);
}

/* Brings the base into the scratch buffer, with room to grow. */
FY_INLINE fydb_status own_base(fy_chain *chain, size_t growth)
{
    fy_buffer *scratch = chain->scratch;
    if (chain->base.data != scratch->data || scratch->data == NULL) {
        if (fy_buffer_set(scratch, chain->base) != FYDB_OK)
            return FYDB_NO_MEMORY;
    }
    fydb_status status = fy_buffer_reserve(scratch, growth);
    chain->base = fy_buffer_slice(scratch);
    return status;
}

/* Overwrites runs of bytes. */
FY_INLINE fydb_status apply_patch(fy_chain *chain, fy_reader *meta, fy_reader *literals)
{
    if (own_base(chain, 0) != FYDB_OK)
        return FYDB_NO_MEMORY;
    size_t at = 0;
    for (bool more = true; more;) {
        uint64_t skipped = fy_read_varint(meta);
        uint64_t length = fy_read_varint(meta);
        more = length & 1;
        fydb_slice bytes = fy_read_bytes(literals, length >> 1);
        if (skipped > chain->base.size - at || bytes.size > chain->base.size - at - skipped)
            return FYDB_CORRUPT;
        fy_store_bytes(chain->scratch->data + at + skipped, bytes.data, bytes.size);
        at += skipped + bytes.size;
    }
    return FYDB_OK;
}

/* Keeps both ends and replaces the middle. */
static fydb_status apply_splice(fy_chain *chain, uint64_t prefix, uint64_t suffix,
                                fydb_slice middle)
{
    size_t size = chain->base.size;
    if (prefix > size || suffix > size - prefix)
        return FYDB_CORRUPT;
    if (own_base(chain, middle.size) != FYDB_OK)
        return FYDB_NO_MEMORY;
    uint8_t *value = chain->scratch->data;
    memmove(value + prefix + middle.size, value + size - suffix, suffix);
    fy_store_bytes(value + prefix, middle.data, middle.size);
    chain->base.size = chain->scratch->size = prefix + middle.size + suffix;
    return FYDB_OK;
}

FY_INLINE fydb_status read_value(fy_chain *chain, fy_value_form form, fy_reader *meta,
                                 fy_reader *literals)
{
    if (form == FY_FORM_PATCH)
        return apply_patch(chain, meta, literals);
    fydb_slice bytes = fy_read_bytes(literals, fy_read_varint(meta));
    if (form == FY_FORM_WHOLE) {
        chain->base = bytes;
        return FYDB_OK;
    }
    uint64_t prefix = fy_read_varint(meta);
    return apply_splice(chain, prefix, fy_read_varint(meta), bytes);
}

fydb_status fy_chain_next(fy_chain *chain, fydb_time at, fy_entry *entry)
{
    /* Local copies stay in registers. */
    fy_reader meta = chain->meta;
    fy_reader literals = chain->literals;
    fydb_status status = FYDB_END;
    while (status == FYDB_END && fy_reader_left(&meta) > 0) {
        uint8_t flags = fy_read8(&meta);
        fy_kind kind = flags & FY_KIND_MASK;
        fy_until_form until_form = flags >> 2 & 3;
        fydb_time until = until_form == FY_UNTIL_PREVIOUS ? chain->time : FYDB_LATEST;
        chain->time = (fydb_time)((uint64_t)chain->time - fy_read_varint(&meta));
        if (until_form == FY_UNTIL_GIVEN)
            until = (fydb_time)((uint64_t)chain->time + fy_read_varint(&meta));
        status = kind != FY_DELETED ? read_value(chain, flags >> 4, &meta, &literals) : FYDB_OK;
        if (status != FYDB_OK || chain->time > at) {
            status = status == FYDB_OK ? FYDB_END : status;
            continue;
        }
        *entry = (fy_entry){chain->key, kind != FY_DELETED ? chain->base : (fydb_slice){0},
                            chain->time, until, kind};
        if (kind == FY_ERASED || !fy_kind_allows(kind, entry->value.size))
            status = FYDB_CORRUPT;
    }
    chain->meta = meta;
    chain->literals = literals;
    return meta.failed || literals.failed ? FYDB_CORRUPT : status;
}
