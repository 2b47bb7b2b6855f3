#include "datasets/schema.h"

#include "datasets/key.h"
#include "datasets/name.h"

#include <strings.h>

fydb_status fy_schema_create(fydb_schema **schema)
{
    *schema = fy_alloc_zeroed(1, sizeof **schema);
    return *schema != NULL ? FYDB_OK : FYDB_NO_MEMORY;
}

void fy_schema_free(fydb_schema *schema)
{
    if (schema == NULL)
        return;
    fy_free(schema->columns.items);
    fy_free(schema->secondaries.items);
    fy_scratch_free(&schema->names);
    fy_free(schema);
}

size_t fydb_schema_width(const fydb_schema *schema)
{
    return schema->columns.count;
}

const fydb_column *fydb_schema_column(const fydb_schema *schema, size_t column)
{
    FY_ASSERT(column < schema->columns.count);
    return &schema->columns.items[column].column;
}

const fydb_column_list *fydb_schema_key(const fydb_schema *schema)
{
    return &schema->key;
}

const fydb_secondary *fydb_schema_secondary(const fydb_schema *schema, size_t number)
{
    return number < schema->secondaries.count ? &schema->secondaries.items[number].secondary : NULL;
}

static size_t find_hash(const fydb_schema *schema, uint64_t name_hash)
{
    for (size_t i = 0; i < schema->columns.count; i++)
        if (schema->columns.items[i].name_hash == name_hash)
            return i;
    return FYDB_NO_COLUMN;
}

size_t fydb_schema_find(const fydb_schema *schema, const char *name)
{
    return find_hash(schema, fy_name_hash(fy_slice_of_string(name)));
}

fydb_status fy_schema_require(const fydb_schema *schema, fydb_slice name, size_t *column)
{
    *column = find_hash(schema, fy_name_hash(name));
    if (*column == FYDB_NO_COLUMN)
        return FY_FAIL(FYDB_NOT_FOUND, "there is no column \"%.*s\"", FY_EXCERPT(name));
    return FYDB_OK;
}

size_t fy_schema_place(const fydb_schema *schema, uint32_t id)
{
    /* Ids ascend unless columns were moved, so halving mostly finds them. */
    for (size_t low = 0, high = schema->columns.count; low < high;) {
        size_t middle = (low + high) / 2;
        uint32_t found = schema->columns.items[middle].column.id;
        if (found == id)
            return middle;
        if (found < id)
            low = middle + 1;
        else
            high = middle;
    }
    for (size_t i = 0; i < schema->columns.count; i++)
        if (schema->columns.items[i].column.id == id)
            return i;
    return FYDB_NO_COLUMN;
}

size_t fydb_schema_match(const fydb_schema *schema, const fydb_schema *other, size_t column)
{
    size_t place = fy_schema_place(schema, fydb_schema_column(other, column)->id);
    if (place != FYDB_NO_COLUMN)
        return place;
    place = find_hash(schema, other->columns.items[column].name_hash);
    bool taken = place != FYDB_NO_COLUMN &&
                 fy_schema_place(other, fydb_schema_column(schema, place)->id) != FYDB_NO_COLUMN;
    return taken ? FYDB_NO_COLUMN : place;
}

const fy_schema_secondary *fy_schema_find_secondary(const fydb_schema *schema, const char *name)
{
    for (size_t i = 0; i < schema->secondaries.count; i++)
        if (strcasecmp(schema->secondaries.items[i].secondary.name, name) == 0)
            return &schema->secondaries.items[i];
    return NULL;
}

bool fy_schema_is_generated(const fydb_schema *schema)
{
    return schema->key.count == 1 &&
           (fydb_schema_column(schema, schema->key.columns[0])->flags & FYDB_GENERATED) != 0;
}

bool fy_schema_continues(const fydb_schema *a, const fydb_schema *b)
{
    return fy_schema_place(b, fydb_schema_column(a, a->key.columns[0])->id) != FYDB_NO_COLUMN;
}

bool fy_column_list_has(const fydb_column_list *list, size_t column)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->columns[i] == column)
            return true;
    return false;
}

bool fy_schema_same_keys(const fydb_schema *a, const fydb_column_list *a_list, const fydb_schema *b,
                         const fydb_column_list *b_list)
{
    bool same = a_list->count == b_list->count;
    for (size_t i = 0; same && i < a_list->count; i++) {
        const fydb_column *left = fydb_schema_column(a, a_list->columns[i]);
        const fydb_column *right = fydb_schema_column(b, b_list->columns[i]);
        same = left->id == right->id && fy_key_class(left->type) == fy_key_class(right->type);
    }
    return same;
}

fydb_status fy_column_default(const fydb_column *column, fy_scratch *scratch, fydb_value *value)
{
    if (column->default_text == NULL) {
        *value = (fydb_value){0};
        return FYDB_OK;
    }
    *value = fy_value_of_text(fy_slice_of_string(column->default_text));
    return fy_value_coerce(value, column, scratch);
}

static fydb_status keep_text(fydb_schema *schema, const char **text)
{
    *text = fy_scratch_string(&schema->names, fy_slice_of_string(*text));
    return *text != NULL ? FYDB_OK : FYDB_NO_MEMORY;
}

/* Keeps the default in canonical form, so that widening the column does not change it. */
static fydb_status keep_default(fydb_schema *schema, fydb_column *column)
{
    fydb_value value;
    fydb_status status = fy_column_default(column, &schema->names, &value);
    if (status != FYDB_OK || value.type == FYDB_NULL)
        return status;
    size_t size = fydb_value_format(&value, NULL, 0) + 1;
    char *text = fy_scratch_take(&schema->names, size);
    if (text == NULL)
        return FYDB_NO_MEMORY;
    fydb_value_format(&value, text, size);
    column->default_text = text;
    return FYDB_OK;
}

static fydb_status check_open(const fydb_schema *schema)
{
    if (schema->frozen)
        return FY_FAIL(FYDB_INVALID, "a schema cannot change once its batch has rows");
    return FYDB_OK;
}

static fydb_status check_column(const fydb_schema *schema, size_t column)
{
    if (column >= schema->columns.count)
        return FY_FAIL(FYDB_INVALID, "there is no such column");
    return check_open(schema);
}

static fydb_status check_list(const fydb_schema *schema, const fydb_column_list *list)
{
    if (list->count == 0 || list->count > FYDB_MAX_KEY_COLUMNS)
        return FY_FAIL(FYDB_INVALID, "a key or index has 1 to %zu columns", FYDB_MAX_KEY_COLUMNS);
    for (fydb_column_list seen = {0}; seen.count < list->count; seen.count++) {
        size_t column = list->columns[seen.count];
        if (check_column(schema, column) != FYDB_OK)
            return FYDB_INVALID;
        if (fy_column_list_has(&seen, column))
            return FY_FAIL(FYDB_INVALID, "the column %s is listed twice",
                           fydb_schema_column(schema, column)->name);
        seen.columns[seen.count] = column;
    }
    return FYDB_OK;
}

/* Names the column that is, or will be, at place. */
static fydb_status set_name(fydb_schema *schema, size_t place, const char *name,
                            fy_schema_column *entry)
{
    fydb_status status = fy_name_check("a column", name, FYDB_MAX_COLUMN_NAME_BYTES);
    if (status != FYDB_OK)
        return status;
    uint64_t name_hash = fy_name_hash(fy_slice_of_string(name));
    size_t holder = find_hash(schema, name_hash);
    if (holder != FYDB_NO_COLUMN && holder != place)
        return FY_FAIL(FYDB_INVALID, "two columns would be named \"%.200s\"", name);
    if (keep_text(schema, &name) != FYDB_OK)
        return FYDB_NO_MEMORY;
    entry->column.name = name;
    entry->name_hash = name_hash;
    return FYDB_OK;
}

fydb_status fy_schema_adopt(fydb_schema *schema, const fydb_column *column)
{
    if (schema->columns.count == FYDB_MAX_COLUMNS)
        return FY_FAIL(FYDB_TOO_LARGE, "a dataset has at most %zu columns", FYDB_MAX_COLUMNS);
    if ((unsigned)column->type >= FY_TYPE_COUNT || column->id == 0 ||
        (column->id <= schema->last_column_id &&
         fy_schema_place(schema, column->id) != FYDB_NO_COLUMN))
        return FY_FAIL(FYDB_INVALID, "a column has no valid type or id");
    fy_schema_column entry = {.column = *column};
    fydb_status status = check_open(schema);
    if (status == FYDB_OK)
        status = set_name(schema, schema->columns.count, column->name, &entry);
    if (status == FYDB_OK)
        status = keep_default(schema, &entry.column);
    if (status == FYDB_OK)
        status = FY_ARRAY_PUSH(&schema->columns, entry);
    if (status == FYDB_OK)
        schema->last_column_id = FY_MAX(schema->last_column_id, column->id);
    return status;
}

fydb_status fydb_schema_add(fydb_schema *schema, const fydb_column *column)
{
    fydb_column added = *column;
    added.id = schema->last_column_id + 1;
    added.flags &= FYDB_DECLARED;
    return fy_schema_adopt(schema, &added);
}

static void follow_move(fydb_column_list *list, size_t from, size_t to)
{
    for (size_t i = 0; i < list->count; i++) {
        size_t *place = &list->columns[i];
        if (*place == from)
            *place = to;
        else if (*place > from && *place <= to)
            (*place)--;
        else if (*place < from && *place >= to)
            (*place)++;
    }
}

void fy_schema_move(fydb_schema *schema, size_t from, size_t to)
{
    fy_schema_column *items = schema->columns.items;
    fy_schema_column moved = items[from];
    if (from < to)
        memmove(items + from, items + from + 1, (to - from) * sizeof moved);
    else
        memmove(items + to + 1, items + to, (from - to) * sizeof moved);
    items[to] = moved;
    follow_move(&schema->key, from, to);
    for (size_t i = 0; i < schema->secondaries.count; i++)
        follow_move(&schema->secondaries.items[i].secondary.on, from, to);
}

fydb_status fydb_schema_drop(fydb_schema *schema, size_t column)
{
    if (check_column(schema, column) != FYDB_OK)
        return FYDB_INVALID;
    const char *name = fydb_schema_column(schema, column)->name;
    if (fy_column_list_has(&schema->key, column))
        return FY_FAIL(FYDB_INVALID, "the column %s is part of the key", name);
    for (size_t i = 0; i < schema->secondaries.count; i++)
        if (fy_column_list_has(&fydb_schema_secondary(schema, i)->on, column))
            return FY_FAIL(FYDB_INVALID, "the column %s cannot go before its index %s is dropped",
                           name, fydb_schema_secondary(schema, i)->name);
    fy_schema_move(schema, column, schema->columns.count - 1);
    schema->columns.count--;
    return FYDB_OK;
}

fydb_status fydb_schema_rename(fydb_schema *schema, size_t column, const char *name)
{
    if (check_column(schema, column) != FYDB_OK)
        return FYDB_INVALID;
    return set_name(schema, column, name, &schema->columns.items[column]);
}

fydb_status fydb_schema_widen(fydb_schema *schema, size_t column, fydb_type type)
{
    if (check_column(schema, column) != FYDB_OK)
        return FYDB_INVALID;
    fydb_column *changed = &schema->columns.items[column].column;
    if ((unsigned)type >= FY_TYPE_COUNT || !fydb_type_widens(changed->type, type) ||
        (changed->flags & FYDB_GENERATED) != 0)
        return FY_FAIL(FYDB_INVALID, "the column %s cannot change from %s to %s", changed->name,
                       fydb_type_name(changed->type), fydb_type_name(type));
    changed->type = type;
    return FYDB_OK;
}

fydb_status fydb_schema_set_key(fydb_schema *schema, const fydb_column_list *key)
{
    if (schema->key.count > 0)
        return FY_FAIL(FYDB_INVALID, "a dataset keeps its key until it is dropped");
    fydb_column ids = {FY_GENERATED_NAME, FYDB_INTEGER, FYDB_DECLARED | FYDB_GENERATED, NULL,
                       schema->last_column_id + 1};
    fydb_status status = key->count > 0 ? check_list(schema, key) : fy_schema_adopt(schema, &ids);
    if (status == FYDB_OK)
        schema->key = key->count > 0 ? *key : (fydb_column_list){1, {schema->columns.count - 1}};
    return status;
}

fydb_status fydb_schema_add_secondary(fydb_schema *schema, const fydb_secondary *secondary)
{
    fy_schema_secondary entry = {.secondary = *secondary};
    fydb_status status = fy_name_check("an index", secondary->name, FYDB_MAX_NAME_BYTES);
    if (status == FYDB_OK)
        status = check_list(schema, &secondary->on);
    if (status != FYDB_OK)
        return status;
    if (fy_schema_find_secondary(schema, secondary->name) != NULL)
        return FY_FAIL(FYDB_INVALID, "there is already an index named %s", secondary->name);
    if (schema->secondaries.count == FYDB_MAX_SECONDARIES)
        return FY_FAIL(FYDB_TOO_LARGE, "a dataset has at most %zu indexes", FYDB_MAX_SECONDARIES);
    if (keep_text(schema, &entry.secondary.name) != FYDB_OK)
        return FYDB_NO_MEMORY;
    return FY_ARRAY_PUSH(&schema->secondaries, entry);
}

fydb_status fydb_schema_drop_secondary(fydb_schema *schema, const char *name)
{
    const fy_schema_secondary *found = fy_schema_find_secondary(schema, name);
    if (found == NULL)
        return FY_FAIL(FYDB_NOT_FOUND, "there is no index named %.200s", name);
    if (check_open(schema) != FYDB_OK)
        return FYDB_INVALID;
    size_t at = (size_t)(found - schema->secondaries.items);
    schema->secondaries.count--;
    memmove(schema->secondaries.items + at, found + 1,
            (schema->secondaries.count - at) * sizeof *found);
    return FYDB_OK;
}
