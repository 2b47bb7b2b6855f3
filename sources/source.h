/* sources/source.h: a file of rows, as named columns of fields that have no types yet.
 *
 * Its body is cut into chunks of whole records, which threads read on their own.
 *
 * Ownership: fields borrow from the source and their reader, until its next record.
 * Threading: an open source does not change. Each fy_records belongs to one thread.
 * Failure:   messages name the line, and the option that would help; the caller adds the file.
 */
#pragma once
#include "datasets/scratch.h"
#include "sources/format.h"
#include "sources/input.h"

/* What to do with a row that may be no data. */
typedef enum { FY_DOUBT_REFUSE, FY_DOUBT_KEEP, FY_DOUBT_SKIP } fy_doubt;

/* Zero in any field means "find out". */
typedef struct {
    fy_format format;
    char delimiter;
    bool no_quotes;   /* quotation marks are ordinary characters */
    bool keep_spaces; /* around unquoted fields */
    bool header_known;
    uint64_t skip_lines;    /* before the header, if that is known */
    fy_doubt units, totals; /* in the first row, and in the last */
} fy_dialect;

typedef enum {
    FY_FIELD_NULL,
    FY_FIELD_BARE,    /* from CSV: may spell any type */
    FY_FIELD_STRING,  /* from JSON: may spell a date or time, but is no number */
    FY_FIELD_LITERAL, /* a JSON number, true or false */
    FY_FIELD_NESTED,  /* a JSON array or object */
} fy_field_kind;

typedef struct {
    fydb_slice text;
    fy_field_kind kind;
} fy_field;

typedef struct {
    fydb_slice bytes;
    uint64_t line; /* of its start */
} fy_chunk;

/* Zeroed means closed. */
typedef struct {
    fy_dialect dialect;
    FY_ARRAY(const char *) names; /* "" for a column that has no name, and must have no values */
    size_t least_fields;          /* up to the last named column */
    uint64_t header_line, title_lines;
    bool always_quoted; /* its writer quotes whatever it can, so "" stands for NULL */
    fy_chunk body;
    const fy_input *input; /* that holds the body */
    fy_input parsed;       /* JSON as records */
    fy_scratch name_bytes;
} fy_row_source;

/* Spaces around a column's name are never meant, even inside quotation marks. */
fydb_slice fy_trim_name(fydb_slice name);

/* The input outlives the source. The path's ending is a hint at the format. */
FY_MUST_USE fydb_status fy_row_source_open(fy_row_source *source, const fy_input *input,
                                           const char *path, const fy_dialect *dialect);
/* Takes whole records, of about size bytes, off the start of rest. */
fy_chunk fy_row_source_cut(const fy_row_source *source, fy_chunk *rest, size_t size);
void fy_row_source_close(fy_row_source *source);

/* Zeroed means closed. */
typedef struct {
    const fy_row_source *source;
    const char *at, *end;
    uint64_t next_line;
    /* The record: */
    uint64_t line;
    FY_ARRAY(fy_field) fields; /* one for each name */
    bool skippable;            /* after a failure: it concerns this record alone */
    bool needless_quotes;
    uint64_t trimmed; /* values that had blanks around them, since the reader was opened */
    fy_scratch scratch;
} fy_records;

FY_MUST_USE fydb_status fy_records_start(fy_records *records, const fy_row_source *source,
                                         fy_chunk chunk);
/* Passes over blank records. */
FY_MUST_USE fydb_status fy_records_next(fy_records *records);
void fy_records_close(fy_records *records);
