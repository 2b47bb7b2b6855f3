/* session/call.h: one request being answered, and what all operations share. */
#pragma once
#include "datasets/iterate.h"
#include "datasets/schema.h"
#include "session/session.h"

typedef struct {
    const char *directory;
    fydb *db;
    const fy_request *request;
    fy_sink *sink;
    fy_scratch scratch, row_bytes;
    fy_words names;
    FY_ARRAY(uint64_t) name_hashes;
    FY_ARRAY(fydb_value) cells;
    FY_ARRAY(fy_cell_mark) marks;
    fydb_status row_status; /* the first failure in making the header or a row */
    uint64_t rows_left;
    fydb_time at;
} fy_call;

typedef fydb_status fy_operation(fy_call *call);
fy_operation fy_answer_import, fy_answer_export, fy_answer_list, fy_answer_describe,
    fy_answer_alter, fy_answer_index, fy_answer_drop, fy_answer_log, fy_answer_history,
    fy_answer_diff, fy_answer_tag, fy_answer_revert, fy_answer_restore, fy_answer_erase,
    fy_answer_retain, fy_answer_dump, fy_answer_load, fy_answer_put, fy_answer_get,
    fy_answer_delete, fy_answer_scan, fy_answer_stats, fy_answer_compact, fy_answer_verify,
    fy_answer_backup, fy_answer_salvage;

void fy_call_free(fy_call *call);

/* NULL if there are not that many. */
const char *fy_call_operand(const fy_call *call, size_t number);
/* The time that text names; NULL is the present. */
FY_MUST_USE fydb_status fy_call_time(const fy_call *call, const char *text, fydb_time *time);
/* Opens the dataset that the first operand names, at --as-of. */
FY_MUST_USE fydb_status fy_call_dataset(const fy_call *call, fydb_dataset **dataset);
/* Names the row whose dataset and key are the operands. key has room for the longest. */
FY_MUST_USE fydb_status fy_call_row_name(const fy_call *call, fydb_value *key, fydb_row_name *row);
FY_MUST_USE fydb_status fy_call_write_options(fy_call *call, fydb_write_options *options);
FY_MUST_USE fydb_status fy_parse_count(const char *option, const char *text, uint64_t *count);
/* Reads names separated by commas. */
FY_MUST_USE fydb_status fy_parse_columns(const fydb_schema *schema, const char *text,
                                         fydb_column_list *list);
/* Reads COLUMN=TYPE. */
FY_MUST_USE fydb_status fy_parse_typed(const char *text, fydb_slice *name, fydb_type *type);
/* The names of columns with commas between; lives as long as the call. */
const char *fy_call_column_names(fy_call *call, const fydb_schema *schema,
                                 const fydb_column_list *list);

/* The plain index that the first operand names, if no dataset ever had that name; else NULL. */
FY_MUST_USE fydb_status fy_call_plain_index(const fy_call *call, fydb_index **index);
/* For the key that the second operand names. */
FY_MUST_USE fydb_status fy_send_key_history(fy_call *call, fydb_index *index);
FY_MUST_USE fydb_status fy_erase_key(fy_call *call, fydb_index *index,
                                     const fydb_write_options *options, fydb_erasure *erasure);

/* Builds the header and the rows. A failure in adding shows when they are sent. A name that is
 * taken gets underscores after it. */
void fy_add_name(fy_call *call, const char *prefix, const char *name);
FY_MUST_USE fydb_status fy_send_header(fy_call *call);
/* Sends a header of names that are separated by spaces. */
FY_MUST_USE fydb_status fy_send_names(fy_call *call, const char *names);
void fy_add_cell(fy_call *call, fydb_value value, fy_cell_mark mark);
/* Empty text is NULL. */
void fy_add_text(fy_call *call, const char *text);
/* As text if it is UTF-8. */
void fy_add_bytes(fy_call *call, fydb_slice bytes);
void fy_add_count(fy_call *call, uint64_t count);
void fy_add_time(fy_call *call, fydb_time time);
/* An author and a note, each NULL if empty. */
void fy_add_note(fy_call *call, fydb_slice author, fydb_slice note);
FY_MUST_USE fydb_status fy_send_row(fy_call *call);
/* Ends the rows if status is FYDB_OK, and returns the outcome. */
fydb_status fy_send_end(fy_call *call, fydb_status status);

void fy_say(fy_call *call, const char *format, ...) FY_PRINTF(2, 3);
/* Says what a commit did, or would do in a dry run. */
void fy_say_summary(fy_call *call, const char *subject, const fydb_summary *summary);
/* "s" unless count is 1. */
const char *fy_plural(uint64_t count);
