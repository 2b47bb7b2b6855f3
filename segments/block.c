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

typedef struct {
    fy_block_times times;
    uint64_t key_count, key_bytes, field_bytes, noise;
    uint64_t ends[1 + FY_STREAMS]; /* of the directory and each stream, once decoded */
    fydb_slice noisy, compressed;
} block_header;

static bool read_header(fydb_slice bytes, block_header *header)
{
    fy_reader reader = fy_reader_of(bytes);
    header->key_count = fy_read_varint(&reader);
    header->key_bytes = fy_read_varint(&reader);
    header->field_bytes = fy_read_varint(&reader);
    header->noise = fy_read_varint(&reader);
    uint64_t size = 0;
    uint64_t end = 0;
    for (size_t i = 0; i < FY_COUNT(header->ends); i++) {
        size = fy_read_varint(&reader);
        header->ends[i] = end += FY_MIN(size, MAX_RAW_BYTES + 1);
    }
    if (header->field_bytes > FY_MAX_FIELD_BYTES || end > MAX_RAW_BYTES ||
        (header->noise & ~fy_field_columns(header->field_bytes)) != 0)
        return false;
    uint64_t rows = header->field_bytes > 0 ? size / header->field_bytes : 0;
    header->noisy = fy_read_bytes(&reader, rows * (uint64_t)__builtin_popcountll(header->noise));
    header->compressed = fy_read_bytes(&reader, fy_reader_left(&reader));
    return !reader.failed && rows * header->field_bytes == size && header->key_count > 0 &&
           header->key_count <= header->ends[0] / (3 + FY_STREAMS) &&
           header->key_bytes <= MAX_KEY_AREA_BYTES && header->key_count <= header->key_bytes + 1 &&
           end <= bytes.size * MAX_EXPANSION;
}

/* Spreads the fields that zstd gave to their full width, from the last back, and puts the noise in.
 */
static void restore_noise(const block_header *header, uint8_t *data)
{
    const uint8_t *noisy = fy_slice_bytes(header->noisy) + header->noisy.size;
    uint8_t *to = data + header->ends[FY_STREAMS];
    const uint8_t *quiet = to - header->noisy.size;
    /* Each step takes a stretch of columns of one kind. */
    uint8_t stretches[FY_MAX_FIELD_BYTES + 1] = {0};
    size_t count = 1;
    for (size_t column = header->field_bytes; column-- > 0; stretches[count - 1]++)
        count += (header->noise >> column & 1) != (count - 1) % 2;
    while (to > quiet) {
        for (size_t i = 0; i < count; i++) {
            const uint8_t *from = i % 2 != 0 ? (noisy -= stretches[i]) : (quiet -= stretches[i]);
            memmove(to -= stretches[i], from, stretches[i]);
        }
    }
}

/* Spells each key out after the streams, and finds where its versions start. */
static bool read_directory(fy_block *block, uint8_t *data, const block_header *header)
{
    fy_reader reader = fy_reader_of((fydb_slice){data, header->ends[0]});
    fy_block_key next = {.key_start = (uint32_t)header->ends[FY_STREAMS]};
    const size_t key_end = next.key_start + header->key_bytes;
    for (size_t i = 0; i < FY_STREAMS; i++)
        next.starts[i] = (uint32_t)header->ends[i];
    for (size_t slot = 0; slot < block->key_count; slot++) {
        uint64_t shared = fy_read_varint(&reader);
        fydb_slice suffix = fy_read_sized(&reader);
        if (shared > next.key_size || shared + suffix.size > key_end - next.key_start)
            return false;
        uint8_t *key = data + next.key_start;
        fy_store_bytes(fy_store_bytes(key, key - next.key_size, shared), suffix.data, suffix.size);
        next.key_size = (uint32_t)(shared + suffix.size);
        block->keys[slot] = next;
        next.key_start += next.key_size;
        for (size_t i = 0; i < FY_STREAMS; i++) {
            uint64_t size = fy_read_varint(&reader);
            if (size > header->ends[1 + i] - next.starts[i])
                return false;
            next.starts[i] += (uint32_t)size;
        }
        block->keys[slot].time =
            (fydb_time)((uint64_t)header->times.max_time - fy_read_varint(&reader));
    }
    block->keys[block->key_count] = next;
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
    block_header header;
    if (fy_block_read_times(segment, record, &header.times) != FYDB_OK)
        return FYDB_CORRUPT;
    if (!read_header(fy_slice_after(fy_record_value(record), sizeof header.times), &header))
        return fail_at(segment, record);

    size_t keys_start = sizeof(fy_block) + header.key_count * sizeof(uint64_t);
    size_t data_start = keys_start + (header.key_count + 1) * sizeof(fy_block_key);
    size_t bytes = data_start + header.ends[FY_STREAMS] + header.key_bytes;
    uint8_t *memory = fy_alloc(bytes);
    if (memory == NULL)
        return FYDB_NO_MEMORY;
    fy_block *decoded = (fy_block *)memory;
    *decoded = (fy_block){.references = 1,
                          .bytes = bytes,
                          .data = memory + data_start,
                          .key_count = (uint32_t)header.key_count,
                          .field_bytes = (uint32_t)header.field_bytes,
                          .keys = (fy_block_key *)(memory + keys_start)};
    size_t quiet_bytes = header.ends[FY_STREAMS] - header.noisy.size;
    if (ZSTD_decompressDCtx(context, memory + data_start, quiet_bytes, header.compressed.data,
                            header.compressed.size) != quiet_bytes ||
        !read_directory(decoded, memory + data_start, &header)) {
        fy_free(memory);
        return fail_at(segment, record);
    }
    restore_noise(&header, memory + data_start);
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
    chain->field_bytes = block->field_bytes;
    chain->key = fy_block_key_at(block, slot);
    chain->time = key->time;
    chain->base = (fydb_slice){0};
    chain->scratch = scratch;
    for (size_t i = 0; i < FY_STREAMS; i++) {
        const uint8_t *start = block->data + key->starts[i];
        chain->streams[i] = (fy_reader){start, block->data + key[1].starts[i], false};
        __builtin_prefetch(start);
        __builtin_prefetch(start + FY_CACHE_LINE);
    }
    __builtin_prefetch(chain->streams[FY_FIELDS].at + 2 * FY_CACHE_LINE);
    __builtin_prefetch(chain->streams[FY_FIELDS].at + 3 * FY_CACHE_LINE);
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
FY_INLINE fydb_status apply_patch(fy_chain *chain, fy_reader *streams)
{
    if (own_base(chain, 0) != FYDB_OK)
        return FYDB_NO_MEMORY;
    size_t at = 0;
    for (bool more = true; more;) {
        uint64_t skipped = fy_read_varint(&streams[FY_FORMS]);
        uint64_t length = fy_read_varint(&streams[FY_FORMS]);
        more = length & 1;
        length >>= 1;
        fydb_slice bytes = length == chain->field_bytes
                               ? fy_read_bytes(&streams[FY_FIELDS], length)
                               : fy_read_bytes(&streams[FY_VALUES], length);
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

FY_INLINE fydb_status read_value(fy_chain *chain, fy_value_form form, fy_reader *streams)
{
    if (form == FY_FORM_PATCH)
        return apply_patch(chain, streams);
    fydb_slice bytes = fy_read_bytes(&streams[FY_VALUES], fy_read_varint(&streams[FY_FORMS]));
    if (form == FY_FORM_WHOLE) {
        chain->base = bytes;
        return FYDB_OK;
    }
    uint64_t prefix = fy_read_varint(&streams[FY_FORMS]);
    return apply_splice(chain, prefix, fy_read_varint(&streams[FY_FORMS]), bytes);
}

fydb_status fy_chain_next(fy_chain *chain, fydb_time at, fy_entry *entry)
{
    /* A local copy can stay in registers. */
    fy_reader streams[FY_STREAMS];
    memcpy(streams, chain->streams, sizeof streams);
    fydb_status status = FYDB_END;
    while (status == FYDB_END && fy_reader_left(&streams[FY_FORMS]) > 0) {
        uint8_t flags = fy_read8(&streams[FY_FORMS]);
        fy_kind kind = flags & FY_KIND_MASK;
        fy_until_form until_form = flags >> 2 & 3;
        fydb_time until = until_form == FY_UNTIL_PREVIOUS ? chain->time : FYDB_LATEST;
        uint64_t unit = fy_time_unit(flags >> 6);
        chain->time =
            (fydb_time)((uint64_t)chain->time - fy_read_varint(&streams[FY_TIMES]) * unit);
        if (until_form == FY_UNTIL_GIVEN)
            until = (fydb_time)((uint64_t)chain->time + fy_read_varint(&streams[FY_TIMES]) * unit);
        status = kind != FY_DELETED ? read_value(chain, flags >> 4 & 3, streams) : FYDB_OK;
        if (status != FYDB_OK || chain->time > at) {
            status = status == FYDB_OK ? FYDB_END : status;
            continue;
        }
        *entry = (fy_entry){chain->key, kind != FY_DELETED ? chain->base : (fydb_slice){0},
                            chain->time, until, kind};
        if (kind == FY_ERASED || !fy_kind_allows(kind, entry->value.size))
            status = FYDB_CORRUPT;
    }
    memcpy(chain->streams, streams, sizeof streams);
    bool failed = streams[FY_FORMS].failed || streams[FY_TIMES].failed ||
                  streams[FY_VALUES].failed || streams[FY_FIELDS].failed;
    return failed ? FYDB_CORRUPT : status;
}
