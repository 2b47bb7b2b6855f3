/* fydb_datasets.h: tables of typed rows whose every past state can be read, compared and restored.
 *
 * Datasets live in the indices whose names start with "fydb.". Write those only through this API.
 *
 * Ownership: as in fydb.h. Values that a call returns or passes to a visitor are borrowed until the
 *            next call on that handle, or until the visitor returns.
 * Threading: each handle belongs to one thread at a time. Writers take turns; readers never wait.
 * Failure:   as in fydb.h. A write is one commit, whole or not at all, and none if nothing changes.
 *            A visitor that returns anything but FYDB_OK stops the call, which returns that status.
 */
#ifndef FYDB_DATASETS_H
#define FYDB_DATASETS_H

#include <fydb.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FYDB_MAX_COLUMNS ((size_t)16384)
#define FYDB_MAX_COLUMN_NAME_BYTES ((size_t)4096)
#define FYDB_MAX_KEY_COLUMNS ((size_t)16) /* of a key or a secondary index */
#define FYDB_MAX_SECONDARIES ((size_t)64)
#define FYDB_MAX_DECIMAL_DIGITS 38
#define FYDB_NO_COLUMN SIZE_MAX

typedef struct fydb_schema fydb_schema;
typedef struct fydb_dataset fydb_dataset;
typedef struct fydb_rows fydb_rows;
typedef struct fydb_batch fydb_batch;

/* ---- Values ---- */

typedef enum {
    FYDB_NULL, /* as a column's type: it has held nothing but NULL, and may become any type */
    FYDB_BOOLEAN,
    FYDB_INTEGER,
    FYDB_UNSIGNED,
    FYDB_DECIMAL,
    FYDB_DOUBLE,
    FYDB_TEXT,
    FYDB_BYTES,
    FYDB_DATE,
    FYDB_TIME,
    FYDB_TIMESTAMP,
    FYDB_JSON, /* text that is a JSON array or object */
} fydb_type;

typedef enum { FYDB_WALL_CLOCK, FYDB_UTC, FYDB_WHOLE_DAY } fydb_timestamp_form;

/* Zeroed means NULL. */
typedef struct {
    fydb_type type;
    uint8_t scale; /* digits after the point of a decimal, time or timestamp */
    uint8_t form;  /* a fydb_timestamp_form */
    union {
        bool boolean;
        int64_t integer;
        uint64_t natural;
        double real;
        fydb_slice bytes; /* text, bytes and JSON */
        struct {
            uint64_t low;
            int64_t high;
        } decimal; /* the digits without their point, as a 128-bit integer */
        struct {
            int64_t seconds; /* since 1970, or for a time since midnight */
            uint32_t nanoseconds;
        } moment; /* dates, times and timestamps, in the years 0 to 9999 */
    };
} fydb_value;

FYDB_API const char *fydb_type_name(fydb_type type);
/* Whether a column may change between these types. Widening changes no value's text. */
FYDB_API bool fydb_type_widens(fydb_type from, fydb_type to);

/* Reads plain numbers, true and false, and ISO 8601. Text, bytes and JSON are borrowed unread. */
FYDB_API fydb_status fydb_value_parse(fydb_type type, fydb_slice text, fydb_value *value);
/* As snprintf. NULL is empty; bytes are \x and hexadecimal digits. */
FYDB_API size_t fydb_value_format(const fydb_value *value, char *text, size_t size);
/* Whether both are NULL, or neither is and they have the same text. */
FYDB_API bool fydb_value_same(const fydb_value *a, const fydb_value *b);

/* ---- Schemas. Columns are given by position; names match without regard to case. ---- */

enum {
    FYDB_DECLARED = 1 << 0,  /* the type was chosen, so an import does not widen it */
    FYDB_GENERATED = 1 << 1, /* the row ids of a dataset that was given no key */
};

typedef struct {
    const char *name;
    fydb_type type;
    unsigned flags;
    const char *default_text; /* the value of rows that were written without this column, or NULL */
    uint32_t id;              /* permanent; set by FyDB */
} fydb_column;

typedef struct {
    size_t count;
    size_t columns[FYDB_MAX_KEY_COLUMNS];
} fydb_column_list;

typedef struct {
    const char *name;
    fydb_column_list on;
    bool hashed; /* serves equality only, and takes values of any length */
    bool unique; /* rows with a NULL in these columns are exempt */
} fydb_secondary;

FYDB_API size_t fydb_schema_width(const fydb_schema *schema);
FYDB_API const fydb_column *fydb_schema_column(const fydb_schema *schema, size_t column);
FYDB_API const fydb_column_list *fydb_schema_key(const fydb_schema *schema);
/* NULL after the last one. */
FYDB_API const fydb_secondary *fydb_schema_secondary(const fydb_schema *schema, size_t number);
/* FYDB_NO_COLUMN if there is none. */
FYDB_API size_t fydb_schema_find(const fydb_schema *schema, const char *name);
/* The position in schema of a column of other, an earlier or later schema of the same dataset: the
 * same column if it is there, else a different one of that name, else FYDB_NO_COLUMN. */
FYDB_API size_t fydb_schema_match(const fydb_schema *schema, const fydb_schema *other,
                                  size_t column);

/* None of these rewrites a row, except widening a key column to text. */
FYDB_API fydb_status fydb_schema_add(fydb_schema *schema, const fydb_column *column);
FYDB_API fydb_status fydb_schema_drop(fydb_schema *schema, size_t column);
FYDB_API fydb_status fydb_schema_rename(fydb_schema *schema, size_t column, const char *name);
FYDB_API fydb_status fydb_schema_widen(fydb_schema *schema, size_t column, fydb_type type);
/* Only for a new dataset. An empty list adds a last column of generated ids as the key. */
FYDB_API fydb_status fydb_schema_set_key(fydb_schema *schema, const fydb_column_list *key);
FYDB_API fydb_status fydb_schema_add_secondary(fydb_schema *schema,
                                               const fydb_secondary *secondary);
FYDB_API fydb_status fydb_schema_drop_secondary(fydb_schema *schema, const char *name);

/* ---- Reading ---- */

/* Visits the datasets that exist at a time, by name. */
FYDB_API fydb_status fydb_dataset_list(fydb *db, fydb_time at,
                                       fydb_status (*visit)(void *context, fydb_dataset *dataset),
                                       void *context);
/* The dataset as it was at a time; FYDB_NOT_FOUND if it did not exist then. */
FYDB_API fydb_status fydb_dataset_open(fydb *db, const char *name, fydb_time at,
                                       fydb_dataset **dataset);
FYDB_API const char *fydb_dataset_name(const fydb_dataset *dataset);
FYDB_API const fydb_schema *fydb_dataset_schema(const fydb_dataset *dataset);
FYDB_API fydb_status fydb_dataset_count(fydb_dataset *dataset, uint64_t *rows);
/* key has one value for each key column, and row gets one for each column. */
FYDB_API fydb_status fydb_dataset_get(fydb_dataset *dataset, const fydb_value *key,
                                      const fydb_value **row);
FYDB_API void fydb_dataset_close(fydb_dataset *dataset);

/* Both bounds are included, and a NULL pointer is no bound. NULL cells meet no condition. */
typedef struct {
    size_t column;
    const fydb_value *least, *most;
} fydb_condition;

/* The rows that meet all conditions, read through the key or the secondary index that narrows them
 * most, and in its order. Close them before their dataset. */
FYDB_API fydb_status fydb_rows_open(fydb_dataset *dataset, const fydb_condition *conditions,
                                    size_t count, fydb_rows **rows);
/* The secondary index in use, or NULL. */
FYDB_API const fydb_secondary *fydb_rows_secondary(const fydb_rows *rows);
FYDB_API fydb_status fydb_rows_next(fydb_rows *rows, const fydb_value **row);
FYDB_API void fydb_rows_close(fydb_rows *rows);

/* ---- Writing ---- */

/* Zero in any field, or a NULL pointer to the whole, means the default. */
typedef struct {
    const char *author, *note;
    const fydb_time *at; /* back-dates the commit */
    fydb_durability durability;
    size_t memory_bytes; /* for sorting, beyond which $TMPDIR or /var/tmp is used; 256 MiB */
    bool dry_run;        /* does everything but commit */
    uint64_t reserved[4];
} fydb_write_options;

/* Any call that fills one accepts NULL. */
typedef struct {
    bool changed_anything;
    fydb_time time; /* of the commit, if one was made */
    uint64_t added, changed, removed, erased;
} fydb_summary;

/* Starts a change to a dataset, which need not exist. Other writers wait until it ends. */
FYDB_API fydb_status fydb_batch_begin(fydb *db, const char *name, const fydb_write_options *options,
                                      fydb_batch **batch);
/* Empty for a new dataset. It can be changed until the first row is put or deleted. */
FYDB_API fydb_schema *fydb_batch_schema(fydb_batch *batch);
/* Adds or replaces a row. Rows come in any order, each key once; a NULL generated id gets a new
 * one. A value of another type than its column is converted, if that keeps its text. */
FYDB_API fydb_status fydb_batch_put(fydb_batch *batch, const fydb_value *row);
FYDB_API fydb_status fydb_batch_delete(fydb_batch *batch, const fydb_value *key);
/* The commit will also remove every row that the batch does not put. Rows put without their
 * generated ids then keep the ids of equal rows. */
FYDB_API void fydb_batch_sync(fydb_batch *batch);
/* Stores the rows that differ. Always ends batch. */
FYDB_API fydb_status fydb_batch_commit(fydb_batch *batch, fydb_summary *summary);
FYDB_API void fydb_batch_abort(fydb_batch *batch);

/* Its past stays readable. */
FYDB_API fydb_status fydb_dataset_drop(fydb *db, const char *name,
                                       const fydb_write_options *options, fydb_summary *summary);

/* ---- The past ---- */

enum {
    FYDB_CREATED = 1 << 0,
    FYDB_ALTERED = 1 << 1,
    FYDB_DROPPED = 1 << 2,
    FYDB_RAW = 1 << 3,     /* name is a plain index, and the counts are of keys */
    FYDB_EMPTIED = 1 << 4, /* a plain index was emptied or dropped; its keys are not counted */
};

typedef struct {
    const char *name; /* empty for a commit that has only a note */
    unsigned events;
    fydb_summary summary;
    fydb_slice author, note;
} fydb_commit_entry;

/* Visits what each readable commit did to each dataset and plain index, newest first. A name
 * confines it to that dataset or index. */
FYDB_API fydb_status fydb_commit_list(fydb *db, const char *name,
                                      fydb_status (*visit)(void *context,
                                                           const fydb_commit_entry *entry),
                                      void *context);

typedef struct {
    const fydb_schema *schema;
    const fydb_value *values; /* NULL if there is no row */
} fydb_row;

typedef struct {
    fydb_row before, after;
    /* Only in a history: */
    fydb_time time;
    fydb_slice author, note;
} fydb_row_change;

typedef fydb_status fydb_row_change_fn(void *context, const fydb_row_change *change);

/* Visits the rows that differ between two states of one dataset, in key order. NULL stands for a
 * time at which it did not exist. A column that one side lacks counts as NULL there. Unless columns
 * came or went, the cost follows the changes and not the dataset. */
FYDB_API fydb_status fydb_dataset_diff(fydb_dataset *from, fydb_dataset *to,
                                       fydb_row_change_fn *visit, void *context);

/* Names a row by the key that its dataset had at a time, or had last if it was dropped by then.
 * The values may also be given as text. */
typedef struct {
    const char *dataset;
    fydb_time at;
    const fydb_value *key;
    size_t key_count;
} fydb_row_name;

/* Visits a row's versions up to row->at, newest first, each under the schema that wrote it. */
FYDB_API fydb_status fydb_row_history(fydb *db, const fydb_row_name *row, fydb_row_change_fn *visit,
                                      void *context);

typedef struct {
    fydb_time time; /* of the commit, if one was made */
    uint64_t versions, secondary_entries;
    fydb_holders holders;
} fydb_erasure;

/* Removes every version of a row, of all times, and its secondary index entries, and returns once
 * no file holds them. It cannot be undone. A dry run only counts, and needs no write access. */
FYDB_API fydb_status fydb_row_erase(fydb *db, const fydb_row_name *row,
                                    const fydb_write_options *options, fydb_erasure *erasure);

/* Gives a dataset, dropped or not, the rows, columns and indexes that it had at a time. */
FYDB_API fydb_status fydb_dataset_restore(fydb *db, const char *name, fydb_time at,
                                          const fydb_write_options *options, fydb_summary *summary);

typedef struct {
    const char *name;   /* the dataset or plain index */
    fydb_slice key;     /* as text; empty if no single row is concerned */
    const char *column; /* NULL if no single column is concerned */
    const char *reason;
    fydb_value written, current; /* of a cell: by the reverted commit, and now */
} fydb_conflict;

typedef fydb_status fydb_conflict_fn(void *context, const fydb_conflict *conflict);

/* Undoes the commit made at exactly that time, cell by cell, keeping later work. If later work is
 * in the way, visits each conflict (visit may be NULL), writes nothing and gives FYDB_CONFLICT. */
FYDB_API fydb_status fydb_revert(fydb *db, fydb_time commit, const fydb_write_options *options,
                                 fydb_conflict_fn *visit, void *context, fydb_summary *summary);

#ifdef __cplusplus
}
#endif
#endif
