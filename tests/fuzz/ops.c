/* Any bytes as ops: in records after the last one, or after the manifest's administrative state. */
#include "engine/manifest.h"
#include "journal/format.h"
#include "tests/files/story.h"
#include "tests/fuzz/specimen.h"

#define ADMIN_SIZE_OFFSET (7 * sizeof(uint64_t))
#define ATTESTED_OFFSET (3 * sizeof(uint64_t))

static void add_to_manifest(sim_disk *disk, fydb_slice ops)
{
    sim_file *file = sim_media_find(&disk->media, FY_MANIFEST_NAME);
    size_t half = file->size / 2;
    uint64_t admin_bytes = fy_load64(file->cache + ADMIN_SIZE_OFFSET);
    size_t end = ADMIN_SIZE_OFFSET + sizeof admin_bytes + admin_bytes;
    sim_file_resize(&disk->media, file, 2 * (half + ops.size));
    memmove(file->cache + end + ops.size, file->cache + end, half - end);
    fy_store_bytes(file->cache + end, ops.data, ops.size);
    fy_store64(file->cache + ADMIN_SIZE_OFFSET, admin_bytes + ops.size);
    forge_manifest(file);
}

/* Each record is a byte of flags, a byte for its size, and its ops. */
static void add_to_journal(sim_disk *disk, fy_reader *input)
{
    sim_file *file = forge_find(disk, FY_JOURNAL_SUFFIX, 1);
    const sim_file *manifest = sim_media_find(&disk->media, FY_MANIFEST_NAME);
    fy_record record = {.sequence = fy_load64(manifest->cache + ATTESTED_OFFSET)};
    for (fydb_time time = STORY_START_NS + FY_SECOND_NS; fy_reader_left(input) > 0; time++) {
        uint8_t frame[FY_FRAME_HEADER_BYTES + FY_RECORD_OVERHEAD_BYTES + 256] = {0};
        uint8_t flags = fy_read8(input);
        size_t size = fy_read8(input);
        record.sequence += flags >= 0xf0 ? flags % 4 : 1;
        record.time = flags & 1 ? FY_UNTIMED : time;
        record.body = fy_read_bytes(input, FY_MIN(size, fy_reader_left(input)));
        uint8_t *records = frame + FY_FRAME_HEADER_BYTES;
        size_t records_bytes = (size_t)(fy_record_encode(records, &record) - records);
        fy_store32(frame, (uint32_t)records_bytes);
        sim_file_write(&disk->media, file, (fydb_slice){frame, fy_frame_bytes(records_bytes)},
                       file->size);
    }
    forge_journal(file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fy_reader input = fy_reader_of((fydb_slice){data, size});
    sim_disk *disk = specimen_take();
    if (fy_read8(&input) % 4 == 3)
        add_to_manifest(disk, fy_read_bytes(&input, fy_reader_left(&input)));
    else
        add_to_journal(disk, &input);
    specimen_examine(disk);
    return 0;
}
