#include "datasets/catalog.h"

#include "datasets/iterate.h"
#include "datasets/name.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define FORMAT_VERSION 1
#define OWN_PREFIX "fydb."
#define CATALOG_NAME OWN_PREFIX "catalog"

enum { COUNTER = 'c', HEAD = 'h', SCHEMA = 's', TALLY = 't' };

typedef struct {
    uint8_t bytes[1 + FYDB_MAX_NAME_BYTES];
} key_room;

static fydb_slice name_key(uint8_t kind, const char *name, key_room *room)
{
    size_t size = strlen(name);
    FY_ASSERT(size <= FYDB_MAX_NAME_BYTES);
    room->bytes[0] = kind;
    fy_store_bytes(room->bytes + 1, name, size);
    return (fydb_slice){room->bytes, 1 + size};
}

static bool read_name_key(uint8_t kind, fydb_slice key, fy_dataset_name *name)
{
    if (key.size < 2 || key.size > sizeof name->text || fy_slice_bytes(key)[0] != kind)
        return false;
    *fy_store_bytes((uint8_t *)name->text, fy_slice_bytes(key) + 1, key.size - 1) = '\0';
    return true;
}

static fydb_slice schema_key(uint64_t id, uint64_t version, key_room *room)
{
    room->bytes[0] = SCHEMA;
    fy_store64_big(fy_store64_big(room->bytes + 1, id), version);
    return (fydb_slice){room->bytes, 17};
}

static fydb_status damaged(void)
{
    return FY_FAIL(FYDB_CORRUPT, "the index " CATALOG_NAME " is not a catalog of datasets");
}

bool fy_catalog_owns(const char *name)
{
    return fy_slice_starts_with(fy_slice_of_string(name), fy_slice_of_string(OWN_PREFIX));
}

fy_storage_name fy_catalog_sequence(uint64_t id)
{
    fy_storage_name name;
    snprintf(name.text, sizeof name.text, OWN_PREFIX "%" PRIu64 ".ids", id);
    return name;
}

fydb_status fy_catalog_storage(fydb *db, uint64_t id, fy_storage storage, unsigned flags,
                               fydb_index **index)
{
    fy_storage_name name;
    snprintf(name.text, sizeof name.text, OWN_PREFIX "%" PRIu64 ".%" PRIu32 ".%" PRIu32, id,
             storage.version, storage.number);
    return fydb_index_open(db, name.text, flags, index);
}

fydb_status fy_catalog_open(fydb *db, unsigned flags, fydb_index **catalog)
{
    fydb_status status = fydb_index_open(db, CATALOG_NAME, flags, catalog);
    return status == FYDB_NOT_FOUND && flags == 0 ? FYDB_OK : status;
}

static fydb_status read_head(fydb_slice stored, fy_head *head)
{
    fy_reader reader = fy_reader_of(stored);
    uint64_t format = fy_read_varint(&reader);
    if (format != FORMAT_VERSION)
        return FY_FAIL(FYDB_UNSUPPORTED, "the dataset has format %" PRIu64 ", not %d", format,
                       FORMAT_VERSION);
    head->id = fy_read_varint(&reader);
    head->version = (uint32_t)fy_read_varint(&reader);
    return reader.failed ? damaged() : FYDB_OK;
}

static fydb_status read_lineage(fydb_view *view, fydb_index *catalog, uint64_t id,
                                fy_lineage *lineage)
{
    for (;;) {
        key_room room;
        fydb_slice stored;
        fydb_schema *schema;
        fydb_status status =
            fydb_get(view, catalog, schema_key(id, lineage->count + 1, &room), &stored);
        if (status == FYDB_OK)
            status = FY_ARRAY_RESERVE(lineage, 1);
        if (status == FYDB_OK)
            status = fy_schema_decode(stored, &schema);
        if (status != FYDB_OK)
            return status == FYDB_NOT_FOUND ? FYDB_OK : status;
        lineage->items[lineage->count++] = schema;
        schema->version = (uint32_t)lineage->count;
    }
}

fydb_status fy_catalog_read(fydb_view *view, fydb_index *catalog, const char *name, fy_head *head,
                            fy_lineage *lineage)
{
    *head = (fy_head){0};
    fydb_status status = fy_name_check("a dataset", name, FYDB_MAX_NAME_BYTES);
    if (status != FYDB_OK || catalog == NULL)
        return status;
    key_room room;
    fydb_slice stored;
    status = fydb_get(view, catalog, name_key(HEAD, name, &room), &stored);
    if (status != FYDB_OK)
        return status == FYDB_NOT_FOUND ? FYDB_OK : status;
    status = read_head(stored, head);
    if (status == FYDB_OK)
        status = read_lineage(view, catalog, head->id, lineage);
    return status == FYDB_OK && head->version > lineage->count ? damaged() : status;
}

void fy_lineage_free(fy_lineage *lineage)
{
    for (size_t i = 0; i < lineage->count; i++)
        fy_schema_free(lineage->items[i]);
    fy_free(lineage->items);
}

fydb_status fy_catalog_names(fydb_view *view, fydb_index *catalog,
                             fydb_status (*visit)(void *context, const char *name), void *context)
{
    if (catalog == NULL)
        return FYDB_OK;
    static const uint8_t bounds[] = {HEAD, HEAD + 1};
    fydb_cursor *cursor;
    fydb_slice key, value;
    fydb_status status = fydb_cursor_open(view, catalog, &cursor);
    if (status == FYDB_OK)
        status = fydb_cursor_bound(cursor, (fydb_range){{bounds, 1}, {bounds + 1, 1}});
    while (status == FYDB_OK && fy_more(fydb_cursor_next(cursor, &key, &value), &status)) {
        fy_dataset_name name;
        status = read_name_key(HEAD, key, &name) ? visit(context, name.text) : damaged();
    }
    fydb_cursor_close(cursor);
    return status;
}

static fydb_status pass_used_id(void *context, fydb_index *index)
{
    uint64_t *id = context;
    const char *name = fydb_index_name(index);
    if (strncmp(name, OWN_PREFIX, strlen(OWN_PREFIX)) == 0) {
        uint64_t used = strtoull(name + strlen(OWN_PREFIX), NULL, 10);
        *id = FY_MAX(*id, used + 1);
    }
    return FYDB_OK;
}

fydb_status fy_catalog_new_id(fydb *db, fydb_txn *txn, fydb_index *catalog, uint64_t *id)
{
    key_room room;
    fydb_slice key = name_key(COUNTER, "", &room);
    fydb_slice stored;
    fydb_status status = fydb_txn_get(txn, catalog, key, &stored);
    if (status != FYDB_OK && status != FYDB_NOT_FOUND)
        return status;
    if (status == FYDB_OK && stored.size != sizeof *id)
        return damaged();
    *id = status == FYDB_OK ? fy_load64(stored.data) + 1 : 1;
    /* A salvaged database may have lost the counter and kept the rows. */
    fydb_view *view;
    status = fydb_view_open(db, FYDB_LATEST, &view);
    if (status == FYDB_OK)
        status = fydb_index_list(view, pass_used_id, id);
    fydb_view_close(view);
    return status == FYDB_OK ? fydb_txn_put(txn, catalog, key, (fydb_slice){id, sizeof *id})
                             : status;
}

fydb_status fy_catalog_write(fydb_txn *txn, fydb_index *catalog, const char *name, uint64_t id,
                             const fydb_schema *schema)
{
    key_room room;
    uint8_t head[3 * FY_VARINT_MAX_BYTES];
    uint8_t *end = fy_store_varint(fy_store_varint(head, FORMAT_VERSION), id);
    end = fy_store_varint(end, schema != NULL ? schema->version : 0);
    fydb_status status = fydb_txn_put(txn, catalog, name_key(HEAD, name, &room),
                                      (fydb_slice){head, (size_t)(end - head)});
    if (status != FYDB_OK || schema == NULL)
        return status;
    fy_buffer stored = {0};
    status = fy_schema_encode(schema, &stored);
    if (status == FYDB_OK)
        status = fydb_txn_put(txn, catalog, schema_key(id, schema->version, &room),
                              fy_buffer_slice(&stored));
    fy_buffer_free(&stored);
    return status;
}

fydb_slice fy_tally_encode(const fy_tally *tally, fy_tally_room *room)
{
    uint8_t *to = fy_store_varint(fy_store_varint(room->bytes, tally->events), tally->added);
    to = fy_store_varint(fy_store_varint(to, tally->changed), tally->removed);
    to = fy_store_varint(to, tally->erased);
    return (fydb_slice){room->bytes, (size_t)(to - room->bytes)};
}

fydb_status fy_tally_decode(fydb_slice stored, fy_tally *tally)
{
    fy_reader reader = fy_reader_of(stored);
    tally->events = (unsigned)fy_read_varint(&reader);
    tally->added = fy_read_varint(&reader);
    tally->changed = fy_read_varint(&reader);
    tally->removed = fy_read_varint(&reader);
    tally->erased = fy_read_varint(&reader);
    return reader.failed ? damaged() : FYDB_OK;
}

void fy_tally_add(const fy_tally *tally, fydb_summary *summary)
{
    summary->added += tally->added;
    summary->changed += tally->changed;
    summary->removed += tally->removed;
    summary->erased += tally->erased;
    summary->changed_anything = true;
}

fydb_status fy_catalog_write_tally(fydb_txn *txn, fydb_index *catalog, const char *name,
                                   const fy_tally *tally)
{
    key_room key;
    fy_tally_room value;
    return fydb_txn_put(txn, catalog, name_key(TALLY, name, &key), fy_tally_encode(tally, &value));
}

fydb_status fy_catalog_tallies(fydb_view *view, fydb_index *catalog, const char *name,
                               fydb_history **history)
{
    key_room room;
    return fydb_history_open(view, catalog, name_key(TALLY, name, &room), history);
}

bool fy_catalog_is_tally(const fydb_change *change, fy_dataset_name *name)
{
    return !change->cleared && strcmp(fydb_index_name(change->index), CATALOG_NAME) == 0 &&
           read_name_key(TALLY, change->key, name);
}
