/* Any bytes as a stored schema, after a byte for its size, and then as a stored row under it. */
#include "datasets/key.h"
#include "datasets/row.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fy_reader input = fy_reader_of((fydb_slice){data, size});
    fydb_schema *schema;
    if (fy_schema_decode(fy_read_sized(&input), &schema) != FYDB_OK)
        return 0;
    schema->version = 1;
    fy_lineage lineage = {&schema, 1, 1};
    fy_decoder decoder;
    fy_buffer out = {0};
    if (fy_decoder_open(&decoder, &lineage, schema) == FYDB_OK &&
        fy_decoder_read(&decoder, fy_read_bytes(&input, fy_reader_left(&input))) == FYDB_OK) {
        FY_ASSERT(fy_key_append_cells(&out, &schema->key, decoder.values) == FYDB_OK);
        FY_ASSERT(fy_key_describe(&out, &schema->key, decoder.values) == FYDB_OK);
        FY_ASSERT(fy_row_encode(schema, decoder.values, &out) == FYDB_OK);
        FY_ASSERT(fy_decoder_read(&decoder, fy_buffer_slice(&out)) == FYDB_OK);
    }
    fy_decoder_close(&decoder);
    fy_buffer_free(&out);
    fy_schema_free(schema);
    return 0;
}
