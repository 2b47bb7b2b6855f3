/* Generated ids. They come from a sequence, so no drop, restore or failed commit repeats one.
 *
 * Rows without an id wait in a sorter under the hash of their contents. In a sync, those equal to a
 * stored row take its id; the others get new ids in the order in which they came. */
#include "datasets/batch.h"
#include "datasets/secondary.h"
#include "datasets/stream.h"

typedef struct {
    fydb_batch *batch;
    size_t id_column, memory_bytes;
    fy_decoder decoder;
    fy_stream stored; /* by the hash of their contents, with their ids as tags */
    fy_sorter *fresh; /* by tag */
} numbering;

static fydb_status hash_stored_row(numbering *work, fydb_slice stored)
{
    fy_buffer *key = &work->batch->lanes->key;
    fydb_value *id = &work->decoder.values[work->id_column];
    fydb_status status = fy_decoder_read(&work->decoder, stored);
    if (status != FYDB_OK || id->type == FYDB_NULL)
        return status;
    fy_item item = {.tag = (uint64_t)id->integer};
    *id = (fydb_value){0};
    status = fy_row_encode(work->batch->schema, work->decoder.values, key);
    if (status == FYDB_OK)
        status = fy_secondary_hash(key);
    item.key = fy_buffer_slice(key);
    return status != FYDB_OK ? status : fy_sorter_add(work->stored.sorter, 0, &item);
}

static fydb_status hash_stored_rows(numbering *work)
{
    fydb_dataset *old = work->batch->old;
    if (!work->batch->sync || old->schema == NULL) {
        work->stored.ended = true;
        return FYDB_OK;
    }
    fydb_slice key, value;
    fydb_status status = fy_sorter_open(work->memory_bytes, 1, &work->stored.sorter);
    if (status == FYDB_OK)
        status = fydb_cursor_open(old->view, old->rows, &work->stored.cursor);
    while (status == FYDB_OK &&
           fy_more(fydb_cursor_next(work->stored.cursor, &key, &value), &status))
        status = hash_stored_row(work, value);
    return status != FYDB_OK ? status : fy_stream_advance(&work->stored);
}

static fydb_status stage_with_id(numbering *work, const fy_item *item, uint64_t id)
{
    fydb_status status = fy_decoder_read(&work->decoder, item->value);
    work->decoder.values[work->id_column] = fy_value_of_integer((int64_t)id);
    return status != FYDB_OK ? status
                             : fy_batch_stage(work->batch, 0, work->decoder.values, item->tag);
}

static fydb_status match_row(numbering *work, fy_item item)
{
    fy_stream *stored = &work->stored;
    fydb_status status = FYDB_OK;
    while (status == FYDB_OK && !stored->ended && fy_slice_compare(stored->item.key, item.key) < 0)
        status = fy_stream_advance(stored);
    if (status != FYDB_OK)
        return status;
    if (!stored->ended && fy_slice_equal(stored->item.key, item.key)) {
        status = stage_with_id(work, &item, stored->item.tag);
        return status != FYDB_OK ? status : fy_stream_advance(stored);
    }
    uint8_t order[8];
    fy_store64_big(order, item.tag);
    item.key = (fydb_slice){order, sizeof order};
    return fy_sorter_add(work->fresh, 0, &item);
}

/* Moves the sequence past the ids that rows brought along, and takes count more. */
static fydb_status reserve_ids(const fydb_batch *batch, uint64_t count, uint64_t *first)
{
    uint64_t greatest = 0;
    for (size_t i = 0; i < batch->lane_count; i++)
        greatest = FY_MAX(greatest, (uint64_t)batch->lanes[i].greatest_id);
    if (greatest > INT64_MAX / 2)
        return FY_FAIL(FYDB_TOO_LARGE, "a generated id is too large");
    fy_storage_name sequence = fy_catalog_sequence(batch->id);
    fydb_status status = fydb_sequence_reserve(batch->commit->db, sequence.text, 0, first);
    if (status != FYDB_OK)
        return status;
    uint64_t skipped = greatest >= *first ? greatest + 1 - *first : 0;
    if (skipped + count > 0 && !batch->commit->options.dry_run)
        status = fydb_sequence_reserve(batch->commit->db, sequence.text, skipped + count, first);
    *first += skipped;
    return status;
}

fydb_status fy_batch_number(fydb_batch *batch)
{
    numbering work = {.batch = batch,
                      .id_column = batch->schema->key.columns[0],
                      .memory_bytes = batch->commit->options.memory_bytes / 4};
    uint64_t id = 0;
    if (fy_sorter_count(batch->unnumbered) == 0)
        return reserve_ids(batch, 0, &id);
    fy_item item;
    fydb_status status = fy_decoder_open(&work.decoder, &batch->old->lineage, batch->schema);
    if (status == FYDB_OK)
        status = fy_sorter_open(work.memory_bytes, 1, &work.fresh);
    if (status == FYDB_OK)
        status = hash_stored_rows(&work);
    while (status == FYDB_OK && fy_more(fy_sorter_next(batch->unnumbered, &item), &status))
        status = match_row(&work, item);
    if (status == FYDB_OK)
        status = reserve_ids(batch, fy_sorter_count(work.fresh), &id);
    while (status == FYDB_OK && fy_more(fy_sorter_next(work.fresh, &item), &status))
        status = stage_with_id(&work, &item, id++);
    fy_sorter_close(work.fresh);
    fy_stream_close(&work.stored);
    fy_decoder_close(&work.decoder);
    return status;
}
