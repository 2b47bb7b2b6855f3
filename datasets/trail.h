/* datasets/trail.h: the places in which one row has been stored.
 *
 * A dataset's rows move to new storage when its key is widened to text, and when it is dropped and
 * then restored or made again. Each such stretch is an era, in which the row has one key.
 */
#pragma once
#include "datasets/dataset.h"

typedef struct {
    const fydb_schema *schema; /* the era's last */
    fydb_index *rows;
    fy_buffer key; /* empty if the era has other key columns, or types that cannot hold the key */
    bool other_key;
} fy_era;

/* Zeroed means closed. */
typedef struct {
    fydb_dataset *named, *dataset; /* at the row name's time, and at the time asked for */
    const fydb_schema *schema;     /* that the row name refers to */
    fy_buffer key;                 /* under it */
    FY_ARRAY(fy_era) eras;
    fy_scratch scratch;
} fy_trail;

/* Finds the eras up to the time until. */
FY_MUST_USE fydb_status fy_trail_open(fy_trail *trail, fydb *db, const fydb_row_name *row,
                                      fydb_time until);
/* The author and note of a version, which are empty if it had none or has outlived them. */
FY_MUST_USE fydb_status fy_trail_note(fydb_view *view, fydb_time time, fydb_note *note);
/* Sets the message for a row that has no versions. */
fydb_status fy_trail_missing(const fydb_row_name *row);
void fy_trail_close(fy_trail *trail);
