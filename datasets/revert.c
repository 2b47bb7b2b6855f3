#include "datasets/revert.h"

#include "base/timetext.h"
#include "datasets/iterate.h"

#include <inttypes.h>

enum { BEFORE, AFTER, NOW, MOMENTS };

typedef struct {
    fy_revert revert;
    fydb_view *views[MOMENTS];
    FY_ARRAY(fydb_index *) cleared;
    bool found;
} reversal;

fydb_status fy_revert_conflict(fy_revert *revert, const fydb_conflict *conflict)
{
    revert->conflicts++;
    return revert->visit != NULL ? revert->visit(revert->context, conflict) : FYDB_OK;
}

static bool same_version(const fydb_version *a, const fydb_version *b)
{
    return a->deleted == b->deleted && a->type == b->type && a->deadline == b->deadline &&
           fy_slice_equal(a->value, b->value);
}

static fydb_value value_of(const fydb_version *version)
{
    return version->deleted ? (fydb_value){0} : fy_value_of_text(version->value);
}

static fydb_status revert_key(reversal *work, fydb_index *index, fydb_slice key)
{
    fydb_version at[MOMENTS];
    fydb_status status = FYDB_OK;
    for (int i = 0; status == FYDB_OK && i < MOMENTS; i++)
        if (!fy_found(fydb_get_version(work->views[i], index, key, &at[i]), &status))
            at[i] = (fydb_version){.deleted = true};
    if (status != FYDB_OK || same_version(&at[BEFORE], &at[AFTER]) ||
        same_version(&at[BEFORE], &at[NOW]))
        return status;
    if (!same_version(&at[AFTER], &at[NOW]))
        return fy_revert_conflict(&work->revert,
                                  &(fydb_conflict){fydb_index_name(index), key, NULL,
                                                   "the key was written again",
                                                   value_of(&at[AFTER]), value_of(&at[NOW])});
    fy_update *commit = &work->revert.commit;
    fy_tally_add(&(fy_tally){.added = at[NOW].deleted,
                             .changed = !at[NOW].deleted && !at[BEFORE].deleted,
                             .removed = at[BEFORE].deleted},
                 &commit->summary);
    /* A dropped index takes writes only once it is created again. */
    if (at[NOW].deleted)
        status = fydb_index_open(commit->db, fydb_index_name(index), FYDB_CREATE, &index);
    return status != FYDB_OK ? status : fydb_txn_put_version(commit->txn, index, key, &at[BEFORE]);
}

static fydb_status revert_clearing(reversal *work, fydb_index *index)
{
    fydb_cursor *cursor = NULL;
    fydb_slice key, value;
    fydb_status status = FY_ARRAY_PUSH(&work->cleared, index);
    if (status == FYDB_OK)
        status = fydb_cursor_open(work->views[BEFORE], index, &cursor);
    while (status == FYDB_OK && fy_more(fydb_cursor_next(cursor, &key, &value), &status))
        status = revert_key(work, index, key);
    fydb_cursor_close(cursor);
    return status;
}

static fydb_status revert_change(reversal *work, const fydb_change *change)
{
    fy_dataset_name name;
    fydb_status status = FYDB_OK;
    work->found = true;
    if (fy_catalog_is_tally(change, &name))
        return fy_revert_dataset(&work->revert, name.text);
    if (fy_catalog_owns(fydb_index_name(change->index)))
        return FYDB_OK;
    if (change->cleared)
        return revert_clearing(work, change->index);
    for (size_t i = 0; i < work->cleared.count; i++) {
        fydb_slice value;
        if (work->cleared.items[i] == change->index &&
            (fy_found(fydb_get(work->views[BEFORE], change->index, change->key, &value), &status) ||
             status != FYDB_OK))
            return status;
    }
    return revert_key(work, change->index, change->key);
}

static fydb_status revert_commit(reversal *work)
{
    fydb_time time = work->revert.time;
    fydb *db = work->revert.commit.db;
    fydb_status status = fydb_view_open(db, time, &work->views[AFTER]);
    if (status != FYDB_OK || fydb_view_time(work->views[AFTER]) != time)
        return status;
    fydb_note note;
    work->found = fy_found(fydb_get_note(work->views[AFTER], time, &note), &status);
    if (work->found && note.erased_keys > 0)
        return FY_FAIL(FYDB_INVALID, "that commit is an erasure, which cannot be undone");
    fydb_changes *changes = NULL;
    fydb_change change;
    if (status == FYDB_OK)
        status = fydb_view_open(db, time - 1, &work->views[BEFORE]);
    if (status == FYDB_OK)
        status = fydb_view_open(db, FYDB_LATEST, &work->views[NOW]);
    if (status == FYDB_OK)
        status = fydb_changes_open(work->views[AFTER], NULL, time, FYDB_BY_KEY, &changes);
    while (status == FYDB_OK && fy_more(fydb_changes_next(changes, &change), &status))
        status = revert_change(work, &change);
    fydb_changes_close(changes);
    return status;
}

fydb_status fydb_revert(fydb *db, fydb_time commit, const fydb_write_options *options,
                        fydb_conflict_fn *visit, void *context, fydb_summary *summary)
{
    reversal work = {.revert = {.time = commit, .visit = visit, .context = context}};
    fydb_status status = fy_update_begin(&work.revert.commit, db, options);
    if (status == FYDB_OK && commit != FYDB_EARLIEST)
        status = revert_commit(&work);
    for (int i = 0; i < MOMENTS; i++)
        fydb_view_close(work.views[i]);
    fy_free(work.cleared.items);
    uint64_t conflicts = work.revert.conflicts;
    if (status == FYDB_OK && !work.found)
        status = FY_FAIL(FYDB_NOT_FOUND, "no commit was made at exactly %s; the log has the times",
                         fy_time_format(commit).text);
    if (status == FYDB_OK && conflicts > 0)
        status =
            FY_FAIL(FYDB_CONFLICT, "%" PRIu64 " conflict%s with later work; nothing was written",
                    conflicts, conflicts == 1 ? "" : "s");
    return fy_update_end(&work.revert.commit, status, summary);
}
