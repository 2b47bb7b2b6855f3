/* datasets/catalog.h: names, schemas and commit summaries, as ordinary versioned keys of one index.
 * Layout: docs/datasets.md.
 *
 * A name keeps its id for good, and each schema stays a live key, so that retention never takes
 * what an old row needs. A NULL catalog is that of a database that has never had a dataset.
 */
#pragma once
#include "datasets/schema.h"

typedef struct {
    uint64_t id;      /* 0 if the name was never used */
    uint32_t version; /* 0 if there is no such dataset now */
} fy_head;

typedef struct {
    char text[64];
} fy_storage_name;

/* Whether an index or sequence belongs to the datasets. */
bool fy_catalog_owns(const char *name);
fy_storage_name fy_catalog_sequence(uint64_t id);
/* With FYDB_CREATE, or else FYDB_NOT_FOUND if the engine no longer has it. */
FY_MUST_USE fydb_status fy_catalog_storage(fydb *db, uint64_t id, fy_storage storage,
                                           unsigned flags, fydb_index **index);

FY_MUST_USE fydb_status fy_catalog_open(fydb *db, unsigned flags, fydb_index **catalog);
FY_MUST_USE fydb_status fy_catalog_read(fydb_view *view, fydb_index *catalog, const char *name,
                                        fy_head *head, fy_lineage *lineage);
void fy_lineage_free(fy_lineage *lineage);
/* Visits every name that has been used, in order. */
FY_MUST_USE fydb_status fy_catalog_names(fydb_view *view, fydb_index *catalog,
                                         fydb_status (*visit)(void *context, const char *name),
                                         void *context);

FY_MUST_USE fydb_status fy_catalog_new_id(fydb *db, fydb_txn *txn, fydb_index *catalog,
                                          uint64_t *id);
/* Makes schema, which is new, the name's current one. NULL drops the dataset. */
FY_MUST_USE fydb_status fy_catalog_write(fydb_txn *txn, fydb_index *catalog, const char *name,
                                         uint64_t id, const fydb_schema *schema);

/* What one commit did to one dataset. The history of a name's summary is its log. */
typedef struct {
    unsigned events;
    uint64_t added, changed, removed, erased;
} fy_tally;

typedef struct {
    uint8_t bytes[5 * FY_VARINT_MAX_BYTES];
} fy_tally_room;

fydb_slice fy_tally_encode(const fy_tally *tally, fy_tally_room *room);
FY_MUST_USE fydb_status fy_tally_decode(fydb_slice stored, fy_tally *tally);
void fy_tally_add(const fy_tally *tally, fydb_summary *summary);

typedef struct {
    char text[FYDB_MAX_NAME_BYTES + 1];
} fy_dataset_name;

FY_MUST_USE fydb_status fy_catalog_write_tally(fydb_txn *txn, fydb_index *catalog, const char *name,
                                               const fy_tally *tally);
FY_MUST_USE fydb_status fy_catalog_tallies(fydb_view *view, fydb_index *catalog, const char *name,
                                           fydb_history **history);
/* Whether a change is of a summary, and whose. */
bool fy_catalog_is_tally(const fydb_change *change, fy_dataset_name *name);
