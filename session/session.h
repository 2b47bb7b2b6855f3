/* session/session.h: what a user can ask of a database.
 *
 * A request is plain data and its answer is a stream of rows, bytes and messages, so that both can
 * cross a connection. Today the one kind of session is on a directory.
 *
 * Threading: a session belongs to one thread at a time, which also gets every call to the sink.
 */
#pragma once
#include "sources/exporter.h"

typedef enum {
    FY_IMPORT,
    FY_EXPORT,
    FY_LIST,
    FY_DESCRIBE,
    FY_ALTER,
    FY_INDEX,
    FY_DROP,
    FY_LOG,
    FY_HISTORY,
    FY_DIFF,
    FY_TAG,
    FY_REVERT,
    FY_RESTORE,
    FY_ERASE,
    FY_RETAIN,
    FY_DUMP,
    FY_LOAD,
    FY_PUT,
    FY_GET,
    FY_DELETE,
    FY_SCAN,
    FY_STATS,
    FY_COMPACT,
    FY_VERIFY,
    FY_BACKUP,
    FY_SALVAGE,
    FY_VERB_COUNT,
} fy_verb;

typedef FY_ARRAY(const char *) fy_words;

/* The operands and options of docs/fydbctl.md, as typed. Zero means not given. */
typedef struct {
    fy_verb verb;
    fy_words operands; /* after the database; as many as the verb takes */

    const char *as_of, *from, *to, *at, *keep;
    const char *author, *note, *memory;
    const char *key, *input_format, *encoding, *delimiter, *skip_lines;
    const char *units, *totals, *date_order, *decimal;
    const char *default_text, *on, *prefix, *limit;
    fy_words types, add_columns, drop_columns, renames, where;

    bool yes, dry_run, at_from_name;
    bool sync, allow_empty, skip_bad_rows, no_quotes, keep_spaces;
    bool hash, unique, remove;
    bool row_ids, summary, raw;
    bool as_row;     /* a format was named, so even a single value is a row */
    bool for_people; /* rows will be shown as a table */
} fy_request;

/* An answer has at most one set of rows: start, each row, end. */
typedef struct fy_sink fy_sink;
struct fy_sink {
    fydb_status (*start)(fy_sink *sink, const char *const *names, size_t count);
    fydb_status (*row)(fy_sink *sink, const fydb_value *values, const fy_cell_mark *marks);
    fydb_status (*end)(fy_sink *sink);
    /* Output that is not rows. If it is stored data, a terminal must not get it as it is. */
    fydb_status (*bytes)(fy_sink *sink, fydb_slice bytes, bool stored);
    /* A line for the user, which may hold stored text. */
    void (*say)(fy_sink *sink, const char *line);
    void (*progress)(fy_sink *sink, const char *doing, uint64_t done, uint64_t total);
};

typedef struct fy_session fy_session;
struct fy_session {
    fydb_status (*run)(fy_session *session, const fy_request *request, fy_sink *sink);
    void (*close)(fy_session *session);
};

/* A directory is opened for each request: read-only unless the request writes, and created only if
 * it adds data. The address outlives the session. */
FY_MUST_USE fydb_status fy_session_open(const char *address, fy_session **session);

/* Answers a request on the database in a directory. db is that database, open, or for verify,
 * backup and salvage may be NULL. */
FY_MUST_USE fydb_status fy_request_run(const char *directory, fydb *db, const fy_request *request,
                                       fy_sink *sink);
