#include "datasets/stream.h"

#include "datasets/key.h"

static fydb_status sort_row(fy_stream *stream, fydb_dataset *dataset, const fydb_schema *schema,
                            fy_item item)
{
    fy_buffer *key = &dataset->key;
    fydb_row row = {dataset->schema, dataset->decoder.values};
    fydb_status status = fy_decoder_read(&dataset->decoder, item.value);
    if (status == FYDB_OK)
        status = fy_dataset_rekey(schema, &row, &dataset->key_bytes, key);
    if (status == FYDB_NOT_FOUND)
        status = fy_buffer_set(key, (fydb_slice){&(uint8_t){FY_KEY_AFTER}, 1});
    item.key = fy_buffer_slice(key);
    return status != FYDB_OK ? status : fy_sorter_add(stream->sorter, 0, &item);
}

fydb_status fy_stream_open(fy_stream *stream, fydb_dataset *dataset, const fydb_schema *schema,
                           size_t memory_bytes)
{
    *stream = (fy_stream){.ended = true};
    if (dataset == NULL || dataset->schema == NULL)
        return FYDB_OK;
    fydb_status status = fydb_cursor_open(dataset->view, dataset->rows, &stream->cursor);
    if (status == FYDB_OK &&
        !fy_schema_same_keys(dataset->schema, &dataset->schema->key, schema, &schema->key)) {
        fy_item item = {0};
        status = fy_sorter_open(memory_bytes, 1, &stream->sorter);
        while (status == FYDB_OK &&
               fy_more(fydb_cursor_next(stream->cursor, &item.key, &item.value), &status))
            status = sort_row(stream, dataset, schema, item);
    }
    return status != FYDB_OK ? status : fy_stream_advance(stream);
}

fydb_status fy_stream_advance(fy_stream *stream)
{
    fydb_status status;
    fy_item *item = &stream->item;
    stream->ended = !fy_more(stream->sorter != NULL
                                 ? fy_sorter_next(stream->sorter, item)
                                 : fydb_cursor_next(stream->cursor, &item->key, &item->value),
                             &status);
    return status;
}

void fy_stream_close(fy_stream *stream)
{
    fydb_cursor_close(stream->cursor);
    fy_sorter_close(stream->sorter);
    *stream = (fy_stream){0};
}
