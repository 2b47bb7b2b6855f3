/* put, get, delete and scan on plain indices; stats and compact. */
#include "base/timetext.h"
#include "datasets/update.h"
#include "session/call.h"
#include "sources/input.h"

#include <inttypes.h>

static fydb_status open_index(const fy_call *call, unsigned flags, bool writing, fydb_index **index)
{
    const char *name = fy_call_operand(call, 0);
    if (writing && fy_catalog_owns(name))
        return FY_FAIL(FYDB_INVALID, "the indices whose names start with fydb. hold the datasets");
    return fydb_index_open(call->db, name, flags, index);
}

static fydb_status no_value(const fy_call *call)
{
    return FY_FAIL(FYDB_NOT_FOUND, "%s has no key \"%.80s\"", fy_call_operand(call, 0),
                   fy_call_operand(call, 1));
}

/* A NULL value deletes. */
static fydb_status write_key(fy_call *call, const fydb_slice *value)
{
    fydb_slice key = fy_slice_of_string(fy_call_operand(call, 1)), old;
    fydb_write_options options;
    fydb_index *index;
    fy_update commit = {0};
    fydb_summary summary;
    fydb_status status = fy_call_write_options(call, &options);
    if (status == FYDB_OK)
        status = open_index(call, value != NULL ? FYDB_CREATE : 0, true, &index);
    if (status == FYDB_OK)
        status = fy_update_begin(&commit, call->db, &options);
    if (status == FYDB_OK && value == NULL &&
        !fy_found(fydb_txn_get(commit.txn, index, key, &old), &status) && status == FYDB_OK)
        status = no_value(call);
    if (status == FYDB_OK)
        status = value != NULL ? fydb_txn_put(commit.txn, index, key, *value)
                               : fydb_txn_delete(commit.txn, index, key);
    commit.summary.changed_anything = true;
    status = fy_update_end(&commit, status, &summary);
    if (status == FYDB_OK)
        fy_say(call, "committed at %s", fy_time_format(summary.time).text);
    return status;
}

fydb_status fy_answer_put(fy_call *call)
{
    fydb_slice value = fy_slice_of_string(fy_call_operand(call, 2));
    if (value.data != NULL)
        return write_key(call, &value);
    fy_input input;
    fydb_status status = fy_input_open(&input, "-", NULL);
    if (status == FYDB_OK)
        status = write_key(call, &input.whole);
    fy_input_close(&input);
    return status;
}

fydb_status fy_answer_delete(fy_call *call)
{
    return write_key(call, NULL);
}

static fydb_status open_view(const fy_call *call, fydb_view **view, fydb_index **index)
{
    fydb_time time;
    *view = NULL;
    fydb_status status = fy_call_time(call, call->request->as_of, &time);
    if (status == FYDB_OK)
        status = open_index(call, 0, false, index);
    return status != FYDB_OK ? status : fydb_view_open(call->db, time, view);
}

static fydb_status send_pair(fy_call *call, fydb_slice key, fydb_slice value)
{
    fy_add_bytes(call, key);
    fy_add_bytes(call, value);
    return fy_send_row(call);
}

static fydb_status send_value(fy_call *call, fydb_slice key, fydb_slice value)
{
    if (call->request->as_row) {
        fydb_status status = fy_send_names(call, "key value");
        return fy_send_end(call, status != FYDB_OK ? status : send_pair(call, key, value));
    }
    fydb_status status = call->sink->bytes(call->sink, value, true);
    if (status != FYDB_OK || call->request->raw)
        return status;
    return call->sink->bytes(call->sink, fy_slice_of_string("\n"), false);
}

fydb_status fy_answer_get(fy_call *call)
{
    fydb_view *view;
    fydb_index *index;
    fydb_slice key = fy_slice_of_string(fy_call_operand(call, 1)), value;
    fydb_status status = open_view(call, &view, &index);
    if (status == FYDB_OK && fy_found(fydb_get(view, index, key, &value), &status))
        status = send_value(call, key, value);
    else if (status == FYDB_OK)
        status = no_value(call);
    fydb_view_close(view);
    return status;
}

fydb_status fy_answer_scan(fy_call *call)
{
    fydb_view *view;
    fydb_index *index;
    fydb_cursor *cursor = NULL;
    uint64_t limit = UINT64_MAX;
    fydb_slice prefix = fy_slice_of_string(call->request->prefix);
    fydb_slice start = fy_slice_of_string(fy_call_operand(call, 1)), key, value;
    fydb_status status = open_view(call, &view, &index);
    if (status == FYDB_OK)
        status = fy_parse_count("--limit", call->request->limit, &limit);
    if (status == FYDB_OK)
        status = fydb_cursor_open(view, index, &cursor);
    if (status == FYDB_OK)
        status = fydb_cursor_seek(cursor, fy_slice_compare(start, prefix) > 0 ? start : prefix);
    if (status == FYDB_OK)
        status = fy_send_names(call, "key value");
    while (status == FYDB_OK && limit-- > 0 &&
           fy_more(fydb_cursor_next(cursor, &key, &value), &status) &&
           fy_slice_starts_with(key, prefix))
        status = send_pair(call, key, value);
    fydb_cursor_close(cursor);
    fydb_view_close(view);
    return fy_send_end(call, status);
}

static fydb_status send_times(fy_call *call, const fydb_stats *stats)
{
    char age[32] = "forever";
    if (stats->retention_ns != FYDB_FOREVER)
        snprintf(age, sizeof age, "%" PRId64 "s", stats->retention_ns / FY_SECOND_NS);
    fy_time_text last = fy_time_format(stats->last_commit);
    fy_time_text oldest = fy_time_format(stats->oldest_readable);
    const char *const texts[][2] = {
        {"last_commit", stats->last_commit != FYDB_EARLIEST ? last.text : NULL},
        {"released_before", stats->oldest_readable != FYDB_EARLIEST ? oldest.text : NULL},
        {"retention", age}};
    fydb_status status = FYDB_OK;
    for (size_t i = 0; status == FYDB_OK && i < FY_COUNT(texts); i++) {
        fy_add_text(call, texts[i][0]);
        fy_add_text(call, texts[i][1]);
        status = fy_send_row(call);
    }
    return status;
}

fydb_status fy_answer_stats(fy_call *call)
{
    fydb_stats stats;
    fydb_status status = fydb_get_stats(call->db, &stats);
    if (status != FYDB_OK)
        return status;
    const struct {
        const char *name;
        uint64_t count;
    } counts[] = {{"indices", stats.indices},
                  {"journal_versions", stats.journal_versions},
                  {"journal_bytes", stats.journal_bytes},
                  {"current_runs", stats.current_runs},
                  {"current_files", stats.current_files},
                  {"current_versions", stats.current_versions},
                  {"current_bytes", stats.current_bytes},
                  {"history_runs", stats.history_runs},
                  {"history_files", stats.history_files},
                  {"history_versions", stats.history_versions},
                  {"history_bytes", stats.history_bytes}};
    status = fy_send_names(call, "name value");
    if (status == FYDB_OK)
        status = send_times(call, &stats);
    for (size_t i = 0; status == FYDB_OK && i < FY_COUNT(counts); i++) {
        fy_add_text(call, counts[i].name);
        fy_add_count(call, counts[i].count);
        status = fy_send_row(call);
    }
    return fy_send_end(call, status);
}

fydb_status fy_answer_compact(fy_call *call)
{
    fydb_stats stats;
    fydb_status status = fydb_compact(call->db);
    if (status == FYDB_OK)
        status = fydb_get_stats(call->db, &stats);
    if (status == FYDB_OK)
        fy_say(call, "the present takes %" PRIu64 " bytes, and the past %" PRIu64,
               stats.current_bytes, stats.history_bytes);
    return status;
}
