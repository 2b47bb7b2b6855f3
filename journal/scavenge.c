#include "journal/scavenge.h"

#include "base/hash.h"

#define HEADER_CHAIN_OFFSET 32

typedef struct {
    const fy_replay *replay;
    const fy_scavenger *to;
    uint64_t sequence, attested;
    fy_buffer bytes; /* of the file being searched */
    fy_journal_place place;
    uint64_t chains[2];    /* what the next frame's checksum may start from */
    fy_journal_place stop; /* the end of the last record's frame */
    bool blamed;           /* a fault since the last record explains a gap */
} search;

static fydb_status blame(search *at, const fy_journal_place *place, const char *what)
{
    fy_dir_blame(at->replay->dir, fy_journal_name(place->number).text, place->offset, what);
    at->blamed = true;
    return at->to->damage(at->to->context, place->number);
}

static fydb_status blame_missing(search *at, uint64_t number)
{
    fy_error_set("%s/%s is missing", at->replay->dir->path, fy_journal_name(number).text);
    at->blamed = true;
    return at->to->damage(at->to->context, number);
}

static fydb_status pass_gap(search *at, uint64_t last_missing, const char *what)
{
    if (last_missing <= at->sequence)
        return FYDB_OK;
    fydb_status status = at->blamed ? FYDB_OK : blame(at, &at->stop, what);
    if (status == FYDB_OK)
        status = at->to->gap(at->to->context, last_missing - at->sequence);
    at->sequence = last_missing;
    return status;
}

static fydb_status take_records(search *at, fydb_slice records)
{
    fydb_status status = FYDB_OK;
    for (fy_reader reader = fy_reader_of(records);
         status == FYDB_OK && fy_reader_left(&reader) > 0;) {
        fy_record record;
        fy_record_decode(&reader, &record);
        if (reader.failed || record.sequence >> 48 != 0)
            return blame(at, &at->place, "a record is malformed");
        if (record.sequence <= at->sequence || record.sequence > at->replay->limit)
            continue;
        status = pass_gap(at, record.sequence - 1, "the records that belong here are missing");
        if (status == FYDB_OK)
            status = at->to->apply(at->to->context, at->place.number, &record);
        if (status == FYDB_CORRUPT) {
            status = blame(at, &at->place, "a record is malformed");
            at->attested = FY_MAX(at->attested, record.sequence);
        } else {
            at->sequence = record.sequence;
            at->blamed = false;
        }
    }
    at->stop = at->place;
    at->stop.offset += fy_frame_bytes(records.size);
    return status;
}

static bool is_blank(const uint8_t *header)
{
    static const uint8_t zeros[FY_FRAME_HEADER_BYTES];
    return memcmp(header, zeros, sizeof zeros) == 0;
}

/* Takes what is at the place, where a frame is due if *in_step, and moves on. */
static fydb_status take_frame(search *at, bool *in_step)
{
    const uint8_t *header = at->bytes.data + at->place.offset;
    fy_frame frame;
    bool is_header = fy_frame_decode(header, &at->place, &frame);
    if (!is_header && !*in_step) {
        at->place.offset += FY_FRAME_ALIGNMENT;
        return FYDB_OK;
    }
    bool fits = frame.records_bytes <= at->bytes.size - at->place.offset - FY_FRAME_HEADER_BYTES;
    fydb_slice records = {header + FY_FRAME_HEADER_BYTES, fits ? frame.records_bytes : 0};
    uint64_t computed = fy_checksum(records, at->chains[0]);
    bool whole = records.size > 0 && (computed == frame.checksum ||
                                      fy_checksum(records, at->chains[1]) == frame.checksum);
    fydb_status status = FYDB_OK;
    if (is_header)
        at->attested = FY_MAX(at->attested, frame.durable);
    if (is_header && !whole)
        status = blame(at, &at->place, fits ? "a frame fails its checksum" : "it is cut short");
    else if (!is_header && !is_blank(header))
        status = blame(at, &at->place, "a frame's header fails its check");
    if (status == FYDB_OK && whole)
        status = take_records(at, records);

    /* Of a damaged header, either the checksum or the length may still be right. */
    at->chains[0] = frame.checksum;
    at->chains[1] = computed;
    *in_step = is_header || whole;
    at->place.offset += *in_step ? fy_frame_bytes(frame.records_bytes) : FY_FRAME_ALIGNMENT;
    return status;
}

static fydb_status search_file(search *at, const fy_file *file, uint64_t number)
{
    at->place = (fy_journal_place){.database = at->replay->database, .number = number};
    fydb_status status = fy_file_read_all(file, &at->bytes);
    if (status != FYDB_OK)
        return status;
    status = fy_journal_header_decode(file, fy_buffer_slice(&at->bytes), &at->place);
    if (status == FYDB_CORRUPT) {
        at->blamed = true;
        return at->to->damage(at->to->context, number);
    }
    if (status == FYDB_END)
        status = blame(at, &at->place, "its header fails its checksum");
    if (at->bytes.size < FY_JOURNAL_HEADER_BYTES)
        return status;

    at->chains[1] = at->stop.chain;
    at->chains[0] = fy_load64(at->bytes.data + HEADER_CHAIN_OFFSET);
    at->place.offset = FY_JOURNAL_HEADER_BYTES;
    /* A journal that does not go on from the last frame shows that frames are missing before it. */
    if (number == at->to->first_number || at->chains[0] == at->stop.chain)
        at->stop = at->place;
    at->stop.chain = at->chains[0];
    for (bool in_step = true; status == FYDB_OK && at->sequence < at->replay->limit &&
                              at->place.offset + FY_FRAME_HEADER_BYTES <= at->bytes.size;) {
        status = take_frame(at, &in_step);
        if (in_step)
            at->stop.chain = at->chains[0];
    }
    return status;
}

fydb_status fy_scavenge(const fy_replay *replay, const fy_scavenger *scavenger)
{
    search at = {.replay = replay,
                 .to = scavenger,
                 .sequence = scavenger->sequence,
                 .attested = replay->attested,
                 .stop.number = scavenger->first_number};
    uint64_t due = scavenger->first_number;
    fydb_status status = replay->files.count > 0 ? FYDB_OK : blame_missing(&at, due);
    for (size_t i = 0; status == FYDB_OK && i < replay->files.count && at.sequence < replay->limit;
         i++) {
        const fy_replayed_file *from = &replay->files.items[i];
        if (from->end.number != due)
            status = blame_missing(&at, due);
        if (status == FYDB_OK)
            status = search_file(&at, &from->file, from->end.number);
        due = from->end.number + 1;
    }
    fy_buffer_free(&at.bytes);
    if (status != FYDB_OK)
        return status;
    return pass_gap(&at, replay->limit != UINT64_MAX ? replay->limit : at.attested,
                    "it ends before records that were synced, or a later journal is missing");
}
