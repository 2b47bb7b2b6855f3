/* datasets/update.h: one commit that may change several datasets and plain indices.
 *
 * It is an exclusive transaction. Old state is read through views, which no other commit can
 * overtake meanwhile, so the transaction gets only blind writes in key order: the engine's fastest
 * path. Each dataset is therefore changed at most once in a commit.
 */
#pragma once
#include "datasets/catalog.h"

/* Zeroed means ended. */
typedef struct {
    fydb *db;
    fydb_write_options options; /* with memory_bytes filled in; the texts and time are not kept */
    fydb_txn *txn;
    fydb_summary summary;
} fy_update;

FY_MUST_USE fydb_status fy_update_begin(fy_update *commit, fydb *db,
                                        const fydb_write_options *options);
/* Logs what the commit did to a dataset. */
FY_MUST_USE fydb_status fy_update_tally(fy_update *commit, const char *name, const fy_tally *tally);
/* Commits if status is FYDB_OK and anything changed, and otherwise aborts. Returns the outcome. */
fydb_status fy_update_end(fy_update *commit, fydb_status status, fydb_summary *summary);
