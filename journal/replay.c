#include "journal/replay.h"

#include "base/hash.h"
#include "base/sort.h"

#include <inttypes.h>
#include <stdlib.h>

#define WINDOW_BYTES FY_MIB

/* Read with system calls, since a writer may truncate the file under a mapping. */
typedef struct {
    const fy_replayed_file *from;
    uint64_t offset;
    fy_buffer bytes;
} file_window;

/* Gives NULL if the file ends first. */
static fydb_status look_at(file_window *window, uint64_t offset, size_t size, const uint8_t **bytes)
{
    *bytes = NULL;
    if (offset + size > window->from->size)
        return FYDB_OK;
    if (offset < window->offset || offset + size > window->offset + window->bytes.size) {
        size_t wanted = FY_MIN(FY_MAX(size, WINDOW_BYTES), window->from->size - offset);
        window->offset = offset;
        fydb_status status = fy_file_read(&window->from->file, offset, wanted, &window->bytes);
        if (status != FYDB_OK || window->bytes.size < size)
            return status;
    }
    *bytes = window->bytes.data + (offset - window->offset);
    return FYDB_OK;
}

typedef struct {
    uint64_t after;
    FY_ARRAY(uint64_t) numbers;
    fydb_status status;
} journal_list;

static bool list_journal(void *context, const char *name)
{
    journal_list *list = context;
    uint64_t number;
    if (fy_file_name_parse(name, FY_JOURNAL_SUFFIX, &number) && number > list->after)
        list->status = FY_ARRAY_PUSH(&list->numbers, number);
    return list->status == FYDB_OK;
}

static fydb_status open_file(fy_replay *replay, uint64_t number)
{
    fy_replayed_file opened = {.end = {.database = replay->database, .number = number}};
    fy_file_name name = fy_journal_name(number);
    fydb_status status =
        number == replay->first_number
            ? fy_file_open_needed(replay->dir, name.text, replay->mode, &opened.file)
            : fy_file_open(replay->dir, name.text, replay->mode, &opened.file);
    /* A writer has removed it since it was listed. If it is needed, the chain will fall short. */
    if (status == FYDB_NOT_FOUND)
        return FYDB_OK;
    if (status == FYDB_OK)
        status = fy_file_size(&opened.file, &opened.size);
    if (status == FYDB_OK)
        status = FY_ARRAY_PUSH(&replay->files, opened);
    if (status != FYDB_OK)
        fy_file_close(&opened.file);
    return status;
}

fydb_status fy_replay_open(fy_replay *replay)
{
    journal_list list = {.after = replay->first_number};
    fydb_status status = open_file(replay, replay->first_number);
    if (status == FYDB_OK)
        status = fy_dir_list(replay->dir, list_journal, &list);
    if (status == FYDB_OK)
        status = list.status;
    if (list.numbers.count > 1)
        qsort(list.numbers.items, list.numbers.count, sizeof(uint64_t), fy_compare_numbers);
    for (size_t i = 0; status == FYDB_OK && i < list.numbers.count; i++)
        status = open_file(replay, list.numbers.items[i]);
    fy_free(list.numbers.items);
    return status;
}

static fydb_status apply_records(fy_replay *replay, const fy_replayed_file *from,
                                 fydb_slice records)
{
    fydb_status status = FYDB_OK;
    fy_reader reader = fy_reader_of(records);
    while (status == FYDB_OK && fy_reader_left(&reader) > 0 && replay->sequence < replay->limit) {
        fy_record record;
        fy_record_decode(&reader, &record);
        if (reader.failed || record.sequence > replay->sequence + 1)
            status = FYDB_CORRUPT;
        else if (record.sequence > replay->sequence)
            status = replay->apply(replay->context, from->end.number, &record);
        if (status == FYDB_OK)
            replay->sequence = FY_MAX(replay->sequence, record.sequence);
    }
    if (status == FYDB_CORRUPT)
        return FY_FAIL_DAMAGED(replay->dir, from->file.name.text, from->end.offset,
                               "a record is malformed or out of order");
    return status;
}

/* FYDB_END where the chain breaks. */
static fydb_status read_frame(fy_replay *replay, fy_replayed_file *from, file_window *window)
{
    fy_frame frame;
    const uint8_t *bytes;
    fydb_status status = look_at(window, from->end.offset, FY_FRAME_HEADER_BYTES, &bytes);
    if (bytes == NULL || !fy_frame_decode(bytes, &from->end, &frame))
        return status == FYDB_OK ? FYDB_END : status;
    status = look_at(window, from->end.offset, fy_frame_bytes(frame.records_bytes), &bytes);
    if (bytes == NULL)
        return status == FYDB_OK ? FYDB_END : status;
    fydb_slice records = {bytes + FY_FRAME_HEADER_BYTES, frame.records_bytes};
    if (fy_checksum(records, from->end.chain) != frame.checksum)
        return FYDB_END;

    uint64_t before = replay->sequence;
    replay->attested = FY_MAX(replay->attested, frame.durable);
    status = apply_records(replay, from, records);
    from->end.offset += fy_frame_bytes(frame.records_bytes);
    from->end.chain = frame.checksum;
    /* A record passed over says nothing of its frame: the segments may be all that holds it. */
    if (replay->sequence > before && replay->sequence <= replay->attested)
        from->synced_end = from->end.offset;
    return status;
}

static fydb_status read_chain(fy_replay *replay, size_t position, file_window *window)
{
    fy_replayed_file *from = &replay->files.items[position];
    const uint8_t *header;
    fydb_status status = look_at(window, 0, FY_JOURNAL_HEADER_BYTES, &header);
    if (header != NULL)
        status = fy_journal_header_decode(
            &from->file, (fydb_slice){header, FY_JOURNAL_HEADER_BYTES}, &from->end);
    if (header == NULL || status != FYDB_OK)
        return status == FYDB_END ? FYDB_OK : status;
    if (position != replay->chained || from->end.number != replay->first_number + position ||
        (position > 0 && from->end.chain != replay->end.chain))
        return FYDB_OK;

    from->end.offset = FY_JOURNAL_HEADER_BYTES;
    while (status == FYDB_OK && replay->sequence < replay->limit)
        status = read_frame(replay, from, window);
    replay->chained++;
    replay->end = from->end;
    return status == FYDB_END ? FYDB_OK : status;
}

/* Frames beyond the break cannot be used, but they still tell what had been synced. */
static fydb_status read_testimony(fy_replay *replay, const fy_replayed_file *from,
                                  file_window *window)
{
    for (fy_journal_place place = from->end;; place.offset += FY_FRAME_ALIGNMENT) {
        fy_frame frame;
        const uint8_t *header;
        fydb_status status = look_at(window, place.offset, FY_FRAME_HEADER_BYTES, &header);
        if (header == NULL)
            return status;
        if (fy_load32(header) != 0 && fy_frame_decode(header, &place, &frame))
            replay->attested = FY_MAX(replay->attested, frame.durable);
    }
}

static fydb_status report_loss(const fy_replay *replay, uint64_t expected)
{
    const fy_replayed_file *files = replay->files.items;
    const fy_replayed_file *last = &files[FY_MAX(replay->chained, 1) - 1];
    fy_file_name next = fy_journal_name(replay->first_number + replay->chained);
    fy_error_set("synced records %" PRIu64 " to %" PRIu64 " cannot be read", replay->sequence + 1,
                 expected);
    if (replay->chained == 0)
        fy_error_wrap("%s/%s is damaged at offset 0", replay->dir->path, next.text);
    else
        fy_error_wrap("%s/%s is damaged or cut short at offset %" PRIu64
                      ", or %s is missing or damaged at offset 0",
                      replay->dir->path, last->file.name.text, last->end.offset, next.text);
    return FYDB_CORRUPT;
}

fydb_status fy_replay_run(fy_replay *replay)
{
    bool limited = replay->limit != UINT64_MAX;
    file_window window = {0};
    fydb_status status = FYDB_OK;
    replay->end = replay->files.items[0].end;
    for (size_t i = 0; status == FYDB_OK && i < replay->files.count; i++) {
        window = (file_window){
            &replay->files.items[i], 0, {window.bytes.data, 0, window.bytes.capacity}};
        status = read_chain(replay, i, &window);
        if (status == FYDB_OK && !limited)
            status = read_testimony(replay, window.from, &window);
    }
    fy_buffer_free(&window.bytes);
    uint64_t expected = limited ? replay->limit : replay->attested;
    return status == FYDB_OK && replay->sequence < expected ? report_loss(replay, expected)
                                                            : status;
}

/* After a failed sync the cache may hold bytes that it will never write, and a second sync would
 * succeed. Writing them again makes them count. */
static fydb_status make_durable(const fy_replayed_file *from)
{
    if (from->synced_end == from->size)
        return FYDB_OK;
    fy_buffer bytes = {0};
    fydb_status status = FYDB_OK;
    for (uint64_t at = from->synced_end; status == FYDB_OK && at < from->end.offset;
         at += WINDOW_BYTES) {
        status = fy_file_read(&from->file, at, FY_MIN(WINDOW_BYTES, from->end.offset - at), &bytes);
        if (status == FYDB_OK)
            status = fy_file_write(&from->file, fy_buffer_slice(&bytes), at);
    }
    fy_buffer_free(&bytes);
    if (status == FYDB_OK)
        status = fy_file_truncate(&from->file, from->end.offset);
    return status == FYDB_OK ? fy_file_sync(&from->file) : status;
}

/* The manifest may name a journal whose header never reached the disk. */
static fydb_status restart_first(fy_replay *replay)
{
    const fy_file *file = &replay->files.items[0].file;
    uint8_t header[FY_JOURNAL_HEADER_BYTES];
    /* A new chain, which no frame or journal left from the old one can join. */
    replay->end.chain = replay->dir->env->random(replay->dir->env);
    replay->end.offset = sizeof header;
    fy_journal_header_encode(header, &replay->end);
    fydb_status status = fy_file_truncate(file, 0);
    /* Nothing depends on the header until a record is synced, which syncs it too. */
    return status == FYDB_OK ? fy_file_write(file, (fydb_slice){header, sizeof header}, 0) : status;
}

fydb_status fy_replay_repair(fy_replay *replay)
{
    fydb_status status = replay->chained == 0 ? restart_first(replay) : FYDB_OK;
    for (size_t i = 0; status == FYDB_OK && i < replay->chained; i++)
        status = make_durable(&replay->files.items[i]);
    for (size_t i = FY_MAX(replay->chained, 1); status == FYDB_OK && i < replay->files.count; i++)
        status = fy_dir_remove(replay->dir, replay->files.items[i].file.name.text);
    return status == FYDB_OK ? fy_dir_sync(replay->dir) : status;
}

fydb_status fy_replay_sync(const fy_replay *replay)
{
    if (replay->sequence <= replay->attested)
        return FYDB_OK;
    fydb_status status = FYDB_OK;
    for (size_t i = 0; status == FYDB_OK && i < replay->chained; i++)
        status = fy_file_sync(&replay->files.items[i].file);
    return status == FYDB_OK ? fy_dir_sync(replay->dir) : status;
}

void fy_replay_close(fy_replay *replay)
{
    for (size_t i = 0; i < replay->files.count; i++)
        fy_file_close(&replay->files.items[i].file);
    fy_free(replay->files.items);
    replay->files.items = NULL;
    replay->files.count = 0;
}
