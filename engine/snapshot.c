#include "engine/snapshot.h"

#include "engine/inventory.h"
#include "engine/recover.h"

/* Blocks are read once each, so the cache only lends its decompressors. */
#define CACHE_BYTES FY_MIB

/* Whether a stored key and value are a note, or belong to one of so many indices. */
static bool is_known(fydb_slice key, fy_kind kind, fydb_slice value, size_t indices)
{
    uint32_t id = fy_key_index_id(key);
    if (id == 0) {
        fydb_note note;
        return fy_slice_equal(key, FY_NOTES_KEY) && kind == FY_VALUE &&
               fy_note_of(&(fy_entry){.value = value}, &note) == FYDB_OK;
    }
    fy_prefix prefix = fy_prefix_of(id);
    return id <= indices && fy_slice_starts_with(key, fy_prefix_slice(&prefix));
}

static const char *find_fault(const fy_snapshot *snapshot, const fy_entry *entry)
{
    if (!is_known(entry->key, entry->kind, entry->value, snapshot->listed_indices))
        return "a version belongs to no index, or is a malformed note";
    return entry->time > snapshot->manifest.time
               ? "a version is later than the manifest's last commit"
               : NULL;
}

static const char *find_current_fault(const void *snapshot, const fy_entry *entry)
{
    return entry->until != FYDB_LATEST ? "a current version has an end"
                                       : find_fault(snapshot, entry);
}

static const char *find_past_fault(const void *snapshot, const fy_entry *entry)
{
    return entry->until == FYDB_LATEST ? "a past version has no end" : find_fault(snapshot, entry);
}

fy_version_rule fy_snapshot_rule(const fy_snapshot *snapshot, bool of_history)
{
    return (fy_version_rule){of_history ? find_past_fault : find_current_fault, snapshot};
}

fydb_status fy_ledger_open(fy_ledger *ledger, const fy_snapshot *snapshot)
{
    *ledger = (fy_ledger){.time = snapshot->manifest.time};
    fy_admin_init(&ledger->admin, NULL);
    fydb_status status = fy_admin_load(&ledger->admin, snapshot->manifest.admin, ledger->time);
    if (status == FYDB_CORRUPT)
        return FY_FAIL_DAMAGED(&snapshot->dir, FY_MANIFEST_NAME, 0, "its settings are malformed");
    return status;
}

fydb_status fy_ledger_apply(void *context, uint64_t number, const fy_record *record)
{
    fy_ledger *ledger = context;
    fy_tree_load load;
    bool has_admin_ops;
    if (!fy_record_is_sound(record, ledger->time, &load, &has_admin_ops))
        return FYDB_CORRUPT;
    for (fy_reader reader = fy_reader_of(record->body); fy_reader_left(&reader) > 0;) {
        fy_op op = fy_op_read(&reader);
        if (fy_op_is_version(&op) &&
            !is_known(op.key, op.code, op.value, ledger->admin.indices.count))
            return FYDB_CORRUPT;
    }
    fydb_status status =
        has_admin_ops ? fy_admin_load(&ledger->admin, record->body, record->time) : FYDB_OK;
    if (status == FYDB_OK) {
        ledger->time = FY_MAX(ledger->time, record->time);
        ledger->versions += load.entries;
    }
    return status;
}

static fydb_status open_run(void *context, const fy_listed_run *listed)
{
    fy_snapshot *snapshot = context;
    if (FY_ARRAY_RESERVE(&snapshot->runs, 1) != FYDB_OK)
        return FYDB_NO_MEMORY;
    fy_snapshot_file *files = fy_alloc_zeroed(listed->count, sizeof *files);
    if (files == NULL)
        return FYDB_NO_MEMORY;
    snapshot->runs.items[snapshot->runs.count++] = (fy_snapshot_run){*listed, files};
    fydb_status status = FYDB_OK;
    for (size_t i = 0; status == FYDB_OK && i < listed->count; i++) {
        files[i].name = fy_segment_name(fy_listed_label(listed, i).id);
        status = fy_manifest_open_file(&snapshot->dir, snapshot->manifest.database, listed, i,
                                       &files[i].segment);
        if (status == FYDB_CORRUPT) {
            files[i].problem = fy_copy_string(fydb_error_message(), strlen(fydb_error_message()));
            status = files[i].problem != NULL ? FYDB_OK : FYDB_NO_MEMORY;
        }
    }
    return status;
}

static fydb_status note_damage(fy_error *error, fydb_status status)
{
    if (status == FYDB_CORRUPT)
        fy_error_save(error, status);
    return status == FYDB_CORRUPT ? FYDB_OK : status;
}

/* Without its first journal the database does not open, but the later ones may be worth reading. */
static fydb_status open_journals(fy_snapshot *snapshot)
{
    fy_replay *replay = &snapshot->replay;
    fydb_status status = note_damage(&snapshot->journal_error, fy_replay_open(replay));
    if (status != FYDB_OK || replay->files.count > 0)
        return status;
    fy_inventory inventory;
    status = fy_inventory_take(&snapshot->dir, &inventory);
    for (size_t i = 0;
         status == FYDB_OK && replay->files.count == 0 && i < inventory.journals.count; i++) {
        replay->first_number = inventory.journals.items[i];
        if (replay->first_number > snapshot->manifest.first_journal)
            status = note_damage(&snapshot->journal_error, fy_replay_open(replay));
    }
    fy_inventory_free(&inventory);
    return status;
}

/* FYDB_CORRUPT only if the manifest is of no use. */
static fydb_status load(fy_snapshot *snapshot, bool served)
{
    const fy_manifest *manifest = &snapshot->manifest;
    uint64_t written = 0;
    uint64_t durable = 0;
    fydb_status status = fy_lockfile_read(&snapshot->lock, manifest->database, &written, &durable);
    snapshot->replay = (fy_replay){.dir = &snapshot->dir,
                                   .database = manifest->database,
                                   .first_number = manifest->first_journal,
                                   .sequence = manifest->sequence,
                                   .attested = FY_MAX(manifest->attested, durable),
                                   .limit = served ? written : UINT64_MAX,
                                   .mode = FY_OPEN_READ,
                                   .apply = fy_ledger_apply,
                                   .context = &snapshot->ledger};
    if (status == FYDB_OK)
        status = open_journals(snapshot);
    if (status == FYDB_OK && manifest->runs.size > 0)
        status = fy_manifest_visit_runs(&snapshot->dir, manifest, open_run, snapshot);
    if (status == FYDB_OK)
        status = fy_ledger_open(&snapshot->ledger, snapshot);
    snapshot->end_is_unknown = manifest->runs.size == 0 && durable == 0;
    snapshot->listed_indices = snapshot->ledger.admin.indices.count;
    snapshot->has_manifest = status == FYDB_OK;
    if (status == FYDB_OK && snapshot->journal_error.status == FYDB_OK)
        status = note_damage(&snapshot->journal_error, fy_replay_run(&snapshot->replay));
    return status;
}

/* Until the first overflow, the manifest says nothing that the first journal does not. */
static fydb_status assume_first_manifest(fy_snapshot *snapshot)
{
    fy_inventory inventory;
    fy_file file = {0};
    fy_buffer header = {0};
    fydb_status status = fy_inventory_take(&snapshot->dir, &inventory);
    bool is_young =
        inventory.segments.count == 0 && fy_numbers_have(&inventory.journals, FY_FIRST_JOURNAL);
    if (status == FYDB_OK && is_young)
        status = fy_file_open(&snapshot->dir, fy_journal_name(FY_FIRST_JOURNAL).text, FY_OPEN_READ,
                              &file);
    if (status == FYDB_OK && is_young)
        status = fy_file_read(&file, 0, FY_JOURNAL_HEADER_BYTES, &header);
    snapshot->manifest = (fy_manifest){.first_journal = FY_FIRST_JOURNAL, .time = FYDB_EARLIEST};
    if (status == FYDB_OK &&
        !fy_journal_header_database(fy_buffer_slice(&header), &snapshot->manifest.database))
        status = fy_error_raise(&snapshot->manifest_error);
    fy_buffer_free(&header);
    fy_file_close(&file);
    fy_inventory_free(&inventory);
    return status;
}

static fydb_status decode_manifest(fy_snapshot *snapshot)
{
    const fy_dir *dir = &snapshot->dir;
    fydb_slice bytes = fy_buffer_slice(&snapshot->manifest_bytes);
    fy_error *error = &snapshot->manifest_error;
    if (error->status != FYDB_OK)
        return assume_first_manifest(snapshot);
    fydb_status status = note_damage(error, fy_manifest_decode(dir, bytes, &snapshot->manifest));
    if (status == FYDB_OK && error->status != FYDB_OK)
        status = fy_manifest_decode_either(dir, bytes, &snapshot->manifest);
    if (status != FYDB_CORRUPT)
        return status;
    fy_error_save(error, status);
    return assume_first_manifest(snapshot);
}

static fydb_status take(fy_snapshot *snapshot)
{
    const fy_dir *dir = &snapshot->dir;
    fy_error *error = &snapshot->manifest_error;
    fydb_status status = note_damage(error, fy_recover_manifest(dir, &snapshot->manifest_bytes));
    bool is_missing = error->status != FYDB_OK;
    if (status == FYDB_OK)
        status = fy_lockfile_open_reader(dir, &snapshot->lock);
    if (status != FYDB_OK)
        return status;
    bool served = fy_lockfile_is_served(&snapshot->lock);
    status = decode_manifest(snapshot);
    if (status == FYDB_OK)
        status = load(snapshot, served);
    status = note_damage(error, status);
    if (status != FYDB_OK || is_missing)
        return status;
    status = fy_recover_confirm(dir, &snapshot->lock, fy_buffer_slice(&snapshot->manifest_bytes),
                                served, fy_snapshot_check(snapshot));
    return status == FYDB_CORRUPT ? FYDB_OK : status;
}

fydb_status fy_snapshot_open(const fy_env *env, const char *dir, fy_snapshot **snapshot)
{
    *snapshot = NULL;
    if (dir == NULL || *dir == '\0')
        return FY_FAIL(FYDB_INVALID, "the database's directory has no name");
    fydb_status status = FYDB_CONFLICT;
    for (unsigned attempt = 0; status == FYDB_CONFLICT && attempt < FY_READER_ATTEMPTS; attempt++) {
        fy_snapshot *taken = fy_alloc_zeroed(1, sizeof *taken);
        if (taken == NULL)
            return FYDB_NO_MEMORY;
        fy_admin_init(&taken->ledger.admin, NULL);
        taken->ledger.time = FYDB_EARLIEST;
        taken->cache = fy_cache_create(CACHE_BYTES);
        status = taken->cache != NULL ? fy_dir_open(env, dir, false, &taken->dir) : FYDB_NO_MEMORY;
        if (status == FYDB_OK)
            status = take(taken);
        if (status == FYDB_OK)
            *snapshot = taken;
        else
            fy_snapshot_close(taken);
    }
    return status == FYDB_CONFLICT ? FYDB_BUSY : status;
}

void fy_snapshot_close(fy_snapshot *snapshot)
{
    if (snapshot == NULL)
        return;
    for (size_t i = 0; i < snapshot->runs.count; i++) {
        const fy_snapshot_run *run = &snapshot->runs.items[i];
        for (size_t file = 0; file < run->listed.count; file++) {
            fy_segment_release(run->files[file].segment);
            fy_free(run->files[file].problem);
        }
        fy_free(run->files);
    }
    fy_free(snapshot->runs.items);
    fy_admin_free(&snapshot->ledger.admin);
    fy_replay_close(&snapshot->replay);
    fy_buffer_free(&snapshot->manifest_bytes);
    fy_cache_free(snapshot->cache);
    fy_lockfile_close(&snapshot->lock);
    fy_dir_close(&snapshot->dir);
    fy_free(snapshot);
}

fydb_status fy_snapshot_check_commits(const fy_snapshot *snapshot)
{
    const fy_error *error = snapshot->manifest_error.status != FYDB_OK ? &snapshot->manifest_error
                                                                       : &snapshot->journal_error;
    return error->status != FYDB_OK ? fy_error_raise(error) : FYDB_OK;
}

fydb_status fy_snapshot_check(const fy_snapshot *snapshot)
{
    fydb_status status = fy_snapshot_check_commits(snapshot);
    for (size_t i = 0; status == FYDB_OK && i < snapshot->runs.count; i++) {
        const fy_snapshot_run *run = &snapshot->runs.items[i];
        for (size_t file = 0; file < run->listed.count; file++)
            if (run->files[file].problem != NULL)
                return FY_FAIL(FYDB_CORRUPT, "%s", run->files[file].problem);
    }
    return status;
}

fydb_status fy_snapshot_add_run(const fy_snapshot *snapshot, const fy_snapshot_run *run,
                                fy_layout *layout)
{
    fy_run_list *runs = run->listed.of_history ? &layout->history : &layout->current;
    FY_ARRAY(fy_segment *) files = {0};
    fydb_status status = FY_ARRAY_RESERVE(runs, 1);
    for (size_t i = 0; status == FYDB_OK && i < run->listed.count; i++)
        status = FY_ARRAY_PUSH(&files, run->files[i].segment);
    if (status == FYDB_OK)
        status = fy_run_create(0, files.items, files.count, run->listed.start, snapshot->cache,
                               &runs->items[runs->count]);
    runs->count += status == FYDB_OK;
    fy_free(files.items);
    return status;
}

fydb_status fy_snapshot_replay(fy_snapshot *snapshot,
                               fydb_status (*apply)(void *, uint64_t, const fy_record *),
                               void *context)
{
    fy_replay *replay = &snapshot->replay;
    replay->limit = replay->sequence;
    replay->sequence = snapshot->manifest.sequence;
    replay->chained = 0;
    replay->apply = apply;
    replay->context = context;
    return fy_replay_run(replay);
}
