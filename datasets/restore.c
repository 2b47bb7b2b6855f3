#include "datasets/batch.h"

fydb_status fy_dataset_restore(fy_update *commit, fydb_dataset *past)
{
    fydb_batch *batch;
    fydb_rows *rows = NULL;
    const fydb_value *row;
    fydb_status status = fy_batch_open(commit, past->name.text, &batch);
    if (status == FYDB_OK) {
        fydb_batch_sync(batch);
        status = fy_batch_set_schema(batch, past->schema);
    }
    if (status == FYDB_OK)
        status = fydb_rows_open(past, NULL, 0, &rows);
    while (status == FYDB_OK && fy_more(fydb_rows_next(rows, &row), &status))
        status = fydb_batch_put(batch, row);
    fydb_rows_close(rows);
    if (status == FYDB_OK)
        status = fy_batch_apply(batch);
    fy_batch_close(batch);
    return status;
}

fydb_status fydb_dataset_restore(fydb *db, const char *name, fydb_time at,
                                 const fydb_write_options *options, fydb_summary *summary)
{
    fy_update commit;
    fydb_dataset *past = NULL;
    fydb_status status = fy_update_begin(&commit, db, options);
    if (status == FYDB_OK)
        status = fydb_dataset_open(db, name, at, &past);
    if (status == FYDB_OK)
        status = fy_dataset_restore(&commit, past);
    fydb_dataset_close(past);
    return fy_update_end(&commit, status, summary);
}
