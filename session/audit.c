/* log, history and diff. */
#include "datasets/diff.h"
#include "session/call.h"

static fydb_status send_commit(void *context, const fydb_commit_entry *entry)
{
    static const struct {
        unsigned event;
        const char *word;
    } events[] = {{FYDB_CREATED, "created"},
                  {FYDB_ALTERED, "altered"},
                  {FYDB_DROPPED, "dropped"},
                  {FYDB_EMPTIED, "emptied"},
                  {FYDB_RAW, "keys"}};
    fy_call *call = context;
    const char *event = entry->summary.erased > 0 ? "erasure" : NULL;
    for (size_t i = 0; event == NULL && i < FY_COUNT(events); i++)
        if ((entry->events & events[i].event) != 0)
            event = events[i].word;
    fy_add_time(call, entry->summary.time);
    fy_add_text(call, entry->name);
    fy_add_text(call, event);
    fy_add_count(call, entry->summary.added);
    fy_add_count(call, entry->summary.changed);
    fy_add_count(call, entry->summary.removed + entry->summary.erased);
    fy_add_note(call, entry->author, entry->note);
    fydb_status status = fy_send_row(call);
    return status == FYDB_OK && --call->rows_left == 0 ? FYDB_END : status;
}

fydb_status fy_answer_log(fy_call *call)
{
    call->rows_left = UINT64_MAX;
    fydb_status status = fy_parse_count("--limit", call->request->limit, &call->rows_left);
    if (status == FYDB_OK)
        status = fy_send_names(call, "time dataset event added changed removed author note");
    if (status == FYDB_OK && call->rows_left > 0)
        status = fydb_commit_list(call->db, fy_call_operand(call, 0), send_commit, call);
    return fy_send_end(call, status == FYDB_END ? FYDB_OK : status);
}

static fy_cell_mark mark_of(const fydb_row_change *change)
{
    if (change->before.values == NULL)
        return FY_MARK_ADDED;
    return change->after.values == NULL ? FY_MARK_REMOVED : FY_MARK_CHANGED;
}

static void add_kind(fy_call *call, fy_cell_mark mark)
{
    static const char *const words[] = {"", "added", "removed", "changed"};
    fy_add_cell(call, fy_value_of_text(fy_slice_of_string(words[mark])), mark);
}

/* Adds a cell as it is after the change, or as it was if the row is gone. For people, a cell that
 * changed shows both values. */
static fydb_status add_changed_cell(fy_call *call, fy_cell_mark mark, const fydb_value *before,
                                    const fydb_value *after)
{
    bool same = mark == FY_MARK_CHANGED && fydb_value_same(before, after);
    if (mark != FY_MARK_CHANGED || same || !call->request->for_people) {
        fy_add_cell(call, mark == FY_MARK_REMOVED ? *before : *after, same ? FY_MARK_NONE : mark);
        return FYDB_OK;
    }
    static const char arrow[] = " \u2192 ";
    fydb_slice sides[2] = {{"NULL", 4}, {"NULL", 4}};
    if ((before->type != FYDB_NULL &&
         fy_value_text(before, &call->row_bytes, &sides[0]) != FYDB_OK) ||
        (after->type != FYDB_NULL && fy_value_text(after, &call->row_bytes, &sides[1]) != FYDB_OK))
        return FYDB_NO_MEMORY;
    size_t size = sides[0].size + strlen(arrow) + sides[1].size;
    uint8_t *text = fy_scratch_take(&call->row_bytes, size);
    if (text == NULL)
        return FYDB_NO_MEMORY;
    uint8_t *to = fy_store_bytes(text, sides[0].data, sides[0].size);
    fy_store_bytes(fy_store_bytes(to, arrow, strlen(arrow)), sides[1].data, sides[1].size);
    fy_add_cell(call, fy_value_of_text((fydb_slice){text, size}), mark);
    return FYDB_OK;
}

/* A history shows each version under the column names of its time, so it has them all. */
typedef struct {
    fy_call *call;
    fydb_schema *columns;
    fy_buffer changed;
} history_table;

static fydb_status collect_names(void *context, const fydb_row_change *change)
{
    history_table *table = context;
    const fydb_schema *schema =
        (change->after.values != NULL ? change->after : change->before).schema;
    fydb_status status = FYDB_OK;
    for (size_t i = 0; status == FYDB_OK && i < fydb_schema_width(schema); i++) {
        const char *name = fydb_schema_column(schema, i)->name;
        if (fydb_schema_find(table->columns, name) == FYDB_NO_COLUMN)
            status = fydb_schema_add(table->columns, &(fydb_column){.name = name});
    }
    return status;
}

static fydb_status list_changed(history_table *table, const fydb_row_change *change)
{
    const fydb_schema *schema = change->after.schema;
    fy_buffer *text = &table->changed;
    text->size = 0;
    for (size_t i = 0; mark_of(change) == FY_MARK_CHANGED && i < fydb_schema_width(schema); i++)
        if (fy_row_cell_differs(&change->before, &change->after, schema, i) &&
            (fy_buffer_append(text, fy_slice_of_string(text->size > 0 ? ", " : "")) != FYDB_OK ||
             fy_buffer_append(text, fy_slice_of_string(fydb_schema_column(schema, i)->name)) !=
                 FYDB_OK))
            return FYDB_NO_MEMORY;
    fy_add_cell(table->call,
                text->size > 0 ? fy_value_of_text(fy_buffer_slice(text)) : (fydb_value){0},
                FY_MARK_NONE);
    return FYDB_OK;
}

static fydb_status send_version(void *context, const fydb_row_change *change)
{
    history_table *table = context;
    fy_call *call = table->call;
    fy_cell_mark mark = mark_of(change);
    const fydb_schema *schema = (mark == FY_MARK_REMOVED ? change->before : change->after).schema;
    fy_add_time(call, change->time);
    add_kind(call, mark);
    fydb_status status = call->request->for_people ? FYDB_OK : list_changed(table, change);
    for (size_t i = 0; status == FYDB_OK && i < fydb_schema_width(table->columns); i++) {
        size_t place = fydb_schema_find(schema, fydb_schema_column(table->columns, i)->name);
        if (place == FYDB_NO_COLUMN)
            fy_add_cell(call, (fydb_value){0}, FY_MARK_NONE);
        else
            status = add_changed_cell(call, mark, fy_row_cell(&change->before, schema, place),
                                      fy_row_cell(&change->after, schema, place));
    }
    fy_add_note(call, change->author, change->note);
    return status != FYDB_OK ? status : fy_send_row(call);
}

static fydb_status send_row_history(fy_call *call)
{
    fydb_value key[FYDB_MAX_KEY_COLUMNS];
    fydb_row_name row;
    history_table table = {.call = call};
    fydb_status status = fy_call_row_name(call, key, &row);
    if (status == FYDB_OK)
        status = fy_schema_create(&table.columns);
    if (status == FYDB_OK)
        status = fydb_row_history(call->db, &row, collect_names, &table);
    if (status == FYDB_OK) {
        fy_add_name(call, "", "time");
        fy_add_name(call, "", "change");
        if (!call->request->for_people)
            fy_add_name(call, "", "changed_columns");
        for (size_t i = 0; i < fydb_schema_width(table.columns); i++)
            fy_add_name(call, "", fydb_schema_column(table.columns, i)->name);
        status = fy_send_names(call, "author note");
    }
    if (status == FYDB_OK)
        status = fydb_row_history(call->db, &row, send_version, &table);
    fy_schema_free(table.columns);
    fy_buffer_free(&table.changed);
    return fy_send_end(call, status);
}

fydb_status fy_answer_history(fy_call *call)
{
    fydb_index *index;
    fydb_status status = fy_call_plain_index(call, &index);
    if (status != FYDB_OK)
        return status;
    return index != NULL ? fy_send_key_history(call, index) : send_row_history(call);
}

/* A diff has the later columns, and then those that only the earlier side has. */
typedef struct {
    const fydb_schema *schema;
    size_t place;
    uint64_t changed;
} diff_column;

typedef struct {
    fy_call *call;
    FY_ARRAY(diff_column) columns;
    uint64_t rows[FY_MARK_CHANGED + 1];
} diff_table;

static fydb_status list_columns(diff_table *table, const fydb_schema *schema,
                                const fydb_schema *but)
{
    fydb_status status = FYDB_OK;
    for (size_t i = 0; status == FYDB_OK && i < fydb_schema_width(schema); i++)
        if (but == NULL || fydb_schema_match(but, schema, i) == FYDB_NO_COLUMN)
            status = FY_ARRAY_PUSH(&table->columns, (diff_column){schema, i, 0});
    return status;
}

static const char *name_of(const diff_column *column)
{
    return fydb_schema_column(column->schema, column->place)->name;
}

/* Programs get the earlier values of changed rows in columns of their own. */
static bool has_old_column(const diff_table *table, const diff_column *column)
{
    return !table->call->request->for_people &&
           !fy_column_list_has(&column->schema->key, column->place);
}

static fydb_status send_difference(void *context, const fydb_row_change *change)
{
    diff_table *table = context;
    const diff_column *first = table->columns.items, *end = first + table->columns.count;
    fy_cell_mark mark = mark_of(change);
    fydb_status status = FYDB_OK;
    add_kind(table->call, mark);
    for (const diff_column *column = first; status == FYDB_OK && column < end; column++)
        status = add_changed_cell(table->call, mark,
                                  fy_row_cell(&change->before, column->schema, column->place),
                                  fy_row_cell(&change->after, column->schema, column->place));
    const fydb_row *old = mark == FY_MARK_CHANGED ? &change->before : &(fydb_row){0};
    for (const diff_column *column = first; column < end; column++)
        if (has_old_column(table, column))
            fy_add_cell(table->call, *fy_row_cell(old, column->schema, column->place),
                        FY_MARK_NONE);
    return status != FYDB_OK ? status : fy_send_row(table->call);
}

static fydb_status send_differences(diff_table *table, fydb_dataset *from, fydb_dataset *to)
{
    fy_add_name(table->call, "", "change");
    for (size_t i = 0; i < table->columns.count; i++)
        fy_add_name(table->call, "", name_of(&table->columns.items[i]));
    for (size_t i = 0; i < table->columns.count; i++)
        if (has_old_column(table, &table->columns.items[i]))
            fy_add_name(table->call, "old_", name_of(&table->columns.items[i]));
    fydb_status status = fy_send_header(table->call);
    return status != FYDB_OK ? status : fydb_dataset_diff(from, to, send_difference, table);
}

static fydb_status count_difference(void *context, const fydb_row_change *change)
{
    diff_table *table = context;
    table->rows[mark_of(change)]++;
    for (size_t i = 0; mark_of(change) == FY_MARK_CHANGED && i < table->columns.count; i++) {
        diff_column *column = &table->columns.items[i];
        column->changed +=
            fy_row_cell_differs(&change->before, &change->after, column->schema, column->place);
    }
    return FYDB_OK;
}

static fydb_status send_count(fy_call *call, fy_cell_mark mark, const char *column, uint64_t rows)
{
    add_kind(call, mark);
    fy_add_text(call, column);
    fy_add_count(call, rows);
    return fy_send_row(call);
}

static fydb_status send_summary(diff_table *table, fydb_dataset *from, fydb_dataset *to)
{
    fydb_status status = fydb_dataset_diff(from, to, count_difference, table);
    if (status == FYDB_OK)
        status = fy_send_names(table->call, "change column rows");
    for (fy_cell_mark mark = FY_MARK_ADDED; status == FYDB_OK && mark <= FY_MARK_CHANGED; mark++)
        status = send_count(table->call, mark, NULL, table->rows[mark]);
    for (size_t i = 0; status == FYDB_OK && i < table->columns.count; i++) {
        const diff_column *column = &table->columns.items[i];
        if (column->changed > 0)
            status = send_count(table->call, FY_MARK_CHANGED, name_of(column), column->changed);
    }
    return status;
}

/* Leaves dataset NULL if it did not exist at that time. */
static fydb_status open_side(const fy_call *call, const char *when, fydb_dataset **dataset)
{
    fydb_time time;
    fydb_status status = fy_call_time(call, when, &time);
    if (status == FYDB_OK)
        fy_found(fydb_dataset_open(call->db, fy_call_operand(call, 0), time, dataset), &status);
    return status;
}

fydb_status fy_answer_diff(fy_call *call)
{
    fydb_dataset *from = NULL, *to = NULL;
    diff_table table = {.call = call};
    fydb_status status = open_side(call, call->request->from, &from);
    if (status == FYDB_OK)
        status = open_side(call, call->request->to, &to);
    if (status == FYDB_OK && from == NULL && to == NULL)
        status = FY_FAIL(FYDB_NOT_FOUND, "there is no dataset %s at either time",
                         fy_call_operand(call, 0));
    const fydb_schema *later = to != NULL ? fydb_dataset_schema(to) : NULL;
    if (status == FYDB_OK && to != NULL)
        status = list_columns(&table, later, NULL);
    if (status == FYDB_OK && from != NULL)
        status = list_columns(&table, fydb_dataset_schema(from), later);
    if (status == FYDB_OK)
        status = (call->request->summary ? send_summary : send_differences)(&table, from, to);
    fy_free(table.columns.items);
    fydb_dataset_close(from);
    fydb_dataset_close(to);
    return fy_send_end(call, status);
}
