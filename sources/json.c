/* A parsed record is its size and line in 8 bytes each, and then for each field that is not NULL a
 * varint column, a kind byte and sized text. */
#include "sources/json.h"

#include "datasets/name.h"
#include "sources/escape.h"

#include <inttypes.h>
#include <yajl/yajl_parse.h>

#define PIECE_BYTES FY_MIB
#define MAX_DEPTH 1000
#define HEAD_BYTES 16

typedef struct {
    uint64_t name_hash, last_record;
} known_column;

typedef struct {
    fy_row_source *source;
    yajl_handle parser;
    fydb_status status;
    const char *piece, *counted; /* lines are counted up to there */
    uint64_t line, records;
    size_t depth, record_depth; /* record_depth is 0 outside a record */
    size_t column;
    const char *list_name; /* a key of an outermost object, whose value is a list of objects */
    FY_ARRAY(known_column) columns;
    fy_buffer record, nested;
} parsing;

static uint64_t line_at(parsing *work, const char *at)
{
    if (at > work->counted) {
        work->line += fy_count_line_ends((fydb_slice){work->counted, (size_t)(at - work->counted)});
        work->counted = at;
    }
    return work->line;
}

static uint64_t current_line(parsing *work)
{
    return line_at(work, work->piece + yajl_get_bytes_consumed(work->parser));
}

/* yajl goes on while callbacks return true. */
static int proceed(parsing *work, fydb_status status)
{
    work->status = status;
    if (status != FYDB_OK)
        fy_error_wrap("line %" PRIu64, current_line(work));
    return status == FYDB_OK;
}

static fydb_status add_field(parsing *work, fy_field_kind kind, fydb_slice text)
{
    if (work->record_depth == 0)
        return FY_FAIL(FYDB_INVALID, "each row must be a JSON object");
    if (kind == FY_FIELD_NULL)
        return FYDB_OK;
    if (fy_buffer_reserve(&work->record, 3 * FY_VARINT_MAX_BYTES + text.size) != FYDB_OK)
        return FYDB_NO_MEMORY;
    uint8_t *to =
        fy_store_varint(fy_store_varint(fy_buffer_end(&work->record), work->column), kind);
    fy_buffer_end_at(&work->record, fy_store_sized(to, text));
    return FYDB_OK;
}

static bool is_nested(const parsing *work)
{
    return work->record_depth > 0 && work->depth > work->record_depth;
}

static fydb_status add_nested(parsing *work, fydb_slice text, bool quoted)
{
    fy_buffer *nested = &work->nested;
    bool first = nested->size == 0 || strchr("[{:", nested->data[nested->size - 1]) != NULL;
    fydb_status status = fy_buffer_append(nested, fy_slice_of_string(first ? "" : ","));
    if (status != FYDB_OK)
        return status;
    return quoted ? fy_escape_json(nested, text) : fy_buffer_append(nested, text);
}

static int take_scalar(parsing *work, fy_field_kind kind, fydb_slice text)
{
    return proceed(work, is_nested(work) ? add_nested(work, text, kind == FY_FIELD_STRING)
                                         : add_field(work, kind, text));
}

static int on_null(void *context)
{
    return take_scalar(context, FY_FIELD_NULL, fy_slice_of_string("null"));
}

static int on_boolean(void *context, int value)
{
    return take_scalar(context, FY_FIELD_LITERAL, fy_slice_of_string(value ? "true" : "false"));
}

static int on_number(void *context, const char *text, size_t size)
{
    return take_scalar(context, FY_FIELD_LITERAL, (fydb_slice){text, size});
}

static int on_string(void *context, const unsigned char *text, size_t size)
{
    return take_scalar(context, FY_FIELD_STRING, (fydb_slice){text, size});
}

static fydb_status add_column(parsing *work, fydb_slice name, uint64_t name_hash)
{
    if (work->columns.count == FYDB_MAX_COLUMNS)
        return FY_FAIL(FYDB_TOO_LARGE, "more than %zu different keys", FYDB_MAX_COLUMNS);
    if (name.size == 0 || memchr(name.data, '\0', name.size) != NULL)
        return FY_FAIL(FYDB_INVALID, "a key is empty or holds a NUL, so it cannot name a column");
    char *copy = fy_scratch_string(&work->source->name_bytes, name);
    if (copy == NULL || FY_ARRAY_PUSH(&work->source->names, copy) != FYDB_OK)
        return FYDB_NO_MEMORY;
    return FY_ARRAY_PUSH(&work->columns, (known_column){name_hash, 0});
}

static fydb_status find_column(parsing *work, fydb_slice name)
{
    size_t count = work->columns.count;
    size_t at = work->column + 1;
    /* Keys mostly come in the same order as before. */
    if (at >= count || !fy_slice_equal(name, fy_slice_of_string(work->source->names.items[at]))) {
        uint64_t name_hash = fy_name_hash(name);
        for (at = 0; at < count && work->columns.items[at].name_hash != name_hash;)
            at++;
        fydb_status status = at < count ? FYDB_OK : add_column(work, name, name_hash);
        if (status != FYDB_OK)
            return status;
    }
    if (work->columns.items[at].last_record == work->records)
        return FY_FAIL(FYDB_INVALID, "an object has the key \"%.*s\" twice (case does not count)",
                       FY_EXCERPT(name));
    work->columns.items[at].last_record = work->records;
    work->column = at;
    return FYDB_OK;
}

static int on_key(void *context, const unsigned char *text, size_t size)
{
    parsing *work = context;
    fydb_slice name = {text, size};
    if (!is_nested(work))
        return proceed(work, find_column(work, fy_trim_name(name)));
    fydb_status status = add_nested(work, name, true);
    return proceed(work, status != FYDB_OK
                             ? status
                             : fy_buffer_append(&work->nested, fy_slice_of_string(":")));
}

static fydb_status open_bracket(parsing *work, const char *bracket)
{
    if (++work->depth > MAX_DEPTH)
        return FY_FAIL(FYDB_TOO_LARGE, "values are nested more than %d deep", MAX_DEPTH);
    if (work->record_depth == 1 && work->depth == 3 && *bracket == '{' &&
        work->nested.data[0] == '[')
        work->list_name = work->source->names.items[work->column];
    if (work->record_depth > 0)
        return add_nested(work, fy_slice_of_string(bracket), false);
    if (*bracket == '[')
        return work->depth == 1 ? FYDB_OK : add_field(work, FY_FIELD_NESTED, (fydb_slice){0});
    work->record_depth = work->depth;
    work->records++;
    work->column = SIZE_MAX;
    uint64_t head[] = {0, current_line(work)};
    return fy_buffer_set(&work->record, (fydb_slice){head, HEAD_BYTES});
}

static fydb_status close_bracket(parsing *work, const char *bracket)
{
    bool nested = is_nested(work);
    work->depth--;
    if (nested) {
        fydb_status status = fy_buffer_append(&work->nested, fy_slice_of_string(bracket));
        if (status != FYDB_OK || is_nested(work))
            return status;
        fydb_slice text = fy_buffer_slice(&work->nested);
        work->nested.size = 0;
        return add_field(work, FY_FIELD_NESTED, text);
    }
    if (work->record_depth == 0)
        return FYDB_OK;
    work->record_depth = 0;
    /* Big-endian, so that the records cannot start like a byte-order mark. */
    fy_store64_big(work->record.data, work->record.size);
    return fy_spill_append(&work->source->parsed.copy, fy_buffer_slice(&work->record));
}

static int on_object(void *context)
{
    return proceed(context, open_bracket(context, "{"));
}

static int on_object_end(void *context)
{
    return proceed(context, close_bracket(context, "}"));
}

static int on_array(void *context)
{
    return proceed(context, open_bracket(context, "["));
}

static int on_array_end(void *context)
{
    return proceed(context, close_bracket(context, "]"));
}

/* 1 for the escape of a high surrogate, 2 for that of a low one, and otherwise 0. */
static int surrogate_half(const char *at, const char *end)
{
    if (end - at < 6 || at[0] != '\\' || at[1] != 'u' || fy_hex_digit(at[2]) != 13)
        return 0;
    return FY_MAX(fy_hex_digit(at[3]) / 4 - 1, 0);
}

/* yajl would turn half a surrogate pair into a question mark or into bytes that are not UTF-8. */
static fydb_status check_escapes(parsing *work, const char *end, const char **checked,
                                 const char *until)
{
    while (*checked < until) {
        const char *at = memchr(*checked, '\\', (size_t)(until - *checked));
        if (at == NULL)
            break;
        int half = surrogate_half(at, end);
        if (half == 2 || (half == 1 && surrogate_half(at + 6, end) != 2))
            return FY_FAIL(FYDB_INVALID, "line %" PRIu64 ": %.6s is only half of a character",
                           line_at(work, at), at);
        *checked = at + FY_MIN(half == 1 ? 12 : 2, end - at);
    }
    *checked = FY_MAX(*checked, until);
    return FYDB_OK;
}

/* Shows the text around the place, since a whole file may be one line. */
static fydb_status explain(parsing *work, yajl_status outcome, const char *place)
{
    if (outcome != yajl_status_error)
        return work->status;
    unsigned char *cause = yajl_get_error(work->parser, 0, NULL, 0);
    fydb_slice text = work->source->body.bytes;
    size_t offset = (size_t)(place - (const char *)text.data);
    text = fy_slice_after(text, offset - FY_MIN(offset, 20));
    fy_error_set("line %" PRIu64 ": this is not JSON near `%.*s`: %.*s", line_at(work, place),
                 (int)FY_MIN(text.size, 32), (const char *)text.data,
                 (int)strcspn((const char *)cause, "\n"), (const char *)cause);
    yajl_free_error(work->parser, cause);
    return FYDB_INVALID;
}

static fydb_status parse_all(parsing *work)
{
    fydb_slice rest = work->source->body.bytes;
    const char *checked = rest.data, *end = checked + rest.size;
    if (rest.size == 0)
        return FY_FAIL(FYDB_INVALID, "the file is empty");
    work->counted = rest.data;
    while (rest.size > 0) {
        /* A piece ends neither inside a character nor inside a line end. */
        fydb_slice piece = {rest.data, FY_MIN(rest.size, PIECE_BYTES)};
        while (piece.size < rest.size && ((fy_slice_bytes(rest)[piece.size] & 0xc0) == 0x80 ||
                                          fy_slice_bytes(rest)[piece.size] == '\n'))
            piece.size++;
        work->piece = piece.data;
        fydb_status status = fy_input_check_utf8(piece, work->line);
        if (status == FYDB_OK)
            status = check_escapes(work, end, &checked, work->piece + piece.size);
        if (status != FYDB_OK)
            return status;
        yajl_status outcome = yajl_parse(work->parser, piece.data, piece.size);
        if (outcome != yajl_status_ok)
            return explain(work, outcome, work->piece + yajl_get_bytes_consumed(work->parser));
        line_at(work, work->piece + piece.size);
        fy_input_release(work->source->input, piece);
        rest = fy_slice_after(rest, piece.size);
    }
    return explain(work, yajl_complete_parse(work->parser), end);
}

fydb_status fy_json_open(fy_row_source *source)
{
    static const yajl_callbacks callbacks = {on_null,       on_boolean, NULL,        NULL,
                                             on_number,     on_string,  on_object,   on_key,
                                             on_object_end, on_array,   on_array_end};
    parsing work = {.source = source, .line = 1};
    work.parser = yajl_alloc(&callbacks, NULL, &work);
    if (work.parser == NULL)
        return FY_FAIL_MEMORY();
    yajl_config(work.parser, yajl_allow_multiple_values, 1);
    /* No lines are a file of JSON Lines with no rows. */
    bool no_lines = source->body.bytes.size == 0 && source->dialect.format == FY_FORMAT_JSONL;
    fydb_status status = no_lines ? FYDB_OK : parse_all(&work);
    if (status == FYDB_OK && work.records == 1 && work.list_name != NULL &&
        source->dialect.format != FY_FORMAT_JSONL)
        status =
            FY_FAIL(FYDB_INVALID,
                    "line 1: the file is one object, with a list of objects in \"%.80s\"; if "
                    "those are the rows, import that list alone, or else use --input-format jsonl",
                    work.list_name);
    yajl_free(work.parser);
    fy_free(work.columns.items);
    fy_buffer_free(&work.record);
    fy_buffer_free(&work.nested);
    if (status == FYDB_OK)
        status = fy_input_from_copy(&source->parsed);
    source->input = &source->parsed;
    source->body.bytes = source->parsed.bytes;
    return status;
}

size_t fy_json_cut(fydb_slice records, size_t size)
{
    size_t at = 0;
    while (at <= size && at < records.size)
        at += fy_load64_big(fy_slice_bytes(records) + at);
    return at;
}

fydb_status fy_json_next(fy_records *records)
{
    if (records->at == records->end)
        return FYDB_END;
    size_t size = fy_load64_big(records->at);
    fy_reader reader = fy_reader_of((fydb_slice){records->at + HEAD_BYTES, size - HEAD_BYTES});
    records->line = fy_load64(records->at + 8);
    records->at += size;
    records->skippable = true;
    records->fields.count = records->source->names.count;
    memset(records->fields.items, 0, records->fields.count * sizeof(fy_field));
    while (reader.at < reader.end) {
        fy_field *field = &records->fields.items[fy_read_varint(&reader)];
        field->kind = (fy_field_kind)fy_read8(&reader);
        field->text = fy_read_sized(&reader);
    }
    return FYDB_OK;
}

bool fy_json_is_nested(fydb_slice text)
{
    if (text.size == 0 || (fy_slice_bytes(text)[0] != '[' && fy_slice_bytes(text)[0] != '{'))
        return false;
    yajl_handle parser = yajl_alloc(NULL, NULL, NULL);
    if (parser == NULL)
        return false;
    bool valid = yajl_parse(parser, text.data, text.size) == yajl_status_ok &&
                 yajl_complete_parse(parser) == yajl_status_ok;
    yajl_free(parser);
    return valid;
}
