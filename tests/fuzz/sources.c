/* Any bytes as a file to import. Every field must fit the reading that its column is given. */
#include "sources/escape.h"
#include "sources/infer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Gathers evidence or, given readings, checks them. False if the file is refused. */
static bool read_fields(const fy_row_source *source, fy_evidence *evidence,
                        const fy_reading *readings)
{
    fy_records records = {0};
    fy_scratch scratch = {0};
    fydb_status status = FYDB_END;
    for (fy_chunk rest = source->body; status == FYDB_END && rest.bytes.size > 0;) {
        status = fy_records_start(&records, source, fy_row_source_cut(source, &rest, 40));
        while (status == FYDB_OK && (status = fy_records_next(&records)) == FYDB_OK) {
            for (size_t i = 0; i < source->names.count; i++) {
                const fy_field *field = &records.fields.items[i];
                fydb_value value = {0};
                fydb_status read =
                    readings != NULL
                        ? fy_reading_apply(&readings[i], field, &scratch, &value)
                        : fy_evidence_observe(&evidence[i], field, records.line, &scratch);
                FY_ASSERT(read == FYDB_OK && fy_value_is_valid(&value));
            }
        }
    }
    fy_records_close(&records);
    fy_scratch_free(&scratch);
    return status == FYDB_END;
}

static void infer_and_read(const fy_row_source *source)
{
    size_t count = source->names.count;
    fy_conventions conventions = {.delimiter = source->dialect.delimiter};
    fy_evidence *evidence = fy_alloc_zeroed(count, sizeof *evidence);
    fy_reading *readings = fy_alloc_zeroed(count, sizeof *readings);
    FY_ASSERT(evidence != NULL && readings != NULL);
    for (size_t i = 0; i < count; i++) {
        evidence[i].name = source->names.items[i];
        fy_evidence_reset(&evidence[i], &conventions);
    }
    bool settled;
    if (read_fields(source, evidence, NULL) &&
        fy_evidence_decide(evidence, count, &conventions, readings, &settled) == FYDB_OK)
        FY_ASSERT(read_fields(source, evidence, readings));
    fy_free(evidence);
    fy_free(readings);
}

static void escape_and_back(fydb_slice bytes)
{
    fy_buffer text = {0}, back = {0};
    FY_ASSERT(fy_escape_exact(&text, bytes) == FYDB_OK &&
              fy_buffer_reserve(&back, text.size) == FYDB_OK);
    FY_ASSERT(fy_unescape(fy_buffer_slice(&text), back.data, &back.size));
    FY_ASSERT(fy_slice_equal(bytes, fy_buffer_slice(&back)));
    fy_unescape(bytes, back.data, &back.size);
    fy_buffer_free(&text);
    fy_buffer_free(&back);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fy_input input = {.bytes = {data, size}};
    fy_row_source source;
    if (fy_row_source_open(&source, &input, "-", &(fy_dialect){0}) == FYDB_OK)
        infer_and_read(&source);
    fy_row_source_close(&source);
    escape_and_back(input.bytes);
    return 0;
}
