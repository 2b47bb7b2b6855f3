#include "segments/block_builder.h"

#define QUICK_BLOCK_BYTES (4 * FY_KIB)
#define DENSE_BLOCK_BYTES (24 * FY_KIB)
#define QUICK_LEVEL (-1)
#define DENSE_LEVEL 3
#define MAX_BASE_BYTES (4 * FY_MIB)
#define KEY_AREA_BYTES (64 * FY_KIB)
/* Equal bytes that are worth ending a run of a patch for. */
#define PATCH_GAP_BYTES 4
#define MAX_PATCH_RUNS 64
#define FORM_BYTES ((4 + 2 * MAX_PATCH_RUNS) * FY_VARINT_MAX_BYTES)
/* A column of the fields is noise if so many rows of it have so many different bytes. */
#define NOISE_ROWS 128
#define NOISE_VALUES 85

/* Where a run of differing bytes that starts at at ends. */
static size_t end_of_run(const uint8_t *old, const uint8_t *new, size_t at, size_t size)
{
    for (; at + PATCH_GAP_BYTES <= size; at++) {
        uint32_t difference = fy_load32(old + at) ^ fy_load32(new + at);
        if (difference == 0)
            return at;
        at += (size_t)(31 - __builtin_clz(difference)) / 8;
    }
    return size;
}

FY_INLINE void add_number(fy_buffer *stream, uint64_t number)
{
    fy_buffer_end_at(stream, fy_store_varint(fy_buffer_end(stream), number));
}

FY_INLINE void add_bytes(fy_buffer *stream, const uint8_t *bytes, size_t size)
{
    fy_buffer_end_at(stream, fy_store_bytes(fy_buffer_end(stream), bytes, size));
}

static void vote(fy_block_builder *builder, size_t run_bytes)
{
    if (builder->votes == 0)
        builder->voted_bytes = run_bytes;
    builder->votes += builder->voted_bytes == run_bytes ? 1 : (size_t)-1;
}

/* Writes nothing if a patch would be no shorter than half the value. */
static bool add_patch(fy_block_builder *builder, fydb_slice value)
{
    fy_buffer *streams = builder->streams;
    const size_t sizes[] = {streams[FY_FORMS].size, streams[FY_VALUES].size,
                            streams[FY_FIELDS].size};
    fydb_slice base = fy_buffer_slice(&builder->base);
    size_t cost = 0;
    size_t done = 0;
    size_t next = fy_slice_common_prefix(base, value);
    for (unsigned runs = 0; runs < MAX_PATCH_RUNS && cost <= value.size / 2; runs++) {
        size_t start = next;
        size_t end = end_of_run(base.data, value.data, start, value.size);
        next = end + fy_slice_common_prefix(fy_slice_after(base, end), fy_slice_after(value, end));
        /* A field whose edge happens to be unchanged is still written as that field. */
        if (builder->field_start >= done && builder->field_start <= start &&
            builder->field_end >= end && builder->field_end <= next &&
            builder->field_end - builder->field_start < end - start + PATCH_GAP_BYTES) {
            start = builder->field_start;
            end = builder->field_end;
        }
        vote(builder, end - start);
        bool is_field = end - start == builder->field_bytes;
        if (is_field) {
            builder->field_start = start;
            builder->field_end = end;
        }
        add_number(&streams[FY_FORMS], start - done);
        add_number(&streams[FY_FORMS], (end - start) << 1 | (next < value.size));
        add_bytes(&streams[is_field ? FY_FIELDS : FY_VALUES], fy_slice_bytes(value) + start,
                  end - start);
        cost += end - start + 2;
        done = end;
        if (next == value.size && cost <= value.size / 2)
            return true;
    }
    streams[FY_FORMS].size = sizes[0];
    streams[FY_VALUES].size = sizes[1];
    streams[FY_FIELDS].size = sizes[2];
    return false;
}

static fy_value_form add_value(fy_block_builder *builder, fydb_slice value)
{
    fydb_slice base = fy_buffer_slice(&builder->base);
    if (base.size == value.size && value.size > 0 && add_patch(builder, value))
        return FY_FORM_PATCH;

    size_t prefix = fy_slice_common_prefix(base, value);
    size_t suffix = 0;
    while (prefix + suffix < FY_MIN(base.size, value.size) &&
           fy_slice_bytes(base)[base.size - 1 - suffix] ==
               fy_slice_bytes(value)[value.size - 1 - suffix])
        suffix++;
    bool splice = prefix + suffix > 2 * PATCH_GAP_BYTES;
    if (splice)
        value = (fydb_slice){fy_slice_bytes(value) + prefix, value.size - prefix - suffix};
    add_number(&builder->streams[FY_FORMS], value.size);
    add_bytes(&builder->streams[FY_VALUES], value.data, value.size);
    if (!splice)
        return FY_FORM_WHOLE;
    add_number(&builder->streams[FY_FORMS], prefix);
    add_number(&builder->streams[FY_FORMS], suffix);
    return FY_FORM_SPLICE;
}

static fydb_status add_draft_key(fy_block_builder *builder, fy_block_draft_key key)
{
    for (size_t i = 0; i < FY_STREAMS; i++)
        key.starts[i] = (uint32_t)builder->streams[i].size;
    return FY_ARRAY_PUSH(&builder->keys, key);
}

static fydb_status add_key(fy_block_builder *builder, const fy_entry *entry)
{
    size_t shared = 0;
    if (builder->keys.count > 0)
        shared = fy_slice_common_prefix(fy_buffer_slice(&builder->key), entry->key);
    else
        builder->times = (fy_block_times){FYDB_LATEST, FYDB_EARLIEST, FYDB_EARLIEST};
    builder->key_bytes += entry->key.size;
    builder->base.size = 0;
    builder->time = entry->time;
    fy_block_draft_key key = {.time = entry->time,
                              .shared = (uint32_t)shared,
                              .suffix_size = (uint32_t)(entry->key.size - shared)};
    if (add_draft_key(builder, key) != FYDB_OK ||
        fy_buffer_append(&builder->suffixes, fy_slice_after(entry->key, shared)) != FYDB_OK)
        return FYDB_NO_MEMORY;
    return fy_buffer_set(&builder->key, entry->key);
}

fydb_status fy_block_builder_add(fy_block_builder *builder, const fy_entry *entry, bool same_key)
{
    fy_buffer *streams = builder->streams;
    same_key = same_key && builder->keys.count > 0;
    if ((!same_key && add_key(builder, entry) != FYDB_OK) ||
        fy_buffer_reserve(&streams[FY_FORMS], FORM_BYTES) != FYDB_OK ||
        fy_buffer_reserve(&streams[FY_TIMES], 2 * FY_VARINT_MAX_BYTES) != FYDB_OK ||
        fy_buffer_reserve(&streams[FY_VALUES], entry->value.size) != FYDB_OK ||
        fy_buffer_reserve(&streams[FY_FIELDS], (size_t)MAX_PATCH_RUNS * FY_MAX_FIELD_BYTES) !=
            FYDB_OK)
        return FYDB_NO_MEMORY;

    fy_until_form until = entry->until == FYDB_LATEST ? FY_UNTIL_NEVER : FY_UNTIL_GIVEN;
    if (same_key && entry->until == builder->time)
        until = FY_UNTIL_PREVIOUS;
    uint64_t age = (uint64_t)builder->time - (uint64_t)entry->time;
    uint64_t life = until == FY_UNTIL_GIVEN ? (uint64_t)entry->until - (uint64_t)entry->time : 0;
    unsigned unit = 0;
    for (; unit < 3 && age % 1000 == 0 && life % 1000 == 0; unit++) {
        age /= 1000;
        life /= 1000;
    }
    add_number(&streams[FY_TIMES], age);
    if (until == FY_UNTIL_GIVEN)
        add_number(&streams[FY_TIMES], life);
    uint8_t *flags = &streams[FY_FORMS].data[streams[FY_FORMS].size++];
    fy_value_form form = entry->kind != FY_DELETED ? add_value(builder, entry->value) : 0;
    *flags = (uint8_t)(entry->kind | until << 2 | form << 4 | unit << 6);

    builder->time = entry->time;
    builder->times = (fy_block_times){FY_MIN(builder->times.min_time, entry->time),
                                      FY_MAX(builder->times.max_time, entry->time),
                                      FY_MAX(builder->times.max_until, entry->until)};
    if (entry->kind == FY_DELETED)
        return FYDB_OK;
    return fy_buffer_set(&builder->base,
                         entry->value.size <= MAX_BASE_BYTES ? entry->value : (fydb_slice){0});
}

static size_t stream_bytes(const fy_block_builder *builder)
{
    size_t bytes = builder->suffixes.size;
    for (size_t i = 0; i < FY_STREAMS; i++)
        bytes += builder->streams[i].size;
    return bytes;
}

bool fy_block_builder_is_full(const fy_block_builder *builder, fy_packing packing, bool same_key)
{
    size_t limit = packing == FY_DENSE ? DENSE_BLOCK_BYTES : QUICK_BLOCK_BYTES;
    /* A block stays open a while for a key's older versions, which are often small edits. */
    if (same_key)
        limit += limit / 8 + 2 * builder->base.size;
    return stream_bytes(builder) >= limit || builder->key_bytes >= KEY_AREA_BYTES;
}

static uint8_t *store_directory(const fy_block_builder *builder, size_t key_count, uint8_t *to)
{
    const fy_block_draft_key *keys = builder->keys.items;
    const uint8_t *suffix = builder->suffixes.data;
    for (size_t i = 0; i < key_count; suffix += keys[i++].suffix_size) {
        to = fy_store_varint(to, keys[i].shared);
        to = fy_store_sized(to, (fydb_slice){suffix, keys[i].suffix_size});
        for (size_t stream = 0; stream < FY_STREAMS; stream++)
            to = fy_store_varint(to, keys[i + 1].starts[stream] - keys[i].starts[stream]);
        to = fy_store_varint(to, (uint64_t)builder->times.max_time - (uint64_t)keys[i].time);
    }
    return to;
}

/* A bit for each column of the fields that looks random. */
static uint64_t find_noise(const fy_block_builder *builder)
{
    const fy_buffer *fields = &builder->streams[FY_FIELDS];
    size_t width = builder->field_bytes;
    uint64_t noise = 0;
    for (size_t column = 0; column < width && fields->size >= NOISE_ROWS * width; column++) {
        bool seen[256] = {false};
        size_t values = 0;
        for (size_t row = 0; row < NOISE_ROWS; row++) {
            values += !seen[fields->data[row * width + column]];
            seen[fields->data[row * width + column]] = true;
        }
        noise |= (uint64_t)(values >= NOISE_VALUES) << column;
    }
    return noise;
}

/* Stores, row by row, the bytes of the fields whose columns have a bit. */
static uint8_t *store_columns(const fy_block_builder *builder, uint64_t columns, uint8_t *to)
{
    const fy_buffer *fields = &builder->streams[FY_FIELDS];
    for (size_t row = 0; row < fields->size; row += builder->field_bytes)
        for (uint64_t left = columns; left != 0; left &= left - 1)
            *to++ = fields->data[row + (size_t)__builtin_ctzll(left)];
    return to;
}

/* Each part of a dense block ends a zstd block, and so gets entropy tables of its own. */
static fydb_status compress(fy_block_builder *builder, fy_packing packing, const size_t *part_ends)
{
    if (builder->context == NULL && (builder->context = ZSTD_createCCtx()) == NULL)
        return FY_FAIL_MEMORY();
    ZSTD_outBuffer out = {builder->packed.data, builder->packed.capacity, builder->packed.size};
    ZSTD_inBuffer in = {builder->raw.data, 0, 0};
    ZSTD_CCtx_setParameter(builder->context, ZSTD_c_compressionLevel,
                           packing == FY_DENSE ? DENSE_LEVEL : QUICK_LEVEL);
    size_t left = ZSTD_CCtx_setPledgedSrcSize(builder->context, part_ends[FY_STREAMS]);
    for (size_t part = packing == FY_DENSE ? 0 : FY_STREAMS; left == 0 && part <= FY_STREAMS;
         part++) {
        in.size = part_ends[part];
        left = ZSTD_compressStream2(builder->context, &out, &in,
                                    part < FY_STREAMS ? ZSTD_e_flush : ZSTD_e_end);
    }
    builder->packed.size = out.pos;
    return left == 0 ? FYDB_OK
                     : FY_FAIL(FYDB_NO_MEMORY, "cannot compress: %s", ZSTD_getErrorName(left));
}

static void start_next_block(fy_block_builder *builder)
{
    builder->keys.count = builder->key_bytes = builder->suffixes.size = 0;
    for (size_t i = 0; i < FY_STREAMS; i++)
        builder->streams[i].size = 0;
    if (builder->field_bytes != builder->voted_bytes)
        builder->field_start = builder->field_end = 0;
    builder->field_bytes = builder->voted_bytes <= FY_MAX_FIELD_BYTES ? builder->voted_bytes : 0;
    builder->votes = 0;
}

fydb_status fy_block_builder_finish(fy_block_builder *builder, fy_packing packing, fy_entry *record)
{
    size_t key_count = builder->keys.count;
    size_t room = stream_bytes(builder) + key_count * (3 + FY_STREAMS) * FY_VARINT_MAX_BYTES;
    builder->raw.size = builder->packed.size = 0;
    if (add_draft_key(builder, (fy_block_draft_key){0}) != FYDB_OK ||
        fy_buffer_reserve(&builder->raw, room) != FYDB_OK ||
        fy_buffer_reserve(&builder->packed, ZSTD_compressBound(room) + FY_KIB) != FYDB_OK)
        return FYDB_NO_MEMORY;

    uint64_t noise = packing == FY_DENSE ? find_noise(builder) : 0;
    uint8_t *raw = store_directory(builder, key_count, builder->raw.data);
    size_t part_ends[1 + FY_STREAMS] = {(size_t)(raw - builder->raw.data)};
    uint8_t *to = fy_store_bytes(builder->packed.data, &builder->times, sizeof builder->times);
    to = fy_store_varint(fy_store_varint(to, key_count), builder->key_bytes);
    to = fy_store_varint(fy_store_varint(to, builder->field_bytes), noise);
    to = fy_store_varint(to, part_ends[0]);
    for (size_t i = 0; i < FY_STREAMS; i++) {
        const fy_buffer *stream = &builder->streams[i];
        to = fy_store_varint(to, stream->size);
        raw = i == FY_FIELDS && noise != 0
                  ? store_columns(builder, fy_field_columns(builder->field_bytes) & ~noise, raw)
                  : fy_store_bytes(raw, stream->data, stream->size);
        part_ends[1 + i] = (size_t)(raw - builder->raw.data);
    }
    fy_buffer_end_at(&builder->packed, noise != 0 ? store_columns(builder, noise, to) : to);
    fydb_status status = compress(builder, packing, part_ends);
    *record = (fy_entry){.key = fy_buffer_slice(&builder->key),
                         .value = fy_buffer_slice(&builder->packed),
                         .time = builder->time};
    start_next_block(builder);
    return status;
}

void fy_block_builder_free(fy_block_builder *builder)
{
    fy_buffer *buffers[] = {&builder->suffixes, &builder->key, &builder->base, &builder->raw,
                            &builder->packed};
    for (size_t i = 0; i < FY_COUNT(buffers); i++)
        fy_buffer_free(buffers[i]);
    for (size_t i = 0; i < FY_STREAMS; i++)
        fy_buffer_free(&builder->streams[i]);
    fy_free(builder->keys.items);
    ZSTD_freeCCtx(builder->context);
    *builder = (fy_block_builder){0};
}
