#include "sources/csv.h"

#include "datasets/value.h"

#include <inttypes.h>
#include <strings.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

FY_INLINE bool is_blank(char character, char delimiter)
{
    return character == ' ' ? delimiter != ' ' : character == '\t' && delimiter != '\t';
}

FY_INLINE bool ends_field(char character, char delimiter)
{
    return character == delimiter || character == '\n' || character == '\r';
}

FY_INLINE const char *find_field_end(const char *at, const char *end, char delimiter)
{
#ifdef __SSE2__
    for (; end - at >= 16; at += 16) {
        __m128i bytes = _mm_loadu_si128((const __m128i *)at);
        __m128i line_ends = _mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8('\n')),
                                         _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\r')));
        int found = _mm_movemask_epi8(
            _mm_or_si128(line_ends, _mm_cmpeq_epi8(bytes, _mm_set1_epi8(delimiter))));
        if (found != 0)
            return at + __builtin_ctz((unsigned)found);
    }
#endif
    while (at < end && !ends_field(*at, delimiter))
        at++;
    return at;
}

FY_INLINE const char *skip_blanks(const char *at, const char *end, char delimiter)
{
    while (at < end && is_blank(*at, delimiter))
        at++;
    return at;
}

FY_INLINE const char *after_line_end(const char *at, const char *end)
{
    if (at == end)
        return end;
    return at + (at[0] == '\r' && end - at > 1 && at[1] == '\n' ? 2 : 1);
}

/* The quotation mark that closes a field whose text starts at at, or NULL. */
FY_INLINE const char *find_closing_quote(const char *at, const char *end, bool *doubled)
{
    for (; (at = memchr(at, '"', (size_t)(end - at))) != NULL; at += 2) {
        if (end - at == 1 || at[1] != '"')
            return at;
        *doubled = true;
    }
    return NULL;
}

static bool opens_field(const fy_dialect *dialect, const char *start, const char *quote)
{
    while (!dialect->keep_spaces && quote > start && is_blank(quote[-1], dialect->delimiter))
        quote--;
    return quote == start || ends_field(quote[-1], dialect->delimiter);
}

/* Goes from quotation mark to quotation mark, since only they can hide a line end. */
size_t fy_csv_cut(const fy_dialect *dialect, fydb_slice text, size_t size)
{
    const char *start = text.data, *end = start + text.size;
    const char *limit = find_field_end(start + size, end, '\n');
    for (const char *at = start; !dialect->no_quotes;) {
        const char *quote = memchr(at, '"', (size_t)(limit - at));
        if (quote == NULL)
            break;
        bool doubled;
        if (opens_field(dialect, start, quote))
            quote = find_closing_quote(quote + 1, end, &doubled);
        if (quote == NULL)
            return text.size;
        at = quote + 1;
        if (at > limit)
            limit = find_field_end(at, end, '\n');
    }
    return (size_t)(after_line_end(limit, end) - start);
}

bool fy_csv_may_need_quotes(fydb_slice text)
{
    const char *characters = text.data;
    for (size_t i = 0; i < text.size; i++)
        if (characters[i] != '\0' && strchr(",;\t\"\r\n", characters[i]) != NULL)
            return true;
    return text.size == 0 || characters[0] == ' ' || characters[text.size - 1] == ' ';
}

static fydb_status undouble_quotes(fy_scratch *scratch, fydb_slice *text)
{
    char *to = fy_scratch_take(scratch, text->size);
    if (to == NULL)
        return FYDB_NO_MEMORY;
    const char *from = text->data;
    size_t size = 0;
    for (size_t i = 0; i < text->size; i += from[i] == '"' ? 2 : 1)
        to[size++] = from[i];
    *text = (fydb_slice){to, size};
    return FYDB_OK;
}

static fydb_status fail_quotes(uint64_t line, const char *fault)
{
    return FY_FAIL(FYDB_INVALID,
                   "line %" PRIu64 ": a field starts with a quotation mark %s; if the file does "
                   "not quote its fields, use --no-quotes",
                   line, fault);
}

/* Reads the field whose opening quotation mark is at *at, and moves *at to its end. */
static fydb_status split_quoted(fy_records *records, const char **at, fy_field *field)
{
    const fy_row_source *source = records->source;
    const char *start = *at + 1, *end = records->end;
    bool doubled = false;
    const char *close = find_closing_quote(start, end, &doubled);
    if (close == NULL)
        return fail_quotes(records->next_line, "that is never closed");
    *at = skip_blanks(close + 1, end, source->dialect.delimiter);
    if (*at < end && !ends_field(**at, source->dialect.delimiter))
        return fail_quotes(records->next_line, "but goes on after the closing one");
    field->text = (fydb_slice){start, (size_t)(close - start)};
    field->kind = close == start && source->always_quoted ? FY_FIELD_NULL : FY_FIELD_BARE;
    if (find_field_end(start, end, '"') < close)
        records->next_line += fy_count_line_ends(field->text);
    if (source->names.count == 0)
        records->needless_quotes |= !fy_csv_may_need_quotes(field->text);
    return doubled ? undouble_quotes(&records->scratch, &field->text) : FYDB_OK;
}

/* As split_quoted, for any field. */
FY_INLINE fydb_status split_field(fy_records *records, const fy_dialect *dialect, const char **at,
                                  fy_field *field)
{
    const char *start = *at;
    if (!dialect->keep_spaces)
        start = skip_blanks(start, records->end, dialect->delimiter);
    if (start < records->end && *start == '"' && !dialect->no_quotes) {
        *at = start;
        return split_quoted(records, at, field);
    }
    const char *end = find_field_end(start, records->end, dialect->delimiter), *stop = end;
    while (stop > start && is_blank(stop[-1], dialect->delimiter) && !dialect->keep_spaces)
        stop--;
    if (FY_UNLIKELY(start != *at || stop != end))
        records->trimmed += stop > start;
    *at = end;
    *field =
        (fy_field){{start, (size_t)(stop - start)}, stop > start ? FY_FIELD_BARE : FY_FIELD_NULL};
    return FYDB_OK;
}

fydb_status fy_csv_split(fy_records *records)
{
    const fy_dialect dialect = records->source->dialect;
    const char *at = records->at, *end = records->end;
    if (at == end)
        return FYDB_END;
    records->line = records->next_line;
    records->fields.count = 0;
    records->skippable = false;
    fy_scratch_reset(&records->scratch);
    for (;; at++) {
        if (FY_UNLIKELY(records->fields.count > FYDB_MAX_COLUMNS))
            return FY_FAIL(FYDB_TOO_LARGE, "line %" PRIu64 ": more than %zu fields", records->line,
                           FYDB_MAX_COLUMNS);
        if (FY_ARRAY_RESERVE(&records->fields, 1) != FYDB_OK)
            return FYDB_NO_MEMORY;
        fydb_status status =
            split_field(records, &dialect, &at, &records->fields.items[records->fields.count++]);
        if (status != FYDB_OK)
            return status;
        if (at == end || *at != dialect.delimiter)
            break;
    }
    records->at = after_line_end(at, end);
    records->next_line++;
    return FYDB_OK;
}

size_t fy_csv_filled(const fy_records *records)
{
    size_t filled = 0;
    for (size_t i = 0; i < records->fields.count; i++)
        filled += records->fields.items[i].text.size > 0;
    return filled;
}

static bool is_blank_record(const fy_records *records)
{
    for (size_t i = 0; i < records->fields.count; i++)
        if (records->fields.items[i].kind != FY_FIELD_NULL)
            return false;
    return true;
}

static bool consists_of(const char *at, const char *end, const char *characters)
{
    for (; at < end; at++)
        if (*at == '\0' || strchr(characters, *at) == NULL)
            return false;
    return true;
}

bool fy_csv_looks_numeric(fydb_slice text)
{
    const char *start = text.data, *end = start + text.size;
    return consists_of(start, end, "0123456789+-.,()") && !consists_of(start, end, "+-.,()");
}

static bool is_totals_label(fydb_slice text)
{
    static const char *const labels[] = {"total", "totals", "total:", "grand total"};
    for (size_t i = 0; i < FY_COUNT(labels); i++)
        if (text.size == strlen(labels[i]) && strncasecmp(text.data, labels[i], text.size) == 0)
            return true;
    return false;
}

/* The file's last row, with a label such as "Total" and otherwise only numbers. */
static bool is_totals_row(const fy_records *records)
{
    fydb_slice body = records->source->body.bytes;
    const char *body_end = (const char *)body.data + body.size;
    if (FY_LIKELY(body_end - records->at > 4096) ||
        !consists_of(records->at, body_end, ",;\" \t\r\n"))
        return false;
    size_t labels = 0, numbers = 0;
    for (size_t i = 0; i < records->fields.count; i++) {
        labels += is_totals_label(records->fields.items[i].text);
        numbers += fy_csv_looks_numeric(records->fields.items[i].text);
    }
    return labels == 1 && numbers > 0 && labels + numbers == fy_csv_filled(records);
}

static bool repeats_header(const fy_records *records)
{
    const fy_row_source *source = records->source;
    for (size_t i = 0; i < source->least_fields; i++)
        if (!fy_slice_equal(records->fields.items[i].text,
                            fy_slice_of_string(source->names.items[i])))
            return false;
    return source->least_fields > 1 && !source->dialect.header_known;
}

static fydb_status check_fields(fy_records *records)
{
    const fy_row_source *source = records->source;
    size_t count = records->fields.count, width = source->names.count;
    records->skippable = true;
    if (FY_UNLIKELY(count < source->least_fields || count > width))
        return FY_FAIL(
            FYDB_INVALID,
            "line %" PRIu64 ": %zu field%s, but the header on line %" PRIu64 " has %zu%s",
            records->line, count, count == 1 ? "" : "s", source->header_line, source->least_fields,
            width == 1 || records->line == source->header_line + 1
                ? " (if that is a title, use --skip-lines)"
                : "");
    if (FY_UNLIKELY(repeats_header(records)))
        return FY_FAIL(FYDB_INVALID,
                       "line %" PRIu64 ": the header again, as when files are joined; "
                       "--skip-bad-rows leaves it out, and --skip-lines %" PRIu64
                       " takes it as a row",
                       records->line, source->header_line - 1);
    while (records->fields.count < width)
        records->fields.items[records->fields.count++] = (fy_field){0};
    for (size_t i = 0; i < count; i++)
        if (FY_UNLIKELY(source->names.items[i][0] == '\0') &&
            records->fields.items[i].text.size > 0)
            return FY_FAIL(FYDB_INVALID,
                           "line %" PRIu64 ": field %zu has a value, but no name in the header on "
                           "line %" PRIu64 " (if that is not the header, use --skip-lines)",
                           records->line, i + 1, source->header_line);
    return FYDB_OK;
}

fydb_status fy_csv_next(fy_records *records)
{
    fy_doubt totals = records->source->dialect.totals;
    for (;;) {
        fydb_status status = fy_csv_split(records);
        if (status != FYDB_OK)
            return status;
        if (is_blank_record(records))
            continue;
        if (totals == FY_DOUBT_KEEP || !is_totals_row(records))
            return check_fields(records);
        if (totals == FY_DOUBT_REFUSE)
            return FY_FAIL(FYDB_INVALID,
                           "line %" PRIu64 ": the last row looks like a row of totals; use "
                           "--totals skip to leave it out, or --totals keep if it is data",
                           records->line);
    }
}
