/* Stored schemas. Layout: docs/datasets.md. Decoding builds the schema through the calls that a
 * user would make, so it accepts nothing that they refuse. */
#include "datasets/schema.h"

enum { HASHED = 1 << 0, UNIQUE = 1 << 1 };

/* With its terminating zero, so that it can be read in place; NULL is empty. */
static fydb_slice stored_text(const char *text)
{
    return (fydb_slice){text, text != NULL ? strlen(text) + 1 : 0};
}

static const char *read_text(fy_reader *reader)
{
    fydb_slice text = fy_read_sized(reader);
    if (text.size > 0 && fy_slice_bytes(text)[text.size - 1] != 0)
        fy_reader_fail(reader);
    return text.size > 0 && !reader->failed ? text.data : NULL;
}

static uint8_t *store_list(uint8_t *to, const fydb_column_list *list)
{
    to = fy_store_varint(to, list->count);
    for (size_t i = 0; i < list->count; i++)
        to = fy_store_varint(to, list->columns[i]);
    return to;
}

static void read_list(fy_reader *reader, fydb_column_list *list)
{
    list->count = fy_read_varint(reader);
    for (size_t i = 0; i < FY_MIN(list->count, FYDB_MAX_KEY_COLUMNS); i++)
        list->columns[i] = fy_read_varint(reader);
}

fydb_status fy_schema_encode(const fydb_schema *schema, fy_buffer *stored)
{
    size_t limit = (schema->secondaries.count + 1) * (FYDB_MAX_NAME_BYTES + 256);
    for (size_t i = 0; i < schema->columns.count; i++) {
        const fydb_column *column = fydb_schema_column(schema, i);
        limit += 64 + strlen(column->name) + stored_text(column->default_text).size;
    }
    if (fy_buffer_reserve(stored, limit) != FYDB_OK)
        return FYDB_NO_MEMORY;
    uint8_t *to = fy_store_varint(fy_buffer_end(stored), schema->storage.version);
    to = fy_store_varint(to, schema->columns.count);
    for (size_t i = 0; i < schema->columns.count; i++) {
        const fydb_column *column = fydb_schema_column(schema, i);
        to = fy_store_varint(fy_store_varint(to, column->id), column->type);
        to = fy_store_sized(fy_store_varint(to, column->flags), stored_text(column->name));
        to = fy_store_sized(to, stored_text(column->default_text));
    }
    to = fy_store_varint(store_list(to, &schema->key), schema->secondaries.count);
    for (size_t i = 0; i < schema->secondaries.count; i++) {
        const fy_schema_secondary *entry = &schema->secondaries.items[i];
        to = fy_store_sized(to, stored_text(entry->secondary.name));
        *to++ = (entry->secondary.hashed ? HASHED : 0) | (entry->secondary.unique ? UNIQUE : 0);
        to = fy_store_varint(store_list(to, &entry->secondary.on), entry->storage.version);
        to = fy_store_varint(to, entry->storage.number);
    }
    fy_buffer_end_at(stored, to);
    return FYDB_OK;
}

static fydb_status read_column(fy_reader *reader, fydb_schema *schema)
{
    fydb_column column;
    column.id = (uint32_t)fy_read_varint(reader);
    column.type = (fydb_type)fy_read8(reader);
    column.flags = (unsigned)fy_read_varint(reader);
    column.name = read_text(reader);
    column.default_text = read_text(reader);
    return fy_schema_adopt(schema, &column);
}

static fydb_status read_secondary(fy_reader *reader, fydb_schema *schema)
{
    fydb_secondary secondary = {.name = read_text(reader)};
    uint8_t flags = fy_read8(reader);
    secondary.hashed = (flags & HASHED) != 0;
    secondary.unique = (flags & UNIQUE) != 0;
    read_list(reader, &secondary.on);
    fydb_status status = fydb_schema_add_secondary(schema, &secondary);
    if (status == FYDB_OK) {
        fy_storage *storage = &schema->secondaries.items[schema->secondaries.count - 1].storage;
        storage->version = (uint32_t)fy_read_varint(reader);
        storage->number = (uint32_t)fy_read_varint(reader);
    }
    return status;
}

fydb_status fy_schema_decode(fydb_slice stored, fydb_schema **schema)
{
    if (fy_schema_create(schema) != FYDB_OK)
        return FYDB_NO_MEMORY;
    fy_reader reader = fy_reader_of(stored);
    fydb_status status = FYDB_OK;
    (*schema)->storage.version = (uint32_t)fy_read_varint(&reader);
    for (uint64_t left = fy_read_varint(&reader); status == FYDB_OK && left > 0; left--)
        status = read_column(&reader, *schema);
    fydb_column_list key = {0};
    read_list(&reader, &key);
    if (status == FYDB_OK)
        status = key.count > 0 ? fydb_schema_set_key(*schema, &key) : FYDB_INVALID;
    for (uint64_t left = fy_read_varint(&reader); status == FYDB_OK && left > 0; left--)
        status = read_secondary(&reader, *schema);
    if (status == FYDB_OK && !reader.failed && reader.at == reader.end)
        return FYDB_OK;
    fy_schema_free(*schema);
    *schema = NULL;
    return status == FYDB_NO_MEMORY
               ? status
               : FY_FAIL(FYDB_CORRUPT, "the catalog holds something that is no schema");
}

fydb_status fy_schema_copy(const fydb_schema *schema, fydb_schema **copy)
{
    fy_buffer stored = {0};
    *copy = NULL;
    fydb_status status = fy_schema_encode(schema, &stored);
    if (status == FYDB_OK)
        status = fy_schema_decode(fy_buffer_slice(&stored), copy);
    fy_buffer_free(&stored);
    return status;
}
