#include "datasets/secondary.h"

#include "base/hash.h"
#include "datasets/batch.h"
#include "datasets/key.h"

#include <inttypes.h>

/* A change in the sorter is one of these, then the entry's value. */
enum { REMOVE, ADD, ADD_WITH_NULL };

fydb_status fy_secondary_hash(fy_buffer *bytes)
{
    uint64_t halves[] = {fy_checksum(fy_buffer_slice(bytes), 1),
                         fy_checksum(fy_buffer_slice(bytes), 2)};
    return fy_buffer_set(bytes, (fydb_slice){halves, sizeof halves});
}

fydb_status fy_secondary_entry(const fydb_secondary *secondary, const fydb_value *row,
                               fydb_slice row_key, fy_buffer *entry)
{
    entry->size = 0;
    fydb_status status = fy_key_append_cells(entry, &secondary->on, row);
    if (status == FYDB_OK && secondary->hashed)
        status = fy_secondary_hash(entry);
    return status != FYDB_OK ? status : fy_buffer_append(entry, row_key);
}

fydb_slice fy_secondary_row_key(fydb_slice entry, fydb_slice entry_value)
{
    fy_reader reader = fy_reader_of(entry_value);
    uint64_t size = fy_read_varint(&reader);
    return fy_slice_after(entry, entry.size - FY_MIN(size, entry.size));
}

static bool is_new(const fydb_batch *batch, size_t number)
{
    return batch->tally.events != 0 &&
           batch->schema->secondaries.items[number].storage.version == batch->schema->version;
}

fydb_status fy_indexer_open(fy_indexer *indexer, fydb_batch *batch)
{
    *indexer = (fy_indexer){.batch = batch};
    size_t count = batch->schema->secondaries.count;
    fydb_status status = FYDB_OK;
    for (size_t i = 0; status == FYDB_OK && i < count; i++) {
        indexer->any_new |= is_new(batch, i);
        status = fy_sorter_open(batch->commit->options.memory_bytes / 4 / count, 1,
                                &indexer->changes[i]);
    }
    return status;
}

static fydb_status add_change(fy_indexer *indexer, size_t number, uint8_t kind,
                              const fy_buffer *entry, const fy_item *row)
{
    if (entry->size > FYDB_MAX_KEY_BYTES)
        return FY_FAIL(FYDB_TOO_LARGE,
                       "a value is too long for the index %s; a hash index takes any length",
                       fydb_schema_secondary(indexer->batch->schema, number)->name);
    uint8_t value[1 + FY_VARINT_MAX_BYTES] = {kind};
    size_t size = (size_t)(fy_store_varint(value + 1, row->key.size) - value);
    return fy_sorter_add(indexer->changes[number], 0,
                         &(fy_item){fy_buffer_slice(entry), {value, size}, row->tag});
}

static fydb_status change_entry(fy_indexer *indexer, size_t number, const fy_item *row,
                                const fydb_value *before, const fydb_value *after)
{
    const fydb_secondary *secondary = fydb_schema_secondary(indexer->batch->schema, number);
    fydb_status status = FYDB_OK;
    indexer->before.size = indexer->after.size = 0;
    if (before != NULL)
        status = fy_secondary_entry(secondary, before, row->key, &indexer->before);
    if (status == FYDB_OK && after != NULL)
        status = fy_secondary_entry(secondary, after, row->key, &indexer->after);
    if (status != FYDB_OK ||
        fy_slice_equal(fy_buffer_slice(&indexer->before), fy_buffer_slice(&indexer->after)))
        return status;
    if (before != NULL)
        status = add_change(indexer, number, REMOVE, &indexer->before, row);
    if (status != FYDB_OK || after == NULL)
        return status;
    uint8_t kind = ADD;
    for (size_t i = 0; i < secondary->on.count; i++)
        if (after[secondary->on.columns[i]].type == FYDB_NULL)
            kind = ADD_WITH_NULL;
    return add_change(indexer, number, kind, &indexer->after, row);
}

fydb_status fy_indexer_change(fy_indexer *indexer, const fy_item *row, const fydb_value *before,
                              const fydb_value *after)
{
    fydb_status status = FYDB_OK;
    for (size_t i = 0; status == FYDB_OK && i < indexer->batch->schema->secondaries.count; i++)
        status = change_entry(indexer, i, row, is_new(indexer->batch, i) ? NULL : before, after);
    return status;
}

/* The changes to one value of a unique index, which the sorter gives together. */
typedef struct {
    const fydb_secondary *secondary;
    fydb_cursor *stored; /* NULL for a new index */
    fy_buffer value, added_row;
    uint64_t tag;
    int64_t added, removed;
} unique_group;

/* FYDB_CONFLICT, without a message, if two rows would have the value. */
static fydb_status check_group(unique_group *group)
{
    int64_t holders = group->added - group->removed;
    fydb_status status = FYDB_OK;
    if (holders == 1 && group->stored != NULL) {
        fydb_slice key, value;
        status = fy_key_bound(group->stored, &group->value);
        if (status == FYDB_OK && fy_more(fydb_cursor_next(group->stored, &key, &value), &status))
            holders++;
    }
    return status == FYDB_OK && (holders > 1 || group->added > 1) ? FYDB_CONFLICT : status;
}

static fydb_status join_group(unique_group *group, const fy_item *change)
{
    uint8_t kind = fy_slice_bytes(change->value)[0];
    fydb_slice row_key = fy_secondary_row_key(change->key, fy_slice_after(change->value, 1));
    fydb_slice value = {change->key.data, change->key.size - row_key.size};
    fydb_status status = FYDB_OK;
    if (!fy_slice_equal(value, fy_buffer_slice(&group->value))) {
        status = check_group(group);
        if (status != FYDB_OK)
            return status;
        group->added = group->removed = 0;
        group->tag = 0;
        status = fy_buffer_set(&group->value, value);
    }
    group->removed += kind == REMOVE;
    if (status != FYDB_OK || kind != ADD)
        return status;
    group->added++;
    group->tag = FY_MAX(group->tag, change->tag);
    return fy_buffer_set(&group->added_row, row_key);
}

static fydb_status blame_group(const fydb_batch *batch, unique_group *group, fydb_index *rows,
                               fy_decoder *decoder)
{
    fydb_slice stored;
    fydb_status status =
        fydb_txn_get(batch->commit->txn, rows, fy_buffer_slice(&group->added_row), &stored);
    if (status == FYDB_OK)
        status = fy_decoder_read(decoder, stored);
    group->value.size = 0;
    if (status == FYDB_OK)
        status = fy_key_describe(&group->value, &group->secondary->on, decoder->values);
    if (status != FYDB_OK)
        return status;
    fy_error_set("two rows would have \"%.*s\" in the unique index %s", FY_EXCERPT(group->value),
                 group->secondary->name);
    if (group->tag > 0)
        fy_error_wrap("%s %" PRIu64, batch->tag_noun, group->tag);
    return FYDB_INVALID;
}

static fydb_status write_entries(fy_indexer *indexer, size_t number, unique_group *group)
{
    const fydb_batch *batch = indexer->batch;
    fydb_index *index;
    fy_item change;
    fydb_status status =
        fy_catalog_storage(batch->commit->db, batch->id,
                           batch->schema->secondaries.items[number].storage, FYDB_CREATE, &index);
    if (status == FYDB_OK && group->secondary->unique && !is_new(batch, number))
        status = fydb_cursor_open(batch->old->view, index, &group->stored);
    while (status == FYDB_OK &&
           fy_more(fy_sorter_next(indexer->changes[number], &change), &status)) {
        status = fy_slice_bytes(change.value)[0] == REMOVE
                     ? fydb_txn_delete(batch->commit->txn, index, change.key)
                     : fydb_txn_put(batch->commit->txn, index, change.key,
                                    fy_slice_after(change.value, 1));
        if (status == FYDB_OK && group->secondary->unique)
            status = join_group(group, &change);
    }
    return status != FYDB_OK ? status : check_group(group);
}

fydb_status fy_indexer_finish(fy_indexer *indexer, fydb_index *rows, fy_decoder *decoder)
{
    const fydb_schema *schema = indexer->batch->schema;
    fydb_status status = FYDB_OK;
    for (size_t i = 0; status == FYDB_OK && i < schema->secondaries.count; i++) {
        unique_group group = {.secondary = fydb_schema_secondary(schema, i)};
        status = write_entries(indexer, i, &group);
        if (status == FYDB_CONFLICT)
            status = blame_group(indexer->batch, &group, rows, decoder);
        fydb_cursor_close(group.stored);
        fy_buffer_free(&group.value);
        fy_buffer_free(&group.added_row);
    }
    return status;
}

void fy_indexer_close(fy_indexer *indexer)
{
    for (size_t i = 0; i < FYDB_MAX_SECONDARIES; i++)
        fy_sorter_close(indexer->changes[i]);
    fy_buffer_free(&indexer->before);
    fy_buffer_free(&indexer->after);
}
