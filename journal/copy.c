#include "journal/copy.h"

#include "journal/journal.h"

#define WRITE_BYTES FY_MIB

static fydb_status start_file(fy_journal_copy *copy)
{
    copy->place.offset = FY_JOURNAL_HEADER_BYTES;
    return fy_journal_file_create(copy->dir, &copy->place, &copy->file);
}

fydb_status fy_journal_copy_open(fy_journal_copy *copy, const fy_dir *dir, uint64_t database,
                                 uint64_t number)
{
    *copy = (fy_journal_copy){
        .dir = dir,
        .first_number = number,
        .place = {.database = database, .number = number, .chain = dir->env->random(dir->env)}};
    return start_file(copy);
}

static fydb_status flush(fy_journal_copy *copy)
{
    fydb_slice bytes = fy_buffer_slice(&copy->pending);
    copy->pending.size = 0;
    return fy_file_write(&copy->file, bytes, copy->place.offset - bytes.size);
}

fydb_status fy_journal_copy_finish(fy_journal_copy *copy)
{
    fydb_status status = flush(copy);
    if (status == FYDB_OK)
        status = fy_file_sync(&copy->file);
    fy_file_close(&copy->file);
    copy->bytes += copy->place.offset;
    return status;
}

fydb_status fy_journal_copy_add(fy_journal_copy *copy, const fy_record *record, bool in_new_file)
{
    fydb_status status = FYDB_OK;
    if (in_new_file && (status = fy_journal_copy_finish(copy)) == FYDB_OK) {
        copy->place.number++;
        status = start_file(copy);
    }
    if (status == FYDB_OK)
        status =
            fy_buffer_reserve(&copy->pending, FY_FRAME_HEADER_BYTES + FY_RECORD_OVERHEAD_BYTES +
                                                  record->body.size + FY_FRAME_ALIGNMENT);
    if (status != FYDB_OK)
        return status;
    uint8_t *frame = fy_buffer_end(&copy->pending);
    uint8_t *records = frame + FY_FRAME_HEADER_BYTES;
    size_t records_bytes = (size_t)(fy_record_encode(records, record) - records);
    fy_frame_encode(frame, records_bytes, 0, &copy->place);
    copy->pending.size += fy_frame_bytes(records_bytes);
    return copy->pending.size >= WRITE_BYTES ? flush(copy) : FYDB_OK;
}

void fy_journal_copy_close(fy_journal_copy *copy, bool keep)
{
    fy_file_close(&copy->file);
    for (uint64_t number = copy->first_number;
         !keep && copy->dir != NULL && number <= copy->place.number; number++)
        fy_dir_discard(copy->dir, fy_journal_name(number).text);
    fy_buffer_free(&copy->pending);
    *copy = (fy_journal_copy){0};
}
