#include "tests/files/forge.h"

#include "journal/format.h"

#define WORD sizeof(uint64_t)

static void seal_last_word(uint8_t *bytes, size_t size)
{
    if (size >= WORD)
        fy_store64(bytes + size - WORD, fy_checksum((fydb_slice){bytes, size - WORD}, 0));
}

size_t forge_footer_start(const sim_file *segment)
{
    size_t trailer = segment->size - FY_SEGMENT_TRAILER_BYTES;
    return trailer - fy_load32(segment->cache + trailer + 12);
}

fy_segment_facts forge_facts(const sim_file *segment)
{
    fy_segment_facts facts;
    memcpy(&facts, segment->cache + forge_footer_start(segment), sizeof facts);
    return facts;
}

void forge_segment(sim_file *segment, size_t footer_start)
{
    fy_segment_facts facts;
    uint8_t *bytes = segment->cache;
    memcpy(&facts, bytes + footer_start, sizeof facts);
    size_t end = FY_MIN(facts.checksums_start, footer_start);
    for (size_t page = 0; page * FY_PAGE_BYTES < end && end + (page + 1) * WORD <= footer_start;
         page++) {
        fydb_slice covered = {bytes + page * FY_PAGE_BYTES,
                              FY_MIN(FY_PAGE_BYTES, end - page * FY_PAGE_BYTES)};
        fy_store64(bytes + end + page * WORD, fy_page_checksum(covered, facts.id, page));
    }
    size_t trailer = segment->size - FY_SEGMENT_TRAILER_BYTES;
    size_t claimed = FY_MIN(fy_load32(bytes + trailer + 12), trailer);
    seal_last_word(bytes + trailer - claimed, claimed + FY_SEGMENT_TRAILER_BYTES);
}

void forge_manifest(sim_file *manifest)
{
    size_t half = manifest->size / 2;
    seal_last_word(manifest->cache, half);
    fy_store_bytes(manifest->cache + half, manifest->cache, half);
}

void forge_backup_mark(sim_file *mark)
{
    seal_last_word(mark->cache, mark->size);
}

void forge_journal(sim_file *journal)
{
    uint8_t *bytes = journal->cache;
    if (journal->size < FY_JOURNAL_HEADER_BYTES)
        return;
    seal_last_word(bytes, FY_JOURNAL_HEADER_BYTES);
    fy_journal_place place = {.database = fy_load64(bytes + 2 * WORD),
                              .number = fy_load64(bytes + 3 * WORD),
                              .offset = FY_JOURNAL_HEADER_BYTES,
                              .chain = fy_load64(bytes + 4 * WORD)};
    while (place.offset + FY_FRAME_HEADER_BYTES <= journal->size) {
        const uint8_t *header = bytes + place.offset;
        size_t records_bytes = fy_load32(header);
        size_t frame_bytes = fy_frame_bytes(records_bytes);
        if (records_bytes == 0 || frame_bytes > journal->size - place.offset)
            break;
        /* Encoding writes a little beyond the frame. */
        uint8_t *frame = test_zeroed(1, frame_bytes + WORD);
        memcpy(frame, header, frame_bytes);
        fy_frame_encode(frame, records_bytes, fy_load64(header + WORD), &place);
        memcpy(bytes + place.offset - frame_bytes, frame, frame_bytes);
        free(frame);
    }
}

sim_file *forge_find(const sim_disk *disk, const char *suffix, size_t position)
{
    const sim_entries *entries = &disk->media.entries;
    for (size_t i = 0; i < entries->count; i++) {
        size_t before = 0;
        for (size_t j = 0; j < entries->count; j++)
            before += sim_name_ends(entries->items[j].name.text, suffix) &&
                      strcmp(entries->items[j].name.text, entries->items[i].name.text) < 0;
        if (before == position && sim_name_ends(entries->items[i].name.text, suffix))
            return entries->items[i].file;
    }
    return NULL;
}
