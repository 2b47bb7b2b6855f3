/* datasets/schema.h: one version of a dataset's columns, key and secondary indexes.
 *
 * Ownership: a schema owns its names. Those in the catalog never change.
 */
#pragma once
#include "datasets/value.h"

#define FY_GENERATED_NAME "_row_id"

typedef struct {
    fydb_column column;
    uint64_t name_hash;
} fy_schema_column;

/* An engine index of the dataset: made by that schema version, for rows (0) or a secondary. */
typedef struct {
    uint32_t version, number;
} fy_storage;

typedef struct {
    fydb_secondary secondary;
    fy_storage storage;
} fy_schema_secondary;

struct fydb_schema {
    uint32_t version; /* from 1; set when the schema is frozen */
    uint32_t last_column_id;
    fy_storage storage;
    FY_ARRAY(fy_schema_column) columns;
    fydb_column_list key;
    FY_ARRAY(fy_schema_secondary) secondaries;
    bool frozen;
    fy_scratch names;
};

/* Every schema that a dataset's name has had, by version less one. */
typedef FY_ARRAY(fydb_schema *) fy_lineage;

FY_MUST_USE fydb_status fy_schema_create(fydb_schema **schema);
/* The copy is not frozen. */
FY_MUST_USE fydb_status fy_schema_copy(const fydb_schema *schema, fydb_schema **copy);
void fy_schema_free(fydb_schema *schema);

/* Appends all but the version. */
FY_MUST_USE fydb_status fy_schema_encode(const fydb_schema *schema, fy_buffer *stored);
FY_MUST_USE fydb_status fy_schema_decode(fydb_slice stored, fydb_schema **schema);

/* Adds a last column with its own id and flags, as when one comes back from the past. */
FY_MUST_USE fydb_status fy_schema_adopt(fydb_schema *schema, const fydb_column *column);
/* Moves a column to another position, shifting those between. */
void fy_schema_move(fydb_schema *schema, size_t from, size_t to);

/* The position of the column with that id, or FYDB_NO_COLUMN. */
size_t fy_schema_place(const fydb_schema *schema, uint32_t id);
/* As fydb_schema_find, with a message. */
FY_MUST_USE fydb_status fy_schema_require(const fydb_schema *schema, fydb_slice name,
                                          size_t *column);
const fy_schema_secondary *fy_schema_find_secondary(const fydb_schema *schema, const char *name);
bool fy_schema_is_generated(const fydb_schema *schema);
/* Whether both are of one dataset, and not of two that have had the same name. */
bool fy_schema_continues(const fydb_schema *a, const fydb_schema *b);
bool fy_column_list_has(const fydb_column_list *list, size_t column);
/* Whether two lists name the same columns, with types that give the same keys. */
bool fy_schema_same_keys(const fydb_schema *a, const fydb_column_list *a_list, const fydb_schema *b,
                         const fydb_column_list *b_list);

FY_MUST_USE fydb_status fy_column_default(const fydb_column *column, fy_scratch *scratch,
                                          fydb_value *value);
