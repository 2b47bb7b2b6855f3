/* segments/rewrite.h: the one loop behind overflow, merges, purges and bulk commits. It sorts
 * versions into the present, the past and the released, and passes untouched files on as they are.
 */
#pragma once
#include "segments/fusion.h"
#include "segments/run_writer.h"

/* Which times stay readable. */
typedef struct {
    fydb_time horizon;
    FY_ARRAY(fydb_time) tags; /* ascending */
    uint64_t tag_generation;  /* changes whenever a tag is deleted */
} fy_retention;

/* Whether a tag lies at or after from, and before until. */
bool fy_retention_has_tag(const fy_retention *retention, fydb_time from, fydb_time until);

typedef enum {
    FY_FILE_REWRITE,
    FY_FILE_ADOPT_IF_LARGE, /* a small file is better joined to its neighbours */
    FY_FILE_ADOPT,
    FY_FILE_DROP,
} fy_file_fate;

typedef struct {
    fy_fusion inputs;
    bool of_history; /* the inputs are history runs, so nothing goes to the present */
    const fy_retention *retention;
    /* The current runs older than the inputs. A delete stays current while one has its key. */
    fy_run *const *older;
    size_t older_count;
    bool keep_deletes;
    const fy_tree *erasures; /* may be NULL */

    /* The first time after time at which the key's index was cleared, or FYDB_LATEST. May be NULL.
     */
    fydb_time (*cleared_after)(void *context, fydb_slice key, fydb_time time);
    /* For a file that no other input overlaps. */
    fydb_status (*judge)(void *context, const fy_segment *segment, fy_file_fate *fate);
    void *context;
    const atomic_bool *interrupt; /* may be NULL; makes the rewrite give up with FYDB_END */

    fy_run_writer present, past;
    /* The newest version that left no trace of its key's last change. */
    fydb_time forgotten;
    fy_buffer key, scratch;
} fy_rewrite;

/* Prepares a rewrite that the caller then completes, with up to so many inputs. */
FY_MUST_USE fydb_status fy_rewrite_open(fy_rewrite *rewrite, const fy_build_site *site,
                                        fy_cache *cache, size_t inputs);
/* Unless whole, stops between keys after about one file. The inputs then stand at what is left. */
FY_MUST_USE fydb_status fy_rewrite_run(fy_rewrite *rewrite, bool whole);
/* Unless keep, removes the files that it wrote. */
void fy_rewrite_close(fy_rewrite *rewrite, bool keep);
