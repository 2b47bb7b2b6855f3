#include "datasets/batch.h"

#include "datasets/key.h"
#include "datasets/name.h"
#include "datasets/secondary.h"

fydb_status fy_batch_set_schema(fydb_batch *batch, const fydb_schema *schema)
{
    fy_schema_free(batch->schema);
    fydb_status status =
        schema != NULL ? fy_schema_copy(schema, &batch->schema) : fy_schema_create(&batch->schema);
    const fy_lineage *lineage = &batch->old->lineage;
    for (size_t i = 0; status == FYDB_OK && i < lineage->count; i++)
        batch->schema->last_column_id =
            FY_MAX(batch->schema->last_column_id, lineage->items[i]->last_column_id);
    return status;
}

static fydb_status start_batch(fydb_batch *batch, fy_update *commit, const char *name)
{
    batch->commit = commit;
    batch->tag_noun = "row";
    fydb_status status = fy_dataset_open(commit->db, name, FYDB_LATEST, &batch->old);
    return status != FYDB_OK ? status : fy_batch_set_schema(batch, batch->old->schema);
}

static fydb_status keep_if_started(fydb_status status, fydb_batch **batch)
{
    if (status != FYDB_OK) {
        fy_batch_close(*batch);
        *batch = NULL;
    }
    return status;
}

fydb_status fy_batch_open(fy_update *commit, const char *name, fydb_batch **batch)
{
    *batch = fy_alloc_zeroed(1, sizeof **batch);
    if (*batch == NULL)
        return FYDB_NO_MEMORY;
    return keep_if_started(start_batch(*batch, commit, name), batch);
}

fydb_status fydb_batch_begin(fydb *db, const char *name, const fydb_write_options *options,
                             fydb_batch **batch)
{
    *batch = fy_alloc_zeroed(1, sizeof **batch);
    if (*batch == NULL)
        return FYDB_NO_MEMORY;
    fydb_status status = fy_update_begin(&(*batch)->own_commit, db, options);
    if (status == FYDB_OK)
        status = start_batch(*batch, &(*batch)->own_commit, name);
    return keep_if_started(status, batch);
}

fydb_schema *fydb_batch_schema(fydb_batch *batch)
{
    return batch->schema;
}

void fydb_batch_sync(fydb_batch *batch)
{
    batch->sync = true;
}

/* Rows and index entries stay where they are for as long as their keys stay the same. */
static void assign_storage(fydb_schema *schema, const fydb_schema *old)
{
    bool stays = old != NULL && fy_schema_same_keys(old, &old->key, schema, &schema->key);
    schema->storage = stays ? old->storage : (fy_storage){schema->version, 0};
    for (size_t i = 0; i < schema->secondaries.count; i++) {
        fy_schema_secondary *entry = &schema->secondaries.items[i];
        const fydb_secondary *wanted = &entry->secondary;
        const fy_schema_secondary *had = stays ? fy_schema_find_secondary(old, wanted->name) : NULL;
        bool same = had != NULL && had->secondary.hashed == wanted->hashed &&
                    had->secondary.unique == wanted->unique &&
                    fy_schema_same_keys(old, &had->secondary.on, schema, &wanted->on);
        entry->storage = same ? had->storage : (fy_storage){schema->version, (uint32_t)i + 1};
    }
}

static fydb_status assign_version(fydb_batch *batch)
{
    const fydb_schema *old = batch->old->schema;
    batch->schema->version = (uint32_t)batch->old->lineage.count + 1;
    assign_storage(batch->schema, old);
    batch->tally.events = old == NULL ? FYDB_CREATED : FYDB_ALTERED;
    if (old == NULL)
        return FYDB_OK;
    fy_buffer before = {0}, after = {0};
    fydb_status status = fy_schema_encode(old, &before);
    if (status == FYDB_OK)
        status = fy_schema_encode(batch->schema, &after);
    if (fy_slice_equal(fy_buffer_slice(&before), fy_buffer_slice(&after))) {
        batch->schema->version = old->version;
        batch->tally.events = 0;
    }
    fy_buffer_free(&before);
    fy_buffer_free(&after);
    return status;
}

fydb_status fy_batch_freeze(fydb_batch *batch, size_t lanes)
{
    fydb_schema *schema = batch->schema;
    if (schema->frozen)
        return batch->rows != NULL ? FYDB_OK : FY_FAIL_MEMORY();
    if (schema->key.count == 0)
        return FY_FAIL(FYDB_INVALID, "the new dataset %s needs a key", batch->old->name.text);
    schema->frozen = true;
    batch->lanes = fy_alloc_zeroed(lanes, sizeof *batch->lanes);
    batch->converted = fy_alloc_zeroed(schema->columns.count, sizeof *batch->converted);
    if (batch->lanes == NULL || batch->converted == NULL)
        return FYDB_NO_MEMORY;
    batch->lane_count = lanes;
    fydb_status status = assign_version(batch);

    /* Numbering, indexing and a new key each need sorters of their own. */
    bool alone = !fy_schema_is_generated(schema) && schema->secondaries.count == 0 &&
                 (batch->old->schema == NULL || schema->storage.version != schema->version ||
                  batch->tally.events == 0);
    size_t memory_bytes = batch->commit->options.memory_bytes / (alone ? 1 : 4);
    if (status == FYDB_OK && fy_schema_is_generated(schema))
        status = fy_sorter_open(memory_bytes, lanes, &batch->unnumbered);
    return status != FYDB_OK ? status : fy_sorter_open(memory_bytes, lanes, &batch->rows);
}

static fydb_status encode_key(const fydb_schema *schema, const fydb_value *row, fy_buffer *key)
{
    for (size_t i = 0; i < schema->key.count; i++) {
        const fydb_value *value = &row[schema->key.columns[i]];
        if (value->type == FYDB_NULL || (value->type == FYDB_TEXT && value->bytes.size == 0))
            return FY_FAIL(FYDB_INVALID, "the key column %s is empty",
                           fydb_schema_column(schema, schema->key.columns[i])->name);
    }
    fydb_status status = fy_key_append_cells(key, &schema->key, row);
    if (status == FYDB_OK && key->size > FYDB_MAX_KEY_BYTES / 2)
        return FY_FAIL(FYDB_INVALID, "the key is longer than %zu bytes", FYDB_MAX_KEY_BYTES / 2);
    return status;
}

fydb_status fy_batch_stage(fydb_batch *batch, size_t lane_number, const fydb_value *row,
                           uint64_t tag)
{
    fy_batch_lane *lane = &batch->lanes[lane_number];
    fydb_status status = fy_row_encode(batch->schema, row, &lane->stored);
    if (status != FYDB_OK)
        return status;
    fy_sorter *sorter = batch->rows;
    bool generated = batch->unnumbered != NULL;
    const fydb_value *id = &row[batch->schema->key.columns[0]];
    lane->key.size = 0;
    if (generated && id->type == FYDB_NULL) {
        sorter = batch->unnumbered;
        status = fy_buffer_set(&lane->key, fy_buffer_slice(&lane->stored));
        if (status == FYDB_OK)
            status = fy_secondary_hash(&lane->key);
    } else {
        lane->greatest_id = FY_MAX(lane->greatest_id, generated ? id->integer : 0);
        status = encode_key(batch->schema, row, &lane->key);
    }
    fy_item item = {fy_buffer_slice(&lane->key), fy_buffer_slice(&lane->stored), tag};
    return status != FYDB_OK ? status : fy_sorter_add(sorter, lane_number, &item);
}

static uint64_t next_tag(const fydb_batch *batch)
{
    return 1 + fy_sorter_count(batch->rows) +
           (batch->unnumbered != NULL ? fy_sorter_count(batch->unnumbered) : 0);
}

fydb_status fy_batch_stage_delete(fydb_batch *batch, fydb_slice key)
{
    return fy_sorter_add(batch->rows, 0, &(fy_item){.key = key, .tag = next_tag(batch)});
}

void fy_batch_seal(fydb_batch *batch, size_t lane)
{
    fy_sorter_seal(batch->unnumbered != NULL ? batch->unnumbered : batch->rows, lane);
}

static fydb_status check_text(const fydb_value *value, const fydb_column *column)
{
    if (value->type == FYDB_BYTES || !fy_type_has_bytes(value->type) ||
        fy_utf8_prefix(value->bytes) == value->bytes.size)
        return FYDB_OK;
    return FY_FAIL(FYDB_INVALID, "the text for %s is not UTF-8", column->name);
}

fydb_status fydb_batch_put(fydb_batch *batch, const fydb_value *row)
{
    fydb_status status = fy_batch_freeze(batch, 1);
    fy_scratch_reset(&batch->scratch);
    for (size_t i = 0; status == FYDB_OK && i < batch->schema->columns.count; i++) {
        const fydb_column *column = fydb_schema_column(batch->schema, i);
        batch->converted[i] = row[i];
        status = fy_value_coerce(&batch->converted[i], column, &batch->scratch);
        if (status == FYDB_OK)
            status = check_text(&batch->converted[i], column);
    }
    return status != FYDB_OK ? status : fy_batch_stage(batch, 0, batch->converted, next_tag(batch));
}

fydb_status fydb_batch_delete(fydb_batch *batch, const fydb_value *key)
{
    fydb_status status = fy_batch_freeze(batch, 1);
    fy_scratch_reset(&batch->scratch);
    if (status == FYDB_OK)
        status = fy_dataset_key(batch->schema, key, &batch->scratch, &batch->lanes->key);
    if (status != FYDB_OK)
        return status;
    return fy_batch_stage_delete(batch, fy_buffer_slice(&batch->lanes->key));
}

static fydb_status drop_storage(fy_update *commit, const fydb_dataset *old, fy_storage storage)
{
    fydb_index *index;
    fydb_status status = fy_catalog_storage(commit->db, old->id, storage, 0, &index);
    return status != FYDB_OK ? status : fydb_txn_drop_index(commit->txn, index);
}

/* Makes schema, or NULL, the current one, and drops the storage that it no longer uses. */
static fydb_status replace_schema(fy_update *commit, const fydb_dataset *old, uint64_t id,
                                  const fydb_schema *schema)
{
    fydb_index *catalog;
    fydb_status status = fy_catalog_open(commit->db, FYDB_CREATE, &catalog);
    if (status == FYDB_OK)
        status = fy_catalog_write(commit->txn, catalog, old->name.text, id, schema);
    if (status != FYDB_OK || old->schema == NULL)
        return status;
    if (schema == NULL || schema->storage.version == schema->version)
        status = drop_storage(commit, old, old->schema->storage);
    for (size_t i = 0; status == FYDB_OK && i < old->schema->secondaries.count; i++) {
        const fy_schema_secondary *had = &old->schema->secondaries.items[i];
        const fy_schema_secondary *has =
            schema != NULL ? fy_schema_find_secondary(schema, had->secondary.name) : NULL;
        if (has == NULL || has->storage.version == schema->version)
            status = drop_storage(commit, old, had->storage);
    }
    return status;
}

/* A large transaction starts a new file at each savepoint. That keeps the catalog's keys out of the
 * files of rows, which then overlap nothing and are adopted instead of being written again. */
static fydb_status merge_apart(fydb_batch *batch)
{
    fydb_savepoint unused;
    fydb_status status = fydb_txn_savepoint(batch->commit->txn, &unused);
    if (status == FYDB_OK)
        status = fy_batch_merge(batch);
    return status != FYDB_OK ? status : fydb_txn_savepoint(batch->commit->txn, &unused);
}

fydb_status fy_batch_apply(fydb_batch *batch)
{
    fy_update *commit = batch->commit;
    const fy_tally *tally = &batch->tally;
    batch->id = batch->old->id;
    fydb_status status = fy_batch_freeze(batch, 1);
    if (status == FYDB_OK && batch->id == 0) {
        fydb_index *catalog;
        status = fy_catalog_open(commit->db, FYDB_CREATE, &catalog);
        if (status == FYDB_OK)
            status = fy_catalog_new_id(commit->db, commit->txn, catalog, &batch->id);
    }
    if (status == FYDB_OK && tally->events != 0)
        status = replace_schema(commit, batch->old, batch->id, batch->schema);
    if (status == FYDB_OK && batch->unnumbered != NULL)
        status = fy_batch_number(batch);
    if (status == FYDB_OK)
        status = merge_apart(batch);
    if (status == FYDB_OK && (tally->events | tally->added | tally->changed | tally->removed) != 0)
        status = fy_update_tally(commit, batch->old->name.text, tally);
    return status;
}

fydb_status fydb_batch_commit(fydb_batch *batch, fydb_summary *summary)
{
    fydb_status status = fy_batch_apply(batch);
    fy_update commit = batch->own_commit;
    batch->own_commit = (fy_update){0};
    fy_batch_close(batch);
    return fy_update_end(&commit, status, summary);
}

void fydb_batch_abort(fydb_batch *batch)
{
    fy_batch_close(batch);
}

void fy_batch_close(fydb_batch *batch)
{
    if (batch == NULL)
        return;
    for (size_t i = 0; i < batch->lane_count; i++) {
        fy_buffer_free(&batch->lanes[i].key);
        fy_buffer_free(&batch->lanes[i].stored);
    }
    fy_free(batch->lanes);
    fy_free(batch->absent);
    fy_free(batch->converted);
    fy_scratch_free(&batch->scratch);
    fy_sorter_close(batch->rows);
    fy_sorter_close(batch->unnumbered);
    fy_schema_free(batch->schema);
    fydb_dataset_close(batch->old);
    fydb_txn_abort(batch->own_commit.txn);
    fy_free(batch);
}

fydb_status fy_dataset_drop(fy_update *commit, const char *name)
{
    fydb_dataset *old;
    fy_tally tally = {.events = FYDB_DROPPED};
    fydb_status status = fydb_dataset_open(commit->db, name, FYDB_LATEST, &old);
    if (status == FYDB_OK)
        status = fydb_dataset_count(old, &tally.removed);
    if (status == FYDB_OK)
        status = replace_schema(commit, old, old->id, NULL);
    if (status == FYDB_OK)
        status = fy_update_tally(commit, name, &tally);
    fydb_dataset_close(old);
    return status;
}

fydb_status fydb_dataset_drop(fydb *db, const char *name, const fydb_write_options *options,
                              fydb_summary *summary)
{
    fy_update commit;
    fydb_status status = fy_update_begin(&commit, db, options);
    if (status == FYDB_OK)
        status = fy_dataset_drop(&commit, name);
    return fy_update_end(&commit, status, summary);
}
