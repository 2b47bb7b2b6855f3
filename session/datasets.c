/* export, list, describe, alter, index and drop. */
#include "session/call.h"

/* COLUMN=VALUE, COLUMN>=VALUE or COLUMN<=VALUE. */
static fydb_status parse_condition(const fydb_schema *schema, const char *text, fydb_value *bound,
                                   fydb_condition *condition)
{
    const char *equals = strchr(text, '=');
    if (equals == NULL || equals == text)
        return FY_FAIL(FYDB_INVALID, "--where takes COLUMN=VALUE, COLUMN>=VALUE or COLUMN<=VALUE");
    bool at_least = equals[-1] == '>', at_most = equals[-1] == '<';
    *bound = fy_value_of_text(fy_slice_of_string(equals + 1));
    *condition = (fydb_condition){0, at_most ? NULL : bound, at_least ? NULL : bound};
    fydb_slice name = {text, (size_t)(equals - text) - (at_least || at_most)};
    return fy_schema_require(schema, name, &condition->column);
}

static fydb_status open_rows(const fy_call *call, fydb_dataset *dataset, fydb_rows **rows)
{
    const fy_words *where = &call->request->where;
    fydb_condition *conditions = fy_alloc_zeroed(where->count, sizeof *conditions);
    fydb_value *bounds = fy_alloc_zeroed(where->count, sizeof *bounds);
    fydb_status status = conditions != NULL && bounds != NULL ? FYDB_OK : FYDB_NO_MEMORY;
    for (size_t i = 0; status == FYDB_OK && i < where->count; i++)
        status = parse_condition(fydb_dataset_schema(dataset), where->items[i], &bounds[i],
                                 &conditions[i]);
    if (status == FYDB_OK)
        status = fydb_rows_open(dataset, conditions, where->count, rows);
    fy_free(conditions);
    fy_free(bounds);
    return status;
}

static fydb_status send_rows(fy_call *call, const fydb_schema *schema, fydb_rows *rows)
{
    size_t width = fydb_schema_width(schema);
    bool hide = fy_schema_is_generated(schema) && !call->request->row_ids && width > 1;
    size_t hidden = hide ? schema->key.columns[0] : FYDB_NO_COLUMN;
    uint64_t limit = UINT64_MAX;
    for (size_t i = 0; i < width; i++)
        if (i != hidden)
            fy_add_name(call, "", fydb_schema_column(schema, i)->name);
    const fydb_value *row;
    fydb_status status = fy_parse_count("--limit", call->request->limit, &limit);
    if (status == FYDB_OK)
        status = fy_send_header(call);
    while (status == FYDB_OK && limit-- > 0 && fy_more(fydb_rows_next(rows, &row), &status)) {
        for (size_t i = 0; hide && i < width; i++)
            if (i != hidden)
                fy_add_cell(call, row[i], FY_MARK_NONE);
        status = hide ? fy_send_row(call) : call->sink->row(call->sink, row, NULL);
    }
    return fy_send_end(call, status);
}

fydb_status fy_answer_export(fy_call *call)
{
    fydb_dataset *dataset;
    fydb_rows *rows = NULL;
    fydb_status status = fy_call_dataset(call, &dataset);
    if (status == FYDB_OK)
        status = open_rows(call, dataset, &rows);
    if (status == FYDB_OK)
        status = send_rows(call, fydb_dataset_schema(dataset), rows);
    fydb_rows_close(rows);
    fydb_dataset_close(dataset);
    return status;
}

static fydb_status list_dataset(void *context, fydb_dataset *dataset)
{
    fy_call *call = context;
    const fydb_schema *schema = fydb_dataset_schema(dataset);
    uint64_t rows;
    fydb_status status = fydb_dataset_count(dataset, &rows);
    fy_add_text(call, fydb_dataset_name(dataset));
    fy_add_count(call, rows);
    fy_add_count(call, fydb_schema_width(schema) - fy_schema_is_generated(schema));
    fy_add_text(call, fy_call_column_names(call, schema, &schema->key));
    return status != FYDB_OK ? status : fy_send_row(call);
}

fydb_status fy_answer_list(fy_call *call)
{
    fydb_time time;
    fydb_status status = fy_call_time(call, call->request->as_of, &time);
    if (status == FYDB_OK)
        status = fy_send_names(call, "dataset rows columns key");
    if (status == FYDB_OK)
        status = fydb_dataset_list(call->db, time, list_dataset, call);
    return fy_send_end(call, status);
}

static fydb_status describe_column(fy_call *call, const fydb_schema *schema, size_t place)
{
    const fydb_column *column = fydb_schema_column(schema, place);
    fydb_value key_part = {0};
    for (size_t i = 0; i < schema->key.count; i++)
        if (schema->key.columns[i] == place)
            key_part = fy_value_of_integer((int64_t)i + 1);
    fy_add_text(call, column->name);
    fy_add_text(call, fydb_type_name(column->type));
    fy_add_cell(call, key_part, FY_MARK_NONE);
    if ((column->flags & FYDB_GENERATED) != 0)
        fy_add_text(call, "generated");
    else
        fy_add_text(call, (column->flags & FYDB_DECLARED) != 0 ? "declared" : "inferred");
    fy_add_text(call, column->default_text);
    return fy_send_row(call);
}

static fydb_status describe_index(fy_call *call, const fydb_schema *schema, size_t number)
{
    const fydb_secondary *index = fydb_schema_secondary(schema, number);
    fy_add_text(call, index->name);
    fy_add_text(call, fy_call_column_names(call, schema, &index->on));
    fy_add_text(call, index->hashed ? "hash" : "btree");
    fy_add_cell(call, (fydb_value){.type = FYDB_BOOLEAN, .boolean = index->unique}, FY_MARK_NONE);
    return fy_send_row(call);
}

static fydb_status describe(fy_call *call, bool indexes)
{
    fydb_dataset *dataset;
    fydb_status status = fy_call_dataset(call, &dataset);
    if (status != FYDB_OK)
        return status;
    const fydb_schema *schema = fydb_dataset_schema(dataset);
    size_t count = indexes ? schema->secondaries.count : schema->columns.count;
    status =
        fy_send_names(call, indexes ? "index on kind unique" : "column type key origin default");
    for (size_t i = 0; status == FYDB_OK && i < count; i++)
        status = indexes ? describe_index(call, schema, i) : describe_column(call, schema, i);
    status = fy_send_end(call, status);
    for (size_t i = 0; status == FYDB_OK && !indexes && i < schema->secondaries.count; i++) {
        const fydb_secondary *index = fydb_schema_secondary(schema, i);
        fy_say(call, "%s%s index %s on %s", index->unique ? "unique " : "",
               index->hashed ? "hash" : "B-tree", index->name,
               fy_call_column_names(call, schema, &index->on));
    }
    fydb_dataset_close(dataset);
    return status;
}

fydb_status fy_answer_describe(fy_call *call)
{
    return describe(call, false);
}

/* Commits what edit does to the schema of an existing dataset. */
static fydb_status edit_schema(fy_call *call, fydb_status (*edit)(fy_call *, fydb_schema *))
{
    const char *name = fy_call_operand(call, 0);
    fydb_write_options options;
    fydb_batch *batch = NULL;
    fydb_summary summary;
    fydb_status status = fy_call_write_options(call, &options);
    if (status == FYDB_OK)
        status = fydb_batch_begin(call->db, name, &options, &batch);
    if (status == FYDB_OK && fydb_schema_width(fydb_batch_schema(batch)) == 0)
        status = FY_FAIL(FYDB_NOT_FOUND, "there is no dataset %s", name);
    if (status == FYDB_OK)
        status = edit(call, fydb_batch_schema(batch));
    if (status != FYDB_OK) {
        fydb_batch_abort(batch);
        return status;
    }
    status = fydb_batch_commit(batch, &summary);
    if (status == FYDB_OK)
        fy_say_summary(call, name, &summary);
    return status;
}

static fydb_status drop_column(fy_call *call, fydb_schema *schema, const char *name)
{
    size_t place;
    fydb_status status = fy_schema_require(schema, fy_slice_of_string(name), &place);
    return status != FYDB_OK ? status : fydb_schema_drop(schema, place);
}

static fydb_status rename_column(fy_call *call, fydb_schema *schema, const char *text)
{
    const char *equals = strchr(text, '=');
    if (equals == NULL)
        return FY_FAIL(FYDB_INVALID, "--rename takes OLD=NEW");
    size_t place;
    fydb_status status =
        fy_schema_require(schema, (fydb_slice){text, (size_t)(equals - text)}, &place);
    return status != FYDB_OK ? status : fydb_schema_rename(schema, place, equals + 1);
}

static fydb_status widen_column(fy_call *call, fydb_schema *schema, const char *text)
{
    fydb_slice name;
    fydb_type type;
    size_t place;
    fydb_status status = fy_parse_typed(text, &name, &type);
    if (status == FYDB_OK)
        status = fy_schema_require(schema, name, &place);
    if (status == FYDB_OK)
        status = fydb_schema_widen(schema, place, type);
    if (status == FYDB_OK)
        schema->columns.items[place].column.flags |= FYDB_DECLARED;
    return status;
}

static fydb_status add_column(fy_call *call, fydb_schema *schema, const char *text)
{
    fydb_slice name;
    fydb_column column = {.flags = FYDB_DECLARED, .default_text = call->request->default_text};
    fydb_status status = fy_parse_typed(text, &name, &column.type);
    if (status != FYDB_OK)
        return status;
    column.name = fy_scratch_string(&call->scratch, name);
    return column.name != NULL ? fydb_schema_add(schema, &column) : FYDB_NO_MEMORY;
}

static fydb_status alter_columns(fy_call *call, fydb_schema *schema)
{
    const fy_request *request = call->request;
    const struct {
        const fy_words *words;
        fydb_status (*apply)(fy_call *call, fydb_schema *schema, const char *text);
    } steps[] = {{&request->drop_columns, drop_column},
                 {&request->renames, rename_column},
                 {&request->types, widen_column},
                 {&request->add_columns, add_column}};
    if (request->default_text != NULL && request->add_columns.count != 1)
        return FY_FAIL(FYDB_INVALID, "--default goes with exactly one --add");
    fydb_status status = FYDB_OK;
    for (size_t step = 0; step < FY_COUNT(steps); step++)
        for (size_t i = 0; status == FYDB_OK && i < steps[step].words->count; i++)
            status = steps[step].apply(call, schema, steps[step].words->items[i]);
    return status;
}

fydb_status fy_answer_alter(fy_call *call)
{
    return edit_schema(call, alter_columns);
}

static fydb_status alter_index(fy_call *call, fydb_schema *schema)
{
    const fy_request *request = call->request;
    fydb_secondary index = {fy_call_operand(call, 1), .hashed = request->hash,
                            .unique = request->unique};
    if (request->remove)
        return fydb_schema_drop_secondary(schema, index.name);
    fydb_status status =
        fy_parse_columns(schema, request->on != NULL ? request->on : index.name, &index.on);
    return status != FYDB_OK ? status : fydb_schema_add_secondary(schema, &index);
}

fydb_status fy_answer_index(fy_call *call)
{
    return fy_call_operand(call, 1) == NULL ? describe(call, true) : edit_schema(call, alter_index);
}

fydb_status fy_answer_drop(fy_call *call)
{
    fydb_write_options options;
    fydb_summary summary;
    fydb_status status = fy_call_write_options(call, &options);
    if (status == FYDB_OK)
        status = fydb_dataset_drop(call->db, fy_call_operand(call, 0), &options, &summary);
    if (status == FYDB_OK)
        fy_say_summary(call, fy_call_operand(call, 0), &summary);
    return status;
}
