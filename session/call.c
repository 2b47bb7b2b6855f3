#include "session/call.h"

#include "base/hash.h"
#include "base/timetext.h"
#include "datasets/name.h"
#include "session/when.h"

#include <inttypes.h>
#include <stdarg.h>

void fy_call_free(fy_call *call)
{
    fy_scratch_free(&call->scratch);
    fy_scratch_free(&call->row_bytes);
    fy_free(call->names.items);
    fy_free(call->name_hashes.items);
    fy_free(call->cells.items);
    fy_free(call->marks.items);
}

const char *fy_call_operand(const fy_call *call, size_t number)
{
    return number < call->request->operands.count ? call->request->operands.items[number] : NULL;
}

fydb_status fy_call_time(const fy_call *call, const char *text, fydb_time *time)
{
    *time = FYDB_LATEST;
    fydb_status status = FYDB_OK;
    if (text == NULL || fy_found(fy_when_parse(text, time), &status) || status != FYDB_OK)
        return status;
    status = fydb_tag_get(call->db, text, time);
    if (status == FYDB_NOT_FOUND || status == FYDB_INVALID || status == FYDB_TOO_LARGE)
        return FY_FAIL(FYDB_NOT_FOUND,
                       "\"%.80s\" is neither a tag nor a time such as 2024-03-31, "
                       "2024-03-31T12:00:00Z, now or \"3 days ago\"",
                       text);
    return status;
}

fydb_status fy_call_dataset(const fy_call *call, fydb_dataset **dataset)
{
    fydb_time time;
    *dataset = NULL;
    fydb_status status = fy_call_time(call, call->request->as_of, &time);
    return status != FYDB_OK ? status
                             : fydb_dataset_open(call->db, fy_call_operand(call, 0), time, dataset);
}

fydb_status fy_call_row_name(const fy_call *call, fydb_value *key, fydb_row_name *row)
{
    *row = (fydb_row_name){fy_call_operand(call, 0), 0, key, call->request->operands.count - 1};
    if (row->key_count > FYDB_MAX_KEY_COLUMNS)
        return FY_FAIL(FYDB_INVALID, "no key has so many columns");
    for (size_t i = 0; i < row->key_count; i++)
        key[i] = fy_value_of_text(fy_slice_of_string(fy_call_operand(call, i + 1)));
    return fy_call_time(call, call->request->as_of, &row->at);
}

fydb_status fy_parse_count(const char *option, const char *text, uint64_t *count)
{
    fydb_value value;
    if (text == NULL)
        return FYDB_OK;
    if (!fy_value_parse(FYDB_UNSIGNED, fy_slice_of_string(text), &value))
        return FY_FAIL(FYDB_INVALID, "%s takes a whole number, not \"%.80s\"", option, text);
    *count = value.natural;
    return FYDB_OK;
}

fydb_status fy_call_write_options(fy_call *call, fydb_write_options *options)
{
    const fy_request *request = call->request;
    *options = (fydb_write_options){
        .author = request->author, .note = request->note, .dry_run = request->dry_run};
    uint64_t mebibytes = 0;
    fydb_status status = fy_parse_count("--memory", request->memory, &mebibytes);
    options->memory_bytes = FY_MIN(mebibytes, FY_MIB) * FY_MIB;
    if (status == FYDB_OK)
        status = fy_call_time(call, request->at, &call->at);
    options->at = call->at != FYDB_LATEST ? &call->at : NULL;
    return status;
}

static fydb_slice without_spaces(const char *start, const char *end)
{
    while (start < end && *start == ' ')
        start++;
    while (end > start && end[-1] == ' ')
        end--;
    return (fydb_slice){start, (size_t)(end - start)};
}

fydb_status fy_parse_columns(const fydb_schema *schema, const char *text, fydb_column_list *list)
{
    /* A name may itself hold a comma. */
    *list = (fydb_column_list){1, {fydb_schema_find(schema, text)}};
    if (list->columns[0] != FYDB_NO_COLUMN)
        return FYDB_OK;
    for (list->count = 0; list->count < FYDB_MAX_KEY_COLUMNS; text++) {
        const char *end = strchrnul(text, ',');
        fydb_status status =
            fy_schema_require(schema, without_spaces(text, end), &list->columns[list->count++]);
        if (status != FYDB_OK || *end == '\0')
            return status;
        text = end;
    }
    return FY_FAIL(FYDB_TOO_LARGE, "a key or index has at most %zu columns", FYDB_MAX_KEY_COLUMNS);
}

fydb_status fy_parse_typed(const char *text, fydb_slice *name, fydb_type *type)
{
    const char *equals = strrchr(text, '=');
    if (equals == NULL || !fy_type_parse(without_spaces(equals + 1, strchr(equals, '\0')), type) ||
        *type == FYDB_NULL)
        return FY_FAIL(FYDB_INVALID,
                       "\"%.80s\" is not COLUMN=TYPE, with one of boolean, integer, unsigned, "
                       "decimal, double, text, bytes, date, time, timestamp and json",
                       text);
    *name = without_spaces(text, equals);
    return FYDB_OK;
}

static void note_failure(fy_call *call, fydb_status status)
{
    if (call->row_status == FYDB_OK)
        call->row_status = status;
}

const char *fy_call_column_names(fy_call *call, const fydb_schema *schema,
                                 const fydb_column_list *list)
{
    size_t size = 1;
    for (size_t i = 0; i < list->count; i++)
        size += strlen(fydb_schema_column(schema, list->columns[i])->name) + 1;
    char *text = fy_scratch_take(&call->scratch, size);
    if (text == NULL) {
        note_failure(call, FYDB_NO_MEMORY);
        return "";
    }
    char *to = stpcpy(text, "");
    for (size_t i = 0; i < list->count; i++)
        to = stpcpy(stpcpy(to, i > 0 ? "," : ""),
                    fydb_schema_column(schema, list->columns[i])->name);
    return text;
}

static bool is_taken(const fy_call *call, const char *name)
{
    uint64_t hash = fy_hash(fy_slice_of_string(name));
    for (size_t i = 0; i < call->name_hashes.count; i++)
        if (call->name_hashes.items[i] == hash)
            return true;
    return false;
}

static void add_name(fy_call *call, const char *prefix, fydb_slice name)
{
    size_t size = strlen(prefix) + name.size;
    char *text = fy_scratch_take(&call->scratch, size + 9);
    if (text == NULL) {
        note_failure(call, FYDB_NO_MEMORY);
        return;
    }
    char *end = (char *)fy_store_bytes((uint8_t *)stpcpy(text, prefix), name.data, name.size);
    *end = '\0';
    while (is_taken(call, text) && end < text + size + 8)
        end = stpcpy(end, "_");
    note_failure(call, FY_ARRAY_PUSH(&call->name_hashes, fy_hash(fy_slice_of_string(text))));
    note_failure(call, FY_ARRAY_PUSH(&call->names, text));
}

void fy_add_name(fy_call *call, const char *prefix, const char *name)
{
    add_name(call, prefix, fy_slice_of_string(name));
}

fydb_status fy_send_header(fy_call *call)
{
    if (call->row_status != FYDB_OK)
        return call->row_status;
    return call->sink->start(call->sink, call->names.items, call->names.count);
}

fydb_status fy_send_names(fy_call *call, const char *names)
{
    for (size_t size; *names != '\0'; names += size + (names[size] == ' ')) {
        size = strcspn(names, " ");
        add_name(call, "", (fydb_slice){names, size});
    }
    return fy_send_header(call);
}

void fy_add_cell(fy_call *call, fydb_value value, fy_cell_mark mark)
{
    note_failure(call, FY_ARRAY_PUSH(&call->cells, value));
    note_failure(call, FY_ARRAY_PUSH(&call->marks, mark));
}

static void add_copy(fy_call *call, fydb_slice text)
{
    fydb_value value = {.type = text.size > 0 ? FYDB_TEXT : FYDB_NULL};
    note_failure(call, fy_scratch_copy(&call->row_bytes, text, &value.bytes));
    fy_add_cell(call, value, FY_MARK_NONE);
}

void fy_add_text(fy_call *call, const char *text)
{
    add_copy(call, fy_slice_of_string(text));
}

void fy_add_bytes(fy_call *call, fydb_slice bytes)
{
    fydb_type type = fy_utf8_prefix(bytes) == bytes.size ? FYDB_TEXT : FYDB_BYTES;
    fy_add_cell(call, (fydb_value){.type = type, .bytes = bytes}, FY_MARK_NONE);
}

void fy_add_count(fy_call *call, uint64_t count)
{
    fy_add_cell(call, (fydb_value){.type = FYDB_UNSIGNED, .natural = count}, FY_MARK_NONE);
}

void fy_add_time(fy_call *call, fydb_time time)
{
    fy_time_text text = fy_time_format(time);
    fy_add_text(call, time != FYDB_EARLIEST ? text.text : NULL);
}

void fy_add_note(fy_call *call, fydb_slice author, fydb_slice note)
{
    add_copy(call, author);
    add_copy(call, note);
}

fydb_status fy_send_row(fy_call *call)
{
    if (call->row_status != FYDB_OK)
        return call->row_status;
    FY_ASSERT(call->cells.count == call->names.count);
    fydb_status status = call->sink->row(call->sink, call->cells.items, call->marks.items);
    call->cells.count = call->marks.count = 0;
    fy_scratch_reset(&call->row_bytes);
    return status;
}

fydb_status fy_send_end(fy_call *call, fydb_status status)
{
    return status != FYDB_OK ? status : call->sink->end(call->sink);
}

void fy_say(fy_call *call, const char *format, ...)
{
    char line[2 * FY_ERROR_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    call->sink->say(call->sink, line);
}

void fy_say_summary(fy_call *call, const char *subject, const fydb_summary *summary)
{
    bool dry_run = call->request->dry_run;
    if (!summary->changed_anything)
        fy_say(call, "%s: nothing changed, so nothing was committed", subject);
    else
        fy_say(call, "%s: %" PRIu64 " added, %" PRIu64 " changed, %" PRIu64 " removed; %s%s",
               subject, summary->added, summary->changed, summary->removed,
               dry_run ? "not committed in a dry run" : "committed at ",
               dry_run ? "" : fy_time_format(summary->time).text);
}

const char *fy_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
