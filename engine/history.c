/* One key's versions, and the log, which is the history of the key that holds the notes. */
#include "engine/db.h"

struct fydb_history {
    fydb_view *view;
    const fydb_index *index; /* NULL for the log */
    fy_fusion versions;
    fy_buffer key;
    bool given;      /* whether the first entry has been given */
    fydb_time newer; /* versions and clearings up to this time are still to come */
    fy_error failure;
};

void fydb_history_close(fydb_history *history)
{
    if (history == NULL)
        return;
    fy_fusion_close(&history->versions);
    fy_buffer_free(&history->key);
    fydb_view_close(history->view);
    fy_free(history);
}

static fydb_status open_versions(fydb_view *view, const fydb_index *index, fydb_slice key,
                                 fydb_history **history)
{
    fydb_history *opened = *history = fy_alloc_zeroed(1, sizeof *opened);
    if (opened == NULL)
        return FYDB_NO_MEMORY;
    opened->view = fy_view_share(view);
    opened->index = index;
    opened->newer = view->at;
    fy_scan *scan = &opened->versions.scan;
    *scan = fy_view_scan(view);
    scan->all_versions = true;
    fydb_status status =
        index != NULL ? fy_key_set(&opened->key, index, key) : fy_buffer_set(&opened->key, key);
    if (status == FYDB_OK)
        status = fy_state_open_fusion(view->state, 0, &opened->versions);
    if (status == FYDB_OK) {
        scan->lower = fy_buffer_slice(&opened->key);
        scan->upper = fy_key_successor(&opened->key);
        fy_state_add_sources(view->state, &opened->versions);
        status = fy_fusion_seek(&opened->versions, scan->lower);
    }
    if (status != FYDB_OK) {
        fydb_history_close(opened);
        *history = NULL;
    }
    return status;
}

fydb_status fydb_history_open(fydb_view *view, fydb_index *index, fydb_slice key,
                              fydb_history **history)
{
    *history = NULL;
    fydb_status status = fy_check_key(view->db, index, key);
    return status == FYDB_OK ? open_versions(view, index, key, history) : status;
}

/* What lies before the horizon is given only if it is in force there, since a merge may or may not
 * have removed the rest. */
static fydb_status next_entry(fydb_history *history, fy_entry *entry)
{
    const fydb_view *view = history->view;
    fydb_time oldest = FY_MIN(view->horizon, view->at);
    if (history->failure.status != FYDB_OK)
        return fy_error_raise(&history->failure);
    if (history->newer < oldest)
        return FYDB_END;
    fydb_status status = history->given ? fy_fusion_step(&history->versions, 0) : FYDB_OK;
    history->given = false;
    if (status != FYDB_OK) {
        fy_error_save(&history->failure, status);
        return status;
    }
    const fy_entry *first = fy_fusion_first(&history->versions);
    if (first == NULL || first->kind == FY_ERASED)
        return FYDB_END;

    fydb_time cleared = FYDB_LATEST;
    if (history->index != NULL && first->kind != FY_DELETED)
        cleared = fy_index_cleared_after(history->index, first->time);
    if (first->time < view->horizon &&
        (first->kind == FY_DELETED || FY_MIN(first->until, cleared) <= oldest))
        return FYDB_END;
    history->given = cleared > history->newer;
    *entry = history->given ? *first : (fy_entry){.time = cleared, .kind = FY_DELETED};
    history->newer = entry->time - 1;
    return FYDB_OK;
}

fydb_status fydb_history_next(fydb_history *history, fydb_version *version)
{
    fy_entry entry = {0};
    fydb_status status = next_entry(history, &entry);
    if (status == FYDB_OK)
        fy_version_of(&entry, version);
    return status;
}

fydb_status fydb_log_open(fydb_view *view, fydb_log **log)
{
    fydb_history *history;
    fydb_status status = open_versions(view, NULL, FY_NOTES_KEY, &history);
    *log = (fydb_log *)history;
    return status;
}

fydb_status fydb_log_next(fydb_log *log, fydb_note *note)
{
    fydb_history *history = (fydb_history *)log;
    fy_entry entry = {0};
    fydb_status status = next_entry(history, &entry);
    if (status != FYDB_OK)
        return status;
    return entry.time >= FY_MIN(history->view->horizon, history->view->at)
               ? fy_note_of(&entry, note)
               : FYDB_END;
}

void fydb_log_close(fydb_log *log)
{
    fydb_history_close((fydb_history *)log);
}
