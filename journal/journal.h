/* journal/journal.h: the writing side of the commit log.
 *
 * A record is first appended, which orders it, and later settled: it and every record before it are
 * as durable as they asked to be. Whoever waits for a record and finds the files free writes all
 * that is pending, so concurrent commits share one write and one sync.
 *
 * Ownership: dir and the listener's context outlive the journal.
 * Threading: one thread at a time reserves, appends, rotates and skips. Any thread may make the
 *            other calls.
 * Failure:   after a failed write or sync, every call fails with FYDB_IO.
 */
#pragma once
#include "journal/format.h"

typedef struct fy_journal fy_journal;

/* Sequence numbers up to which records have come so far. */
typedef struct {
    uint64_t settled;
    fydb_time settled_time; /* of the last settled record that has one */
    uint64_t written, durable;
} fy_journal_progress;

/* Called with the journal locked, before any waiter learns of the progress. */
typedef struct {
    void (*notify)(void *context, const fy_journal_progress *progress);
    void *context;
} fy_journal_listener;

/* Makes an empty journal file that starts at place, whose offset is ignored. Syncs nothing. */
FY_MUST_USE fydb_status fy_journal_file_create(const fy_dir *dir, const fy_journal_place *place,
                                               fy_file *file);

/* Continues at end, up to which everything is synced. The files grow in steps of at most
 * step_bytes. */
FY_MUST_USE fydb_status fy_journal_open(const fy_dir *dir, const fy_journal_place *end,
                                        uint64_t sequence, fydb_time time, size_t step_bytes,
                                        fy_journal_listener listener, fy_journal **journal);
/* Does not sync. Accepts NULL. */
void fy_journal_close(fy_journal *journal);

/* Finds disk and memory for the next record, so that appending it cannot fail. */
FY_MUST_USE fydb_status fy_journal_reserve(fy_journal *journal, size_t body_bytes);
/* The record has the next sequence number. It settles when somebody waits for it. */
void fy_journal_append(fy_journal *journal, const fy_record *record, fydb_durability durability);
/* Returns when the record has settled. */
FY_MUST_USE fydb_status fy_journal_wait(fy_journal *journal, uint64_t sequence);
/* Makes every appended record durable. */
FY_MUST_USE fydb_status fy_journal_sync(fy_journal *journal);

/* Settles every record, and goes on in a new file. The old one is synced only if a later record
 * needs that before fy_journal_forget. */
FY_MUST_USE fydb_status fy_journal_rotate(fy_journal *journal);
/* The files before this number are no longer needed. */
void fy_journal_forget(fy_journal *journal, uint64_t number);
/* Counts a commit that was made durable elsewhere, together with all before it. */
void fy_journal_skip(fy_journal *journal, uint64_t sequence, fydb_time time);
/* Gives back the room reserved beyond the last record. For closing, after a sync. */
FY_MUST_USE fydb_status fy_journal_trim(fy_journal *journal);

/* Makes every later call fail with the calling thread's message. */
void fy_journal_fail(fy_journal *journal);
FY_MUST_USE fydb_status fy_journal_check(fy_journal *journal);

typedef struct {
    uint64_t number, bytes; /* of the live file */
    uint64_t syncs, bytes_written;
} fy_journal_stats;

fy_journal_stats fy_journal_get_stats(fy_journal *journal);
/* The live file's size, roughly, for the thread that appends. */
uint64_t fy_journal_bytes(const fy_journal *journal);
