#include "datasets/trail.h"

#include "datasets/key.h"

static fydb_status add_era(fy_trail *trail, const fydb_schema *schema, const fydb_row *named)
{
    fy_era era = {.schema = schema, .other_key = schema->key.count != trail->schema->key.count};
    for (size_t i = 0; i < schema->key.count; i++)
        era.other_key |= !fy_column_list_has(
            &trail->schema->key, fydb_schema_match(trail->schema, schema, schema->key.columns[i]));
    fydb_status status = FY_ARRAY_RESERVE(&trail->eras, 1);
    if (status != FYDB_OK || !fy_found(fy_catalog_storage(trail->dataset->db, trail->dataset->id,
                                                          schema->storage, 0, &era.rows),
                                       &status))
        return status;
    fy_scratch scratch = {0};
    if (!era.other_key &&
        (!fy_found(fy_dataset_rekey(schema, named, &scratch, &era.key), &status) ||
         era.key.size > FYDB_MAX_KEY_BYTES))
        era.key.size = 0;
    fy_scratch_free(&scratch);
    trail->eras.items[trail->eras.count++] = era;
    return status;
}

static fydb_status find_eras(fy_trail *trail, const fydb_value *key)
{
    const fydb_schema *schema = trail->schema;
    fydb_value *values = fy_alloc_zeroed(schema->columns.count, sizeof *values);
    if (values == NULL)
        return FYDB_NO_MEMORY;
    fydb_status status = FYDB_OK;
    for (size_t i = 0; status == FYDB_OK && i < schema->key.count; i++) {
        size_t column = schema->key.columns[i];
        values[column] = key[i];
        status =
            fy_value_coerce(&values[column], fydb_schema_column(schema, column), &trail->scratch);
    }
    if (status == FYDB_OK)
        status = fy_key_append_cells(&trail->key, &schema->key, values);
    const fy_lineage *lineage = &trail->dataset->lineage;
    for (size_t i = 0; status == FYDB_OK && i < lineage->count; i++)
        if (i + 1 == lineage->count ||
            lineage->items[i]->storage.version != lineage->items[i + 1]->storage.version)
            status = add_era(trail, lineage->items[i], &(fydb_row){schema, values});
    fy_free(values);
    return status;
}

fydb_status fy_trail_open(fy_trail *trail, fydb *db, const fydb_row_name *row, fydb_time until)
{
    *trail = (fy_trail){0};
    fydb_status status = fy_dataset_open(db, row->dataset, row->at, &trail->named);
    if (status != FYDB_OK)
        return status;
    const fy_lineage *lineage = &trail->named->lineage;
    if (lineage->count == 0)
        return FY_FAIL(FYDB_NOT_FOUND, "there is no dataset %s", row->dataset);
    const fydb_schema *schema = trail->schema = lineage->items[lineage->count - 1];
    if (row->key_count != schema->key.count)
        return FY_FAIL(FYDB_INVALID, "the key of %s has %zu column%s, starting with %s, not %zu",
                       row->dataset, schema->key.count, schema->key.count == 1 ? "" : "s",
                       fydb_schema_column(schema, schema->key.columns[0])->name, row->key_count);
    status = fy_dataset_open(db, row->dataset, until, &trail->dataset);
    return status != FYDB_OK ? status : find_eras(trail, row->key);
}

fydb_status fy_trail_note(fydb_view *view, fydb_time time, fydb_note *note)
{
    fydb_status status = fydb_get_note(view, time, note);
    if (status != FYDB_OK)
        *note = (fydb_note){0};
    return status == FYDB_NOT_FOUND || status == FYDB_RELEASED ? FYDB_OK : status;
}

fydb_status fy_trail_missing(const fydb_row_name *row)
{
    return FY_FAIL(FYDB_NOT_FOUND, "%s has no row with that key, at any readable time",
                   row->dataset);
}

void fy_trail_close(fy_trail *trail)
{
    for (size_t i = 0; i < trail->eras.count; i++)
        fy_buffer_free(&trail->eras.items[i].key);
    fy_free(trail->eras.items);
    fy_buffer_free(&trail->key);
    fy_scratch_free(&trail->scratch);
    fydb_dataset_close(trail->named);
    fydb_dataset_close(trail->dataset);
    *trail = (fy_trail){0};
}
