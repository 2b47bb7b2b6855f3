/* Merges a batch's sorted rows with the stored ones. Rows are compared under the new schema, so a
 * change of columns alone stores none of them again. */
#include "datasets/batch.h"
#include "datasets/key.h"
#include "datasets/secondary.h"
#include "datasets/stream.h"

#include <inttypes.h>

#define PROGRESS_ROWS 65536

typedef struct {
    fydb_batch *batch;
    fydb_index *rows;
    bool moving;  /* the rows go to new storage, changed or not */
    bool indexed; /* there are secondary indexes */
    bool whole;   /* every stored row has to be visited */
    fy_stream stored;
    fy_decoder before, after;
    fy_buffer before_bytes, after_bytes;
    fy_indexer indexer;
    fy_buffer last_key;
    uint64_t last_tag;
} merge;

/* Brings a stored row to the new schema. */
static fydb_status renew(merge *work, fydb_slice *stored)
{
    fydb_status status = fy_decoder_read(&work->before, *stored);
    if (status == FYDB_OK)
        status = fy_row_encode(work->batch->schema, work->before.values, &work->before_bytes);
    *stored = fy_buffer_slice(&work->before_bytes);
    return status;
}

/* Decodes a new row, and fills the columns that the batch lacks from kept. */
static fydb_status complete(merge *work, const fydb_value *kept, fydb_slice *row)
{
    const fydb_batch *batch = work->batch;
    fydb_status status = fy_decoder_read(&work->after, *row);
    if (status != FYDB_OK || batch->absent == NULL)
        return status;
    for (size_t i = 0; i < batch->schema->columns.count; i++)
        if (batch->absent[i])
            work->after.values[i] = kept[i];
    status = fy_row_encode(batch->schema, work->after.values, &work->after_bytes);
    *row = fy_buffer_slice(&work->after_bytes);
    return status;
}

static fydb_status store_row(merge *work, fydb_slice key, fydb_slice stored, fydb_slice row)
{
    fy_tally *tally = &work->batch->tally;
    fydb_txn *txn = work->batch->commit->txn;
    bool same = fy_slice_equal(stored, row);
    if (row.size == 0) {
        tally->removed += !same;
        return same || work->moving ? FYDB_OK : fydb_txn_delete(txn, work->rows, key);
    }
    tally->added += stored.size == 0;
    tally->changed += stored.size > 0 && !same;
    return same && !work->moving ? FYDB_OK : fydb_txn_put(txn, work->rows, key, row);
}

/* An empty row, stored or in item, is none. */
static fydb_status change_row(merge *work, fydb_slice stored, fy_item item)
{
    bool had = stored.size > 0, has = item.value.size > 0;
    bool decode = work->indexed || work->batch->absent != NULL;
    fydb_status status = FYDB_OK;
    if (had && (decode || !fy_slice_equal(stored, item.value)))
        status = renew(work, &stored);
    if (status == FYDB_OK && has && decode)
        status = complete(work, had ? work->before.values : work->after.defaults, &item.value);
    if (status == FYDB_OK)
        status = store_row(work, item.key, stored, item.value);
    if (status != FYDB_OK || !work->indexed)
        return status;
    return fy_indexer_change(&work->indexer, &item, had ? work->before.values : NULL,
                             has ? work->after.values : NULL);
}

/* Deals with the row that the stream stands on, which the batch does not mention. */
static fydb_status pass_stored(merge *work)
{
    fy_item item = {.key = work->stored.item.key};
    fydb_slice stored = work->stored.item.value;
    fydb_status status;
    if (work->batch->sync) {
        status = change_row(work, stored, item);
    } else {
        status = renew(work, &stored);
        if (status == FYDB_OK)
            status = store_row(work, item.key, stored, stored);
        if (status == FYDB_OK)
            status =
                fy_indexer_change(&work->indexer, &item, work->before.values, work->before.values);
    }
    return status != FYDB_OK ? status : fy_stream_advance(&work->stored);
}

static fydb_status merge_item(merge *work, const fy_item *item)
{
    fydb_slice stored = {0};
    fydb_status status = FYDB_OK;
    if (!work->whole) {
        status = fy_dataset_stored(work->batch->old, item->key, &stored);
        return status != FYDB_OK ? status : change_row(work, stored, *item);
    }
    while (status == FYDB_OK && !work->stored.ended) {
        int order = fy_slice_compare(work->stored.item.key, item->key);
        if (order > 0)
            break;
        if (order == 0) {
            status = change_row(work, work->stored.item.value, *item);
            return status != FYDB_OK ? status : fy_stream_advance(&work->stored);
        }
        status = pass_stored(work);
    }
    return status != FYDB_OK ? status : change_row(work, stored, *item);
}

static fydb_status repeat_item(merge *work, const fy_item *item)
{
    fydb_batch *batch = work->batch;
    batch->repeats++;
    if (batch->skip_repeats)
        return FYDB_OK;
    fy_buffer *text = &work->after_bytes;
    text->size = 0;
    fydb_status status = fy_buffer_reserve(text, 1);
    if (status == FYDB_OK && item->value.size > 0) {
        status = fy_decoder_read(&work->after, item->value);
        if (status == FYDB_OK)
            status = fy_key_describe(text, &batch->schema->key, work->after.values);
    }
    if (status != FYDB_OK)
        return status;
    batch->key_at_fault = true;
    return FY_FAIL(FYDB_INVALID, "%s %" PRIu64 ": the key %.*s%sis also that of %s %" PRIu64,
                   batch->tag_noun, item->tag, FY_EXCERPT(*text), text->size > 0 ? " " : "",
                   batch->tag_noun, work->last_tag);
}

static fydb_status merge_all(merge *work)
{
    fydb_batch *batch = work->batch;
    fydb_status status = FYDB_OK;
    fy_item item;
    for (uint64_t done = 1;
         status == FYDB_OK && fy_more(fy_sorter_next(batch->rows, &item), &status); done++) {
        if (done % PROGRESS_ROWS == 0 && batch->progress != NULL)
            batch->progress(batch->progress_context, done, fy_sorter_count(batch->rows));
        if (FY_UNLIKELY(fy_slice_equal(item.key, fy_buffer_slice(&work->last_key)))) {
            status = repeat_item(work, &item);
            continue;
        }
        work->last_tag = item.tag;
        status = fy_buffer_set(&work->last_key, item.key);
        if (status == FYDB_OK)
            status = merge_item(work, &item);
    }
    while (status == FYDB_OK && work->whole && !work->stored.ended)
        status = pass_stored(work);
    return status;
}

fydb_status fy_batch_merge(fydb_batch *batch)
{
    const fydb_schema *schema = batch->schema;
    merge work = {.batch = batch, .indexed = schema->secondaries.count > 0};
    work.moving = batch->tally.events != 0 && schema->storage.version == schema->version;
    fydb_status status = fy_indexer_open(&work.indexer, batch);
    work.whole = batch->sync || work.moving || work.indexer.any_new;
    if (status == FYDB_OK)
        status = fy_catalog_storage(batch->commit->db, batch->id, schema->storage, FYDB_CREATE,
                                    &work.rows);
    if (status == FYDB_OK)
        status = fy_decoder_open(&work.before, &batch->old->lineage, schema);
    if (status == FYDB_OK)
        status = fy_decoder_open(&work.after, &batch->old->lineage, schema);
    work.before.by_name =
        batch->old->schema != NULL && !fy_schema_continues(batch->old->schema, schema);
    if (status == FYDB_OK && work.whole)
        status = fy_stream_open(&work.stored, batch->old, schema,
                                batch->commit->options.memory_bytes / 4);
    if (status == FYDB_OK)
        status = merge_all(&work);
    if (status == FYDB_OK)
        status = fy_indexer_finish(&work.indexer, work.rows, &work.after);
    fy_indexer_close(&work.indexer);
    fy_stream_close(&work.stored);
    fy_decoder_close(&work.before);
    fy_decoder_close(&work.after);
    fy_buffer_free(&work.before_bytes);
    fy_buffer_free(&work.after_bytes);
    fy_buffer_free(&work.last_key);
    return status;
}
