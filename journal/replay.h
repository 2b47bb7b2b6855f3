/* journal/replay.h: reading the journals back, and telling a torn tail from damage.
 *
 * The records are the unbroken chain of frames from the first journal on. Where the chain breaks is
 * a torn tail, unless something attests that a later record was synced: then it is damage.
 */
#pragma once
#include "journal/format.h"

typedef struct {
    fy_file file;
    uint64_t size;
    fy_journal_place end; /* of its part of the chain; offset 0 if it has none */
    uint64_t synced_end;  /* known to be on the disk */
} fy_replayed_file;

typedef struct {
    /* Set by the caller: */
    const fy_dir *dir;
    uint64_t database, first_number;
    uint64_t sequence; /* records up to here are passed over; afterwards, the last one applied */
    uint64_t attested; /* known to have been synced; raised by what the frames say */
    uint64_t limit;    /* if not UINT64_MAX, stops once this record is applied, and requires it */
    fy_open_mode mode;
    /* FYDB_CORRUPT says that the record is malformed. */
    fydb_status (*apply)(void *context, uint64_t number, const fy_record *record);
    void *context;

    FY_ARRAY(fy_replayed_file) files;
    size_t chained; /* how many of the files the chain reaches */
    fy_journal_place end;
} fy_replay;

/* Opens every journal at once, so that a writer may go on to delete them. */
FY_MUST_USE fydb_status fy_replay_open(fy_replay *replay);
FY_MUST_USE fydb_status fy_replay_run(fy_replay *replay);
/* For a writer: makes what was read durable, and removes what lies beyond it. */
FY_MUST_USE fydb_status fy_replay_repair(fy_replay *replay);
/* For a reader without a writer: makes what was read durable, as far as a reader can. */
FY_MUST_USE fydb_status fy_replay_sync(const fy_replay *replay);
void fy_replay_close(fy_replay *replay);
