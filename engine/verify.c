/* Checking a directory: each file by itself, and then the files against each other. */
#include "engine/backup_mark.h"
#include "engine/files.h"
#include "engine/snapshot.h"
#include "journal/scavenge.h"
#include "segments/audit.h"

#include <inttypes.h>

typedef struct {
    fy_snapshot *snapshot;
    void (*report)(void *context, const fydb_damage *damage);
    void *context;
    fydb_verify_totals totals;
    FY_ARRAY(fy_file_name) damaged;
    fy_error first;
    fy_ledger ledger;  /* of what is left of damaged journals */
    fy_layout layout;  /* the runs of sound files */
    bool lost_records; /* so later ones may name indices that the ledger lacks */
} inspection;

/* Reports the message if status is FYDB_CORRUPT, and then gives FYDB_OK. */
static fydb_status note(inspection *check, const char *file, fydb_status status)
{
    if (status != FYDB_CORRUPT)
        return status;
    fy_error error;
    fy_error_save(&error, status);
    if (check->damaged.count == 0)
        check->first = error;
    if (check->report != NULL)
        check->report(check->context, &(fydb_damage){file, error.message});
    for (size_t i = check->damaged.count; i-- > 0;)
        if (strcmp(check->damaged.items[i].text, file) == 0)
            return FYDB_OK;
    fy_file_name name = {{0}};
    memcpy(name.text, file, strlen(file));
    return FY_ARRAY_PUSH(&check->damaged, name);
}

static fydb_status note_segment(inspection *check, const fy_segment *segment, fydb_status status)
{
    return note(check, fy_segment_name(segment->label.id).text, status);
}

static fydb_status note_journal(void *context, uint64_t number)
{
    return note(context, fy_journal_name(number).text, FYDB_CORRUPT);
}

static fydb_status note_gap(void *context, uint64_t records)
{
    ((inspection *)context)->lost_records = true;
    return FYDB_OK;
}

static fydb_status check_record(void *context, uint64_t number, const fy_record *record)
{
    inspection *check = context;
    fydb_status status = fy_ledger_apply(&check->ledger, number, record);
    return status == FYDB_CORRUPT && check->lost_records ? FYDB_OK : status;
}

static fydb_status check_journals(inspection *check)
{
    const fy_snapshot *snapshot = check->snapshot;
    check->totals.files += snapshot->replay.files.count;
    for (size_t i = 0; i < snapshot->replay.files.count; i++)
        check->totals.bytes += snapshot->replay.files.items[i].size;
    check->totals.versions += snapshot->ledger.versions;
    if (snapshot->journal_error.status == FYDB_OK)
        return FYDB_OK;

    size_t damaged = check->damaged.count;
    fydb_status status = fy_ledger_open(&check->ledger, snapshot);
    if (status == FYDB_OK)
        status =
            fy_scavenge(&snapshot->replay, &(fy_scavenger){note_journal, note_gap, check_record,
                                                           check, snapshot->manifest.first_journal,
                                                           snapshot->manifest.sequence});
    fy_admin_free(&check->ledger.admin);
    /* Every record was found, and yet the journals do not form one chain. */
    if (status == FYDB_OK && check->damaged.count == damaged)
        status = note(check, fy_journal_name(snapshot->replay.end.number).text,
                      fy_error_raise(&snapshot->journal_error));
    return status;
}

/* Reports each stretch of damaged pages. */
static fydb_status check_pages(inspection *check, const fy_segment *segment, bool *sound)
{
    size_t end = segment->facts.checksums_start;
    fydb_status status = FYDB_OK;
    *sound = true;
    for (size_t start = 0; status == FYDB_OK && start < end; start += FY_PAGE_BYTES) {
        size_t after = start;
        while (after < end && fy_segment_check(segment, after, 1) == NULL)
            after += FY_PAGE_BYTES;
        if (after == start)
            continue;
        size_t pages = (after - start) / FY_PAGE_BYTES;
        fy_error_set("%s/%s is damaged at offset %zu: %zu %s", segment->dir->path,
                     fy_segment_name(segment->label.id).text, start, pages,
                     pages == 1 ? "page fails its checksum" : "pages fail their checksums");
        status = note_segment(check, segment, FYDB_CORRUPT);
        *sound = false;
        start = after;
    }
    return status;
}

/* before is the last sound file of the run. */
static fydb_status check_place(const fy_listed_run *run, const fy_segment *before,
                               const fy_segment *segment)
{
    int order = before != NULL ? fy_slice_compare(before->last_key, segment->first_key) : -1;
    if (order > 0 || (order == 0 && !run->of_history))
        return FY_FAIL_SEGMENT(segment, 0, "its keys overlap those of the file before it");
    return FYDB_OK;
}

static fydb_status check_file(inspection *check, const fy_listed_run *run, const fy_segment *before,
                              const fy_snapshot_file *file, bool *sound)
{
    *sound = false;
    if (file->segment == NULL)
        return note(check, file->name.text, FY_FAIL(FYDB_CORRUPT, "%s", file->problem));
    check->totals.files++;
    check->totals.bytes += file->segment->label.bytes;
    fydb_status status = check_pages(check, file->segment, sound);
    if (status != FYDB_OK || !*sound)
        return status;
    status = fy_segment_audit(file->segment, fy_snapshot_rule(check->snapshot, run->of_history));
    if (status == FYDB_OK)
        status = check_place(run, before, file->segment);
    *sound = status == FYDB_OK;
    return note(check, file->name.text, status);
}

/* Checks the files, and adds the sound ones to the layout. */
static fydb_status check_run(inspection *check, const fy_snapshot_run *run)
{
    fy_snapshot_run sound = {run->listed, fy_alloc(run->listed.count * sizeof *run->files)};
    sound.listed.count = 0;
    const fy_segment *before = NULL;
    fydb_status status = sound.files != NULL ? FYDB_OK : FYDB_NO_MEMORY;
    for (size_t i = 0; status == FYDB_OK && i < run->listed.count; i++) {
        bool is_sound;
        status = check_file(check, &run->listed, before, &run->files[i], &is_sound);
        if (is_sound) {
            sound.files[sound.listed.count++] = run->files[i];
            before = run->files[i].segment;
        } else if (i == 0) {
            sound.listed.start = (fy_key_place){0};
        }
    }
    if (status == FYDB_OK && sound.listed.count > 0)
        status = note(check, sound.files[0].name.text,
                      fy_snapshot_add_run(check->snapshot, &sound, &check->layout));
    fy_free(sound.files);
    return status;
}

/* What the newer versions of a key say about the next one. */
typedef struct {
    fy_buffer key;
    fydb_time time;
    size_t current_sources; /* those up to the last one that had the key; 0 if none did */
} key_trail;

/* NULL if the first entry is as reads rely on it to be. */
static const char *find_fault(const inspection *check, const fy_fusion *fusion, bool same_key,
                              const key_trail *trail)
{
    const fy_entry *entry = fy_fusion_first(fusion);
    size_t source = (size_t)(fusion->order[0] - fusion->sources);
    bool is_current = source < check->layout.current.count;
    if (same_key && entry->time >= trail->time)
        return "a version is stored twice, or out of order";
    /* A damaged file may have held the key's newest version. */
    bool after_history = trail->current_sources == 0 && check->damaged.count == 0;
    if (same_key && is_current && (source < trail->current_sources || after_history))
        return "a version is older than one that reads would look for after it";
    return NULL;
}

static size_t offset_in(const fy_run_source *from)
{
    return fy_load32(from->segment->base + from->segment->facts.offsets_start +
                     (size_t)from->record * sizeof(uint32_t));
}

/* Reads all runs as one, and reports the first fault of each file. */
static fydb_status check_versions(inspection *check, fy_fusion *fusion)
{
    const fy_layout *layout = &check->layout;
    fy_fusion_add_runs(fusion, layout->current.items, layout->current.count, false);
    fy_fusion_add_runs(fusion, layout->history.items, layout->history.count, false);
    key_trail trail = {0};
    fydb_status status = fy_fusion_seek(fusion, (fydb_slice){"", 0});
    for (const fy_entry *entry; status == FYDB_OK && (entry = fy_fusion_first(fusion)) != NULL;) {
        fy_source *source = fusion->order[0];
        bool same_key = fy_slice_equal(entry->key, fy_buffer_slice(&trail.key));
        const char *fault = find_fault(check, fusion, same_key, &trail);
        if (fault != NULL) {
            const fy_segment *segment = source->of_run.segment;
            status = note_segment(check, segment,
                                  FY_FAIL_SEGMENT(segment, offset_in(&source->of_run), fault));
            if (status == FYDB_OK)
                status = fy_fusion_reorder(fusion, 0, fy_run_source_pass_file(source));
            continue;
        }
        check->totals.versions++;
        trail.time = entry->time;
        if (!same_key) {
            trail.current_sources = 0;
            status = fy_buffer_set(&trail.key, entry->key);
        }
        if (entry->until == FYDB_LATEST)
            trail.current_sources = (size_t)(source - fusion->sources) + 1;
        if (status == FYDB_OK)
            status = fy_fusion_step(fusion, 0);
    }
    fy_buffer_free(&trail.key);
    return status;
}

static fydb_status check_segments(inspection *check)
{
    const fy_snapshot *snapshot = check->snapshot;
    fy_fusion fusion = {.scan = {.upper = FY_KEYS_END,
                                 .all_versions = true,
                                 .from = FYDB_EARLIEST,
                                 .at = FYDB_LATEST,
                                 .now = FYDB_LATEST,
                                 .cache = snapshot->cache}};
    fydb_status status = fy_fusion_open(&fusion, snapshot->runs.count);
    for (size_t i = 0; status == FYDB_OK && i < snapshot->runs.count; i++)
        status = check_run(check, &snapshot->runs.items[i]);
    if (status == FYDB_OK)
        status = check_versions(check, &fusion);
    fy_fusion_close(&fusion);
    fy_layout_free(&check->layout);
    return status;
}

static fydb_status check_directory(inspection *check)
{
    const fy_snapshot *snapshot = check->snapshot;
    check->totals = (fydb_verify_totals){
        .last_commit = snapshot->ledger.time, .files = 1, .bytes = snapshot->manifest_bytes.size};
    fydb_status status = FYDB_OK;
    if (snapshot->manifest_error.status != FYDB_OK)
        status = note(check, FY_MANIFEST_NAME, fy_error_raise(&snapshot->manifest_error));
    if (status != FYDB_OK || !snapshot->has_manifest)
        return status;
    status = check_journals(check);
    if (status == FYDB_OK)
        status = check_segments(check);
    fy_backup_mark mark;
    if (status == FYDB_OK)
        status = note(check, FY_BACKUP_MARK_NAME, fy_backup_mark_read(&snapshot->dir, &mark));
    return status == FYDB_NOT_FOUND ? FYDB_OK : status;
}

fydb_status fy_verify(fy_location dir, void (*report)(void *, const fydb_damage *), void *context,
                      fydb_verify_totals *totals)
{
    inspection check = {.report = report, .context = context, .totals.last_commit = FYDB_EARLIEST};
    fydb_status status = fy_snapshot_open(dir.env, dir.path, &check.snapshot);
    if (status == FYDB_OK)
        status = check_directory(&check);
    fy_snapshot_close(check.snapshot);
    fy_free(check.damaged.items);
    check.totals.damaged_files = check.damaged.count;
    if (totals != NULL)
        *totals = check.totals;
    if (status != FYDB_OK || check.damaged.count == 0)
        return status;
    status = fy_error_raise(&check.first);
    if (check.damaged.count > 1)
        fy_error_wrap("%" PRIu64 " files are damaged; the first", check.totals.damaged_files);
    return status;
}

fydb_status fydb_verify(const char *dir, void (*report)(void *, const fydb_damage *), void *context,
                        fydb_verify_totals *totals)
{
    return fy_verify((fy_location){fy_env_system(false), dir}, report, context, totals);
}
