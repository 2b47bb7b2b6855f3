/* Making a new database of what is readable. Only the files that the manifest lists are read, and
 * from where it says that they start, since any other may still hold an erased key.
 */
#include "engine/salvage.h"

#include "base/timetext.h"
#include "engine/inventory.h"
#include "engine/recover.h"
#include "engine/stepped.h"

#include <inttypes.h>
#include <stdio.h>

#define SEGMENT_BYTES (128 * FY_MIB)

static void describe(const fydb_loss *loss, char *text, size_t size)
{
    if (loss->kind == FYDB_LOST_VERSIONS)
        snprintf(text, size, "versions in index '%s' may be lost", loss->index);
    else if (loss->kind == FYDB_LOST_NOTES)
        snprintf(text, size, "notes may be lost");
    else if (loss->kind == FYDB_LOST_RECORDS)
        snprintf(text, size, "%" PRIu64 " journal %s lost", loss->records,
                 loss->records == 1 ? "record is" : "records are");
    else
        snprintf(text, size, "the name of the index now called '%s' is lost", loss->index);
}

void fy_salvage_report(fy_salvage_job *job, fydb_loss loss)
{
    job->totals.losses++;
    if (job->report == NULL)
        return;
    char what[2 * FYDB_MAX_NAME_BYTES];
    char message[2 * FY_ERROR_BYTES];
    describe(&loss, what, sizeof what);
    snprintf(message, sizeof message, "%s, from %s to %s: %s", what,
             loss.from != FYDB_EARLIEST ? fy_time_format(loss.from).text : "the beginning",
             loss.to != FYDB_LATEST ? fy_time_format(loss.to).text : "the end", loss.message);
    loss.message = message;
    job->report(job->context, &loss);
}

static fydb_status check_vacant(const fy_dir *dir)
{
    fy_inventory inventory;
    fydb_status status = fy_inventory_take(dir, &inventory);
    if (status == FYDB_OK && !fy_inventory_is_vacant(&inventory))
        status = FY_FAIL(FYDB_INVALID, "%s is not empty", dir->path);
    fy_inventory_free(&inventory);
    return status;
}

static fydb_status open_destination(fy_salvage_job *job, fy_location destination, fy_lockfile *lock)
{
    fydb_status status = fy_dir_open(destination.env, destination.path, true, &job->dir);
    /* Looking first leaves no lock file in a directory that is refused. */
    if (status == FYDB_OK)
        status = check_vacant(&job->dir);
    if (status == FYDB_OK)
        status = fy_lockfile_open_writer(&job->dir, lock);
    if (status == FYDB_OK)
        status = check_vacant(&job->dir);
    /* Its past differs from the source's, so it must not pass for the same database. */
    job->site = (fy_build_site){.dir = &job->dir,
                                .database = destination.env->random(destination.env),
                                .file_bytes = SEGMENT_BYTES,
                                .bytes_written = &job->bytes_written};
    return status;
}

static fydb_status add_run(fy_salvage_job *job, const fy_segment_list *files, fy_run_list *runs)
{
    if (files->count == 0)
        return FYDB_OK;
    fydb_status status = FY_ARRAY_RESERVE(runs, 1);
    if (status == FYDB_OK)
        status = fy_run_create(0, files->items, files->count, (fy_key_place){0}, job->source->cache,
                               runs->items);
    runs->count = status == FYDB_OK;
    return status;
}

static fydb_status build(fy_salvage_job *job)
{
    const fy_manifest *manifest = &job->source->manifest;
    fy_layout layout = {0};
    job->sequence = manifest->sequence;
    fydb_status status = fy_ledger_open(&job->ledger, job->source);
    if (status == FYDB_OK)
        status = fy_checkpoint_create(&job->ledger.admin, FY_FIRST_JOURNAL, manifest->sequence,
                                      manifest->time, &job->checkpoint);
    if (status == FYDB_OK)
        status = fy_salvage_segments(job);
    if (status == FYDB_OK)
        status = fy_salvage_journals(job);
    if (status == FYDB_OK)
        status = add_run(job, &job->rewrite.present.files, &layout.current);
    if (status == FYDB_OK)
        status = add_run(job, &job->rewrite.past.files, &layout.history);
    bool keep = status == FYDB_OK;
    if (status == FYDB_OK)
        status = fy_manifest_write(&job->dir, job->site.database, job->sequence, job->checkpoint,
                                   &layout);
    keep = keep && (status == FYDB_OK || status == FYDB_IO);
    job->totals.last_commit = job->ledger.time;
    job->totals.versions += job->ledger.versions;
    fy_layout_free(&layout);
    fy_journal_copy_close(&job->journals, keep);
    fy_rewrite_close(&job->rewrite, keep);
    fy_checkpoint_release(job->checkpoint);
    fy_admin_free(&job->ledger.admin);
    return status;
}

static fydb_status finish_erasures(fy_location destination)
{
    fydb *db;
    fydb_status status = fy_db_open(destination.env, destination.path,
                                    &(fydb_options){.flags = FYDB_EXISTING}, FY_STEPPED, &db);
    if (status == FYDB_OK)
        status = fydb_compact(db);
    fy_error error;
    fy_error_save(&error, status);
    status = fydb_close(db);
    return error.status == FYDB_OK ? status : fy_error_raise(&error);
}

fydb_status fy_salvage(fy_location dir, fy_location destination,
                       void (*report)(void *, const fydb_loss *), void *context,
                       fydb_salvage_totals *totals)
{
    fy_salvage_job job = {
        .report = report, .context = context, .totals.last_commit = FYDB_EARLIEST};
    fy_lockfile lock = {0};
    fydb_status status = destination.path != NULL && *destination.path != '\0'
                             ? fy_snapshot_open(dir.env, dir.path, &job.source)
                             : FY_FAIL(FYDB_INVALID, "the new database's directory has no name");
    if (status == FYDB_OK && !job.source->has_manifest) {
        status = fy_error_raise(&job.source->manifest_error);
        fy_error_wrap("nothing can be salvaged without the manifest");
    }
    if (status == FYDB_OK)
        status = open_destination(&job, destination, &lock);
    if (status == FYDB_OK)
        status = build(&job);
    fy_lockfile_close(&lock);
    fy_dir_close(&job.dir);
    fy_snapshot_close(job.source);
    if (totals != NULL)
        *totals = job.totals;
    return status == FYDB_OK && job.has_erasures ? finish_erasures(destination) : status;
}

fydb_status fydb_salvage(const char *dir, const char *destination,
                         void (*report)(void *, const fydb_loss *), void *context,
                         fydb_salvage_totals *totals)
{
    const fy_env *env = fy_env_system(false);
    return fy_salvage((fy_location){env, dir}, (fy_location){env, destination}, report, context,
                      totals);
}
