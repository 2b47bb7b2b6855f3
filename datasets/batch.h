/* datasets/batch.h: the one way in which a dataset changes.
 *
 * Rows are staged in a sorter and then merged with the stored ones, so that only those that differ
 * are written. Import, alter, restore, revert and load are all batches.
 *
 * Threading: once frozen, each lane may be filled by its own thread.
 */
#pragma once
#include "datasets/dataset.h"
#include "datasets/sorter.h"
#include "datasets/update.h"

typedef struct {
    fy_buffer key, stored;
    int64_t greatest_id;
    uint8_t apart[FY_CACHE_LINE];
} fy_batch_lane;

struct fydb_batch {
    fy_update *commit, own_commit;
    fydb_dataset *old;
    fydb_schema *schema;

    /* Settings: */
    bool sync;
    bool skip_repeats;    /* of rows with one key, keeps the first instead of failing */
    bool *absent;         /* owned, or NULL: the columns in which stored rows keep their cells */
    const char *tag_noun; /* what the tags of rows count, in messages */
    void (*progress)(void *context, uint64_t done, uint64_t total);
    void *progress_context;

    /* Results: */
    fy_tally tally;
    uint64_t repeats;
    bool key_at_fault; /* the failure was an empty or repeated key */

    uint64_t id;
    fy_sorter *rows;       /* key to stored row, which is empty for a delete */
    fy_sorter *unnumbered; /* rows that wait for a generated id */
    fy_batch_lane *lanes;
    size_t lane_count;
    fydb_value *converted;
    fy_scratch scratch;
};

/* Starts with a copy of the dataset's schema, or an empty one. */
FY_MUST_USE fydb_status fy_batch_open(fy_update *commit, const char *name, fydb_batch **batch);
/* Starts over from another schema of the dataset, or from an empty one for NULL. */
FY_MUST_USE fydb_status fy_batch_set_schema(fydb_batch *batch, const fydb_schema *schema);
/* Ends changes to the schema, and gives it its version and storage. Once is enough. */
FY_MUST_USE fydb_status fy_batch_freeze(fydb_batch *batch, size_t lanes);
/* The values have their columns' types. Tags ascend in a lane. FYDB_INVALID if the key is empty. */
FY_MUST_USE fydb_status fy_batch_stage(fydb_batch *batch, size_t lane, const fydb_value *row,
                                       uint64_t tag);
FY_MUST_USE fydb_status fy_batch_stage_delete(fydb_batch *batch, fydb_slice key);
/* Sorts a lane that gets no more rows. */
void fy_batch_seal(fydb_batch *batch, size_t lane);
/* Writes the changes into the commit. */
FY_MUST_USE fydb_status fy_batch_apply(fydb_batch *batch);
void fy_batch_close(fydb_batch *batch);

FY_MUST_USE fydb_status fy_dataset_drop(fy_update *commit, const char *name);
/* Makes the dataset equal to an earlier state of it. */
FY_MUST_USE fydb_status fy_dataset_restore(fy_update *commit, fydb_dataset *past);

/* The steps of fy_batch_apply. */
FY_MUST_USE fydb_status fy_batch_number(fydb_batch *batch);
FY_MUST_USE fydb_status fy_batch_merge(fydb_batch *batch);
