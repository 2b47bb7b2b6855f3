#include "engine/admin.h"

#include <stdlib.h>

void fy_admin_init(fy_admin *admin, fydb *db)
{
    *admin = (fy_admin){.db = db,
                        .mutex = PTHREAD_MUTEX_INITIALIZER,
                        .horizon = FYDB_EARLIEST,
                        .retention_ns = FYDB_FOREVER};
}

static void free_names(fy_names *names)
{
    for (size_t i = 0; i < names->count; i++)
        fy_free(names->items[i]);
    fy_free(names->items);
}

void fy_admin_free(fy_admin *admin)
{
    for (size_t i = 0; i < admin->indices.count; i++)
        fy_index_free(admin->indices.items[i]);
    fy_free(admin->indices.items);
    free_names(&admin->index_ids);
    free_names(&admin->tags);
    free_names(&admin->sequences);
    fy_free(admin->spare_name);
    fy_index_free(admin->spare_index);
    pthread_mutex_destroy(&admin->mutex);
}

/* Sets where the name stands, or would. */
static fy_named *search(const fy_names *names, fydb_slice name, size_t *position)
{
    *position = 0;
    for (size_t high = names->count; *position < high;) {
        size_t middle = (*position + high) / 2;
        int order = fy_slice_compare(fy_slice_of_string(names->items[middle]->name), name);
        if (order == 0) {
            *position = middle;
            return names->items[middle];
        }
        if (order < 0)
            *position = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

static fydb_index *index_named(const fy_admin *admin, fydb_slice name)
{
    size_t position;
    const fy_named *named = search(&admin->index_ids, name, &position);
    return named != NULL ? admin->indices.items[named->number - 1] : NULL;
}

static fydb_status prepare_name(fy_admin *admin, fy_names *names)
{
    if (admin->spare_name == NULL && (admin->spare_name = fy_alloc(sizeof(fy_named))) == NULL)
        return FYDB_NO_MEMORY;
    return FY_ARRAY_RESERVE(names, 1);
}

static fydb_status prepare_index(fy_admin *admin, const fy_op *op)
{
    fydb_index *index = index_named(admin, op->key);
    if (index != NULL)
        return fy_index_reserve_events(index);
    if (op->code != FY_OP_CREATE)
        return FYDB_CORRUPT;
    if (admin->spare_index == NULL &&
        (admin->spare_index = fy_alloc_zeroed(1, sizeof(fydb_index))) == NULL)
        return FYDB_NO_MEMORY;
    if (FY_ARRAY_RESERVE(&admin->indices, 1) != FYDB_OK ||
        prepare_name(admin, &admin->index_ids) != FYDB_OK)
        return FYDB_NO_MEMORY;
    return fy_index_reserve_events(admin->spare_index);
}

static fydb_status prepare(fy_admin *admin, const fy_op *op)
{
    bool has_name = op->key.size > 0 && op->key.size <= FYDB_MAX_NAME_BYTES &&
                    memchr(op->key.data, 0, op->key.size) == NULL;
    if (op->code > FY_OP_INDEX_ID || has_name != (op->code < FY_OP_HORIZON) ||
        (op->value.size != 0 && op->value.size != sizeof(int64_t)))
        return FYDB_CORRUPT;
    if (op->code <= FY_OP_CREATE)
        return prepare_index(admin, op);
    if (op->code == FY_OP_TAG || op->code == FY_OP_SEQUENCE)
        return prepare_name(admin, op->code == FY_OP_TAG ? &admin->tags : &admin->sequences);
    return FYDB_OK;
}

static void set_name(fy_admin *admin, fy_names *names, fydb_slice name, int64_t number)
{
    size_t position;
    fy_named *named = search(names, name, &position);
    if (named == NULL) {
        named = admin->spare_name;
        admin->spare_name = NULL;
        *fy_store_bytes((uint8_t *)named->name, name.data, name.size) = '\0';
        memmove(names->items + position + 1, names->items + position,
                (names->count++ - position) * sizeof(fy_named *));
        names->items[position] = named;
    }
    named->number = number;
}

static void remove_tag(fy_admin *admin, fydb_slice name)
{
    fy_names *tags = &admin->tags;
    size_t position;
    fy_named *named = search(tags, name, &position);
    if (named == NULL)
        return;
    fy_free(named);
    memmove(tags->items + position, tags->items + position + 1,
            (--tags->count - position) * sizeof(fy_named *));
    admin->tag_generation++;
}

static void apply_event(fy_admin *admin, const fy_op *op, fydb_time time)
{
    fydb_index *index = index_named(admin, op->key);
    if (index == NULL) {
        index = admin->indices.items[admin->indices.count++] = admin->spare_index;
        admin->spare_index = NULL;
        index->db = admin->db;
        index->id = (uint32_t)admin->indices.count;
        index->prefix = fy_prefix_of(index->id);
        index->end = fy_prefix_of(index->id + 1);
        atomic_init(&index->last_clearing, FYDB_EARLIEST);
        memcpy(index->name, op->key.data, op->key.size);
        set_name(admin, &admin->index_ids, op->key, index->id);
    }
    uint32_t creations = FY_LOAD(&admin->creations) + (op->code == FY_OP_CREATE);
    fy_index_add_event(index, (fy_event){time, (fy_event_kind)(op->code - FY_OP_CLEAR), creations});
    FY_STORE(&admin->creations, creations);
}

static void apply(fy_admin *admin, const fy_op *op, fydb_time commit_time)
{
    int64_t number = op->value.size > 0 ? (int64_t)fy_load64(op->value.data) : commit_time;
    switch (op->code) {
    case FY_OP_TAG:
        set_name(admin, &admin->tags, op->key, number);
        break;
    case FY_OP_UNTAG:
        remove_tag(admin, op->key);
        break;
    case FY_OP_SEQUENCE:
        set_name(admin, &admin->sequences, op->key, number);
        break;
    case FY_OP_HORIZON:
        FY_STORE(&admin->horizon, number);
        break;
    case FY_OP_RETAIN:
        FY_STORE(&admin->retention_ns, number);
        break;
    case FY_OP_TAG_GENERATION:
        admin->tag_generation = (uint64_t)number;
        break;
    case FY_OP_INDEX_ID:
        break;
    default:
        apply_event(admin, op, number);
    }
}

static fydb_status visit_ops(fy_admin *admin, fydb_slice ops, fydb_time time, bool prepares,
                             bool applies)
{
    fydb_status status = FYDB_OK;
    fy_reader reader = fy_reader_of(ops);
    while (status == FYDB_OK && fy_reader_left(&reader) > 0) {
        fy_op op = fy_op_read(&reader);
        if (reader.failed || fy_op_is_version(&op))
            continue;
        pthread_mutex_lock(&admin->mutex);
        if (prepares)
            status = prepare(admin, &op);
        if (status == FYDB_OK && applies)
            apply(admin, &op, time);
        pthread_mutex_unlock(&admin->mutex);
    }
    return reader.failed ? FYDB_CORRUPT : status;
}

fydb_status fy_admin_prepare(fy_admin *admin, fydb_slice ops)
{
    return visit_ops(admin, ops, 0, true, false);
}

void fy_admin_apply(fy_admin *admin, fydb_slice ops, fydb_time commit_time)
{
    FY_ASSERT(visit_ops(admin, ops, commit_time, false, true) == FYDB_OK);
}

fydb_status fy_admin_load(fy_admin *admin, fydb_slice ops, fydb_time commit_time)
{
    return visit_ops(admin, ops, commit_time, true, true);
}

static fydb_status save_names(const fy_names *names, fy_op_code code, fy_buffer *ops)
{
    fydb_status status = FYDB_OK;
    for (size_t i = 0; status == FYDB_OK && i < names->count; i++)
        status = fy_op_append_number(ops, code, names->items[i]->name, names->items[i]->number);
    return status;
}

static int compare_times(const void *a, const void *b)
{
    return (*(const fydb_time *)a > *(const fydb_time *)b) -
           (*(const fydb_time *)a < *(const fydb_time *)b);
}

fydb_status fy_admin_save(fy_admin *admin, fy_buffer *ops, fy_retention *retention)
{
    retention->horizon = FY_LOAD(&admin->horizon);
    retention->tag_generation = admin->tag_generation;
    if (FY_ARRAY_RESERVE(&retention->tags, admin->tags.count) != FYDB_OK ||
        fy_op_append_number(ops, FY_OP_HORIZON, NULL, retention->horizon) != FYDB_OK ||
        fy_op_append_number(ops, FY_OP_RETAIN, NULL, FY_LOAD(&admin->retention_ns)) != FYDB_OK ||
        fy_op_append_number(ops, FY_OP_TAG_GENERATION, NULL, (int64_t)admin->tag_generation) !=
            FYDB_OK ||
        save_names(&admin->tags, FY_OP_TAG, ops) != FYDB_OK ||
        save_names(&admin->sequences, FY_OP_SEQUENCE, ops) != FYDB_OK)
        return FYDB_NO_MEMORY;
    for (size_t i = 0; i < admin->tags.count; i++)
        retention->tags.items[retention->tags.count++] = admin->tags.items[i]->number;
    if (retention->tags.count > 1)
        qsort(retention->tags.items, retention->tags.count, sizeof(fydb_time), compare_times);

    fydb_status status = FYDB_OK;
    for (size_t i = 0; i < admin->indices.count; i++) {
        const fydb_index *index = admin->indices.items[i];
        const fy_events *events = FY_LOAD(&index->events);
        for (size_t j = 0; status == FYDB_OK && j < FY_LOAD(&events->count); j++)
            status = fy_op_append_number(ops, (fy_op_code)(FY_OP_CLEAR + events->items[j].kind),
                                         index->name, events->items[j].time);
    }
    return status;
}

bool fy_admin_find(fy_admin *admin, const fy_names *names, const char *name, int64_t *number)
{
    size_t position;
    pthread_mutex_lock(&admin->mutex);
    const fy_named *named = search(names, fy_slice_of_string(name), &position);
    if (named != NULL)
        *number = named->number;
    pthread_mutex_unlock(&admin->mutex);
    return named != NULL;
}

bool fy_admin_next(fy_admin *admin, const fy_names *names, fy_named *named)
{
    size_t position;
    pthread_mutex_lock(&admin->mutex);
    if (search(names, fy_slice_of_string(named->name), &position) != NULL)
        position++;
    bool found = position < names->count;
    if (found)
        *named = *names->items[position];
    pthread_mutex_unlock(&admin->mutex);
    return found;
}

bool fy_admin_is_tagged(fy_admin *admin, fydb_time time)
{
    bool found = false;
    pthread_mutex_lock(&admin->mutex);
    for (size_t i = 0; !found && i < admin->tags.count; i++)
        found = admin->tags.items[i]->number == time;
    pthread_mutex_unlock(&admin->mutex);
    return found;
}

fydb_index *fy_admin_index(fy_admin *admin, uint32_t id)
{
    pthread_mutex_lock(&admin->mutex);
    fydb_index *index = id > 0 && id <= admin->indices.count ? admin->indices.items[id - 1] : NULL;
    pthread_mutex_unlock(&admin->mutex);
    return index;
}

fydb_status fy_admin_list_cleared(fy_admin *admin, fy_index_list *cleared)
{
    fydb_status status = FYDB_OK;
    pthread_mutex_lock(&admin->mutex);
    for (size_t i = 0; status == FYDB_OK && i < admin->indices.count; i++)
        if (FY_LOAD(&admin->indices.items[i]->last_clearing) != FYDB_EARLIEST)
            status = FY_ARRAY_PUSH(cleared, admin->indices.items[i]);
    pthread_mutex_unlock(&admin->mutex);
    return status;
}
