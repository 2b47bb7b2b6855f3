#include "journal/format.h"

#include "base/hash.h"

#define MAGIC UINT64_C(0x6c6e726a42447946) /* "FyDBjrnl" */
#define FORMAT_VERSION 1
#define CHECKED_HEADER_BYTES (FY_JOURNAL_HEADER_BYTES - sizeof(uint64_t))

void fy_journal_header_encode(uint8_t *header, const fy_journal_place *start)
{
    uint8_t *at = fy_store64(header, MAGIC);
    at = fy_store64(at, FORMAT_VERSION);
    at = fy_store64(at, start->database);
    at = fy_store64(at, start->number);
    at = fy_store64(at, start->chain);
    fy_store64(at, fy_checksum((fydb_slice){header, CHECKED_HEADER_BYTES}, 0));
}

bool fy_journal_header_database(fydb_slice header, uint64_t *database)
{
    const uint8_t *bytes = header.data;
    if (header.size < FY_JOURNAL_HEADER_BYTES || fy_load64(bytes) != MAGIC ||
        fy_load64(bytes + CHECKED_HEADER_BYTES) !=
            fy_checksum((fydb_slice){bytes, CHECKED_HEADER_BYTES}, 0))
        return false;
    *database = fy_load64(bytes + 2 * sizeof(uint64_t));
    return true;
}

fydb_status fy_journal_header_decode(const fy_file *file, fydb_slice header,
                                     fy_journal_place *place)
{
    uint64_t database;
    if (!fy_journal_header_database(header, &database))
        return FYDB_END;
    const uint8_t *bytes = header.data;
    uint64_t version = fy_load64(bytes + sizeof(uint64_t));
    uint64_t number = fy_load64(bytes + 3 * sizeof(uint64_t));
    uint64_t chain = fy_load64(bytes + 4 * sizeof(uint64_t));
    if (version != FORMAT_VERSION)
        return FY_FAIL_VERSION(file->dir, file->name.text, version, FORMAT_VERSION);
    if (database != place->database || number != place->number)
        return FY_FAIL_FOREIGN(file->dir, file->name.text);
    place->chain = chain;
    return FYDB_OK;
}

/* Salted by the place, so that neither a user's value nor a misplaced frame passes for a header. */
static uint32_t header_check(const fy_journal_place *place, const fy_frame *frame)
{
    uint64_t words[] = {place->number, place->offset, frame->records_bytes, frame->durable,
                        frame->checksum};
    return (uint32_t)fy_checksum((fydb_slice){words, sizeof words}, place->database);
}

void fy_frame_encode(uint8_t *frame, size_t records_bytes, uint64_t durable,
                     fy_journal_place *place)
{
    uint8_t *records = frame + FY_FRAME_HEADER_BYTES;
    fy_store64(records + records_bytes, 0);
    place->chain = fy_checksum((fydb_slice){records, records_bytes}, place->chain);
    uint8_t *at = fy_store32(frame, (uint32_t)records_bytes);
    at = fy_store32(at, header_check(place, &(fy_frame){records_bytes, durable, place->chain}));
    fy_store64(fy_store64(at, durable), place->chain);
    place->offset += fy_frame_bytes(records_bytes);
}

bool fy_frame_decode(const uint8_t *header, const fy_journal_place *place, fy_frame *frame)
{
    *frame = (fy_frame){fy_load32(header), fy_load64(header + 8), fy_load64(header + 16)};
    return frame->records_bytes > 0 && frame->durable >> 48 == 0 &&
           fy_load32(header + 4) == header_check(place, frame);
}

uint8_t *fy_record_encode(uint8_t *to, const fy_record *record)
{
    to = fy_store_varint(fy_store_varint(to, record->epoch), record->sequence);
    return fy_store_sized(fy_store64(to, (uint64_t)record->time), record->body);
}

void fy_record_decode(fy_reader *reader, fy_record *record)
{
    record->epoch = fy_read_varint(reader);
    record->sequence = fy_read_varint(reader);
    record->time = (fydb_time)fy_read64(reader);
    record->body = fy_read_sized(reader);
}
