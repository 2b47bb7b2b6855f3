/* history and erase for the keys of plain indices. */
#include "datasets/trail.h"
#include "datasets/update.h"
#include "session/call.h"

fydb_status fy_call_plain_index(const fy_call *call, fydb_index **index)
{
    const char *name = fy_call_operand(call, 0);
    fydb_dataset *dataset;
    *index = NULL;
    fydb_status status = fy_dataset_open(call->db, name, FYDB_LATEST, &dataset);
    if (status == FYDB_OK && dataset->id == 0 && !fy_catalog_owns(name) &&
        fy_found(fydb_index_open(call->db, name, 0, index), &status) &&
        call->request->operands.count != 2)
        status = FY_FAIL(FYDB_INVALID, "%s is a plain index, which takes one KEY", name);
    fydb_dataset_close(dataset);
    return status;
}

typedef fydb_status version_fn(fy_call *call, fydb_view *view, const fydb_version *version);

/* visit may be NULL. Counts the versions that are not deletes. */
static fydb_status visit_versions(fy_call *call, fydb_index *index, fydb_time until,
                                  version_fn *visit, uint64_t *count)
{
    fydb_view *view;
    fydb_history *history = NULL;
    fydb_version version;
    fydb_status status = fydb_view_open(call->db, until, &view);
    if (status == FYDB_OK)
        status =
            fydb_history_open(view, index, fy_slice_of_string(fy_call_operand(call, 1)), &history);
    while (status == FYDB_OK && fy_more(fydb_history_next(history, &version), &status)) {
        *count += !version.deleted;
        status = visit != NULL ? visit(call, view, &version) : FYDB_OK;
    }
    fydb_history_close(history);
    fydb_view_close(view);
    return status;
}

static fydb_status never_written(const fy_call *call)
{
    return FY_FAIL(FYDB_NOT_FOUND, "%s has no such key, at any readable time",
                   fy_call_operand(call, 0));
}

static fydb_status send_version(fy_call *call, fydb_view *view, const fydb_version *version)
{
    fydb_note note;
    fydb_status status = fy_trail_note(view, version->time, &note);
    if (status == FYDB_OK && call->names.count == 0)
        status = fy_send_names(call, "time change value author note");
    fy_add_time(call, version->time);
    fy_add_text(call, version->deleted ? "deleted" : "put");
    if (version->deleted)
        fy_add_text(call, NULL);
    else
        fy_add_bytes(call, version->value);
    fy_add_note(call, note.author, note.note);
    return status != FYDB_OK ? status : fy_send_row(call);
}

fydb_status fy_send_key_history(fy_call *call, fydb_index *index)
{
    fydb_time until;
    uint64_t count = 0;
    fydb_status status = fy_call_time(call, call->request->as_of, &until);
    if (status == FYDB_OK)
        status = visit_versions(call, index, until, send_version, &count);
    return status == FYDB_OK && call->names.count == 0 ? never_written(call)
                                                       : fy_send_end(call, status);
}

fydb_status fy_erase_key(fy_call *call, fydb_index *index, const fydb_write_options *options,
                         fydb_erasure *erasure)
{
    fydb_stats stats;
    *erasure = (fydb_erasure){0};
    fydb_status status = visit_versions(call, index, FYDB_LATEST, NULL, &erasure->versions);
    if (status == FYDB_OK)
        status = fydb_get_stats(call->db, &stats);
    /* Once history has been released, tags and files may hold versions that are not counted. */
    if (status == FYDB_OK && erasure->versions == 0 && stats.oldest_readable == FYDB_EARLIEST)
        return never_written(call);
    if (status != FYDB_OK || options->dry_run)
        return status;
    fy_update commit;
    status = fy_update_begin(&commit, call->db, options);
    if (status == FYDB_OK)
        status = fydb_txn_erase(commit.txn, index, fy_slice_of_string(fy_call_operand(call, 1)));
    commit.summary.changed_anything = true;
    status = fy_update_end(&commit, status, NULL);
    return status != FYDB_OK ? status : fydb_erase_finish(call->db, &erasure->holders);
}
