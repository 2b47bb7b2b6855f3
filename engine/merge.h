/* engine/merge.h: merges, which go forward a file at a time. Each step is installed by itself and
 * starts from the published runs, so a merge needs little spare disk and can be dropped at any
 * step.
 */
#pragma once
#include "engine/state.h"

/* Two background merges, so that a long one does not hold up short ones, and one for callers. */
enum { FY_PROMPT_MERGE, FY_IDLE_MERGE, FY_FOREGROUND_MERGE, FY_MERGE_SLOTS };

typedef enum {
    FY_URGE_UNREAD,      /* what keeps the number of runs and released history in bounds */
    FY_URGE_DUE,         /* also what keeps reads fast */
    FY_URGE_IDLE,        /* also what is worth doing when nothing else is going on */
    FY_URGE_ALL_CURRENT, /* every run, leaving nothing that could be removed */
    FY_URGE_ALL_HISTORY,
} fy_urge;

typedef struct {
    FY_ARRAY(uint64_t) inputs; /* ids of runs; none while the slot is free */
    uint64_t present_id, past_id;
    bool of_history, thorough;
    bool stepping;
} fy_merge;

/* What decides whether a file holds anything that can go. Only what the manifest says counts. */
typedef struct {
    const fy_checkpoint *checkpoint;
    fy_index_list cleared;
} fy_sieve;

/* ---- policy.c ---- */

bool fy_sieve_has_clearing(const fy_sieve *sieve, const fy_segment *segment);
/* Unless thorough, only if enough of the file can go to be worth rewriting it. */
bool fy_sieve_releases(const fy_sieve *sieve, const fy_segment *segment, bool thorough);

/* Fills the free slot with runs that no other slot has. FYDB_END if nothing is called for. */
FY_MUST_USE fydb_status fy_policy_choose(const fy_layout *layout, const fy_sieve *sieve,
                                         const fy_merge slots[FY_MERGE_SLOTS], fy_urge urge,
                                         fy_merge *merge);
bool fy_merge_has_input(const fy_merge *merge, uint64_t run_id);

/* ---- merge.c ---- */

/* Builds segments from the oldest sealed tree, after purging the runs of the keys that it erases.
 * One thread at a time. */
FY_MUST_USE fydb_status fy_overflow(fydb *db);

/* Carries the slot's merge forward, choosing one first if it has none. FYDB_END if there is nothing
 * to do, or FYDB_CONFLICT if the merge was dropped to make way for other work. */
FY_MUST_USE fydb_status fy_merge_step(fydb *db, size_t slot, fy_urge urge, bool *finished);

/* Drops every merge, and starts none until fy_merges_resume. */
void fy_merges_hold(fydb *db);
void fy_merges_resume(fydb *db);
