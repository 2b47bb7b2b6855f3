/* What an import does to the schema before it looks at any field, and what it says afterwards. */
#include "datasets/diff.h"
#include "session/import.h"

#include <inttypes.h>

/* Sets places for the columns that the schema has, and in_file for those that the source has. */
static fydb_status match_columns(fy_import *import, bool *in_file)
{
    const fy_row_source *source = import->source;
    const fydb_schema *schema = import->batch->schema;
    memset(in_file, 0, FYDB_MAX_COLUMNS);
    for (size_t i = 0; i < source->names.count; i++) {
        size_t place = import->places[i] = fydb_schema_find(schema, source->names.items[i]);
        if (place == FYDB_NO_COLUMN)
            continue;
        if (in_file[place])
            return FY_FAIL(FYDB_INVALID, "line %" PRIu64 ": two columns are named \"%.200s\"",
                           source->header_line, source->names.items[i]);
        in_file[place] = true;
    }
    return FYDB_OK;
}

static fydb_status check_key(const fy_import *import, const bool *in_file)
{
    const fydb_schema *schema = import->batch->schema;
    for (size_t i = 0; i < schema->key.count && !fy_schema_is_generated(schema); i++)
        if (!in_file[schema->key.columns[i]])
            return FY_FAIL(FYDB_INVALID,
                           "the file has no column %s, which the key needs; its header starts with "
                           "\"%.80s\"",
                           fydb_schema_column(schema, schema->key.columns[i])->name,
                           import->source->names.items[0]);
    return FYDB_OK;
}

static fydb_status drop_and_add(fy_import *import, const bool *in_file)
{
    const fy_row_source *source = import->source;
    fydb_schema *schema = import->batch->schema;
    fydb_status status = FYDB_OK;
    for (size_t i = schema->columns.count; status == FYDB_OK && i-- > 0;)
        if (import->call->request->sync && !in_file[i] && !fy_column_list_has(&schema->key, i))
            status = fydb_schema_drop(schema, i);
    for (size_t i = 0; status == FYDB_OK && i < source->names.count; i++) {
        if (import->places[i] == FYDB_NO_COLUMN && source->names.items[i][0] != '\0')
            status = fydb_schema_add(schema, &(fydb_column){.name = source->names.items[i]});
        if (status != FYDB_OK && source->header_line > 0)
            fy_error_wrap("line %" PRIu64, source->header_line);
    }
    return status;
}

/* A narrower type takes a new column, so every row has to come from the file. */
static fydb_status narrow_column(fy_import *import, size_t place, fydb_type type)
{
    fydb_schema *schema = import->batch->schema;
    fydb_column column = *fydb_schema_column(schema, place);
    if (!import->call->request->sync)
        return FY_FAIL(FYDB_INVALID, "the column %s is %s; only with --sync can it become %s",
                       column.name, fydb_type_name(column.type), fydb_type_name(type));
    column.type = type;
    column.flags = FYDB_DECLARED;
    fydb_status status = fydb_schema_drop(schema, place);
    return status != FYDB_OK ? status : fydb_schema_add(schema, &column);
}

static fydb_status declare_type(fy_import *import, const char *text)
{
    fydb_schema *schema = import->batch->schema;
    fydb_slice name;
    fydb_type type;
    size_t place;
    if (fy_parse_typed(text, &name, &type) != FYDB_OK ||
        fy_schema_require(schema, name, &place) != FYDB_OK) {
        fy_error_wrap("--type");
        return FYDB_INVALID;
    }
    fydb_column *column = &schema->columns.items[place].column;
    if (!fydb_type_widens(column->type, type))
        return narrow_column(import, place, type);
    column->flags |= FYDB_DECLARED;
    return column->type == type ? FYDB_OK : fydb_schema_widen(schema, place, type);
}

static fydb_status choose_key(fy_import *import)
{
    fydb_schema *schema = import->batch->schema;
    const char *wanted = import->call->request->key;
    fydb_column_list key = {0};
    if (wanted != NULL && fy_parse_columns(schema, wanted, &key) != FYDB_OK) {
        fy_error_wrap("--key, in a header that starts with \"%.80s\"",
                      import->source->names.items[0]);
        return FYDB_INVALID;
    }
    if (schema->key.count == 0) {
        import->guessed_key = wanted == NULL && !import->generate;
        return fydb_schema_set_key(schema,
                                   import->guessed_key ? &(fydb_column_list){1, {0}} : &key);
    }
    if (wanted != NULL && !fy_schema_same_keys(schema, &schema->key, schema, &key))
        return FY_FAIL(FYDB_INVALID, "the dataset's key is %s, and stays so until it is dropped",
                       fy_call_column_names(import->call, schema, &schema->key));
    return FYDB_OK;
}

/* The same columns in another order are no change; other columns come in the file's order. */
static void order_columns(fy_import *import)
{
    const fy_row_source *source = import->source;
    fydb_schema *schema = import->batch->schema;
    const fydb_schema *old = import->batch->old->schema;
    if (old == NULL || !import->call->request->sync || fy_schema_same_columns(old, schema))
        return;
    for (size_t i = 0, next = 0; i < source->names.count; i++)
        if (source->names.items[i][0] != '\0')
            fy_schema_move(schema, fydb_schema_find(schema, source->names.items[i]), next++);
}

static fydb_status mark_absent(fydb_batch *batch, const bool *in_file)
{
    size_t width = batch->schema->columns.count;
    for (size_t i = 0; i < width; i++) {
        if (in_file[i] || fy_column_list_has(&batch->schema->key, i))
            continue;
        if (batch->absent == NULL)
            batch->absent = fy_alloc_zeroed(width, sizeof *batch->absent);
        if (batch->absent == NULL)
            return FYDB_NO_MEMORY;
        batch->absent[i] = true;
    }
    return FYDB_OK;
}

fydb_status fy_import_shape(fy_import *import)
{
    /* JSON with no rows says nothing about columns. */
    if (import->source->names.count == 0)
        return import->batch->old->schema != NULL
                   ? FYDB_OK
                   : FY_FAIL(FYDB_INVALID, "the file has no columns to make a dataset of");
    bool in_file[FYDB_MAX_COLUMNS];
    const fy_words *types = &import->call->request->types;
    fydb_status status = match_columns(import, in_file);
    if (status == FYDB_OK)
        status = check_key(import, in_file);
    if (status == FYDB_OK)
        status = drop_and_add(import, in_file);
    for (size_t i = 0; status == FYDB_OK && i < types->count; i++)
        status = declare_type(import, types->items[i]);
    if (status == FYDB_OK)
        status = choose_key(import);
    if (status == FYDB_OK) {
        order_columns(import);
        status = match_columns(import, in_file);
    }
    return status != FYDB_OK ? status : mark_absent(import->batch, in_file);
}

static void report_key(const fy_import *import)
{
    const fydb_schema *schema = import->batch->schema;
    fy_call *call = import->call;
    const char *name = fy_call_operand(call, 0);
    if (fy_schema_is_generated(schema))
        fy_say(call,
               "  created %s with generated row ids, since the first column is not unique or "
               "has gaps; --key chooses a key",
               name);
    else
        fy_say(call, "  created %s with the key %s%s", name,
               fy_call_column_names(call, schema, &schema->key),
               import->guessed_key ? ", its first column" : "");
}

static void report_types(const fy_import *import)
{
    const fydb_schema *schema = import->batch->schema;
    size_t width = schema->columns.count - fy_schema_is_generated(schema), shown = 0;
    char text[400] = "";
    for (size_t size = 0; shown < width && size < sizeof text - 100; shown++) {
        const fydb_column *column = fydb_schema_column(schema, shown);
        size += (size_t)snprintf(text + size, 100, "%s%.80s %s", shown > 0 ? ", " : "",
                                 column->name, fydb_type_name(column->type));
    }
    fy_say(import->call, "  its columns are %s%s", text,
           shown < width ? ", and more that describe shows" : "");
}

static void report_columns(const fy_import *import)
{
    const fydb_schema *old = import->batch->old->schema, *schema = import->batch->schema;
    fy_call *call = import->call;
    for (size_t i = 0; i < schema->columns.count; i++) {
        const fydb_column *column = fydb_schema_column(schema, i);
        size_t place = fy_schema_place(old, column->id);
        const char *type = fydb_type_name(column->type);
        if (place == FYDB_NO_COLUMN)
            fy_say(call, "  added the column %s (%s)", column->name, type);
        else if (fydb_schema_column(old, place)->type != column->type)
            fy_say(call, "  widened the column %s from %s to %s", column->name,
                   fydb_type_name(fydb_schema_column(old, place)->type), type);
    }
    for (size_t i = 0; i < old->columns.count; i++)
        if (fy_schema_place(schema, fydb_schema_column(old, i)->id) == FYDB_NO_COLUMN)
            fy_say(call, "  dropped the column %s", fydb_schema_column(old, i)->name);
}

static void report_readings(const fy_import *import)
{
    for (size_t i = 0; i < import->source->names.count; i++) {
        const fy_reading *reading = &import->readings[i];
        if ((reading->style != FY_STYLE_PLAIN || import->evidence[i].any_respelled) &&
            !reading->declared)
            fy_say(import->call,
                   "  read the column %s as %s, which is stored in its plain spelling",
                   import->source->names.items[i], fydb_type_name(reading->type));
    }
}

void fy_import_report(const fy_import *import)
{
    fy_call *call = import->call;
    const fy_row_source *source = import->source;
    if (import->batch->old->schema == NULL) {
        report_key(import);
        report_types(import);
    } else {
        report_columns(import);
    }
    report_readings(import);
    if (source->title_lines > 0)
        fy_say(call, "  took line %" PRIu64 " as the header, and passed over the title above it",
               source->header_line);
    if (import->trimmed > 0)
        fy_say(call, "  took the spaces from around %" PRIu64 " value%s; --keep-spaces keeps them",
               import->trimmed, fy_plural(import->trimmed));
    if (import->bad_rows > 0)
        fy_say(call, "  skipped %" PRIu64 " bad row%s; first, %s", import->bad_rows,
               fy_plural(import->bad_rows), import->first_bad_row.message);
    if (import->batch->repeats > 0)
        fy_say(call, "  skipped %" PRIu64 " row%s with the key of an earlier row",
               import->batch->repeats, fy_plural(import->batch->repeats));
}
