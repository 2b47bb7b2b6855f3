#include "sources/exporter.h"

#include "sources/csv.h"
#include "sources/escape.h"
#include "sources/json.h"
#include "sources/table.h"

#include <errno.h>
#include <math.h>

#define FLUSH_BYTES (256 * FY_KIB)

struct fy_exporter {
    fy_output output;
    uint64_t rows;
    fy_buffer out, visible;
    fy_scratch scratch;
    fy_table table;
    fy_buffer keys; /* for JSON, each name quoted and with its colon */
    size_t count;
    size_t key_ends[];
};

fydb_status fy_output_write(const fy_output *output, fydb_slice bytes)
{
    if (bytes.size == 0 || (fwrite(bytes.data, 1, bytes.size, output->stream) == bytes.size &&
                            fflush(output->stream) == 0))
        return FYDB_OK;
    int cause = errno;
    fy_error_set_errno(cause, "cannot write the output");
    return fy_status_of_errno(cause);
}

static fydb_status put(fy_exporter *exporter, const char *text)
{
    return fy_buffer_append(&exporter->out, fy_slice_of_string(text));
}

static bool is_number(fydb_type type)
{
    return type >= FYDB_INTEGER && type <= FYDB_DOUBLE;
}

/* What a spreadsheet would take for a formula, also after the blanks that it may drop. */
static bool starts_formula(fydb_slice text)
{
    static const char *const starts[] = {"=",  "+",      "-",      "@",      "\t",    "\r",
                                         "\n", "\uff1d", "\uff0b", "\uff0d", "\uff20"};
    while (text.size > 0 && (fy_slice_bytes(text)[0] == ' ' || fy_slice_bytes(text)[0] == '"'))
        text = fy_slice_after(text, 1);
    for (size_t i = 0; text.size > 0 && i < FY_COUNT(starts); i++)
        if (fy_slice_starts_with(text, fy_slice_of_string(starts[i])))
            return true;
    return false;
}

/* A spreadsheet that splits at semicolons or tabs starts cells inside quoted fields too. */
static fydb_status put_quoted(fy_exporter *exporter, fydb_slice text, bool disarm)
{
    if (fy_buffer_reserve(&exporter->out, 3 * text.size + 2) != FYDB_OK)
        return FYDB_NO_MEMORY;
    const uint8_t *bytes = text.data;
    uint8_t *to = fy_buffer_end(&exporter->out);
    *to++ = '"';
    for (size_t i = 0; i < text.size; i++) {
        bool may_start_cell = i == 0 || bytes[i - 1] == ';' || bytes[i - 1] == '\t' ||
                              bytes[i - 1] == '\n' || (bytes[i - 1] == '\r' && bytes[i] != '\n');
        if (disarm && may_start_cell && starts_formula(fy_slice_after(text, i)))
            *to++ = '\'';
        if (bytes[i] == '"')
            *to++ = '"';
        *to++ = bytes[i];
    }
    *to++ = '"';
    fy_buffer_end_at(&exporter->out, to);
    return FYDB_OK;
}

static bool needs_quotes(const fy_exporter *exporter, fydb_slice text, char delimiter)
{
    /* Where few delimiters are seen, another one could be taken for the file's. */
    if (exporter->count == 1 || exporter->rows == 0)
        return fy_csv_may_need_quotes(text);
    const char *characters = text.data;
    bool found = text.size == 0 || characters[0] == ' ' || characters[0] == '\t' ||
                 characters[text.size - 1] == ' ' || characters[text.size - 1] == '\t';
    for (size_t i = 0; i < text.size; i++)
        found |= (characters[i] == delimiter) | (characters[i] == '"') | (characters[i] == '\n') |
                 (characters[i] == '\r');
    return found;
}

static fydb_status put_field(fy_exporter *exporter, size_t column, fydb_type type, fydb_slice text)
{
    char delimiter = exporter->output.format == FY_FORMAT_TSV ? '\t' : ',';
    fydb_status status = fy_buffer_append(&exporter->out, (fydb_slice){&delimiter, column > 0});
    if (status != FYDB_OK || !fy_type_has_bytes(type))
        return status != FYDB_OK ? status : fy_buffer_append(&exporter->out, text);
    if (exporter->output.terminal) {
        exporter->visible.size = 0;
        if (fy_escape_visible(&exporter->visible, text) != FYDB_OK)
            return FYDB_NO_MEMORY;
        text = fy_buffer_slice(&exporter->visible);
    }
    bool disarm = exporter->output.format == FY_FORMAT_SAFE_CSV;
    if (disarm || needs_quotes(exporter, text, delimiter))
        return put_quoted(exporter, text, disarm);
    return fy_buffer_append(&exporter->out, text);
}

static fydb_status put_member(fy_exporter *exporter, size_t column, const fydb_value *value,
                              fydb_slice text)
{
    size_t start = column > 0 ? exporter->key_ends[column - 1] : 0;
    fydb_slice key = {exporter->keys.data + start, exporter->key_ends[column] - start};
    if (put(exporter, column > 0 ? "," : "{") != FYDB_OK ||
        fy_buffer_append(&exporter->out, key) != FYDB_OK)
        return FYDB_NO_MEMORY;
    if (value->type == FYDB_NULL)
        return put(exporter, "null");
    if (value->type == FYDB_JSON && fy_json_is_nested(text))
        return fy_escape_json_text(&exporter->out, text);
    bool literal =
        value->type == FYDB_BOOLEAN ||
        (is_number(value->type) && (value->type != FYDB_DOUBLE || isfinite(value->real)));
    return literal ? fy_buffer_append(&exporter->out, text) : fy_escape_json(&exporter->out, text);
}

static bool writes_json(const fy_exporter *exporter)
{
    return exporter->output.format == FY_FORMAT_JSON || exporter->output.format == FY_FORMAT_JSONL;
}

static fydb_status put_cell(fy_exporter *exporter, size_t column, const fydb_value *value,
                            fy_cell_mark mark)
{
    fydb_slice text;
    if (fy_value_text(value, &exporter->scratch, &text) != FYDB_OK)
        return FYDB_NO_MEMORY;
    if (exporter->output.format == FY_FORMAT_TABLE)
        return fy_table_add(&exporter->table, text, mark, is_number(value->type));
    if (writes_json(exporter))
        return put_member(exporter, column, value, text);
    /* -Infinity is the one number that would start a formula. */
    bool infinite = value->type == FYDB_DOUBLE && isinf(value->real);
    return put_field(exporter, column, infinite ? FYDB_TEXT : value->type, text);
}

static fydb_status end_row(fy_exporter *exporter)
{
    static const char *const ends[] = {
        [FY_FORMAT_CSV] = "\n",    [FY_FORMAT_TSV] = "\n", [FY_FORMAT_JSON] = "}",
        [FY_FORMAT_JSONL] = "}\n", [FY_FORMAT_TABLE] = "", [FY_FORMAT_SAFE_CSV] = "\r\n"};
    exporter->rows++;
    fy_scratch_reset(&exporter->scratch);
    return put(exporter, ends[exporter->output.format]);
}

static fydb_status put_header(fy_exporter *exporter, const char *const *names)
{
    fydb_status status = FYDB_OK;
    /* Without a byte-order mark, Excel does not read UTF-8. */
    if (exporter->output.format == FY_FORMAT_SAFE_CSV && !exporter->output.terminal)
        status = put(exporter, "\xef\xbb\xbf");
    for (size_t i = 0; status == FYDB_OK && i < exporter->count; i++) {
        fydb_value name = fy_value_of_text(fy_slice_of_string(names[i]));
        status = writes_json(exporter) ? fy_escape_json(&exporter->keys, name.bytes)
                                       : put_cell(exporter, i, &name, FY_MARK_NONE);
        if (status == FYDB_OK)
            status = fy_buffer_append(&exporter->keys, fy_slice_of_string(":"));
        exporter->key_ends[i] = exporter->keys.size;
    }
    return status != FYDB_OK || writes_json(exporter) ? status : end_row(exporter);
}

fydb_status fy_exporter_open(const fy_output *output, const char *const *names, size_t count,
                             fy_exporter **exporter)
{
    FY_ASSERT(output->format != FY_FORMAT_UNKNOWN && count > 0);
    *exporter = fy_alloc_zeroed(1, sizeof **exporter + count * sizeof(size_t));
    if (*exporter == NULL)
        return FYDB_NO_MEMORY;
    (*exporter)->output = *output;
    (*exporter)->count = count;
    fydb_status status = fy_table_open(&(*exporter)->table, count);
    if (status == FYDB_OK)
        status = put_header(*exporter, names);
    if (status != FYDB_OK) {
        fy_exporter_close(*exporter);
        *exporter = NULL;
    }
    return status;
}

static fydb_status flush(fy_exporter *exporter)
{
    if (exporter->table.cells.count > 0 &&
        fy_table_lay_out(&exporter->table, exporter->output.colour, &exporter->out) != FYDB_OK)
        return FYDB_NO_MEMORY;
    fydb_slice bytes = fy_buffer_slice(&exporter->out);
    exporter->out.size = 0;
    return fy_output_write(&exporter->output, bytes);
}

fydb_status fy_exporter_row(fy_exporter *exporter, const fydb_value *values,
                            const fy_cell_mark *marks)
{
    fydb_status status = FYDB_OK;
    if (exporter->output.format == FY_FORMAT_JSON)
        status = put(exporter, exporter->rows > 0 ? ",\n" : "[\n");
    for (size_t i = 0; status == FYDB_OK && i < exporter->count; i++)
        status = put_cell(exporter, i, &values[i], marks != NULL ? marks[i] : FY_MARK_NONE);
    if (status == FYDB_OK)
        status = end_row(exporter);
    size_t held = exporter->out.size + exporter->table.texts.size + exporter->table.cells.count;
    return status == FYDB_OK && held >= FLUSH_BYTES ? flush(exporter) : status;
}

fydb_status fy_exporter_finish(fy_exporter *exporter)
{
    if (exporter->output.format == FY_FORMAT_JSON &&
        put(exporter, exporter->rows > 0 ? "\n]\n" : "[]\n") != FYDB_OK)
        return FYDB_NO_MEMORY;
    return flush(exporter);
}

void fy_exporter_close(fy_exporter *exporter)
{
    if (exporter == NULL)
        return;
    fy_buffer_free(&exporter->out);
    fy_buffer_free(&exporter->visible);
    fy_buffer_free(&exporter->keys);
    fy_scratch_free(&exporter->scratch);
    fy_table_close(&exporter->table);
    fy_free(exporter);
}
