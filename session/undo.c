/* tag, revert, restore, erase and retain. */
#include "base/timetext.h"
#include "datasets/dataset.h"
#include "session/call.h"
#include "session/when.h"

#include <inttypes.h>

static fydb_status send_tag(void *context, const char *name, fydb_time time)
{
    fy_add_text(context, name);
    fy_add_time(context, time);
    return fy_send_row(context);
}

static fydb_status create_tag(fy_call *call, const char *name)
{
    fydb_time time;
    if (fy_when_parse(name, &time) != FYDB_NOT_FOUND)
        return FY_FAIL(FYDB_INVALID, "\"%.80s\" would be read as a time, so it cannot name a tag",
                       name);
    fydb_status status = fy_call_time(call, fy_call_operand(call, 1), &time);
    if (status == FYDB_OK)
        status = fydb_tag_create(call->db, name, time, &time);
    if (status == FYDB_OK)
        fy_say(call, "%s is the state at %s", name, fy_time_format(time).text);
    return status;
}

fydb_status fy_answer_tag(fy_call *call)
{
    const char *name = fy_call_operand(call, 0);
    if (call->request->remove && call->request->operands.count != 1)
        return FY_FAIL(FYDB_INVALID, "--delete takes the name of one tag");
    if (name != NULL)
        return call->request->remove ? fydb_tag_delete(call->db, name) : create_tag(call, name);
    fydb_status status = fy_send_names(call, "tag time");
    return fy_send_end(call, status != FYDB_OK ? status : fydb_tag_list(call->db, send_tag, call));
}

static void add_raw_or_typed(fy_call *call, const fydb_value *value)
{
    if (value->type == FYDB_TEXT)
        fy_add_bytes(call, value->bytes);
    else
        fy_add_cell(call, *value, FY_MARK_NONE);
}

static fydb_status send_conflict(void *context, const fydb_conflict *conflict)
{
    fy_call *call = context;
    fydb_status status = call->names.count > 0
                             ? FYDB_OK
                             : fy_send_names(call, "dataset key column conflict written current");
    fy_add_text(call, conflict->name);
    add_raw_or_typed(call, conflict->key.size > 0
                               ? &(fydb_value){.type = FYDB_TEXT, .bytes = conflict->key}
                               : &(fydb_value){0});
    fy_add_text(call, conflict->column);
    fy_add_text(call, conflict->reason);
    add_raw_or_typed(call, &conflict->written);
    add_raw_or_typed(call, &conflict->current);
    return status != FYDB_OK ? status : fy_send_row(call);
}

typedef struct {
    char text[64];
} default_note;

/* Reads the time that an undoing is about, and notes it in the commit unless the user gave a note.
 */
static fydb_status prepare_undo(fy_call *call, const char *when, const char *doing, fydb_time *time,
                                default_note *note, fydb_write_options *options)
{
    fydb_stats stats;
    fydb_status status = fy_call_time(call, when, time);
    if (status == FYDB_OK && *time == FYDB_LATEST &&
        (status = fydb_get_stats(call->db, &stats)) == FYDB_OK)
        *time = stats.last_commit;
    if (status == FYDB_OK)
        status = fy_call_write_options(call, options);
    snprintf(note->text, sizeof note->text, "%s %s", doing, fy_time_format(*time).text);
    if (call->request->note == NULL)
        options->note = note->text;
    return status;
}

fydb_status fy_answer_revert(fy_call *call)
{
    fydb_time time;
    default_note note;
    fydb_write_options options;
    fydb_summary summary;
    fydb_status status =
        prepare_undo(call, fy_call_operand(call, 0), "revert", &time, &note, &options);
    if (status == FYDB_OK)
        status = fydb_revert(call->db, time, &options, send_conflict, call, &summary);
    if (status == FYDB_OK)
        fy_say_summary(call, note.text, &summary);
    if (status == FYDB_CONFLICT && call->names.count > 0 && fy_send_end(call, FYDB_OK) != FYDB_OK)
        return FYDB_IO;
    return status;
}

fydb_status fy_answer_restore(fy_call *call)
{
    const char *name = fy_call_operand(call, 0);
    fydb_time time;
    default_note note;
    fydb_write_options options;
    fydb_summary summary;
    fydb_status status =
        prepare_undo(call, call->request->as_of, "restore", &time, &note, &options);
    if (status == FYDB_OK)
        status = fydb_dataset_restore(call->db, name, time, &options, &summary);
    if (status == FYDB_OK)
        fy_say_summary(call, name, &summary);
    return status;
}

static fydb_status need_yes(void)
{
    return FY_FAIL(FYDB_INVALID,
                   "this cannot be undone, so nothing was done; to go ahead, add --yes");
}

/* Exports leave generated ids out, so KEY is easily taken for a value of the first column. */
static fydb_status explain_row_id(fy_call *call, const fydb_row_name *row)
{
    fydb_dataset *dataset;
    fydb_status status = fy_dataset_open(call->db, row->dataset, row->at, &dataset);
    if (status == FYDB_OK && dataset->lineage.count > 0 &&
        fy_schema_is_generated(dataset->lineage.items[dataset->lineage.count - 1]))
        fy_say(
            call,
            "the key is a generated row id, which export --row-ids shows, and no value of the row");
    fydb_dataset_close(dataset);
    return status;
}

fydb_status fy_answer_erase(fy_call *call)
{
    bool yes = call->request->yes;
    fydb_value key[FYDB_MAX_KEY_COLUMNS];
    fydb_row_name row;
    fydb_write_options options;
    fydb_erasure erasure;
    fydb_status status = fy_call_row_name(call, key, &row);
    if (status == FYDB_OK)
        status = fy_call_write_options(call, &options);
    options.dry_run = !yes;
    fydb_index *index = NULL;
    if (status == FYDB_OK)
        status = fy_call_plain_index(call, &index);
    if (status == FYDB_OK)
        status = index != NULL ? fy_erase_key(call, index, &options, &erasure)
                               : fydb_row_erase(call->db, &row, &options, &erasure);
    if (status != FYDB_OK)
        return status;
    fy_say(call,
           "%s: %s %" PRIu64 " version%s of the row and %" PRIu64
           " index entr%s, from all times and tags",
           row.dataset, yes ? "erased" : "would erase", erasure.versions,
           fy_plural(erasure.versions), erasure.secondary_entries,
           erasure.secondary_entries == 1 ? "y" : "ies");
    if (erasure.holders.read_only_processes || erasure.holders.open_views > 0)
        fy_say(call, "a reader that opened the database earlier can see the row until it closes");
    if (yes)
        fy_say(call, "backups, dumps and the imported files still have it");
    else if (index == NULL)
        status = explain_row_id(call, &row);
    return yes || status != FYDB_OK ? status : need_yes();
}

typedef struct {
    fydb_time horizon, last_time;
    uint64_t commits, versions, tags;
} loss;

static fydb_status count_lost_commit(void *context, const fydb_commit_entry *entry)
{
    loss *lost = context;
    if (entry->summary.time < lost->horizon) {
        lost->commits += entry->summary.time != lost->last_time;
        lost->versions += entry->summary.changed + entry->summary.removed;
    }
    lost->last_time = entry->summary.time;
    return FYDB_OK;
}

static fydb_status count_kept_tag(void *context, const char *name, fydb_time time)
{
    loss *lost = context;
    lost->tags += time < lost->horizon;
    return FYDB_OK;
}

fydb_status fy_answer_retain(fy_call *call)
{
    const char *keep = call->request->keep;
    int64_t age_ns;
    if (strcmp(keep, "forever") == 0) {
        fydb_status status = fydb_retain(call->db, FYDB_FOREVER);
        if (status == FYDB_OK)
            fy_say(call, "from now on, history is kept forever");
        return status;
    }
    if (!fy_age_parse(fy_slice_of_string(keep), &age_ns))
        return FY_FAIL(FYDB_INVALID, "--keep takes forever, or an age in s, min, h, d, w, mo or y");
    loss lost = {.horizon = fy_when_now() - age_ns, .last_time = FYDB_LATEST};
    fydb_status status = fydb_commit_list(call->db, NULL, count_lost_commit, &lost);
    if (status == FYDB_OK)
        status = fydb_tag_list(call->db, count_kept_tag, &lost);
    if (status == FYDB_OK && call->request->yes)
        status = fydb_retain(call->db, age_ns);
    if (status != FYDB_OK)
        return status;
    fy_say(call,
           "%s the history before %.19sZ: %" PRIu64 " commit%s, which replaced or removed %" PRIu64
           " row%s",
           call->request->yes ? "released" : "would release", fy_time_format(lost.horizon).text,
           lost.commits, fy_plural(lost.commits), lost.versions, fy_plural(lost.versions));
    fy_say(call,
           "the present and %" PRIu64
           " older tag%s stay readable; later history goes once it is %s old",
           lost.tags, fy_plural(lost.tags), keep);
    return call->request->yes ? FYDB_OK : need_yes();
}
