#include "segments/block_builder.h"

#define BLOCK_BYTES (16 * FY_KIB)
#define MAX_BASE_BYTES (4 * FY_MIB)
#define KEY_AREA_BYTES (64 * FY_KIB)
/* Equal bytes that are worth ending a run of a patch for. */
#define PATCH_GAP_BYTES 4
#define MAX_PATCH_RUNS 64
#define VERSION_META_BYTES ((4 + 2 * MAX_PATCH_RUNS) * FY_VARINT_MAX_BYTES)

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

/* Writes nothing if a patch would be no shorter than half the value. */
static bool add_patch(fy_block_builder *builder, fydb_slice value)
{
    fydb_slice base = fy_buffer_slice(&builder->base);
    uint8_t *meta = fy_buffer_end(&builder->meta);
    uint8_t *literals = fy_buffer_end(&builder->literals);
    size_t cost = 0;
    size_t done = 0;
    size_t start = fy_slice_common_prefix(base, value);
    for (unsigned runs = 1;; runs++) {
        size_t end = end_of_run(base.data, value.data, start, value.size);
        size_t next =
            end + fy_slice_common_prefix(fy_slice_after(base, end), fy_slice_after(value, end));
        cost += end - start + 2;
        if (cost > value.size / 2 || runs > MAX_PATCH_RUNS)
            return false;
        meta = fy_store_varint(fy_store_varint(meta, start - done),
                               (end - start) << 1 | (next < value.size));
        literals = fy_store_bytes(literals, fy_slice_bytes(value) + start, end - start);
        if (next == value.size)
            break;
        done = end;
        start = next;
    }
    fy_buffer_end_at(&builder->meta, meta);
    fy_buffer_end_at(&builder->literals, literals);
    return true;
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
    uint8_t *meta = fy_store_varint(fy_buffer_end(&builder->meta), value.size);
    fy_buffer_end_at(&builder->meta,
                     splice ? fy_store_varint(fy_store_varint(meta, prefix), suffix) : meta);
    fy_buffer_end_at(&builder->literals,
                     fy_store_bytes(fy_buffer_end(&builder->literals), value.data, value.size));
    return splice ? FY_FORM_SPLICE : FY_FORM_WHOLE;
}

static fydb_status add_key(fy_block_builder *builder, const fy_entry *entry)
{
    size_t shared = 0;
    if (builder->keys.count > 0)
        shared = fy_slice_common_prefix(fy_buffer_slice(&builder->key), entry->key);
    else
        builder->times = (fy_block_times){FYDB_LATEST, FYDB_EARLIEST, FYDB_EARLIEST};
    fy_block_draft_key key = {entry->time, (uint32_t)shared, (uint32_t)(entry->key.size - shared),
                              (uint32_t)builder->meta.size, (uint32_t)builder->literals.size};
    builder->key_bytes += entry->key.size;
    builder->base.size = 0;
    if (FY_ARRAY_PUSH(&builder->keys, key) != FYDB_OK ||
        fy_buffer_append(&builder->suffixes, fy_slice_after(entry->key, shared)) != FYDB_OK)
        return FYDB_NO_MEMORY;
    return fy_buffer_set(&builder->key, entry->key);
}

fydb_status fy_block_builder_add(fy_block_builder *builder, const fy_entry *entry, bool same_key)
{
    same_key = same_key && builder->keys.count > 0;
    if ((!same_key && add_key(builder, entry) != FYDB_OK) ||
        fy_buffer_reserve(&builder->meta, VERSION_META_BYTES) != FYDB_OK ||
        fy_buffer_reserve(&builder->literals, entry->value.size) != FYDB_OK)
        return FYDB_NO_MEMORY;

    uint8_t *flags = fy_buffer_end(&builder->meta);
    uint8_t *meta = flags + 1;
    if (same_key)
        meta = fy_store_varint(meta, (uint64_t)builder->time - (uint64_t)entry->time);
    fy_until_form until = entry->until == FYDB_LATEST ? FY_UNTIL_NEVER : FY_UNTIL_GIVEN;
    if (same_key && entry->until == builder->time)
        until = FY_UNTIL_PREVIOUS;
    if (until == FY_UNTIL_GIVEN)
        meta = fy_store_varint(meta, (uint64_t)entry->until - (uint64_t)entry->time);
    fy_buffer_end_at(&builder->meta, meta);
    fy_value_form form = entry->kind != FY_DELETED ? add_value(builder, entry->value) : 0;
    *flags = (uint8_t)(entry->kind | until << 2 | form << 4);

    builder->time = entry->time;
    builder->times = (fy_block_times){FY_MIN(builder->times.min_time, entry->time),
                                      FY_MAX(builder->times.max_time, entry->time),
                                      FY_MAX(builder->times.max_until, entry->until)};
    if (entry->kind == FY_DELETED)
        return FYDB_OK;
    return fy_buffer_set(&builder->base,
                         entry->value.size <= MAX_BASE_BYTES ? entry->value : (fydb_slice){0});
}

bool fy_block_builder_is_full(const fy_block_builder *builder, bool same_key)
{
    size_t bytes = builder->suffixes.size + builder->meta.size + builder->literals.size;
    /* A large value stays open for its older versions, which are often small edits of it. */
    return bytes >= BLOCK_BYTES + (same_key ? 2 * builder->base.size : 0) ||
           builder->key_bytes >= KEY_AREA_BYTES;
}

/* Lays the three streams out in raw, and gives their sizes. */
static fydb_status join_streams(fy_block_builder *builder, size_t stream_bytes[3])
{
    size_t count = builder->keys.count;
    builder->raw.size = 0;
    fy_block_draft_key end = {.meta_start = (uint32_t)builder->meta.size,
                              .literal_start = (uint32_t)builder->literals.size};
    if (FY_ARRAY_PUSH(&builder->keys, end) != FYDB_OK ||
        fy_buffer_reserve(&builder->raw, count * 5 * FY_VARINT_MAX_BYTES + builder->suffixes.size +
                                             builder->meta.size + builder->literals.size) !=
            FYDB_OK)
        return FYDB_NO_MEMORY;
    const fy_block_draft_key *keys = builder->keys.items;
    uint8_t *to = builder->raw.data;
    const uint8_t *suffix = builder->suffixes.data;
    for (size_t i = 0; i < count; suffix += keys[i++].suffix_size) {
        uint8_t age[FY_VARINT_MAX_BYTES];
        uint8_t *age_end =
            fy_store_varint(age, (uint64_t)builder->times.max_time - (uint64_t)keys[i].time);
        to = fy_store_sized(fy_store_varint(to, keys[i].shared),
                            (fydb_slice){suffix, keys[i].suffix_size});
        to = fy_store_varint(to,
                             keys[i + 1].meta_start - keys[i].meta_start + (size_t)(age_end - age));
        to = fy_store_varint(to, keys[i + 1].literal_start - keys[i].literal_start);
    }
    stream_bytes[0] = (size_t)(to - builder->raw.data);
    for (size_t i = 0; i < count; i++) {
        const uint8_t *meta = builder->meta.data + keys[i].meta_start;
        *to++ = *meta;
        to = fy_store_varint(to, (uint64_t)builder->times.max_time - (uint64_t)keys[i].time);
        to = fy_store_bytes(to, meta + 1, keys[i + 1].meta_start - keys[i].meta_start - 1);
    }
    stream_bytes[1] = (size_t)(to - builder->raw.data) - stream_bytes[0];
    stream_bytes[2] = builder->literals.size;
    fy_buffer_end_at(&builder->raw, fy_store_bytes(to, builder->literals.data, stream_bytes[2]));
    return FYDB_OK;
}

fydb_status fy_block_builder_finish(fy_block_builder *builder, int zstd_level, fy_entry *record)
{
    size_t key_count = builder->keys.count;
    size_t stream_bytes[3];
    if (builder->context == NULL && (builder->context = ZSTD_createCCtx()) == NULL)
        return FY_FAIL_MEMORY();
    if (join_streams(builder, stream_bytes) != FYDB_OK)
        return FYDB_NO_MEMORY;
    size_t room = ZSTD_compressBound(builder->raw.size);
    builder->packed.size = 0;
    if (fy_buffer_reserve(&builder->packed,
                          sizeof builder->times + 5 * FY_VARINT_MAX_BYTES + room) != FYDB_OK)
        return FYDB_NO_MEMORY;

    uint8_t *to = fy_store_bytes(builder->packed.data, &builder->times, sizeof builder->times);
    to = fy_store_varint(fy_store_varint(to, key_count), builder->key_bytes);
    for (size_t i = 0; i < FY_COUNT(stream_bytes); i++)
        to = fy_store_varint(to, stream_bytes[i]);
    size_t size = ZSTD_compressCCtx(builder->context, to, room, builder->raw.data,
                                    builder->raw.size, zstd_level);
    if (ZSTD_isError(size))
        return FY_FAIL(FYDB_NO_MEMORY, "cannot compress: %s", ZSTD_getErrorName(size));
    fy_buffer_end_at(&builder->packed, to + size);
    *record = (fy_entry){.key = fy_buffer_slice(&builder->key),
                         .value = fy_buffer_slice(&builder->packed),
                         .time = builder->time};
    builder->keys.count = builder->key_bytes = 0;
    builder->suffixes.size = builder->meta.size = builder->literals.size = 0;
    return FYDB_OK;
}

void fy_block_builder_free(fy_block_builder *builder)
{
    fy_buffer *buffers[] = {&builder->suffixes, &builder->meta, &builder->literals, &builder->key,
                            &builder->base,     &builder->raw,  &builder->packed};
    for (size_t i = 0; i < FY_COUNT(buffers); i++)
        fy_buffer_free(buffers[i]);
    fy_free(builder->keys.items);
    ZSTD_freeCCtx(builder->context);
    *builder = (fy_block_builder){0};
}
