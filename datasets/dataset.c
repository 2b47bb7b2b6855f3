#include "datasets/dataset.h"

#include "base/timetext.h"
#include "datasets/key.h"

fydb_status fy_dataset_open(fydb *db, const char *name, fydb_time at, fydb_dataset **opened)
{
    *opened = NULL;
    fydb_dataset *dataset = fy_alloc_zeroed(1, sizeof *dataset);
    if (dataset == NULL)
        return FYDB_NO_MEMORY;
    dataset->db = db;
    fydb_index *catalog = NULL;
    fy_head head = {0};
    fydb_status status = fydb_view_open(db, at, &dataset->view);
    if (status == FYDB_OK)
        status = fy_catalog_open(db, 0, &catalog);
    if (status == FYDB_OK)
        status = fy_catalog_read(dataset->view, catalog, name, &head, &dataset->lineage);
    if (status == FYDB_OK && head.version > 0) {
        dataset->schema = dataset->lineage.items[head.version - 1];
        status = fy_catalog_storage(db, head.id, dataset->schema->storage, 0, &dataset->rows);
        if (status == FYDB_OK)
            status = fy_decoder_open(&dataset->decoder, &dataset->lineage, dataset->schema);
    }
    if (status != FYDB_OK) {
        fydb_dataset_close(dataset);
        return status;
    }
    dataset->id = head.id;
    memcpy(dataset->name.text, name, strlen(name) + 1);
    *opened = dataset;
    return FYDB_OK;
}

fydb_status fy_dataset_require(const fydb_dataset *dataset)
{
    if (dataset->schema != NULL)
        return FYDB_OK;
    fydb_time time = fydb_view_time(dataset->view);
    if (time == FYDB_EARLIEST)
        return FY_FAIL(FYDB_NOT_FOUND, "there is no dataset %s", dataset->name.text);
    return FY_FAIL(FYDB_NOT_FOUND, "there is no dataset %s as of %s%s", dataset->name.text,
                   fy_time_format(time).text, dataset->id != 0 ? ": it had been dropped" : "");
}

fydb_status fydb_dataset_open(fydb *db, const char *name, fydb_time at, fydb_dataset **dataset)
{
    fydb_status status = fy_dataset_open(db, name, at, dataset);
    if (status == FYDB_OK)
        status = fy_dataset_require(*dataset);
    if (status != FYDB_OK) {
        fydb_dataset_close(*dataset);
        *dataset = NULL;
    }
    return status;
}

void fydb_dataset_close(fydb_dataset *dataset)
{
    if (dataset == NULL)
        return;
    fy_decoder_close(&dataset->decoder);
    fy_lineage_free(&dataset->lineage);
    fy_buffer_free(&dataset->key);
    fy_scratch_free(&dataset->key_bytes);
    fydb_view_close(dataset->view);
    fy_free(dataset);
}

const char *fydb_dataset_name(const fydb_dataset *dataset)
{
    return dataset->name.text;
}

const fydb_schema *fydb_dataset_schema(const fydb_dataset *dataset)
{
    return dataset->schema;
}

typedef struct {
    fydb *db;
    fydb_view *view;
    fydb_status (*visit)(void *context, fydb_dataset *dataset);
    void *context;
} listing;

static fydb_status list_name(void *context, const char *name)
{
    const listing *list = context;
    fydb_dataset *dataset;
    fydb_status status = fy_dataset_open(list->db, name, fydb_view_time(list->view), &dataset);
    if (status == FYDB_OK && dataset->schema != NULL)
        status = list->visit(list->context, dataset);
    fydb_dataset_close(dataset);
    return status;
}

fydb_status fydb_dataset_list(fydb *db, fydb_time at,
                              fydb_status (*visit)(void *context, fydb_dataset *dataset),
                              void *context)
{
    listing list = {db, NULL, visit, context};
    fydb_index *catalog;
    fydb_status status = fydb_view_open(db, at, &list.view);
    if (status == FYDB_OK)
        status = fy_catalog_open(db, 0, &catalog);
    if (status == FYDB_OK)
        status = fy_catalog_names(list.view, catalog, list_name, &list);
    fydb_view_close(list.view);
    return status;
}

fydb_status fydb_dataset_count(fydb_dataset *dataset, uint64_t *rows)
{
    fydb_cursor *cursor;
    fydb_slice key, value;
    fydb_status status = fydb_cursor_open(dataset->view, dataset->rows, &cursor);
    *rows = 0;
    while (status == FYDB_OK && fy_more(fydb_cursor_next(cursor, &key, &value), &status))
        (*rows)++;
    fydb_cursor_close(cursor);
    return status;
}

fydb_status fy_dataset_stored(fydb_dataset *dataset, fydb_slice key, fydb_slice *stored)
{
    fydb_status status = FYDB_OK;
    if (dataset->schema == NULL || key.size > FYDB_MAX_KEY_BYTES ||
        !fy_found(fydb_get(dataset->view, dataset->rows, key, stored), &status))
        *stored = (fydb_slice){0};
    return status;
}

fydb_status fy_dataset_key(const fydb_schema *schema, const fydb_value *values, fy_scratch *scratch,
                           fy_buffer *key)
{
    key->size = 0;
    fydb_status status = FYDB_OK;
    for (size_t i = 0; status == FYDB_OK && i < schema->key.count; i++) {
        fydb_value value = values[i];
        status =
            fy_value_coerce(&value, fydb_schema_column(schema, schema->key.columns[i]), scratch);
        if (status == FYDB_OK)
            status = fy_key_append(key, &value);
    }
    return status;
}

fydb_status fy_dataset_rekey(const fydb_schema *schema, const fydb_row *row, fy_scratch *scratch,
                             fy_buffer *key)
{
    key->size = 0;
    fy_scratch_reset(scratch);
    fydb_status status = FYDB_OK;
    for (size_t i = 0; status == FYDB_OK && i < schema->key.count; i++) {
        size_t column = schema->key.columns[i];
        size_t place = fydb_schema_match(row->schema, schema, column);
        if (place == FYDB_NO_COLUMN || row->values[place].type == FYDB_NULL)
            return FYDB_NOT_FOUND;
        fydb_value value = row->values[place];
        status = fy_value_convert(&value, fydb_schema_column(schema, column)->type, scratch);
        if (status == FYDB_OK)
            status = fy_key_append(key, &value);
    }
    return status == FYDB_INVALID ? FYDB_NOT_FOUND : status;
}

fydb_status fydb_dataset_get(fydb_dataset *dataset, const fydb_value *key, const fydb_value **row)
{
    *row = NULL;
    fydb_slice stored;
    fy_scratch_reset(&dataset->key_bytes);
    fydb_status status = fy_dataset_key(dataset->schema, key, &dataset->key_bytes, &dataset->key);
    if (status == FYDB_OK)
        status = fy_dataset_stored(dataset, fy_buffer_slice(&dataset->key), &stored);
    if (status == FYDB_OK)
        status = stored.size > 0 ? fy_decoder_read(&dataset->decoder, stored) : FYDB_NOT_FOUND;
    if (status == FYDB_OK)
        *row = dataset->decoder.values;
    return status;
}
