/* journal/scavenge.h: finds every record that can still be trusted in journals that do not replay.
 *
 * A frame beyond a break is found by its salted header. It counts only if its checksum holds, which
 * needs that of the frame before, so the first frame after a wiped header is lost with it.
 */
#pragma once
#include "journal/replay.h"

typedef struct {
    /* Any status but FYDB_OK from these ends the search. */
    /* A fault in this journal, with the message set. */
    fydb_status (*damage)(void *context, uint64_t number);
    /* So many records are missing here, because of the last fault. */
    fydb_status (*gap)(void *context, uint64_t records);
    /* The next record. FYDB_CORRUPT says that it is malformed, and that the search should go on. */
    fydb_status (*apply)(void *context, uint64_t number, const fy_record *record);
    void *context;

    uint64_t first_number, sequence; /* as the manifest gives them */
} fy_scavenger;

/* Reads the files of a replay that has failed, up to its limit or else to what is attested. */
FY_MUST_USE fydb_status fy_scavenge(const fy_replay *replay, const fy_scavenger *scavenger);
