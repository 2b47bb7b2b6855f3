/* Finds the delimiter and the header of delimited text, from the shapes of its first records. */
#include "sources/csv.h"

#include <inttypes.h>

#define PROBE_RECORDS 64
#define PROBE_BYTES FY_MIB

typedef struct {
    fy_chunk from; /* the rest of the file, starting with this record */
    size_t width, filled;
    uint64_t filled_bits, numeric_bits; /* a bit for each field, modulo 64 */
    bool spaced, first_filled, last_filled, comment, blank_follows, needless_quotes;
} shape;

/* The first records that are not blank, up to any that cannot be split. */
typedef struct {
    shape shapes[PROBE_RECORDS];
    size_t count;
    size_t usual_width, usual_count;
} probe;

static fy_chunk rest_of(const fy_records *records)
{
    return (fy_chunk){{records->at, (size_t)(records->end - records->at)}, records->next_line};
}

static fy_records records_of(const fy_row_source *source, fy_chunk chunk)
{
    const char *start = chunk.bytes.data;
    return (fy_records){source, start, start + chunk.bytes.size, .next_line = chunk.line};
}

static shape shape_of(const fy_records *records, fy_chunk from)
{
    const fy_field *fields = records->fields.items;
    shape result = {from, records->fields.count, fy_csv_filled(records),
                    .needless_quotes = records->needless_quotes};
    result.spaced = records->trimmed > 0;
    result.first_filled = fields[0].text.size > 0;
    result.last_filled = fields[result.width - 1].text.size > 0;
    result.comment = fy_slice_starts_with(fields[0].text, fy_slice_of_string("#"));
    for (size_t i = 0; i < result.width; i++) {
        result.filled_bits |= (uint64_t)(fields[i].text.size > 0) << i % 64;
        result.numeric_bits |= (uint64_t)fy_csv_looks_numeric(fields[i].text) << i % 64;
    }
    return result;
}

static void find_usual_width(probe *found)
{
    for (size_t i = 0; i < found->count; i++) {
        size_t count = 0, width = found->shapes[i].width;
        for (size_t j = 0; j < found->count; j++)
            count += found->shapes[j].width == width;
        if (count > found->usual_count ||
            (count == found->usual_count && width > found->usual_width)) {
            found->usual_count = count;
            found->usual_width = width;
        }
    }
}

static fydb_status take_probe(const fy_row_source *source, probe *found)
{
    fy_records records = records_of(source, source->body);
    fydb_status status = FYDB_OK;
    found->count = found->usual_count = found->usual_width = 0;
    while (status == FYDB_OK && found->count < PROBE_RECORDS) {
        fy_chunk from = rest_of(&records);
        if (found->count > 1 && source->body.bytes.size - from.bytes.size > PROBE_BYTES)
            break;
        records.needless_quotes = false;
        records.trimmed = 0;
        status = fy_csv_split(&records);
        if (status == FYDB_OK && fy_csv_filled(&records) > 0)
            found->shapes[found->count++] = shape_of(&records, from);
        else if (status == FYDB_OK && found->count > 0)
            found->shapes[found->count - 1].blank_follows = true;
    }
    fy_records_close(&records);
    find_usual_width(found);
    return status == FYDB_NO_MEMORY ? status : FYDB_OK;
}

/* Best is the delimiter that splits the most records alike; next, one that splits the first. */
static uint64_t score(const probe *found)
{
    size_t first_width = found->count > 0 ? found->shapes[0].width : 1;
    bool regular = found->usual_width > 1 && 2 * found->usual_count > found->count;
    return (regular ? (uint64_t)found->usual_count << 32 : 0) + (first_width - 1);
}

static fydb_status choose_delimiter(fy_row_source *source, probe *found)
{
    const char *candidates = source->dialect.format == FY_FORMAT_TSV ? "\t,;" : ",\t;";
    char best = candidates[0];
    uint64_t best_score = 0;
    size_t best_count = 0;
    bool rivalled = false;
    for (const char *candidate = candidates; *candidate != '\0'; candidate++) {
        source->dialect.delimiter = *candidate;
        if (take_probe(source, found) != FYDB_OK)
            return FYDB_NO_MEMORY;
        if (score(found) > best_score) {
            best_score = score(found);
            best_count = found->usual_count;
            best = *candidate;
        }
        rivalled |= *candidate != best && found->usual_width > 1 && found->count > 1 &&
                    found->usual_count == found->count && found->count >= best_count;
    }
    /* Commas turn up in names and numbers, so they prove nothing against another delimiter. */
    if (best == ',' && rivalled)
        return FY_FAIL(FYDB_INVALID,
                       "line %" PRIu64 ": commas split the lines evenly, but so do semicolons or "
                       "tabs; use --delimiter with ',', ';' or tab",
                       source->body.line);
    source->dialect.delimiter = best;
    return FYDB_OK;
}

static bool is_title(const shape *record, size_t usual_width)
{
    return (record->filled == 1 && record->first_filled) ||
           (record->width != usual_width && (record->comment || record->blank_follows));
}

/* Titles are passed over only on the way to something that looks like a header. */
static size_t find_header(const probe *found)
{
    size_t at = 0;
    while (at < found->count && is_title(&found->shapes[at], found->usual_width))
        at++;
    if (at == 0 || at == found->count)
        return 0;
    const shape *header = &found->shapes[at], *title = header - 1;
    bool set_apart = title->blank_follows || title->comment;
    /* Right under one name, "Smith, J" is a value, and so is anything with numbers in it. */
    bool named =
        set_apart ? (header->numeric_bits & 1) == 0 : header->numeric_bits == 0 && !header->spaced;
    return named && header->width == found->usual_width &&
                   2 * found->usual_count > found->count - at
               ? at
               : 0;
}

/* A title may have as many fields as the rows. Then the header is words above numbers. */
static bool second_may_be_header(const probe *found)
{
    const shape *first = &found->shapes[0], *second = first + 1;
    if (found->count < 3 || !(first->comment || first->blank_follows) || second->blank_follows ||
        second->filled != first->width || second->numeric_bits != 0)
        return false;
    uint64_t numeric_bits = second->filled_bits;
    for (size_t i = 2; i < found->count; i++)
        numeric_bits &= found->shapes[i].numeric_bits;
    return numeric_bits != 0;
}

/* Refuses to take the first record for the header if it may well be something else. */
static fydb_status check_first_record(const probe *found)
{
    const shape *first = &found->shapes[0], *second = first + 1;
    if (found->count > 1 && (first->numeric_bits & 1) != 0 &&
        first->numeric_bits == second->numeric_bits)
        return FY_FAIL(FYDB_INVALID,
                       "line %" PRIu64 " looks like a row and not like a header; put the columns' "
                       "names above it, or use --skip-lines 0 if it has them",
                       first->from.line);
    if (second_may_be_header(found))
        return FY_FAIL(FYDB_INVALID,
                       "line %" PRIu64 " may be a title or the header; use --skip-lines %" PRIu64
                       " if the header is line %" PRIu64 ", or else --skip-lines %" PRIu64,
                       first->from.line, second->from.line - 1, second->from.line,
                       first->from.line - 1);
    return FYDB_OK;
}

static void skip_line(fy_chunk *body)
{
    size_t size = fy_csv_cut(&(fy_dialect){.no_quotes = true}, body->bytes, 0);
    *body = (fy_chunk){fy_slice_after(body->bytes, size), body->line + 1};
}

/* Excel takes the delimiter from a first line such as sep=; */
static void read_sep_line(fy_row_source *source)
{
    const char *text = source->body.bytes.data;
    if (source->body.bytes.size < 6 || memcmp(text, "sep=", 4) != 0 ||
        (text[5] != '\r' && text[5] != '\n') || text[4] == '\0' || strchr(",;\t|", text[4]) == NULL)
        return;
    if (source->dialect.delimiter == 0)
        source->dialect.delimiter = text[4];
    skip_line(&source->body);
}

static fydb_status add_name(fy_row_source *source, fydb_slice name)
{
    if (name.size > 0 && memchr(name.data, '\0', name.size) != NULL)
        return FY_FAIL(FYDB_INVALID,
                       "line %" PRIu64 ": the header holds NUL bytes; if the file is UTF-16, use "
                       "--encoding utf-16le or utf-16be",
                       source->header_line);
    char *copy = fy_scratch_string(&source->name_bytes, name);
    if (copy == NULL)
        return FYDB_NO_MEMORY;
    if (name.size > 0)
        source->least_fields = source->names.count + 1;
    return FY_ARRAY_PUSH(&source->names, copy);
}

/* rows are the shapes of the records after the header. */
static fydb_status read_header(fy_row_source *source, const shape *rows, size_t row_count)
{
    fy_records records = records_of(source, source->body);
    fydb_status status;
    while ((status = fy_csv_split(&records)) == FYDB_OK && fy_csv_filled(&records) == 0)
        continue;
    if (status == FYDB_END)
        status = FY_FAIL(FYDB_INVALID, "the file is empty: it has not even a header");
    size_t width = records.fields.count;
    bool first_used = false, end_with_delimiter = row_count > 0;
    for (size_t i = 0; i < row_count; i++) {
        first_used |= rows[i].first_filled;
        end_with_delimiter &= rows[i].width == width + 1 && !rows[i].last_filled;
    }
    source->header_line = records.line;
    source->always_quoted = records.needless_quotes || (row_count > 0 && rows[0].needless_quotes);
    for (size_t i = 0; status == FYDB_OK && i < width; i++) {
        fydb_slice name = fy_trim_name(records.fields.items[i].text);
        /* Statistics packages leave the column of row labels unnamed. */
        bool labels = i == 0 && name.size == 0 && first_used;
        status = add_name(source, labels ? fy_slice_of_string("column1") : name);
    }
    if (status == FYDB_OK && end_with_delimiter)
        status = add_name(source, (fydb_slice){0});
    source->body = rest_of(&records);
    fy_records_close(&records);
    return status;
}

/* A first row with no label, and with words only above columns of numbers. */
static fydb_status check_units(fy_row_source *source, const shape *rows, size_t row_count)
{
    bool units = source->dialect.units != FY_DOUBT_KEEP && row_count > 2 && !rows[0].first_filled &&
                 rows[0].numeric_bits == 0;
    for (size_t i = 1; units && i < row_count; i++)
        units = rows[i].first_filled &&
                (rows[0].filled_bits & rows[i].filled_bits & ~rows[i].numeric_bits) == 0;
    if (units && source->dialect.units == FY_DOUBT_REFUSE)
        return FY_FAIL(FYDB_INVALID,
                       "line %" PRIu64 ": the first row looks like a row of units; use --units "
                       "skip to leave it out, or --units keep if it is data",
                       rows[0].from.line);
    if (units)
        source->body = rows[1].from;
    return FYDB_OK;
}

fydb_status fy_csv_open(fy_row_source *source)
{
    const fy_dialect *dialect = &source->dialect;
    fy_chunk start = source->body;
    start.bytes.size = fy_csv_cut(&(fy_dialect){.no_quotes = true}, start.bytes,
                                  FY_MIN(start.bytes.size, PROBE_BYTES / 16));
    fydb_status status = fy_input_check_utf8(start.bytes, 1);
    if (!dialect->header_known)
        read_sep_line(source);
    for (uint64_t i = 0; i < dialect->skip_lines && source->body.bytes.size > 0; i++)
        skip_line(&source->body);
    probe found;
    if (status == FYDB_OK && dialect->delimiter == 0)
        status = choose_delimiter(source, &found);
    if (status == FYDB_OK)
        status = take_probe(source, &found);
    if (status != FYDB_OK)
        return status;
    size_t header = dialect->header_known ? 0 : find_header(&found);
    source->title_lines = header;
    if (header > 0)
        source->body = found.shapes[header].from;
    if (header == 0 && !dialect->header_known && check_first_record(&found) != FYDB_OK)
        return FYDB_INVALID;
    size_t first_row = FY_MIN(header + 1, found.count);
    status = read_header(source, found.shapes + first_row, found.count - first_row);
    return status != FYDB_OK
               ? status
               : check_units(source, found.shapes + first_row, found.count - first_row);
}
