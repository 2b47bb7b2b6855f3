#include "engine/manifest.h"

#define MAGIC UINT64_C(0x696e616d42447946) /* "FyDBmani" */
#define FORMAT_VERSION 1
#define FIXED_WORDS 8
#define RUN_HEADER_BYTES (3 * FY_VARINT_MAX_BYTES)

static fydb_status encode_runs(fy_buffer *bytes, const fy_run_list *runs)
{
    size_t room = FY_VARINT_MAX_BYTES;
    for (size_t i = 0; i < runs->count; i++)
        room += RUN_HEADER_BYTES + runs->items[i]->count * sizeof(fy_segment_label);
    if (fy_buffer_reserve(bytes, room) != FYDB_OK)
        return FYDB_NO_MEMORY;
    uint8_t *to = fy_store_varint(fy_buffer_end(bytes), runs->count);
    for (size_t i = 0; i < runs->count; i++) {
        const fy_run *run = runs->items[i];
        to = fy_store_varint(fy_store_varint(to, run->start.record), run->start.slot);
        to = fy_store_varint(to, run->count);
        for (size_t file = 0; file < run->count; file++)
            to = fy_store_bytes(to, &run->files[file]->label, sizeof(fy_segment_label));
    }
    fy_buffer_end_at(bytes, to);
    return FYDB_OK;
}

static fydb_status encode(fy_buffer *bytes, uint64_t database, uint64_t attested,
                          const fy_checkpoint *checkpoint, const fy_layout *layout)
{
    const uint64_t fixed[FIXED_WORDS] = {MAGIC,
                                         FORMAT_VERSION,
                                         database,
                                         attested,
                                         checkpoint->next_journal,
                                         checkpoint->sequence,
                                         (uint64_t)checkpoint->time,
                                         checkpoint->admin.size};
    if (fy_buffer_append(bytes, (fydb_slice){fixed, sizeof fixed}) != FYDB_OK ||
        fy_buffer_append(bytes, fy_buffer_slice(&checkpoint->admin)) != FYDB_OK ||
        encode_runs(bytes, &layout->current) != FYDB_OK ||
        encode_runs(bytes, &layout->history) != FYDB_OK ||
        fy_buffer_reserve(bytes, bytes->size + 2 * sizeof(uint64_t)) != FYDB_OK)
        return FYDB_NO_MEMORY;
    fy_buffer_end_at(bytes,
                     fy_store64(fy_buffer_end(bytes), fy_checksum(fy_buffer_slice(bytes), 0)));
    /* Nothing can be read without a manifest, so salvage gets a second chance at it. */
    fy_buffer_end_at(bytes, fy_store_bytes(fy_buffer_end(bytes), bytes->data, bytes->size));
    return FYDB_OK;
}

fydb_status fy_manifest_write(const fy_dir *dir, uint64_t database, uint64_t attested,
                              const fy_checkpoint *checkpoint, const fy_layout *layout)
{
    fy_buffer bytes = {0};
    fydb_status status = encode(&bytes, database, attested, checkpoint, layout);
    if (status == FYDB_OK)
        status = fy_dir_sync(dir);
    if (status == FYDB_OK)
        status = fy_dir_replace(dir, FY_MANIFEST_NAME, fy_buffer_slice(&bytes));
    fy_buffer_free(&bytes);
    return status == FYDB_OK ? fy_dir_sync(dir) : status;
}

fydb_status fy_manifest_read(const fy_dir *dir, fy_buffer *bytes)
{
    fy_file file;
    fydb_status status = fy_file_open(dir, FY_MANIFEST_NAME, FY_OPEN_READ, &file);
    if (status == FYDB_OK)
        status = fy_file_read_all(&file, bytes);
    fy_file_close(&file);
    return status;
}

static bool is_whole(const uint8_t *copy, size_t size)
{
    return size >= 3 * sizeof(uint64_t) && fy_load64(copy) == MAGIC &&
           fy_load64(copy + size - sizeof(uint64_t)) ==
               fy_checksum((fydb_slice){copy, size - sizeof(uint64_t)}, 0);
}

fydb_status fy_manifest_decode(const fy_dir *dir, fydb_slice bytes, fy_manifest *manifest)
{
    const uint8_t *first = bytes.data;
    size_t size = bytes.size / 2;
    if (!is_whole(first, size))
        return FY_FAIL_DAMAGED(dir, FY_MANIFEST_NAME, 0, "it fails its checksum");
    if (bytes.size % 2 != 0 || memcmp(first, first + size, size) != 0)
        return FY_FAIL_DAMAGED(dir, FY_MANIFEST_NAME, size, "its second copy differs");

    fy_reader reader =
        fy_reader_of((fydb_slice){first + sizeof(uint64_t), size - 2 * sizeof(uint64_t)});
    uint64_t version = fy_read64(&reader);
    if (version != FORMAT_VERSION)
        return FY_FAIL_VERSION(dir, FY_MANIFEST_NAME, version, FORMAT_VERSION);
    manifest->database = fy_read64(&reader);
    manifest->attested = fy_read64(&reader);
    manifest->first_journal = fy_read64(&reader);
    manifest->sequence = fy_read64(&reader);
    manifest->time = (fydb_time)fy_read64(&reader);
    manifest->admin = fy_read_bytes(&reader, fy_read64(&reader));
    manifest->runs = fy_read_bytes(&reader, fy_reader_left(&reader));
    if (reader.failed || manifest->time == FYDB_LATEST)
        return FY_FAIL_DAMAGED(dir, FY_MANIFEST_NAME, 0, "it is malformed");
    return FYDB_OK;
}

typedef struct {
    const fy_dir *dir;
    uint64_t database;
    fy_cache *cache;
    _Atomic uint64_t *run_ids;
    fy_reader reader;
} run_opener;

static fydb_status open_run(run_opener *opener, bool of_history, fy_run **run)
{
    fy_key_place start = {.record = (uint32_t)fy_read_varint(&opener->reader)};
    start.slot = (uint32_t)fy_read_varint(&opener->reader);
    uint64_t count = fy_read_varint(&opener->reader);
    if (count == 0 || count > fy_reader_left(&opener->reader) / sizeof(fy_segment_label))
        return FY_FAIL_DAMAGED(opener->dir, FY_MANIFEST_NAME, 0, "a run is malformed");

    fy_segment_list files = {0};
    fydb_status status = FY_ARRAY_RESERVE(&files, count);
    while (status == FYDB_OK && files.count < count) {
        fy_segment_label label;
        memcpy(&label, fy_read_bytes(&opener->reader, sizeof label).data, sizeof label);
        fy_segment **file = &files.items[files.count++];
        status = fy_segment_open(opener->dir, opener->database, label, file);
        if (status == FYDB_OK && of_history && !(*file)->facts.packed)
            status = FY_FAIL_SEGMENT(*file, 0, "it is listed as history, and is not packed");
    }
    if (status == FYDB_OK)
        status = fy_run_create(++*opener->run_ids, files.items, count, start, opener->cache, run);
    fy_segment_list_free(&files);
    return status;
}

static fydb_status open_runs(run_opener *opener, bool of_history, fy_run_list *runs)
{
    fydb_status status = FYDB_OK;
    for (uint64_t left = fy_read_varint(&opener->reader); status == FYDB_OK && left > 0; left--) {
        status = FY_ARRAY_RESERVE(runs, 1);
        if (status == FYDB_OK)
            status = open_run(opener, of_history, &runs->items[runs->count]);
        runs->count += status == FYDB_OK;
    }
    return status;
}

fydb_status fy_manifest_open_runs(const fy_dir *dir, const fy_manifest *manifest, fy_cache *cache,
                                  _Atomic uint64_t *run_ids, fy_layout *layout)
{
    run_opener opener = {dir, manifest->database, cache, run_ids, fy_reader_of(manifest->runs)};
    fydb_status status = open_runs(&opener, false, &layout->current);
    return status == FYDB_OK ? open_runs(&opener, true, &layout->history) : status;
}
