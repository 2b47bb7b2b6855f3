/* journal/format.h: the bytes of a journal file. Specified in docs/formats.md. */
#pragma once
#include "base/file.h"

#define FY_JOURNAL_SUFFIX ".journal"
#define FY_JOURNAL_HEADER_BYTES ((size_t)48)
#define FY_FRAME_HEADER_BYTES ((size_t)24)
#define FY_FRAME_ALIGNMENT ((size_t)8)
#define FY_RECORD_OVERHEAD_BYTES (3 * FY_VARINT_MAX_BYTES + sizeof(fydb_time))

/* The time of an administrative record. */
#define FY_UNTIMED FYDB_EARLIEST

typedef struct {
    uint64_t epoch; /* of the leader that ordered it; 0 outside a replica group */
    uint64_t sequence;
    fydb_time time;
    fydb_slice body;
} fy_record;

/* A place between frames. */
typedef struct {
    uint64_t database, number, offset;
    uint64_t chain; /* the checksum of the frame before, in this journal or an earlier one */
} fy_journal_place;

typedef struct {
    size_t records_bytes;
    uint64_t durable; /* the last sequence number known to be synced when the frame was written */
    uint64_t checksum;
} fy_frame;

FY_INLINE fy_file_name fy_journal_name(uint64_t number)
{
    return fy_file_name_of(number, FY_JOURNAL_SUFFIX);
}

FY_INLINE size_t fy_frame_bytes(size_t records_bytes)
{
    return FY_FRAME_HEADER_BYTES + fy_round_up(records_bytes, FY_FRAME_ALIGNMENT);
}

void fy_journal_header_encode(uint8_t *header, const fy_journal_place *start);
/* Takes place's database and number, and sets its chain. FYDB_END if the header is torn. */
FY_MUST_USE fydb_status fy_journal_header_decode(const fy_file *file, fydb_slice header,
                                                 fy_journal_place *place);
/* The database that a header names. False if the header is torn. */
bool fy_journal_header_database(fydb_slice header, uint64_t *database);

/* frame holds room for a header and padding around its records. Moves place past the frame. */
void fy_frame_encode(uint8_t *frame, size_t records_bytes, uint64_t durable,
                     fy_journal_place *place);
/* Whether these bytes were written as a frame header at this place. Ignores the chain. */
bool fy_frame_decode(const uint8_t *header, const fy_journal_place *place, fy_frame *frame);

uint8_t *fy_record_encode(uint8_t *to, const fy_record *record);
void fy_record_decode(fy_reader *reader, fy_record *record);
