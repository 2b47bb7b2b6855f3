/* The public calls for indices, tags, retention and sequences. */
#include "base/timetext.h"
#include "engine/db.h"

static fydb_status check_name(const char *name, const char *what)
{
    if (name == NULL || *name == '\0')
        return FY_FAIL(FYDB_INVALID, "the %s's name is empty", what);
    if (strnlen(name, FYDB_MAX_NAME_BYTES + 1) > FYDB_MAX_NAME_BYTES)
        return FY_FAIL(FYDB_TOO_LARGE, "the %s name '%.40s...' is over the limit of %zu bytes",
                       what, name, FYDB_MAX_NAME_BYTES);
    return FYDB_OK;
}

/* Commits the ops unless status is a failure or there are none, frees them, and unlocks. With seal,
 * they soon reach the manifest, where merges heed them. */
static fydb_status finish_ops(fydb *db, fy_buffer *ops, fydb_status status, bool seal)
{
    fy_commit commit = {fy_buffer_slice(ops), fy_buffer_slice(ops), 0, FY_UNTIMED, FYDB_SYNC};
    /* Without ops, what was asked for is already so, but perhaps not yet durable. */
    if (status == FYDB_OK)
        status = ops->size > 0 ? fy_commit_order(db, &commit) : fy_journal_sync(db->journal);
    if (status == FYDB_OK && ops->size > 0 && seal && fy_seal(db, (fy_tree_load){0}) == FYDB_IO)
        status = FYDB_IO;
    fy_buffer_free(ops);
    return fy_writer_finish(db, status);
}

static fydb_index *find_index(fydb *db, const char *name)
{
    int64_t id;
    bool found = fy_admin_find(&db->admin, &db->admin.index_ids, name, &id);
    return found ? fy_admin_index(&db->admin, (uint32_t)id) : NULL;
}

static bool is_alive(const fydb_index *index)
{
    return index != NULL && fy_index_exists(index, FYDB_LATEST, 0);
}

fydb_status fydb_index_open(fydb *db, const char *name, unsigned flags, fydb_index **index)
{
    *index = NULL;
    fydb_status status = check_name(name, "index");
    if (status != FYDB_OK)
        return status;
    if ((flags & ~(unsigned)FYDB_CREATE) != 0)
        return FY_FAIL(FYDB_INVALID, "the flags %#x are unknown", flags & ~(unsigned)FYDB_CREATE);
    if (flags == FYDB_CREATE && !is_alive(find_index(db, name))) {
        status = fy_writer_lock(db, false, NULL);
        if (status != FYDB_OK)
            return status;
        fy_buffer ops = {0};
        const fydb_index *known = find_index(db, name);
        if (!is_alive(known))
            status = fy_op_append_creation(
                &ops, name, known != NULL ? known->id : db->admin.indices.count + 1, db->last_time);
        status = finish_ops(db, &ops, status, false);
    }
    if (status == FYDB_OK && (*index = find_index(db, name)) == NULL)
        return FY_FAIL(FYDB_NOT_FOUND, "there is no index '%s'", name);
    return status;
}

const char *fydb_index_name(const fydb_index *index)
{
    return index->name;
}

fydb_status fydb_index_list(fydb_view *view, fydb_status (*visit)(void *context, fydb_index *index),
                            void *context)
{
    fy_admin *admin = &view->db->admin;
    fydb_status status = FYDB_OK;
    for (fy_named named = {0};
         status == FYDB_OK && fy_admin_next(admin, &admin->index_ids, &named);) {
        fydb_index *index = fy_admin_index(admin, (uint32_t)named.number);
        if (fy_index_exists(index, view->at, view->creations))
            status = visit(context, index);
    }
    return status;
}

fydb_status fydb_tag_create(fydb *db, const char *name, fydb_time at, fydb_time *tagged)
{
    fydb_status status = check_name(name, "tag");
    if (status != FYDB_OK || (status = fy_writer_lock(db, false, NULL)) != FYDB_OK)
        return status;
    fy_buffer ops = {0};
    fydb_view *view = NULL;
    fydb_time time = 0;
    if (fy_admin_find(&db->admin, &db->admin.tags, name, &time))
        status =
            FY_FAIL(FYDB_INVALID, "the tag '%s' already names %s", name, fy_time_format(time).text);
    else
        status = fydb_view_open(db, at, &view);
    if (status == FYDB_OK) {
        time = view->at;
        status = fy_op_append_number(&ops, FY_OP_TAG, name, time);
    }
    fydb_view_close(view);
    status = finish_ops(db, &ops, status, false);
    if (status == FYDB_OK && tagged != NULL)
        *tagged = time;
    return status;
}

fydb_status fydb_tag_get(fydb *db, const char *name, fydb_time *time)
{
    fydb_status status = check_name(name, "tag");
    if (status == FYDB_OK && !fy_admin_find(&db->admin, &db->admin.tags, name, time))
        return FY_FAIL(FYDB_NOT_FOUND, "there is no tag '%s'", name);
    return status;
}

fydb_status fydb_tag_delete(fydb *db, const char *name)
{
    fydb_status status = fy_writer_lock(db, false, NULL);
    if (status != FYDB_OK)
        return status;
    fy_buffer ops = {0};
    fydb_time time = 0;
    status = fydb_tag_get(db, name, &time);
    if (status == FYDB_OK)
        status = fy_op_append_number(&ops, FY_OP_UNTAG, name, 0);
    return finish_ops(db, &ops, status, time < FY_LOAD(&db->admin.horizon));
}

fydb_status fydb_tag_list(fydb *db,
                          fydb_status (*visit)(void *context, const char *name, fydb_time time),
                          void *context)
{
    fydb_status status = FYDB_OK;
    for (fy_named named = {0};
         status == FYDB_OK && fy_admin_next(&db->admin, &db->admin.tags, &named);)
        status = visit(context, named.name, named.number);
    return status;
}

fydb_status fydb_retain(fydb *db, int64_t age_ns)
{
    if (age_ns < 0)
        return FY_FAIL(FYDB_INVALID, "the age to retain is negative");
    fydb_status status = fy_writer_lock(db, false, NULL);
    if (status != FYDB_OK)
        return status;
    fy_buffer ops = {0};
    status = fy_horizon_op(db, fy_horizon_for(db, age_ns), &ops);
    bool releases = ops.size > 0;
    if (status == FYDB_OK)
        status = fy_op_append_number(&ops, FY_OP_RETAIN, NULL, age_ns);
    return finish_ops(db, &ops, status, releases);
}

fydb_status fydb_release(fydb *db, fydb_time before)
{
    fydb_status status = fy_writer_lock(db, false, NULL);
    if (status != FYDB_OK)
        return status;
    fy_buffer ops = {0};
    return finish_ops(db, &ops, fy_horizon_op(db, before, &ops), true);
}

fydb_status fydb_sequence_reserve(fydb *db, const char *name, uint64_t count, uint64_t *first)
{
    int64_t next = 1;
    fydb_status status = check_name(name, "sequence");
    if (status != FYDB_OK || (count > 0 && (status = fy_writer_lock(db, false, NULL)) != FYDB_OK))
        return status;
    fy_admin_find(&db->admin, &db->admin.sequences, name, &next);
    *first = (uint64_t)next;
    if (count == 0)
        return FYDB_OK;
    fy_buffer ops = {0};
    if (count > UINT64_MAX - *first)
        status = FY_FAIL(FYDB_TOO_LARGE, "the sequence '%s' has too few numbers left", name);
    else
        status = fy_op_append_number(&ops, FY_OP_SEQUENCE, name, (int64_t)(*first + count));
    return finish_ops(db, &ops, status, false);
}
