/* Copying a snapshot into a directory that may hold an earlier one. Everything is written beside
 * the earlier backup's files, so replacing the manifest is the one step that changes the database.
 */
#include "base/timetext.h"
#include "engine/backup_mark.h"
#include "engine/files.h"
#include "engine/inventory.h"
#include "engine/recover.h"
#include "engine/snapshot.h"
#include "journal/copy.h"

typedef struct {
    fy_snapshot *source;
    fy_backup_point point; /* where the source stands */
    fy_backup_point fork;  /* where it stood, if it was a backup once */
    fy_layout layout;

    fy_dir dir;
    fy_lockfile lock;
    fy_inventory found;
    fy_backup_mark mark;
    fy_numbers listed; /* ids of segments */
    fy_journal_copy journals;
    uint64_t source_journal; /* of the last record copied; 0 before the first */
    bool switching;          /* the new manifest may be in place, so the new files must stay */
    fydb_backup_totals totals;
} backup;

/* The horizon is left out, since merely opening a database for writing may move it. */
static fydb_status digest_of(fy_snapshot *snapshot, uint64_t *digest)
{
    fy_checkpoint *state;
    FY_STORE(&snapshot->ledger.admin.horizon, FYDB_EARLIEST);
    fydb_status status = fy_checkpoint_create(&snapshot->ledger.admin, 0, 0, 0, &state);
    if (status == FYDB_OK)
        *digest = fy_checksum(fy_buffer_slice(&state->admin), (uint64_t)snapshot->ledger.time) | 1;
    fy_checkpoint_release(state);
    return status;
}

/* NULL if the directory has changed since the mark was written. */
static const fy_backup_point *find_point(const fy_backup_mark *mark, uint64_t digest)
{
    if (mark->before.digest == digest)
        return &mark->before;
    return mark->after.digest == digest ? &mark->after : NULL;
}

static fydb_status open_source(backup *job, fy_location dir)
{
    fydb_status status = fy_snapshot_open(dir.env, dir.path, &job->source);
    if (status != FYDB_OK)
        return status;
    fy_snapshot *source = job->source;
    status = fy_snapshot_check(source);
    for (size_t i = 0; status == FYDB_OK && i < source->runs.count; i++)
        status = fy_snapshot_add_run(source, &source->runs.items[i], &job->layout);
    /* The backup must not get a commit that a power cut could still take from the source. */
    if (status == FYDB_OK)
        status = fy_replay_sync(&source->replay);
    job->point.sequence = source->replay.sequence;
    if (status == FYDB_OK)
        status = digest_of(source, &job->point.digest);

    fy_backup_mark mark;
    if (status == FYDB_OK && (status = fy_backup_mark_read(&source->dir, &mark)) == FYDB_OK) {
        const fy_backup_point *unchanged = find_point(&mark, job->point.digest);
        job->fork = mark.before;
        if (unchanged != NULL)
            job->point = *unchanged;
        else
            job->point.lineage = fy_checksum((fydb_slice){&mark, sizeof mark}, 0);
    }
    return status == FYDB_NOT_FOUND ? FYDB_OK : status;
}

static bool leads_to(const fy_backup_point *from, const fy_backup_point *to)
{
    return from->digest == to->digest ||
           (from->lineage == to->lineage && from->sequence <= to->sequence);
}

/* Sets mark.before to where the earlier backup stands, if the source has all that it holds. */
static fydb_status judge_earlier(backup *job, fy_snapshot *earlier)
{
    const fy_snapshot *source = job->source;
    uint64_t digest = 0;
    fydb_status status = fy_snapshot_check_commits(earlier);
    if (status == FYDB_OK)
        status = digest_of(earlier, &digest);
    if (status != FYDB_OK) {
        fy_error_wrap("cannot tell what the earlier backup holds");
        return status;
    }
    if (earlier->manifest.database != source->manifest.database)
        return FY_FAIL(FYDB_INVALID, "%s holds another database", job->dir.path);
    const fy_backup_point *point = find_point(&job->mark, digest);
    if (point == NULL)
        return FY_FAIL(FYDB_INVALID,
                       "%s has been changed since it was backed up, and that would be lost",
                       job->dir.path);
    if (earlier->ledger.time > source->ledger.time ||
        !(leads_to(point, &job->point) || leads_to(point, &job->fork)))
        return FY_FAIL(FYDB_INVALID, "%s has commits, up to %s, that %s lacks and would be lost",
                       job->dir.path, fy_time_format(earlier->ledger.time).text, source->dir.path);
    job->mark.before = *point;
    return FYDB_OK;
}

static fydb_status judge_destination(backup *job)
{
    const fy_dir *dir = &job->dir;
    fy_inventory_free(&job->found);
    fydb_status status = fy_inventory_take(dir, &job->found);
    if (status == FYDB_OK)
        status = fy_backup_mark_read(dir, &job->mark);
    if (status == FYDB_NOT_FOUND && !fy_inventory_is_vacant(&job->found))
        return FY_FAIL(FYDB_INVALID, "%s is not empty, and is not a backup", dir->path);
    if (status == FYDB_OK && job->mark.database != job->source->manifest.database)
        return FY_FAIL(FYDB_INVALID, "%s is a backup of another database", dir->path);
    return status == FYDB_NOT_FOUND ? FYDB_OK : status;
}

static fydb_status open_destination(backup *job, fy_location destination)
{
    fydb_status status = fy_dir_open(destination.env, destination.path, true, &job->dir);
    /* Looking first leaves no lock file in a directory that is refused. */
    if (status == FYDB_OK)
        status = judge_destination(job);
    if (status == FYDB_OK)
        status = fy_lockfile_open_writer(&job->dir, &job->lock);
    if (status == FYDB_OK)
        status = judge_destination(job);
    if (status != FYDB_OK)
        return status;

    fy_file manifest;
    status = fy_file_open(&job->dir, FY_MANIFEST_NAME, FY_OPEN_READ, &manifest);
    fy_file_close(&manifest);
    if (status == FYDB_NOT_FOUND && job->mark.before.digest == 0)
        return FYDB_OK;
    fy_snapshot *earlier;
    status = fy_snapshot_open(destination.env, destination.path, &earlier);
    if (status == FYDB_OK)
        status = judge_earlier(job, earlier);
    fy_snapshot_close(earlier);
    return status;
}

/* An id is never used twice, and a file gets its name only once it is whole and synced. */
static fydb_status copy_segment(backup *job, const fy_segment *segment)
{
    fy_segment_label label = segment->label;
    fy_segment *copy = NULL;
    fydb_status status = FY_ARRAY_PUSH(&job->listed, label.id);
    if (status == FYDB_OK)
        status = fy_segment_open(&job->dir, segment->facts.database, label, &copy);
    fy_segment_release(copy);
    job->totals.kept_files += status == FYDB_OK;
    job->totals.kept_bytes += status == FYDB_OK ? label.bytes : 0;
    if (status != FYDB_CORRUPT)
        return status;

    if (fy_segment_check(segment, 0, segment->facts.checksums_start) == NULL)
        return FYDB_CORRUPT;
    job->totals.copied_files++;
    job->totals.copied_bytes += label.bytes;
    return fy_dir_replace(&job->dir, fy_segment_name(label.id).text,
                          (fydb_slice){segment->base, label.bytes});
}

static fydb_status copy_segments(backup *job)
{
    fydb_status status = FYDB_OK;
    for (size_t i = 0; i < job->source->runs.count; i++) {
        const fy_snapshot_run *run = &job->source->runs.items[i];
        for (size_t file = 0; status == FYDB_OK && file < run->listed.count; file++)
            status = copy_segment(job, run->files[file].segment);
    }
    fy_numbers_sort(&job->listed);
    return status;
}

static fydb_status copy_record(void *context, uint64_t number, const fy_record *record)
{
    backup *job = context;
    bool in_new_file = job->source_journal != 0 && number != job->source_journal;
    job->source_journal = number;
    return fy_journal_copy_add(&job->journals, record, in_new_file);
}

static fydb_status copy_journals(backup *job)
{
    const fy_numbers *found = &job->found.journals;
    uint64_t number = found->count > 0 ? found->items[found->count - 1] + 1 : FY_FIRST_JOURNAL;
    fydb_status status =
        fy_journal_copy_open(&job->journals, &job->dir, job->mark.database, number);
    if (status == FYDB_OK)
        status = fy_snapshot_replay(job->source, copy_record, job);
    if (status == FYDB_OK)
        status = fy_journal_copy_finish(&job->journals);
    job->totals.copied_files += job->journals.place.number - number + 1;
    job->totals.copied_bytes += job->journals.bytes;
    return status;
}

static fydb_status switch_manifest(backup *job)
{
    const fy_manifest *manifest = &job->source->manifest;
    /* What a writer of the earlier backup published would not hold for these journals. */
    fy_lockfile_publish(&job->lock, 0, 0, 0);
    fydb_status status = fy_file_sync(&job->lock.file);
    if (status != FYDB_OK)
        return status;
    fy_checkpoint checkpoint = {
        .next_journal = job->journals.first_number,
        .sequence = manifest->sequence,
        .time = manifest->time,
        .admin = {.data = (uint8_t *)manifest->admin.data, .size = manifest->admin.size}};
    job->switching = true;
    return fy_manifest_write(&job->dir, manifest->database, job->source->replay.sequence,
                             &checkpoint, &job->layout);
}

/* Erased keys leave the backup with these files. */
static fydb_status remove_replaced(backup *job)
{
    const fy_inventory *found = &job->found;
    fydb_status status = FYDB_OK;
    for (size_t i = 0; status == FYDB_OK && i < found->journals.count; i++) {
        status = fy_dir_remove(&job->dir, fy_journal_name(found->journals.items[i]).text);
        job->totals.removed_files++;
    }
    for (size_t i = 0; status == FYDB_OK && i < found->segments.count; i++) {
        if (fy_numbers_have(&job->listed, found->segments.items[i]))
            continue;
        status = fy_dir_remove(&job->dir, fy_segment_name(found->segments.items[i]).text);
        job->totals.removed_files++;
    }
    return status;
}

static fydb_status copy_snapshot(backup *job)
{
    job->mark.database = job->source->manifest.database;
    job->mark.after = job->point;
    fydb_status status = fy_backup_mark_write(&job->dir, &job->mark);
    if (status == FYDB_OK)
        status = copy_segments(job);
    if (status == FYDB_OK)
        status = copy_journals(job);
    if (status == FYDB_OK)
        status = switch_manifest(job);
    if (status == FYDB_OK)
        status = remove_replaced(job);
    job->mark.before = job->point;
    return status == FYDB_OK ? fy_backup_mark_write(&job->dir, &job->mark) : status;
}

fydb_status fy_backup(fy_location dir, fy_location destination, fydb_backup_totals *totals)
{
    backup job = {.totals.last_commit = FYDB_EARLIEST};
    fydb_status status = destination.path != NULL && *destination.path != '\0'
                             ? open_source(&job, dir)
                             : FY_FAIL(FYDB_INVALID, "the backup's directory has no name");
    if (status == FYDB_OK)
        status = open_destination(&job, destination);
    if (status == FYDB_OK) {
        job.totals.last_commit = job.source->ledger.time;
        status = copy_snapshot(&job);
    }
    /* After a failure the segments that were copied stay, for the next attempt. */
    fy_journal_copy_close(&job.journals, job.switching);
    fy_free(job.listed.items);
    fy_inventory_free(&job.found);
    fy_lockfile_close(&job.lock);
    fy_dir_close(&job.dir);
    fy_layout_free(&job.layout);
    fy_snapshot_close(job.source);
    if (totals != NULL)
        *totals = job.totals;
    return status;
}

fydb_status fydb_backup(const char *dir, const char *destination, fydb_backup_totals *totals)
{
    const fy_env *env = fy_env_system(false);
    return fy_backup((fy_location){env, dir}, (fy_location){env, destination}, totals);
}
