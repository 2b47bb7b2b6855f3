/* Any bytes as the streams of a block, which the target compresses. The input is the size of a
 * field, its noisy columns, the count of keys and their bytes, and then each part after its size.
 */
#include "segments/block.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define PARTS (1 + FY_STREAMS)
#define RAW_BYTES (PARTS * 256)

/* Returns the size of the record. */
static size_t build_record(fy_reader *input, uint8_t *record, size_t room)
{
    uint8_t *value = record + FY_RECORD_HEADER_BYTES;
    uint8_t *to = fy_store_bytes(value, &(fy_block_times){0, 1000, 2000}, sizeof(fy_block_times));
    size_t field_bytes = fy_read8(input) % (FY_MAX_FIELD_BYTES + 2);
    uint64_t noise = fy_read_varint(input);
    to = fy_store_varint(to, fy_read8(input));
    to = fy_store_varint(to, fy_read_varint(input));
    to = fy_store_varint(fy_store_varint(to, field_bytes), noise);

    uint8_t raw[RAW_BYTES];
    size_t raw_bytes = 0;
    fydb_slice part = {0};
    for (size_t i = 0; i < PARTS; i++) {
        size_t size = fy_read8(input);
        part = fy_read_bytes(input, FY_MIN(size, fy_reader_left(input)));
        to = fy_store_varint(to, part.size);
        raw_bytes = (size_t)(fy_store_bytes(raw + raw_bytes, part.data, part.size) - raw);
    }
    size_t rows = field_bytes > 0 ? part.size / field_bytes : 0;
    size_t noisy = FY_MIN(rows * (size_t)__builtin_popcountll(noise), part.size);
    to = fy_store_bytes(to, raw + raw_bytes - noisy, noisy);
    to += ZSTD_compress(to, room - (size_t)(to - record), raw, raw_bytes - noisy, 1);
    fy_record_store_header(record, &(fy_entry){.value.size = (size_t)(to - value)});
    return (size_t)(to - record);
}

static void read_block(const fy_block *block)
{
    fy_buffer scratch = {0};
    for (size_t slot = 0; slot < block->key_count; slot++) {
        FY_ASSERT(fy_block_search(block, fy_block_key_at(block, slot)) <= block->key_count);
        fy_chain chain;
        fy_entry entry;
        fy_chain_start(&chain, block, slot, &scratch);
        while (fy_chain_next(&chain, slot % 2 == 0 ? FYDB_LATEST : 900, &entry) == FYDB_OK) {
            FY_ASSERT(entry.kind != FY_ERASED && fy_kind_allows(entry.kind, entry.value.size));
            /* Copying lets the sanitizer see every byte. */
            fy_free(entry.value.size > 0 ? fy_copy_string(entry.value.data, entry.value.size)
                                         : NULL);
        }
    }
    fy_buffer_free(&scratch);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static ZSTD_DCtx *context;
    if (context == NULL)
        context = ZSTD_createDCtx();
    uint8_t built[3 * RAW_BYTES];
    fy_reader input = fy_reader_of((fydb_slice){data, size});
    size_t record_bytes = build_record(&input, built, sizeof built);
    uint8_t *record = (uint8_t *)fy_copy_string((const char *)built, record_bytes);
    fy_segment segment = {.base = record, .dir = &(fy_dir){.path = "fuzz"}};
    fy_block *block;
    if (record != NULL && fy_block_decode(&segment, record, context, &block) == FYDB_OK) {
        read_block(block);
        fy_block_release(block);
    }
    fy_free(record);
    return 0;
}
