/* verify, backup and salvage, which work on a directory without opening it. */
#include "base/timetext.h"
#include "session/call.h"

#include <fydb_files.h>
#include <inttypes.h>

static void say_last_commit(fy_call *call, const char *directory, fydb_time time)
{
    if (time != FYDB_EARLIEST)
        fy_say(call, "the last commit in %s is of %s", directory, fy_time_format(time).text);
}

static void say_damage(void *context, const fydb_damage *damage)
{
    fy_say(context, "%s", damage->message);
}

fydb_status fy_answer_verify(fy_call *call)
{
    fydb_verify_totals totals;
    fydb_status status = fydb_verify(call->directory, say_damage, call, &totals);
    if (status != FYDB_OK)
        return status;
    fy_say(call,
           "found no damage in %" PRIu64 " file%s, with %" PRIu64 " bytes and %" PRIu64
           " version%s",
           totals.files, fy_plural(totals.files), totals.bytes, totals.versions,
           fy_plural(totals.versions));
    say_last_commit(call, call->directory, totals.last_commit);
    return FYDB_OK;
}

fydb_status fy_answer_backup(fy_call *call)
{
    fydb_backup_totals totals;
    fydb_status status = fydb_backup(call->directory, fy_call_operand(call, 0), &totals);
    if (status != FYDB_OK)
        return status;
    fy_say(call,
           "copied %" PRIu64 " file%s of %" PRIu64 " bytes, kept %" PRIu64 " and removed %" PRIu64,
           totals.copied_files, fy_plural(totals.copied_files), totals.copied_bytes,
           totals.kept_files, totals.removed_files);
    say_last_commit(call, fy_call_operand(call, 0), totals.last_commit);
    return FYDB_OK;
}

static void add_bound(fy_call *call, const fydb_loss *loss, fydb_slice key)
{
    if (loss->kind == FYDB_LOST_VERSIONS && key.data != NULL)
        fy_add_bytes(call, key);
    else
        fy_add_text(call, NULL);
}

/* Salvaging goes on even if the list of losses cannot be printed. */
static void send_loss(void *context, const fydb_loss *loss)
{
    fy_call *call = context;
    if (call->names.count == 0)
        call->row_status = fy_send_names(call, "loss first_key last_key");
    fy_add_text(call, loss->message);
    add_bound(call, loss, loss->first_key);
    add_bound(call, loss, loss->last_key);
    call->row_status = fy_send_row(call);
}

fydb_status fy_answer_salvage(fy_call *call)
{
    const char *destination = fy_call_operand(call, 0);
    fydb_salvage_totals totals;
    fydb_status status = fydb_salvage(call->directory, destination, send_loss, call, &totals);
    if (status == FYDB_OK && call->names.count > 0)
        status = fy_send_end(call, call->row_status);
    if (status != FYDB_OK)
        return status;
    fy_say(call, "salvaged %" PRIu64 " version%s", totals.versions, fy_plural(totals.versions));
    say_last_commit(call, destination, totals.last_commit);
    if (totals.losses > 0)
        return FY_FAIL(FYDB_CORRUPT,
                       "%s opens, but lacks what is listed as lost; if a dataset with secondary "
                       "indexes lost rows, delete those indexes and add them again",
                       destination);
    return FYDB_OK;
}
