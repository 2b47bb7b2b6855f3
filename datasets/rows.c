/* Reading rows by condition. The key or a secondary index narrows the read; every row is then
 * checked against every condition, so the choice of path cannot change the answer. */
#include "datasets/dataset.h"
#include "datasets/key.h"
#include "datasets/secondary.h"

/* A condition with its bounds encoded as keys; an empty one is no bound. */
typedef struct {
    size_t column;
    fy_buffer least, most;
} filter;

struct fydb_rows {
    fydb_dataset *dataset;
    const fy_schema_secondary *path;
    fydb_cursor *cursor;
    fy_decoder decoder;
    fy_buffer cell, found;
    size_t filter_count;
    filter filters[];
};

static fydb_status encode_bound(const fydb_column *column, const fydb_value *bound, fy_buffer *key)
{
    if (bound == NULL)
        return FYDB_OK;
    if (bound->type == FYDB_NULL)
        return FY_FAIL(FYDB_INVALID, "a bound on %s is NULL", column->name);
    /* Any number can bound an integer, and any value a column that holds only NULL. */
    fydb_column widest = *column;
    widest.type = column->type == FYDB_NULL ? FYDB_TEXT : fy_key_class(column->type);
    fydb_value value = *bound;
    fy_scratch scratch = {0};
    fydb_status status = fy_value_coerce(&value, &widest, &scratch);
    if (status == FYDB_OK)
        status = fy_key_append(key, &value);
    fy_scratch_free(&scratch);
    return status;
}

static bool is_equality(const filter *condition)
{
    return condition != NULL && condition->least.size > 0 &&
           fy_slice_equal(fy_buffer_slice(&condition->least), fy_buffer_slice(&condition->most));
}

static const filter *filter_on(const fydb_rows *rows, size_t column)
{
    const filter *found = NULL;
    for (size_t i = 0; i < rows->filter_count && !is_equality(found); i++)
        if (rows->filters[i].column == column)
            found = &rows->filters[i];
    return found;
}

/* Two for each leading column that is fixed, and one for a range on the next. */
static size_t narrowing(const fydb_rows *rows, const fydb_column_list *columns)
{
    for (size_t i = 0; i < columns->count; i++) {
        const filter *condition = filter_on(rows, columns->columns[i]);
        if (!is_equality(condition))
            return 2 * i + (condition != NULL);
    }
    return 2 * columns->count;
}

static void choose_path(fydb_rows *rows)
{
    const fydb_schema *schema = rows->dataset->schema;
    size_t best = narrowing(rows, &schema->key);
    if (best == 2 * schema->key.count)
        return;
    for (size_t i = 0; i < schema->secondaries.count; i++) {
        const fydb_secondary *secondary = fydb_schema_secondary(schema, i);
        size_t score = narrowing(rows, &secondary->on);
        if (score > best && (!secondary->hashed || score == 2 * secondary->on.count)) {
            best = score;
            rows->path = &schema->secondaries.items[i];
        }
    }
}

static fydb_status bound_cursor(fydb_rows *rows)
{
    const fydb_column_list *columns =
        rows->path != NULL ? &rows->path->secondary.on : &rows->dataset->schema->key;
    size_t used = (narrowing(rows, columns) + 1) / 2;
    fy_buffer start = {0}, end = {0};
    fydb_status status = FYDB_OK;
    for (size_t i = 0; status == FYDB_OK && i < used; i++) {
        const filter *condition = filter_on(rows, columns->columns[i]);
        status = fy_buffer_append(&start, fy_buffer_slice(&condition->least));
        if (status == FYDB_OK)
            status = fy_buffer_append(&end, fy_buffer_slice(&condition->most));
    }
    if (status == FYDB_OK && rows->path != NULL && rows->path->secondary.hashed) {
        status = fy_secondary_hash(&start);
        if (status == FYDB_OK)
            status = fy_secondary_hash(&end);
    }
    /* No stored key is longer, so cutting the bounds only widens them. */
    start.size = FY_MIN(start.size, FYDB_MAX_KEY_BYTES);
    bool bounded = end.size < FYDB_MAX_KEY_BYTES;
    if (status == FYDB_OK)
        status = fy_buffer_append(&end, (fydb_slice){&(uint8_t){FY_KEY_AFTER}, 1});
    if (status == FYDB_OK && used > 0)
        status = fydb_cursor_bound(rows->cursor,
                                   (fydb_range){fy_buffer_slice(&start),
                                                bounded ? fy_buffer_slice(&end) : (fydb_slice){0}});
    fy_buffer_free(&start);
    fy_buffer_free(&end);
    return status;
}

static fydb_status start_rows(fydb_rows *rows, const fydb_condition *conditions)
{
    fydb_dataset *dataset = rows->dataset;
    fydb_status status = fy_decoder_open(&rows->decoder, &dataset->lineage, dataset->schema);
    for (size_t i = 0; status == FYDB_OK && i < rows->filter_count; i++) {
        if (conditions[i].column >= fydb_schema_width(dataset->schema))
            return FY_FAIL(FYDB_INVALID, "a condition is on no column of %s", dataset->name.text);
        const fydb_column *column = fydb_schema_column(dataset->schema, conditions[i].column);
        rows->filters[i].column = conditions[i].column;
        status = encode_bound(column, conditions[i].least, &rows->filters[i].least);
        if (status == FYDB_OK)
            status = encode_bound(column, conditions[i].most, &rows->filters[i].most);
    }
    if (status != FYDB_OK)
        return status;
    choose_path(rows);
    fydb_index *index = dataset->rows;
    if (rows->path != NULL)
        status = fy_catalog_storage(dataset->db, dataset->id, rows->path->storage, 0, &index);
    if (status == FYDB_OK)
        status = fydb_cursor_open(dataset->view, index, &rows->cursor);
    return status != FYDB_OK ? status : bound_cursor(rows);
}

fydb_status fydb_rows_open(fydb_dataset *dataset, const fydb_condition *conditions, size_t count,
                           fydb_rows **rows)
{
    *rows = fy_alloc_zeroed(1, sizeof **rows + count * sizeof(filter));
    if (*rows == NULL)
        return FYDB_NO_MEMORY;
    (*rows)->dataset = dataset;
    (*rows)->filter_count = count;
    fydb_status status = start_rows(*rows, conditions);
    if (status != FYDB_OK) {
        fydb_rows_close(*rows);
        *rows = NULL;
    }
    return status;
}

const fydb_secondary *fydb_rows_secondary(const fydb_rows *rows)
{
    return rows->path != NULL ? &rows->path->secondary : NULL;
}

/* Turns an index entry into its row, copied so that other reads of the dataset leave it alone. */
static fydb_status follow_entry(fydb_rows *rows, fydb_slice entry, fydb_slice *value)
{
    fydb_status status =
        fy_dataset_stored(rows->dataset, fy_secondary_row_key(entry, *value), value);
    if (status == FYDB_OK && value->size == 0)
        return FY_FAIL(FYDB_CORRUPT, "the index %s of %s names a row that is not there",
                       rows->path->secondary.name, rows->dataset->name.text);
    if (status == FYDB_OK)
        status = fy_buffer_set(&rows->found, *value);
    *value = fy_buffer_slice(&rows->found);
    return status;
}

static fydb_status check_filters(fydb_rows *rows, bool *met)
{
    *met = true;
    for (size_t i = 0; *met && i < rows->filter_count; i++) {
        const filter *condition = &rows->filters[i];
        const fydb_value *value = &rows->decoder.values[condition->column];
        rows->cell.size = 0;
        if (fy_key_append(&rows->cell, value) != FYDB_OK)
            return FYDB_NO_MEMORY;
        fydb_slice cell = fy_buffer_slice(&rows->cell);
        *met = value->type != FYDB_NULL &&
               fy_slice_compare(cell, fy_buffer_slice(&condition->least)) >= 0 &&
               (condition->most.size == 0 ||
                fy_slice_compare(cell, fy_buffer_slice(&condition->most)) <= 0);
    }
    return FYDB_OK;
}

fydb_status fydb_rows_next(fydb_rows *rows, const fydb_value **row)
{
    fydb_status status = FYDB_OK;
    for (bool met = false; status == FYDB_OK && !met;) {
        fydb_slice key, value;
        status = fydb_cursor_next(rows->cursor, &key, &value);
        if (status == FYDB_OK && rows->path != NULL)
            status = follow_entry(rows, key, &value);
        if (status == FYDB_OK)
            status = fy_decoder_read(&rows->decoder, value);
        if (status == FYDB_OK)
            status = check_filters(rows, &met);
    }
    *row = status == FYDB_OK ? rows->decoder.values : NULL;
    return status;
}

void fydb_rows_close(fydb_rows *rows)
{
    if (rows == NULL)
        return;
    for (size_t i = 0; i < rows->filter_count; i++) {
        fy_buffer_free(&rows->filters[i].least);
        fy_buffer_free(&rows->filters[i].most);
    }
    fydb_cursor_close(rows->cursor);
    fy_decoder_close(&rows->decoder);
    fy_buffer_free(&rows->cell);
    fy_buffer_free(&rows->found);
    fy_free(rows);
}
