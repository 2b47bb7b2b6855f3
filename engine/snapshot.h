/* engine/snapshot.h: the files of a database at one moment, held open so that a writer may go on to
 * replace them. Unlike a read-only handle it builds no tree, and notes damage instead of failing.
 *
 * Threading: one thread at a time.
 */
#pragma once
#include "engine/lockfile.h"
#include "engine/manifest.h"
#include "journal/replay.h"
#include "segments/walk.h"

typedef struct {
    fy_file_name name;
    fy_segment *segment; /* NULL if it does not open */
    char *problem;       /* and then why */
} fy_snapshot_file;

typedef struct {
    fy_listed_run listed;
    fy_snapshot_file *files;
} fy_snapshot_run;

/* The state that records lead to. */
typedef struct {
    fy_admin admin;
    fydb_time time;
    uint64_t versions; /* in the records */
} fy_ledger;

typedef struct {
    fy_dir dir;
    fy_lockfile lock;
    fy_cache *cache;

    fy_buffer manifest_bytes;
    fy_error manifest_error;
    bool has_manifest; /* if not, what follows is empty */
    fy_manifest manifest;
    size_t listed_indices; /* that the manifest knows */
    FY_ARRAY(fy_snapshot_run) runs;

    fy_replay replay; /* has been run */
    fy_error journal_error;
    bool end_is_unknown; /* neither a manifest nor the lock file says how far it went */
    fy_ledger ledger;
} fy_snapshot;

/* Succeeds in spite of damage, but not of an unknown format or a failed call. */
FY_MUST_USE fydb_status fy_snapshot_open(const fy_env *env, const char *dir,
                                         fy_snapshot **snapshot);
/* Accepts NULL. */
void fy_snapshot_close(fy_snapshot *snapshot);

/* The damage found in the manifest or the journals, if any. */
FY_MUST_USE fydb_status fy_snapshot_check_commits(const fy_snapshot *snapshot);
/* That, or the first segment that did not open. */
FY_MUST_USE fydb_status fy_snapshot_check(const fy_snapshot *snapshot);

/* What must hold of each version in this kind of run. */
fy_version_rule fy_snapshot_rule(const fy_snapshot *snapshot, bool of_history);
/* Appends a run whose files all opened. */
FY_MUST_USE fydb_status fy_snapshot_add_run(const fy_snapshot *snapshot, const fy_snapshot_run *run,
                                            fy_layout *layout);
/* Reads undamaged journals again, to the same end. */
FY_MUST_USE fydb_status fy_snapshot_replay(fy_snapshot *snapshot,
                                           fydb_status (*apply)(void *context, uint64_t number,
                                                                const fy_record *record),
                                           void *context);

/* Starts at the manifest. The caller frees the admin, also after a failure. */
FY_MUST_USE fydb_status fy_ledger_open(fy_ledger *ledger, const fy_snapshot *snapshot);
/* For a fy_ledger. FYDB_CORRUPT, without a message, if the record cannot follow. */
FY_MUST_USE fydb_status fy_ledger_apply(void *context, uint64_t number, const fy_record *record);
