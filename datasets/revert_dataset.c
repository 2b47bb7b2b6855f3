/* Reverting what one commit did to one dataset. Columns are followed by id through the three states
 * concerned: before the commit, after it, and now. */
#include "datasets/batch.h"
#include "datasets/diff.h"
#include "datasets/key.h"
#include "datasets/revert.h"

typedef struct {
    fy_revert *revert;
    fydb_dataset *before, *after;
    fydb_batch *batch; /* its old dataset is the present */
    fy_decoder current;
    fy_buffer key, key_text;
    fy_scratch scratch, converted;
} undoing;

static fydb_status conflict_in(undoing *work, const char *column, const char *reason)
{
    return fy_revert_conflict(
        work->revert,
        &(fydb_conflict){.name = work->after->name.text, .column = column, .reason = reason});
}

static fydb_status conflict_at(undoing *work, const fydb_row *row, fydb_conflict conflict)
{
    work->key_text.size = 0;
    fydb_status status = fy_key_describe(&work->key_text, &row->schema->key, row->values);
    conflict.name = work->after->name.text;
    conflict.key = fy_buffer_slice(&work->key_text);
    return status != FYDB_OK ? status : fy_revert_conflict(work->revert, &conflict);
}

/* A row's cell for a column of the new schema, or NULL if the row's schema lacks that column. */
static const fydb_value *cell_of(const undoing *work, const fydb_row *row, size_t column)
{
    size_t place =
        fy_schema_place(row->schema, fydb_schema_column(work->batch->schema, column)->id);
    return place != FYDB_NO_COLUMN ? &row->values[place] : NULL;
}

/* Reports the cells in which the current row differs from row. */
static fydb_status require_same(undoing *work, const fydb_row *row, const char *reason)
{
    const fydb_schema *schema = work->batch->schema;
    fydb_status status = FYDB_OK;
    for (size_t i = 0; status == FYDB_OK && i < schema->columns.count; i++) {
        const fydb_value *cell = cell_of(work, row, i);
        if (cell == NULL)
            cell = &work->current.defaults[i];
        if (!fydb_value_same(cell, &work->current.values[i]))
            status = conflict_at(work, row,
                                 (fydb_conflict){.column = fydb_schema_column(schema, i)->name,
                                                 .reason = reason,
                                                 .written = *cell,
                                                 .current = work->current.values[i]});
    }
    return status;
}

static fydb_status put_back(undoing *work, const fydb_row *before, size_t column)
{
    const fydb_column *target = fydb_schema_column(work->batch->schema, column);
    fydb_value value = *cell_of(work, before, column);
    fydb_status status = fy_value_convert(&value, target->type, &work->converted);
    if (status == FYDB_OK)
        work->current.values[column] = value;
    if (status != FYDB_INVALID)
        return status;
    return conflict_at(work, before,
                       (fydb_conflict){.column = target->name,
                                       .reason = "the column's type cannot hold the old value"});
}

static fydb_status undo_cell(undoing *work, const fydb_row_change *change, size_t column)
{
    const fydb_value *before = cell_of(work, &change->before, column);
    const fydb_value *after = cell_of(work, &change->after, column);
    const fydb_value *current = &work->current.values[column];
    if (before == NULL || fydb_value_same(before, current) ||
        (after != NULL && fydb_value_same(before, after)))
        return FYDB_OK;
    if (after == NULL || fydb_value_same(after, current))
        return put_back(work, &change->before, column);
    return conflict_at(
        work, &change->after,
        (fydb_conflict){.column = fydb_schema_column(work->batch->schema, column)->name,
                        .reason = "the cell was changed again",
                        .written = *after,
                        .current = *current});
}

static bool touched_cells(const undoing *work, const fydb_row_change *change)
{
    for (size_t i = 0; i < work->batch->schema->columns.count; i++) {
        const fydb_value *before = cell_of(work, &change->before, i);
        const fydb_value *after = cell_of(work, &change->after, i);
        if (before != NULL && after != NULL && !fydb_value_same(before, after))
            return true;
    }
    return false;
}

/* exists tells whether there is a current row; if so it is decoded. */
static fydb_status undo_row(undoing *work, const fydb_row_change *change, bool exists)
{
    size_t width = work->batch->schema->columns.count;
    fydb_status status = FYDB_OK;
    if (change->before.values == NULL) {
        if (exists)
            status = require_same(work, &change->after, "the added row was changed since");
        return status != FYDB_OK ? status
                                 : fy_batch_stage_delete(work->batch, fy_buffer_slice(&work->key));
    }
    if (change->after.values == NULL && exists)
        return require_same(work, &change->before, "the removed row was added again");
    if (change->after.values != NULL && !exists)
        return touched_cells(work, change)
                   ? conflict_at(work, &change->after,
                                 (fydb_conflict){.reason = "the row was removed since"})
                   : FYDB_OK;
    if (!exists)
        memcpy(work->current.values, work->current.defaults, width * sizeof(fydb_value));
    for (size_t i = 0; status == FYDB_OK && i < width; i++) {
        if (exists)
            status = undo_cell(work, change, i);
        else if (cell_of(work, &change->before, i) != NULL)
            status = put_back(work, &change->before, i);
    }
    return status != FYDB_OK ? status : fy_batch_stage(work->batch, 0, work->current.values, 0);
}

static fydb_status undo_change(void *context, const fydb_row_change *change)
{
    undoing *work = context;
    const fydb_row *row = change->after.values != NULL ? &change->after : &change->before;
    fydb_slice stored;
    fy_scratch_reset(&work->converted);
    fydb_status status = fy_dataset_rekey(work->batch->schema, row, &work->scratch, &work->key);
    if (status == FYDB_NOT_FOUND)
        return change->before.values == NULL
                   ? FYDB_OK
                   : conflict_at(work, row,
                                 (fydb_conflict){.reason = "the key's type cannot hold the key"});
    if (status == FYDB_OK)
        status = fy_dataset_stored(work->batch->old, fy_buffer_slice(&work->key), &stored);
    if (status == FYDB_OK && stored.size > 0)
        status = fy_decoder_read(&work->current, stored);
    return status != FYDB_OK ? status : undo_row(work, change, stored.size > 0);
}

static bool lacks(const fydb_schema *schema, const fydb_column *column)
{
    return fy_schema_place(schema, column->id) == FYDB_NO_COLUMN;
}

/* Finds later work in the columns that the commit added, which dropping them would lose. */
static fydb_status guard_added_columns(void *context, const fydb_row_change *later)
{
    undoing *work = context;
    const fydb_schema *now = later->after.schema;
    fydb_status status = FYDB_OK;
    for (size_t i = 0; status == FYDB_OK && later->after.values != NULL && i < now->columns.count;
         i++) {
        const fydb_column *column = fydb_schema_column(now, i);
        const fydb_value *was = later->before.values != NULL
                                    ? fy_row_cell(&later->before, now, i)
                                    : &work->batch->old->decoder.defaults[i];
        if (lacks(work->before->schema, column) && !lacks(work->after->schema, column) &&
            !fydb_value_same(was, &later->after.values[i]))
            status = conflict_at(work, &later->after,
                                 (fydb_conflict){.column = column->name,
                                                 .reason = "the added column was written since",
                                                 .written = *was,
                                                 .current = later->after.values[i]});
    }
    return status;
}

/* A schema change that the present does not allow is a conflict, with its message as the reason. */
static fydb_status attempt(undoing *work, const char *column, fydb_status status)
{
    if (status != FYDB_INVALID && status != FYDB_NOT_FOUND)
        return status;
    fy_error refusal;
    fy_error_save(&refusal, status);
    return conflict_in(work, column, refusal.message);
}

static fydb_status undo_added_definitions(undoing *work)
{
    const fydb_schema *before = work->before->schema, *after = work->after->schema;
    fydb_schema *schema = work->batch->schema;
    fydb_status status = FYDB_OK;
    for (size_t i = 0; status == FYDB_OK && i < after->secondaries.count; i++) {
        const char *name = fydb_schema_secondary(after, i)->name;
        if (fy_schema_find_secondary(before, name) == NULL &&
            fy_schema_find_secondary(schema, name) != NULL)
            status = fydb_schema_drop_secondary(schema, name);
    }
    size_t width = schema->columns.count;
    for (size_t i = 0; status == FYDB_OK && i < after->columns.count; i++) {
        const fydb_column *column = fydb_schema_column(after, i);
        if (lacks(before, column) && !lacks(schema, column))
            status = attempt(work, column->name,
                             fydb_schema_drop(schema, fy_schema_place(schema, column->id)));
    }
    if (status == FYDB_OK && schema->columns.count < width)
        status = fydb_dataset_diff(work->after, work->batch->old, guard_added_columns, work);
    return status;
}

static fydb_status undo_column(undoing *work, size_t position)
{
    const fydb_column *was = fydb_schema_column(work->before->schema, position);
    const fydb_schema *after = work->after->schema;
    fydb_schema *schema = work->batch->schema;
    if (lacks(after, was) && lacks(schema, was)) {
        fydb_status status = fy_schema_adopt(schema, was);
        size_t last = schema->columns.count - 1;
        if (status == FYDB_OK)
            fy_schema_move(schema, last, FY_MIN(position, last));
        return attempt(work, was->name, status);
    }
    if (lacks(after, was) || lacks(schema, was))
        return FYDB_OK;
    size_t place = fy_schema_place(schema, was->id);
    const char *became = fydb_schema_column(after, fy_schema_place(after, was->id))->name;
    const char *is = fydb_schema_column(schema, place)->name;
    if (strcmp(was->name, became) == 0 || strcmp(was->name, is) == 0)
        return FYDB_OK;
    if (strcmp(became, is) != 0)
        return conflict_in(work, became, "the column was renamed again");
    return attempt(work, became, fydb_schema_rename(schema, place, was->name));
}

/* Widened columns stay wide, since later rows may need that and earlier ones lose nothing. */
static fydb_status undo_schema(undoing *work)
{
    const fydb_schema *before = work->before->schema;
    fydb_schema *schema = work->batch->schema;
    fydb_status status = undo_added_definitions(work);
    for (size_t i = 0; status == FYDB_OK && i < before->columns.count; i++)
        status = undo_column(work, i);
    for (size_t i = 0; status == FYDB_OK && i < before->secondaries.count; i++) {
        fydb_secondary index = *fydb_schema_secondary(before, i);
        if (fy_schema_find_secondary(work->after->schema, index.name) != NULL ||
            fy_schema_find_secondary(schema, index.name) != NULL)
            continue;
        for (size_t *on = index.on.columns; on < index.on.columns + index.on.count; on++)
            *on = fy_schema_place(schema, fydb_schema_column(before, *on)->id);
        status = attempt(work, NULL, fydb_schema_add_secondary(schema, &index));
    }
    return status;
}

static fydb_status undo_rows(undoing *work)
{
    fydb_batch *batch = work->batch;
    fydb_status status = work->before->schema != NULL ? undo_schema(work) : FYDB_OK;
    if (status == FYDB_OK)
        status = fy_batch_freeze(batch, 1);
    if (status == FYDB_OK)
        status = fy_decoder_open(&work->current, &batch->old->lineage, batch->schema);
    if (status == FYDB_OK)
        status = fydb_dataset_diff(work->before, work->after, undo_change, work);
    return status != FYDB_OK || work->revert->conflicts > 0 ? status : fy_batch_apply(batch);
}

static fydb_status is_last_change(const undoing *work, bool *last)
{
    fydb_index *catalog;
    fydb_history *history = NULL;
    fydb_version version = {0};
    fydb_status status = fy_catalog_open(work->after->db, 0, &catalog);
    if (status == FYDB_OK)
        status =
            fy_catalog_tallies(work->batch->old->view, catalog, work->after->name.text, &history);
    if (status == FYDB_OK)
        status = fydb_history_next(history, &version);
    fydb_history_close(history);
    *last = version.time == work->revert->time;
    return status;
}

static fydb_status undo_dataset(undoing *work)
{
    fy_update *commit = &work->revert->commit;
    const fydb_schema *before = work->before->schema, *after = work->after->schema;
    const fydb_schema *now = work->batch->old->schema;
    if (now == NULL && before == NULL)
        return FYDB_OK;
    if (after == NULL)
        return now == NULL ? fy_dataset_restore(commit, work->before)
                           : conflict_in(work, NULL, "the dropped dataset exists again");
    if (now == NULL)
        return conflict_in(work, NULL, "the dataset was dropped since");
    bool last;
    fydb_status status = is_last_change(work, &last);
    if (status != FYDB_OK)
        return status;
    if (last && before == NULL)
        return fy_dataset_drop(commit, work->after->name.text);
    if (last && before->version != after->version)
        return fy_dataset_restore(commit, work->before);
    if (!fy_schema_continues(after, now) || (before != NULL && !fy_schema_continues(before, after)))
        return conflict_in(work, NULL, "the dataset was made anew");
    return undo_rows(work);
}

fydb_status fy_revert_dataset(fy_revert *revert, const char *name)
{
    undoing work = {.revert = revert};
    fydb *db = revert->commit.db;
    fydb_status status = fy_dataset_open(db, name, revert->time - 1, &work.before);
    if (status == FYDB_OK)
        status = fy_dataset_open(db, name, revert->time, &work.after);
    if (status == FYDB_OK)
        status = fy_batch_open(&revert->commit, name, &work.batch);
    if (status == FYDB_OK)
        status = undo_dataset(&work);
    fy_decoder_close(&work.current);
    fy_batch_close(work.batch);
    fydb_dataset_close(work.before);
    fydb_dataset_close(work.after);
    fy_buffer_free(&work.key);
    fy_buffer_free(&work.key_text);
    fy_scratch_free(&work.scratch);
    fy_scratch_free(&work.converted);
    return status;
}
