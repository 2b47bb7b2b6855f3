/* Writes a database's whole readable history as text. Datasets go as typed rows and not as stored
 * bytes, so that a dump outlives the storage formats. */
#include "session/dump.h"

#include "base/timetext.h"
#include "datasets/dataset.h"
#include "session/call.h"
#include "sources/escape.h"

#include <stdlib.h>

#define FLUSH_BYTES (256 * FY_KIB)

typedef FY_ARRAY(fydb_time) time_list;

/* The first failure sticks, and makes the rest of the writing do nothing. */
typedef struct {
    fy_call *call;
    fydb_status status;
    fy_buffer out;
    fydb_index *catalog;
    fydb_view *present;
    fydb_time previous, time; /* of the commit being written, and of the state before it */
    fydb_view *view;          /* at time */
    const fydb_index *index;  /* that the last lines were about */
    time_list noted, instants;
    FY_ARRAY(fydb_index *) filled;
} dumping;

static bool step(dumping *work, fydb_status status)
{
    if (work->status == FYDB_OK)
        work->status = status;
    return work->status == FYDB_OK;
}

static bool next(dumping *work, fydb_status status)
{
    return status != FYDB_END && step(work, status);
}

static void put(dumping *work, const char *text)
{
    step(work, fy_buffer_append(&work->out, fy_slice_of_string(text)));
}

static void put_bytes(dumping *work, fydb_slice bytes)
{
    put(work, "\t");
    step(work, fy_escape_exact(&work->out, bytes));
}

static void put_text(dumping *work, const char *text)
{
    if (text == NULL)
        put(work, "\t" FY_DUMP_NULL);
    else
        put_bytes(work, fy_slice_of_string(text));
}

static void put_value(dumping *work, const fydb_value *value)
{
    fy_short_text room;
    if (value->type == FYDB_NULL)
        put_text(work, NULL);
    else
        put_bytes(work, fy_value_short_text(value, &room));
}

static void put_number(dumping *work, int64_t number)
{
    put_value(work, &(fydb_value){.type = FYDB_INTEGER, .integer = number});
}

static void put_time(dumping *work, fydb_time time)
{
    fy_time_text text = fy_time_format(time);
    put_text(work, time != FYDB_EARLIEST ? text.text : NULL);
}

static void flush(dumping *work)
{
    if (work->status == FYDB_OK)
        work->status =
            work->call->sink->bytes(work->call->sink, fy_buffer_slice(&work->out), false);
    work->out.size = 0;
}

static fydb_status end_line(dumping *work)
{
    put(work, "\n");
    if (work->out.size >= FLUSH_BYTES)
        flush(work);
    return work->status;
}

static fydb_status put_line(dumping *work, const char *word, const char *text)
{
    put(work, word);
    put_text(work, text);
    return end_line(work);
}

static void end_with_list(dumping *work, const fydb_column_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        put_number(work, (int64_t)list->columns[i] + 1);
    end_line(work);
}

static void put_schema(dumping *work, const fydb_schema *schema)
{
    for (size_t i = 0; i < fydb_schema_width(schema); i++) {
        const fydb_column *column = fydb_schema_column(schema, i);
        put(work, "column");
        put_number(work, column->id);
        put_text(work, column->name);
        put_text(work, fydb_type_name(column->type));
        put_number(work, column->flags);
        put_text(work, column->default_text);
        end_line(work);
    }
    put(work, "key");
    end_with_list(work, &schema->key);
    const fydb_secondary *index;
    for (size_t i = 0; (index = fydb_schema_secondary(schema, i)) != NULL; i++) {
        put(work, "secondary");
        put_text(work, index->name);
        put_number(work, index->hashed);
        put_number(work, index->unique);
        end_with_list(work, &index->on);
    }
}

static fydb_status put_row(void *context, const fydb_row_change *change)
{
    dumping *work = context;
    bool removed = change->after.values == NULL;
    const fydb_row *row = removed ? &change->before : &change->after;
    size_t count = removed ? row->schema->key.count : row->schema->columns.count;
    put(work, removed ? "remove" : "row");
    for (size_t i = 0; i < count; i++)
        put_value(work, &row->values[removed ? row->schema->key.columns[i] : i]);
    return end_line(work);
}

/* Writes how a dataset differs from the state before. With a new schema, that is all of it. */
static fydb_status put_dataset(void *context, const char *name)
{
    dumping *work = context;
    fydb_dataset *before = NULL, *after = NULL;
    fydb *db = work->call->db;
    if (work->previous != FYDB_EARLIEST)
        step(work, fy_dataset_open(db, name, work->previous, &before));
    if (step(work, fy_dataset_open(db, name, work->time, &after))) {
        const fydb_schema *had = before != NULL ? before->schema : NULL, *has = after->schema;
        bool renewed = has != NULL && (had == NULL || had->version != has->version);
        if (had != NULL || has != NULL)
            put_line(work, has != NULL ? "dataset" : "drop", name);
        if (renewed)
            put_schema(work, has);
        if (has != NULL)
            step(work, fydb_dataset_diff(renewed ? NULL : before, after, put_row, work));
    }
    fydb_dataset_close(before);
    fydb_dataset_close(after);
    work->index = NULL;
    return work->status;
}

static void put_tally(dumping *work, const char *name, fydb_slice stored)
{
    fy_tally tally;
    step(work, fy_tally_decode(stored, &tally));
    const uint64_t counts[] = {tally.events, tally.added, tally.changed, tally.removed,
                               tally.erased};
    put(work, "summary");
    put_text(work, name);
    for (size_t i = 0; i < FY_COUNT(counts); i++)
        put_number(work, (int64_t)counts[i]);
    end_line(work);
}

static void select_index(dumping *work, fydb_index *index)
{
    if (work->index != index)
        put_line(work, "index", fydb_index_name(index));
    work->index = index;
}

static void put_key(dumping *work, fydb_slice key, const fydb_version *version)
{
    put(work, version->deleted ? "delete" : "put");
    put_bytes(work, key);
    if (!version->deleted)
        put_bytes(work, version->value);
    if (!version->deleted && (version->type != 0 || version->deadline != 0)) {
        put_number(work, version->type);
        put_number(work, version->deadline);
    }
    end_line(work);
}

static fydb_status stop_at(void *wanted, fydb_index *index)
{
    return index == wanted ? FYDB_END : FYDB_OK;
}

static void put_clearing(dumping *work, fydb_index *index)
{
    fydb_status listed = fydb_index_list(work->view, stop_at, index);
    select_index(work, index);
    put(work, next(work, listed) ? "discard" : "clear");
    end_line(work);
}

static void start_commit(dumping *work, fydb_time previous, fydb_time time)
{
    fydb_note note = {0};
    fydb_view_close(work->view);
    work->previous = previous;
    work->time = time;
    work->index = NULL;
    if (step(work, fydb_view_open(work->call->db, time, &work->view)) &&
        !fy_found(fydb_get_note(work->view, time, &note), &work->status))
        note = (fydb_note){0};
    put(work, "commit");
    put_time(work, time);
    put_bytes(work, note.author);
    put_bytes(work, note.note);
    end_line(work);
}

static fydb_status put_whole_index(void *context, fydb_index *index)
{
    dumping *work = context;
    fydb_cursor *cursor = NULL;
    fydb_slice key, value;
    if (fy_catalog_owns(fydb_index_name(index)) || !step(work, FY_ARRAY_PUSH(&work->filled, index)))
        return work->status;
    select_index(work, index);
    step(work, fydb_cursor_open(work->view, index, &cursor));
    while (work->status == FYDB_OK && next(work, fydb_cursor_next(cursor, &key, &value))) {
        fydb_version version;
        fydb_cursor_version(cursor, &version);
        put_key(work, key, &version);
    }
    fydb_cursor_close(cursor);
    return work->status;
}

static fydb_status list_tag_time(void *context, const char *name, fydb_time time)
{
    return FY_ARRAY_PUSH((time_list *)context, time);
}

static int compare_times(const void *left, const void *right)
{
    fydb_time a = *(const fydb_time *)left, b = *(const fydb_time *)right;
    return (a > b) - (a < b);
}

/* What retention has left of the times up to the horizon: the tagged states, and its own. */
static void put_released_states(dumping *work, fydb_time horizon)
{
    time_list *instants = &work->instants;
    step(work, fydb_tag_list(work->call->db, list_tag_time, instants));
    if (!step(work, FY_ARRAY_PUSH(instants, horizon)))
        return;
    qsort(instants->items, instants->count, sizeof(fydb_time), compare_times);
    for (size_t i = 0; work->status == FYDB_OK && i < instants->count; i++) {
        if (instants->items[i] == work->time || instants->items[i] > horizon)
            continue;
        start_commit(work, work->time, instants->items[i]);
        for (size_t j = 0; work->status == FYDB_OK && j < work->filled.count; j++)
            put_clearing(work, work->filled.items[j]);
        work->filled.count = 0;
        if (work->status == FYDB_OK &&
            step(work, fydb_index_list(work->view, put_whole_index, work)))
            step(work, fy_catalog_names(work->view, work->catalog, put_dataset, work));
    }
}

/* Writes the commits before a time that changed nothing but have a note. noted is newest first. */
static void put_bare_notes(dumping *work, fydb_time until)
{
    time_list *noted = &work->noted;
    for (; noted->count > 0 && noted->items[noted->count - 1] < until; noted->count--)
        if (noted->items[noted->count - 1] > work->time)
            start_commit(work, work->time, noted->items[noted->count - 1]);
}

static void put_change(dumping *work, const fydb_change *change)
{
    fydb_time time = change->version.time;
    fy_dataset_name name;
    if (time != work->time) {
        put_bare_notes(work, time);
        start_commit(work, time - 1, time);
    }
    if (work->status != FYDB_OK)
        return;
    if (fy_catalog_is_tally(change, &name)) {
        put_dataset(work, name.text);
        put_tally(work, name.text, change->version.value);
    } else if (change->cleared && !fy_catalog_owns(fydb_index_name(change->index))) {
        put_clearing(work, change->index);
    } else if (!fy_catalog_owns(fydb_index_name(change->index))) {
        select_index(work, change->index);
        put_key(work, change->key, &change->version);
    }
}

static void put_commits(dumping *work)
{
    fydb_log *log = NULL;
    fydb_note note;
    step(work, fydb_log_open(work->present, &log));
    while (work->status == FYDB_OK && next(work, fydb_log_next(log, &note)))
        step(work, FY_ARRAY_PUSH(&work->noted, note.time));
    fydb_log_close(log);

    fydb_changes *changes = NULL;
    fydb_change change;
    fydb_time horizon = work->time;
    step(work, fydb_changes_open(work->present, NULL, FYDB_EARLIEST, FYDB_BY_TIME, &changes));
    while (work->status == FYDB_OK && next(work, fydb_changes_next(changes, &change)))
        if (change.version.time > horizon)
            put_change(work, &change);
    fydb_changes_close(changes);
    put_bare_notes(work, FYDB_LATEST);
}

static fydb_status put_tag(void *context, const char *name, fydb_time time)
{
    put(context, "tag");
    put_text(context, name);
    put_time(context, time);
    return end_line(context);
}

static fydb_status put_live_index(void *context, fydb_index *index)
{
    const char *name = fydb_index_name(index);
    return fy_catalog_owns(name) ? FYDB_OK : put_line(context, "exists", name);
}

static fydb_status put_next_id(void *context, const char *name)
{
    dumping *work = context;
    fydb_dataset *dataset;
    uint64_t id = 1;
    if (step(work, fy_dataset_open(work->call->db, name, FYDB_LATEST, &dataset)))
        step(work,
             fydb_sequence_reserve(work->call->db, fy_catalog_sequence(dataset->id).text, 0, &id));
    fydb_dataset_close(dataset);
    if (id > 1) {
        put(work, "ids");
        put_text(work, name);
        put_number(work, (int64_t)id);
        end_line(work);
    }
    return work->status;
}

static void put_all(dumping *work, const fydb_stats *stats)
{
    put(work, FY_DUMP_HEADER "\n");
    if (stats->oldest_readable != FYDB_EARLIEST)
        put_released_states(work, FY_MIN(stats->oldest_readable, stats->last_commit));
    put_commits(work);
    step(work, fydb_index_list(work->present, put_live_index, work));
    step(work, fy_catalog_names(work->present, work->catalog, put_next_id, work));
    step(work, fydb_tag_list(work->call->db, put_tag, work));
    put(work, "retention");
    put_time(work, stats->oldest_readable);
    put_number(work, stats->retention_ns);
    put(work, "\n" FY_DUMP_TRAILER "\n");
    flush(work);
}

fydb_status fy_answer_dump(fy_call *call)
{
    dumping work = {.call = call, .time = FYDB_EARLIEST};
    fydb_stats stats;
    if (step(&work, fydb_view_open(call->db, FYDB_LATEST, &work.present)) &&
        step(&work, fydb_get_stats(call->db, &stats)) &&
        step(&work, fy_catalog_open(call->db, 0, &work.catalog)))
        put_all(&work, &stats);
    fydb_view_close(work.present);
    fydb_view_close(work.view);
    fy_buffer_free(&work.out);
    fy_free(work.noted.items);
    fy_free(work.instants.items);
    fy_free(work.filled.items);
    return work.status;
}
