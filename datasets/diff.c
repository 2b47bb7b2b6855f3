#include "datasets/diff.h"

#include "datasets/stream.h"

typedef struct {
    fydb_dataset *from, *to;
    bool same_columns;
    fydb_row_change_fn *visit;
    void *context;
} comparison;

const fydb_value *fy_row_cell(const fydb_row *row, const fydb_schema *schema, size_t column)
{
    static const fydb_value null = {0};
    if (row->values == NULL)
        return &null;
    const fydb_schema *own = row->schema;
    bool in_place = column < own->columns.count &&
                    own->columns.items[column].column.id == schema->columns.items[column].column.id;
    size_t place = in_place ? column : fydb_schema_match(own, schema, column);
    return place != FYDB_NO_COLUMN ? &row->values[place] : &null;
}

bool fy_row_cell_differs(const fydb_row *a, const fydb_row *b, const fydb_schema *schema,
                         size_t column)
{
    return !fydb_value_same(fy_row_cell(a, schema, column), fy_row_cell(b, schema, column));
}

bool fy_schema_same_columns(const fydb_schema *a, const fydb_schema *b)
{
    bool same = a->columns.count == b->columns.count;
    for (size_t i = 0; same && i < a->columns.count; i++)
        same = fy_schema_place(b, fydb_schema_column(a, i)->id) != FYDB_NO_COLUMN;
    return same;
}

static bool any_cell_differs(const fydb_row_change *change, const fydb_schema *schema)
{
    for (size_t i = 0; i < schema->columns.count; i++)
        if (fy_row_cell_differs(&change->before, &change->after, schema, i))
            return true;
    return false;
}

static fydb_status read_side(fydb_dataset *dataset, fydb_slice stored, fydb_row *row)
{
    row->schema = dataset != NULL ? dataset->schema : NULL;
    if (dataset == NULL || stored.size == 0)
        return FYDB_OK;
    row->values = dataset->decoder.values;
    return fy_decoder_read(&dataset->decoder, stored);
}

/* An empty row is none. */
static fydb_status compare_rows(const comparison *work, fydb_slice before, fydb_slice after)
{
    if (work->same_columns && fy_slice_equal(before, after))
        return FYDB_OK;
    fydb_row_change change = {0};
    fydb_status status = read_side(work->from, before, &change.before);
    if (status == FYDB_OK)
        status = read_side(work->to, after, &change.after);
    if (status != FYDB_OK)
        return status;
    bool differs = change.before.values == NULL || change.after.values == NULL ||
                   any_cell_differs(&change, change.after.schema) ||
                   (!work->same_columns && any_cell_differs(&change, change.before.schema));
    return differs ? work->visit(work->context, &change) : FYDB_OK;
}

static fydb_status compare_all(const comparison *work, const fydb_schema *schema)
{
    fy_stream before, after = {0};
    fydb_status status = fy_stream_open(&before, work->from, schema, FY_DEFAULT_SORT_BYTES / 4);
    if (status == FYDB_OK)
        status = fy_stream_open(&after, work->to, schema, FY_DEFAULT_SORT_BYTES / 4);
    while (status == FYDB_OK && !(before.ended && after.ended)) {
        int order = before.ended || after.ended ? (int)before.ended - (int)after.ended
                                                : fy_slice_compare(before.item.key, after.item.key);
        status = compare_rows(work, order <= 0 ? before.item.value : (fydb_slice){0},
                              order >= 0 ? after.item.value : (fydb_slice){0});
        if (status == FYDB_OK && order <= 0)
            status = fy_stream_advance(&before);
        if (status == FYDB_OK && order >= 0)
            status = fy_stream_advance(&after);
    }
    fy_stream_close(&before);
    fy_stream_close(&after);
    return status;
}

/* The first version of each key in the feed is the row on the later side. */
static fydb_status compare_changed(const comparison *work, fydb_changes *changes, bool forwards)
{
    fy_buffer last_key = {0};
    fydb_change change;
    fydb_status status = FYDB_OK;
    while (status == FYDB_OK && fy_more(fydb_changes_next(changes, &change), &status)) {
        if (change.cleared || fy_slice_equal(change.key, fy_buffer_slice(&last_key)))
            continue;
        fydb_slice later = change.version.deleted ? (fydb_slice){0} : change.version.value;
        fydb_slice earlier;
        status = fy_buffer_set(&last_key, change.key);
        if (status == FYDB_OK)
            status = fy_dataset_stored(forwards ? work->from : work->to, change.key, &earlier);
        if (status == FYDB_OK)
            status = compare_rows(work, forwards ? earlier : later, forwards ? later : earlier);
    }
    fy_buffer_free(&last_key);
    return status;
}

fydb_status fydb_dataset_diff(fydb_dataset *from, fydb_dataset *to, fydb_row_change_fn *visit,
                              void *context)
{
    comparison work = {from, to, false, visit, context};
    const fydb_schema *before = from != NULL ? from->schema : NULL;
    const fydb_schema *after = to != NULL ? to->schema : NULL;
    if (before == NULL || after == NULL)
        return compare_all(&work, after != NULL ? after : before);
    if (from->db != to->db || from->id != to->id)
        return FY_FAIL(FYDB_INVALID, "a diff is between two states of one dataset");
    fydb_time from_time = fydb_view_time(from->view), to_time = fydb_view_time(to->view);
    if (from_time == to_time)
        return FYDB_OK;
    work.same_columns = fy_schema_same_columns(before, after);
    if (!work.same_columns || from->rows != to->rows)
        return compare_all(&work, after);

    fydb_changes *changes;
    fydb_status status = fydb_changes_open((from_time < to_time ? to : from)->view, to->rows,
                                           FY_MIN(from_time, to_time) + 1, FYDB_BY_KEY, &changes);
    if (status == FYDB_RELEASED)
        return compare_all(&work, after);
    if (status == FYDB_OK)
        status = compare_changed(&work, changes, from_time < to_time);
    fydb_changes_close(changes);
    return status;
}
