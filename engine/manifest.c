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
        fy_buffer_reserve(bytes, bytes->size + 2 * (FY_PAGE_BYTES + sizeof(uint64_t))) != FYDB_OK)
        return FYDB_NO_MEMORY;
    /* No sector holds a part of both copies. */
    while ((bytes->size + sizeof(uint64_t)) % FY_PAGE_BYTES != 0)
        bytes->data[bytes->size++] = 0;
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

static fydb_status decode_copy(const fy_dir *dir, const uint8_t *first, size_t size,
                               fy_manifest *manifest)
{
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

fydb_status fy_manifest_decode(const fy_dir *dir, fydb_slice bytes, fy_manifest *manifest)
{
    const uint8_t *first = bytes.data;
    size_t size = bytes.size / 2;
    if (!is_whole(first, size))
        return FY_FAIL_DAMAGED(dir, FY_MANIFEST_NAME, 0, "it fails its checksum");
    if (bytes.size % 2 != 0 || memcmp(first, first + size, size) != 0)
        return FY_FAIL_DAMAGED(dir, FY_MANIFEST_NAME, size, "its second copy differs");
    return decode_copy(dir, first, size, manifest);
}

fydb_status fy_manifest_decode_either(const fy_dir *dir, fydb_slice bytes, fy_manifest *manifest)
{
    const uint8_t *start = bytes.data;
    /* In a file that was cut short, the second copy no longer starts in the middle. */
    for (size_t at = 0; at <= bytes.size; at++) {
        size_t left = bytes.size - at;
        if (left >= sizeof(uint64_t) && at != bytes.size / 2 && fy_load64(start + at) != MAGIC)
            continue;
        if (is_whole(start, at))
            return decode_copy(dir, start, at, manifest);
        if (is_whole(start + at, left))
            return decode_copy(dir, start + at, left, manifest);
    }
    return FY_FAIL_DAMAGED(dir, FY_MANIFEST_NAME, 0, "neither of its copies is whole");
}

fydb_status fy_manifest_visit_runs(const fy_dir *dir, const fy_manifest *manifest,
                                   fydb_status (*visit)(void *context, const fy_listed_run *run),
                                   void *context)
{
    fy_reader reader = fy_reader_of(manifest->runs);
    fydb_status status = FYDB_OK;
    for (int of_history = 0; status == FYDB_OK && of_history <= 1; of_history++) {
        for (uint64_t left = fy_read_varint(&reader); status == FYDB_OK && left > 0; left--) {
            fy_listed_run run = {.of_history = of_history};
            run.start.record = (uint32_t)fy_read_varint(&reader);
            run.start.slot = (uint32_t)fy_read_varint(&reader);
            run.count = fy_read_varint(&reader);
            if (run.count == 0 || run.count > fy_reader_left(&reader) / sizeof(fy_segment_label))
                return FY_FAIL_DAMAGED(dir, FY_MANIFEST_NAME, 0, "a run is malformed");
            run.labels = fy_read_bytes(&reader, run.count * sizeof(fy_segment_label)).data;
            status = visit(context, &run);
        }
    }
    while (fy_reader_left(&reader) > 0 && *reader.at == 0)
        reader.at++;
    if (status == FYDB_OK && (reader.failed || fy_reader_left(&reader) > 0))
        return FY_FAIL_DAMAGED(dir, FY_MANIFEST_NAME, 0, "its list of runs is malformed");
    return status;
}

fydb_status fy_manifest_open_file(const fy_dir *dir, uint64_t database, const fy_listed_run *run,
                                  size_t file, fy_segment **segment)
{
    fydb_status status = fy_segment_open(dir, database, fy_listed_label(run, file), segment);
    if (status == FYDB_OK && run->of_history && !(*segment)->facts.packed) {
        status = FY_FAIL_SEGMENT(*segment, 0, "it is listed as history, and is not packed");
        fy_segment_release(*segment);
        *segment = NULL;
    }
    return status;
}

typedef struct {
    const fy_dir *dir;
    uint64_t database;
    fy_cache *cache;
    _Atomic uint64_t *run_ids;
    fy_layout *layout;
} run_opener;

static fydb_status open_run(void *context, const fy_listed_run *run)
{
    const run_opener *opener = context;
    fy_run_list *runs = run->of_history ? &opener->layout->history : &opener->layout->current;
    fy_segment_list files = {0};
    fydb_status status = FY_ARRAY_RESERVE(runs, 1);
    if (status == FYDB_OK)
        status = FY_ARRAY_RESERVE(&files, run->count);
    for (; status == FYDB_OK && files.count < run->count; files.count++)
        status = fy_manifest_open_file(opener->dir, opener->database, run, files.count,
                                       &files.items[files.count]);
    if (status == FYDB_OK)
        status = fy_run_create(++*opener->run_ids, files.items, files.count, run->start,
                               opener->cache, &runs->items[runs->count]);
    runs->count += status == FYDB_OK;
    fy_segment_list_free(&files);
    return status;
}

fydb_status fy_manifest_open_runs(const fy_dir *dir, const fy_manifest *manifest, fy_cache *cache,
                                  _Atomic uint64_t *run_ids, fy_layout *layout)
{
    run_opener opener = {dir, manifest->database, cache, run_ids, layout};
    return fy_manifest_visit_runs(dir, manifest, open_run, &opener);
}
