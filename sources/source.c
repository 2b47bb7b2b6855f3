#include "sources/source.h"

#include "sources/csv.h"
#include "sources/json.h"

static bool is_json(fy_format format)
{
    return format == FY_FORMAT_JSON || format == FY_FORMAT_JSONL;
}

/* Whether the first two characters that are not blank start an object, or an array of them. */
static bool starts_like_json(fydb_slice text)
{
    char start[3] = {0};
    for (size_t i = 0, count = 0; i < text.size && count < 2; i++)
        if (fy_slice_bytes(text)[i] > ' ')
            start[count++] = ((const char *)text.data)[i];
    return strcmp(start, "{\"") == 0 || strcmp(start, "[{") == 0 || strcmp(start, "[]") == 0;
}

fydb_slice fy_trim_name(fydb_slice name)
{
    while (name.size > 0 && fy_slice_bytes(name)[0] == ' ')
        name = fy_slice_after(name, 1);
    while (name.size > 0 && fy_slice_bytes(name)[name.size - 1] == ' ')
        name.size--;
    return name;
}

static fydb_status refuse_other_files(fydb_slice text)
{
    static const struct {
        const char *start, *advice;
    } kinds[] = {
        {"PK\3\4", "this is a workbook or a zip archive; save or unpack it as CSV"},
        {"\x1f\x8b", "this is a gzip file; pipe it in through zcat"},
        {"```", "line 1: remove this Markdown code fence, and the one at the end"},
    };
    for (size_t i = 0; i < FY_COUNT(kinds); i++)
        if (fy_slice_starts_with(text, fy_slice_of_string(kinds[i].start)))
            return FY_FAIL(FYDB_INVALID, "%s", kinds[i].advice);
    return FYDB_OK;
}

fydb_status fy_row_source_open(fy_row_source *source, const fy_input *input, const char *path,
                               const fy_dialect *dialect)
{
    *source = (fy_row_source){.dialect = *dialect, .input = input, .body = {input->bytes, 1}};
    fy_format *format = &source->dialect.format;
    if (*format == FY_FORMAT_TSV && dialect->delimiter == 0)
        source->dialect.delimiter = '\t';
    const char *dot = strrchr(path, '.');
    if (*format == FY_FORMAT_UNKNOWN && dot != NULL)
        *format = fy_format_named(dot + 1);
    if (*format == FY_FORMAT_UNKNOWN && starts_like_json(input->bytes))
        *format = FY_FORMAT_JSON;
    fydb_status status = refuse_other_files(input->bytes);
    if (status != FYDB_OK)
        return status;
    return is_json(*format) ? fy_json_open(source) : fy_csv_open(source);
}

fy_chunk fy_row_source_cut(const fy_row_source *source, fy_chunk *rest, size_t size)
{
    bool json = is_json(source->dialect.format);
    fy_chunk chunk = *rest;
    if (size < rest->bytes.size)
        chunk.bytes.size =
            json ? fy_json_cut(rest->bytes, size) : fy_csv_cut(&source->dialect, rest->bytes, size);
    rest->bytes = fy_slice_after(rest->bytes, chunk.bytes.size);
    rest->line += json ? 0 : fy_count_line_ends(chunk.bytes);
    return chunk;
}

void fy_row_source_close(fy_row_source *source)
{
    fy_free(source->names.items);
    fy_scratch_free(&source->name_bytes);
    fy_input_close(&source->parsed);
    *source = (fy_row_source){0};
}

fydb_status fy_records_start(fy_records *records, const fy_row_source *source, fy_chunk chunk)
{
    records->source = source;
    records->at = chunk.bytes.data;
    records->end = records->at + chunk.bytes.size;
    records->line = records->next_line = chunk.line;
    records->skippable = false;
    records->fields.count = 0;
    if (FY_ARRAY_RESERVE(&records->fields, source->names.count + 1) != FYDB_OK)
        return FYDB_NO_MEMORY;
    return is_json(source->dialect.format) ? FYDB_OK : fy_input_check_utf8(chunk.bytes, chunk.line);
}

fydb_status fy_records_next(fy_records *records)
{
    return is_json(records->source->dialect.format) ? fy_json_next(records) : fy_csv_next(records);
}

void fy_records_close(fy_records *records)
{
    fy_free(records->fields.items);
    fy_scratch_free(&records->scratch);
    *records = (fy_records){0};
}
