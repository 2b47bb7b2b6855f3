#include "datasets/row.h"

/* A cell starts with its type, or with this bit and the size of a short text. */
#define SHORT_TEXT 0x80
#define MAX_CELL_HEAD_BYTES 24

FY_INLINE uint8_t *store_signed(uint8_t *to, int64_t number)
{
    return fy_store_varint(to, (uint64_t)number << 1 ^ (number < 0 ? UINT64_MAX : 0));
}

FY_INLINE int64_t read_signed(fy_reader *reader)
{
    uint64_t folded = fy_read_varint(reader);
    return (int64_t)(folded >> 1 ^ -(folded & 1));
}

/* The top bit of the scale says that the digits need a second word. */
FY_INLINE uint8_t *store_decimal(uint8_t *to, const fydb_value *value)
{
    bool wide = fy_value_digits(value) != (int64_t)value->decimal.low;
    *to++ = (uint8_t)(value->scale | (wide ? 0x80 : 0));
    to = store_signed(to, (int64_t)value->decimal.low);
    return wide ? store_signed(to, value->decimal.high) : to;
}

FY_INLINE uint8_t *store_cell(uint8_t *to, const fydb_value *value)
{
    if (value->type == FYDB_TEXT && value->bytes.size < SHORT_TEXT) {
        *to++ = (uint8_t)(SHORT_TEXT | value->bytes.size);
        return fy_store_bytes(to, value->bytes.data, value->bytes.size);
    }
    *to++ = (uint8_t)value->type;
    switch (value->type) {
    case FYDB_NULL:
        return to;
    case FYDB_BOOLEAN:
        return fy_store_varint(to, value->boolean);
    case FYDB_INTEGER:
        return store_signed(to, value->integer);
    case FYDB_UNSIGNED:
        return fy_store_varint(to, value->natural);
    case FYDB_DECIMAL:
        return store_decimal(to, value);
    case FYDB_DOUBLE:
        return fy_store_bytes(to, &value->real, sizeof value->real);
    case FYDB_DATE:
        return store_signed(to, value->moment.seconds / FY_DAY_SECONDS);
    case FYDB_TIME:
    case FYDB_TIMESTAMP:
        *to++ = (uint8_t)(value->form << 4 | value->scale);
        to = store_signed(to, value->moment.seconds);
        return value->scale > 0 ? fy_store_varint(to, value->moment.nanoseconds) : to;
    default:
        return fy_store_sized(to, value->bytes);
    }
}

fydb_status fy_row_encode(const fydb_schema *schema, const fydb_value *row, fy_buffer *stored)
{
    size_t width = schema->columns.count;
    size_t limit = FY_VARINT_MAX_BYTES + width * MAX_CELL_HEAD_BYTES;
    for (size_t i = 0; i < width; i++)
        limit += fy_type_has_bytes(row[i].type) ? row[i].bytes.size : 0;
    if (limit > FYDB_MAX_VALUE_BYTES)
        return FY_FAIL(FYDB_TOO_LARGE, "the row is larger than %zu MiB",
                       FYDB_MAX_VALUE_BYTES / FY_MIB);
    stored->size = 0;
    if (fy_buffer_reserve(stored, limit) != FYDB_OK)
        return FYDB_NO_MEMORY;
    uint8_t *to = fy_store_varint(stored->data, schema->version);
    for (size_t i = 0; i < width; i++)
        to = store_cell(to, &row[i]);
    fy_buffer_end_at(stored, to);
    return FYDB_OK;
}

FY_INLINE void read_checked_cell(fy_reader *reader, fydb_value *value)
{
    if (value->type == FYDB_DATE) {
        if (__builtin_mul_overflow(read_signed(reader), FY_DAY_SECONDS, &value->moment.seconds))
            fy_reader_fail(reader);
    } else if (value->type == FYDB_DECIMAL) {
        uint8_t head = fy_read8(reader);
        *value = fy_value_of_decimal(read_signed(reader), head & 0x7f);
        if (head >= 0x80)
            value->decimal.high = read_signed(reader);
    } else {
        uint8_t head = fy_read8(reader);
        value->form = head >> 4;
        value->scale = head & 15;
        value->moment.seconds = read_signed(reader);
        value->moment.nanoseconds = value->scale > 0 ? (uint32_t)fy_read_varint(reader) : 0;
    }
    if (!fy_value_is_valid(value))
        fy_reader_fail(reader);
}

FY_INLINE void read_cell(fy_reader *reader, fydb_value *value)
{
    uint8_t tag = fy_read8(reader);
    if (tag >= SHORT_TEXT) {
        *value = fy_value_of_text(fy_read_bytes(reader, tag - SHORT_TEXT));
        return;
    }
    *value = (fydb_value){.type = (fydb_type)tag, .decimal = {0, 0}};
    if (tag == FYDB_INTEGER)
        value->integer = read_signed(reader);
    else if (tag == FYDB_UNSIGNED)
        value->natural = fy_read_varint(reader);
    else if (tag == FYDB_BOOLEAN)
        value->boolean = fy_read8(reader) != 0;
    else if (tag == FYDB_DOUBLE)
        value->natural = fy_read64(reader);
    else if (fy_type_has_bytes(value->type))
        value->bytes = fy_read_sized(reader);
    else if (tag != FYDB_NULL)
        read_checked_cell(reader, value);
}

static fydb_status damaged(void)
{
    return FY_FAIL(FYDB_CORRUPT, "a stored row is not in the format of a dataset");
}

fydb_status fy_row_writer(const fy_lineage *lineage, fydb_slice stored, const fydb_schema **writer)
{
    fy_reader reader = fy_reader_of(stored);
    uint64_t version = fy_read_varint(&reader);
    if (version == 0 || version > lineage->count)
        return damaged();
    *writer = lineage->items[version - 1];
    return FYDB_OK;
}

fydb_status fy_decoder_open(fy_decoder *decoder, const fy_lineage *lineage,
                            const fydb_schema *schema)
{
    size_t width = schema->columns.count;
    *decoder = (fy_decoder){.lineage = lineage, .schema = schema};
    decoder->values = fy_alloc_zeroed(2 * width, sizeof *decoder->values);
    decoder->places = fy_alloc_zeroed(lineage->count, sizeof *decoder->places);
    if (decoder->values == NULL || decoder->places == NULL)
        return FYDB_NO_MEMORY;
    decoder->defaults = decoder->values + width;
    fydb_status status = FYDB_OK;
    for (size_t i = 0; status == FYDB_OK && i < width; i++)
        status = fy_column_default(fydb_schema_column(schema, i), &decoder->default_bytes,
                                   &decoder->defaults[i]);
    return status;
}

static const size_t *places_of(fy_decoder *decoder, const fydb_schema *writer)
{
    size_t **places = &decoder->places[writer->version - 1];
    if (*places == NULL) {
        *places = fy_alloc(writer->columns.count * sizeof **places);
        for (size_t i = 0; *places != NULL && i < writer->columns.count; i++)
            (*places)[i] = decoder->by_name ? fydb_schema_match(decoder->schema, writer, i)
                                            : fy_schema_place(decoder->schema,
                                                              fydb_schema_column(writer, i)->id);
    }
    return *places;
}

fydb_status fy_decoder_read(fy_decoder *decoder, fydb_slice stored)
{
    const fydb_schema *schema = decoder->schema;
    const fydb_schema *writer = schema;
    const size_t *places = NULL;
    fy_reader reader = fy_reader_of(stored);
    if (fy_read_varint(&reader) != schema->version) {
        fydb_status status = fy_row_writer(decoder->lineage, stored, &writer);
        if (status != FYDB_OK)
            return status;
        places = places_of(decoder, writer);
        if (places == NULL)
            return FYDB_NO_MEMORY;
        memcpy(decoder->values, decoder->defaults, schema->columns.count * sizeof(fydb_value));
    }
    fy_scratch_reset(&decoder->scratch);
    for (size_t i = 0; i < writer->columns.count; i++) {
        size_t place = places != NULL ? places[i] : i;
        fydb_value dropped;
        fydb_value *value = place != FYDB_NO_COLUMN ? &decoder->values[place] : &dropped;
        read_cell(&reader, value);
        if (reader.failed)
            return damaged();
        if (place == FYDB_NO_COLUMN || value->type == schema->columns.items[place].column.type)
            continue;
        if (fy_value_convert(value, schema->columns.items[place].column.type, &decoder->scratch) ==
            FYDB_NO_MEMORY)
            return FYDB_NO_MEMORY;
    }
    return reader.at == reader.end ? FYDB_OK : damaged();
}

void fy_decoder_close(fy_decoder *decoder)
{
    for (size_t i = 0; decoder->places != NULL && i < decoder->lineage->count; i++)
        fy_free(decoder->places[i]);
    fy_free(decoder->places);
    fy_free(decoder->values);
    fy_scratch_free(&decoder->scratch);
    fy_scratch_free(&decoder->default_bytes);
    *decoder = (fy_decoder){0};
}
