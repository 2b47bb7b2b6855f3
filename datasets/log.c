/* The log: dataset summaries, changes to plain indices and notes, sorted into one sequence. */
#include "datasets/catalog.h"
#include "datasets/iterate.h"
#include "datasets/sorter.h"

/* Sorts after every name, and stands for a commit's note. */
#define NOTE_NAME "\xff"

typedef struct {
    fydb *db;
    fydb_view *view;
    fydb_index *catalog;
    const char *name;
    bool name_known;
    fydb_time oldest_readable;
    fy_sorter *entries;
} gathering;

/* Its own inverse; later times give smaller numbers. */
static uint64_t newest_first(uint64_t time)
{
    return time ^ INT64_MAX;
}

static fydb_status add_entry(gathering *work, fydb_time time, const char *name, fydb_slice tally)
{
    if (time < work->oldest_readable)
        return FYDB_OK;
    uint8_t key[8 + FYDB_MAX_NAME_BYTES + 1];
    uint8_t *end = fy_store64_big(key, newest_first((uint64_t)time));
    end = fy_store_bytes(end, name, strlen(name) + 1);
    return fy_sorter_add(work->entries, 0, &(fy_item){{key, (size_t)(end - key)}, tally, 0});
}

static bool is_wanted(gathering *work, const char *name)
{
    bool wanted = work->name == NULL || strcmp(work->name, name) == 0;
    work->name_known |= wanted;
    return wanted;
}

static fydb_status gather_dataset(void *context, const char *name)
{
    gathering *work = context;
    if (!is_wanted(work, name))
        return FYDB_OK;
    fydb_history *history;
    fydb_version version;
    fydb_status status = fy_catalog_tallies(work->view, work->catalog, name, &history);
    while (status == FYDB_OK && fy_more(fydb_history_next(history, &version), &status))
        status = add_entry(work, version.time, name, version.value);
    fydb_history_close(history);
    return status;
}

/* One commit's changes to a plain index. */
typedef struct {
    fydb_time time;
    fydb_view *before; /* NULL if that is released, when every key counts as having been there */
    fy_tally tally;
} raw_commit;

static fydb_status end_raw_commit(gathering *work, fydb_index *index, raw_commit *commit)
{
    fy_tally_room room;
    fydb_status status = commit->tally.events == 0
                             ? FYDB_OK
                             : add_entry(work, commit->time, fydb_index_name(index),
                                         fy_tally_encode(&commit->tally, &room));
    fydb_view_close(commit->before);
    *commit = (raw_commit){0};
    return status;
}

static fydb_status count_raw_change(gathering *work, raw_commit *commit, const fydb_change *change)
{
    fydb_status status = FYDB_OK;
    if (commit->tally.events == 0 || commit->time != change->version.time) {
        status = end_raw_commit(work, change->index, commit);
        commit->time = change->version.time;
        commit->tally.events = FYDB_RAW;
        if (status == FYDB_OK && commit->time > work->oldest_readable)
            status = fydb_view_open(work->db, commit->time - 1, &commit->before);
    }
    if (change->cleared)
        commit->tally.events |= FYDB_EMPTIED;
    if (status != FYDB_OK || change->cleared)
        return status;
    fydb_slice value;
    bool had = (commit->tally.events & FYDB_EMPTIED) == 0 &&
               (commit->before == NULL ||
                fy_found(fydb_get(commit->before, change->index, change->key, &value), &status));
    commit->tally.added += !had && !change->version.deleted;
    commit->tally.changed += had && !change->version.deleted;
    commit->tally.removed += had && change->version.deleted;
    return status;
}

static fydb_status gather_index(void *context, fydb_index *index)
{
    gathering *work = context;
    if (fy_catalog_owns(fydb_index_name(index)) || !is_wanted(work, fydb_index_name(index)))
        return FYDB_OK;
    raw_commit commit = {0};
    fydb_changes *changes;
    fydb_change change;
    fydb_status status =
        fydb_changes_open(work->view, index, FYDB_EARLIEST, FYDB_BY_TIME, &changes);
    while (status == FYDB_OK && fy_more(fydb_changes_next(changes, &change), &status))
        status = count_raw_change(work, &commit, &change);
    fydb_changes_close(changes);
    if (status == FYDB_OK)
        status = end_raw_commit(work, index, &commit);
    fydb_view_close(commit.before);
    return status;
}

static fydb_status gather_notes(gathering *work)
{
    fydb_log *log;
    fydb_note note;
    fydb_status status = fydb_log_open(work->view, &log);
    while (status == FYDB_OK && fy_more(fydb_log_next(log, &note), &status)) {
        fy_tally_room room;
        status = add_entry(work, note.time, NOTE_NAME,
                           fy_tally_encode(&(fy_tally){.erased = note.erased_keys}, &room));
    }
    fydb_log_close(log);
    return status;
}

static fydb_status gather(gathering *work)
{
    fydb_stats stats;
    fydb_status status = fydb_get_stats(work->db, &stats);
    if (status != FYDB_OK)
        return status;
    work->oldest_readable = stats.oldest_readable;
    status = fydb_view_open(work->db, FYDB_LATEST, &work->view);
    if (status == FYDB_OK)
        status = fy_sorter_open(FY_DEFAULT_SORT_BYTES / 4, 1, &work->entries);
    if (status == FYDB_OK)
        status = fy_catalog_open(work->db, 0, &work->catalog);
    if (status == FYDB_OK)
        status = fy_catalog_names(work->view, work->catalog, gather_dataset, work);
    if (status == FYDB_OK)
        status = fydb_index_list(work->view, gather_index, work);
    if (status == FYDB_OK && work->name == NULL)
        return gather_notes(work);
    if (status == FYDB_OK && !work->name_known)
        return FY_FAIL(FYDB_NOT_FOUND, "there is no dataset or index %.255s", work->name);
    return status;
}

static fydb_status read_entry(fydb_view *view, const fy_item *item, fydb_commit_entry *entry)
{
    fy_tally tally;
    fydb_note note;
    fydb_status status = fy_tally_decode(item->value, &tally);
    *entry = (fydb_commit_entry){.name = (const char *)item->key.data + 8, .events = tally.events};
    if (strcmp(entry->name, NOTE_NAME) == 0)
        entry->name = "";
    fy_tally_add(&tally, &entry->summary);
    entry->summary.time = (fydb_time)newest_first(fy_load64_big(item->key.data));
    if (status == FYDB_OK && fy_found(fydb_get_note(view, entry->summary.time, &note), &status)) {
        entry->author = note.author;
        entry->note = note.note;
    }
    return status;
}

fydb_status fydb_commit_list(fydb *db, const char *name,
                             fydb_status (*visit)(void *context, const fydb_commit_entry *entry),
                             void *context)
{
    gathering work = {.db = db, .name = name};
    fydb_time last_time = FYDB_LATEST;
    fy_item item;
    fydb_status status = gather(&work);
    while (status == FYDB_OK && fy_more(fy_sorter_next(work.entries, &item), &status)) {
        fydb_commit_entry entry;
        status = read_entry(work.view, &item, &entry);
        if (status == FYDB_OK && (entry.name[0] != '\0' || entry.summary.time != last_time))
            status = visit(context, &entry);
        last_time = entry.summary.time;
    }
    fy_sorter_close(work.entries);
    fydb_view_close(work.view);
    return status;
}
