/* Bringing a directory's files into memory: creating them, replaying the journal, and cleaning up
 * after a crash. Nothing is changed or removed until everything has been read.
 */
#include "engine/recover.h"

#include "engine/db.h"
#include "engine/manifest.h"
#include "journal/replay.h"

#include <stdlib.h>

#define JOURNAL_STEP_BYTES (8 * FY_MIB)

typedef struct {
    const fy_dir *dir;
    fydb_status status;
} vacancy;

static bool holds_no_records(const fy_dir *dir, const char *name, fydb_status *status)
{
    fy_file file;
    uint64_t size = 0;
    *status = fy_file_open(dir, name, FY_OPEN_READ, &file);
    if (*status == FYDB_OK)
        *status = fy_file_size(&file, &size);
    fy_file_close(&file);
    return size <= FY_JOURNAL_HEADER_BYTES;
}

static bool allow_leftover(void *context, const char *name)
{
    vacancy *check = context;
    uint64_t number;
    bool is_journal = fy_file_name_parse(name, FY_JOURNAL_SUFFIX, &number);
    if (strcmp(name, FY_LOCK_NAME) == 0 || strcmp(name, FY_TEMPORARY_NAME) == 0 ||
        strcmp(name, "lost+found") == 0 ||
        (is_journal && number == FY_FIRST_JOURNAL &&
         holds_no_records(check->dir, name, &check->status)))
        return check->status == FYDB_OK;
    if (is_journal || fy_file_name_parse(name, FY_SEGMENT_SUFFIX, &number))
        check->status =
            FY_FAIL(FYDB_CORRUPT, "%s/%s is missing", check->dir->path, FY_MANIFEST_NAME);
    else if (check->status == FYDB_OK)
        check->status =
            FY_FAIL(FYDB_INVALID, "%s holds other files, and no database", check->dir->path);
    return check->status != FYDB_CORRUPT;
}

fydb_status fy_recover_manifest(const fy_dir *dir, fy_buffer *bytes)
{
    fydb_status status = fy_manifest_read(dir, bytes);
    if (status != FYDB_NOT_FOUND)
        return status;
    vacancy check = {dir, FYDB_OK};
    status = fy_dir_list(dir, allow_leftover, &check);
    if (status != FYDB_OK || check.status == FYDB_OK)
        return status != FYDB_OK ? status
                                 : FY_FAIL(FYDB_NOT_FOUND, "%s holds no database", dir->path);
    /* Another process may just have created it. */
    fy_error error;
    fy_error_save(&error, check.status);
    status = fy_manifest_read(dir, bytes);
    return status == FYDB_NOT_FOUND ? fy_error_raise(&error) : status;
}

static fydb_status create_database(fydb *db)
{
    fy_journal_place start = {.database = db->dir.env->random(db->dir.env),
                              .number = FY_FIRST_JOURNAL};
    fy_checkpoint empty = {.next_journal = FY_FIRST_JOURNAL, .time = FYDB_EARLIEST};
    fy_file journal;
    fydb_status status = fy_journal_file_create(&db->dir, &start, &journal);
    /* An earlier attempt's header would name another database. */
    if (status == FYDB_OK)
        status = fy_file_sync(&journal);
    fy_file_close(&journal);
    return status == FYDB_OK
               ? fy_manifest_write(&db->dir, start.database, 0, &empty, &(fy_layout){0})
               : status;
}

static fydb_status load_manifest(fydb *db, const fy_manifest *manifest)
{
    db->site.database = manifest->database;
    db->attested = manifest->attested;
    db->sequence = manifest->sequence;
    db->last_time = manifest->time;
    fy_state *state = fy_state_create(0);
    if (state == NULL)
        return FYDB_NO_MEMORY;
    atomic_init(&db->state, state);
    fydb_status status = fy_admin_load(&db->admin, manifest->admin, manifest->time);
    if (status == FYDB_CORRUPT)
        return FY_FAIL_DAMAGED(&db->dir, FY_MANIFEST_NAME, 0, "its settings are malformed");
    if (status == FYDB_OK)
        status = fy_checkpoint_create(&db->admin, manifest->first_journal, manifest->sequence,
                                      manifest->time, &db->checkpoint);
    if (status == FYDB_OK)
        status = fy_manifest_open_runs(&db->dir, manifest, db->cache, &db->run_ids, &state->layout);
    return status == FYDB_OK ? fy_start_tree(db, manifest->first_journal, (fy_tree_load){0})
                             : status;
}

bool fy_record_is_sound(const fy_record *record, fydb_time last_time, fy_tree_load *load,
                        bool *has_admin_ops)
{
    *load = (fy_tree_load){0, record->body.size};
    *has_admin_ops = false;
    fy_reader reader = fy_reader_of(record->body);
    while (fy_reader_left(&reader) > 0) {
        fy_op op = fy_op_read(&reader);
        *has_admin_ops |= !fy_op_is_version(&op);
        load->entries += fy_op_is_version(&op);
        if (fy_op_is_version(&op) &&
            (op.key.size == 0 || op.key.size > FY_MAX_KEY_BYTES ||
             op.value.size > FY_MAX_VALUE_BYTES || !fy_kind_allows(op.code, op.value.size)))
            return false;
    }
    return !reader.failed && record->time != FYDB_LATEST &&
           (record->time != FY_UNTIMED ? record->time > last_time : load->entries == 0);
}

static fydb_status replay_record(void *context, uint64_t journal, const fy_record *record)
{
    fydb *db = context;
    fy_tree_load load;
    bool has_admin_ops;
    if (!fy_record_is_sound(record, db->last_time, &load, &has_admin_ops))
        return FYDB_CORRUPT;
    fydb_status status = fy_tree_fits(db->tree, load) ? FYDB_OK : fy_start_tree(db, journal, load);
    if (status == FYDB_OK && has_admin_ops)
        status = fy_admin_load(&db->admin, record->body, record->time);
    if (status != FYDB_OK)
        return status;
    fy_ops_write(record->body, record->time, db->tree);
    db->sequence = record->sequence;
    db->last_time = FY_MAX(db->last_time, record->time);
    return FYDB_OK;
}

typedef struct {
    fydb *db;
    FY_ARRAY(uint64_t) listed;
    bool found, removing;
    fydb_status status;
} orphan_hunt;

static bool visit_file(void *context, const char *name)
{
    orphan_hunt *hunt = context;
    uint64_t number;
    bool is_orphan = strcmp(name, FY_TEMPORARY_NAME) == 0;
    if (fy_file_name_parse(name, FY_JOURNAL_SUFFIX, &number))
        is_orphan = number < hunt->db->checkpoint->next_journal;
    if (fy_file_name_parse(name, FY_SEGMENT_SUFFIX, &number))
        is_orphan =
            hunt->listed.count == 0 || bsearch(&number, hunt->listed.items, hunt->listed.count,
                                               sizeof number, fy_compare_numbers) == NULL;
    hunt->found |= is_orphan;
    if (is_orphan && hunt->removing)
        hunt->status = fy_dir_remove(&hunt->db->dir, name);
    return hunt->status == FYDB_OK;
}

static fydb_status list_files(orphan_hunt *hunt, const fy_run_list *runs)
{
    fydb_status status = FYDB_OK;
    for (size_t i = 0; i < runs->count; i++)
        for (size_t file = 0; status == FYDB_OK && file < runs->items[i]->count; file++)
            status = FY_ARRAY_PUSH(&hunt->listed, runs->items[i]->files[file]->label.id);
    return status;
}

static fydb_status remove_orphans(fydb *db)
{
    const fy_layout *layout = &FY_LOAD(&db->state)->layout;
    orphan_hunt hunt = {.db = db};
    fydb_status status = list_files(&hunt, &layout->current);
    if (status == FYDB_OK)
        status = list_files(&hunt, &layout->history);
    if (hunt.listed.count > 1)
        qsort(hunt.listed.items, hunt.listed.count, sizeof(uint64_t), fy_compare_numbers);
    if (status == FYDB_OK)
        status = fy_dir_list(&db->dir, visit_file, &hunt);
    if (status == FYDB_OK && hunt.found) {
        /* If the manifest's sync failed, the one before it may be what is on the disk. A full disk
         * needs the room more than that precaution. */
        status =
            fy_manifest_write(&db->dir, db->site.database, db->attested, db->checkpoint, layout);
        hunt.removing = true;
        if (status == FYDB_OK || status == FYDB_FULL)
            status = fy_dir_list(&db->dir, visit_file, &hunt);
    }
    fy_free(hunt.listed.items);
    return status == FYDB_OK ? hunt.status : status;
}

static void publish_progress(void *context, const fy_journal_progress *progress)
{
    fydb *db = context;
    FY_STORE(&db->visible, progress->settled_time);
    fy_lockfile_publish(&db->lock, db->site.database, progress->written, progress->durable);
}

static fydb_status start_writing(fydb *db, fy_replay *replay)
{
    fydb_status status = fy_replay_repair(replay);
    if (status == FYDB_OK)
        status = remove_orphans(db);
    if (status == FYDB_OK)
        status = fy_journal_open(&db->dir, &replay->end, db->sequence, db->last_time,
                                 FY_MIN(db->options.journal_bytes, JOURNAL_STEP_BYTES),
                                 (fy_journal_listener){publish_progress, db}, &db->journal);
    return status == FYDB_OK ? fy_lockfile_serve(&db->lock, db->site.database) : status;
}

static fydb_status load(fydb *db, fydb_slice manifest_bytes, bool served)
{
    bool writing = (db->options.flags & FYDB_READ_ONLY) == 0;
    fy_manifest manifest;
    uint64_t written = 0;
    uint64_t durable = 0;
    fydb_status status = fy_manifest_decode(&db->dir, manifest_bytes, &manifest);
    if (status == FYDB_OK)
        status = fy_lockfile_read(&db->lock, manifest.database, &written, &durable);
    if (status != FYDB_OK)
        return status;

    fy_replay replay = {.dir = &db->dir,
                        .database = manifest.database,
                        .first_number = manifest.first_journal,
                        .sequence = manifest.sequence,
                        .attested = FY_MAX(manifest.attested, durable),
                        .limit = served ? written : UINT64_MAX,
                        .mode = writing ? FY_OPEN_WRITE : FY_OPEN_READ,
                        .apply = replay_record,
                        .context = db};
    status = fy_replay_open(&replay);
    if (status == FYDB_OK)
        status = load_manifest(db, &manifest);
    if (status == FYDB_OK)
        status = fy_replay_run(&replay);
    FY_STORE(&db->visible, db->last_time);
    db->replayed_bytes = replay.end.offset;
    if (status == FYDB_OK && !served)
        status = writing ? start_writing(db, &replay) : fy_replay_sync(&replay);
    fy_replay_close(&replay);
    return status;
}

static fydb_status recover_writer(fydb *db, fy_buffer *manifest)
{
    /* Looking first leaves no lock file where there is to be no database. */
    fydb_status status = fy_recover_manifest(&db->dir, manifest);
    bool may_create = (db->options.flags & FYDB_EXISTING) == 0;
    if (status == FYDB_OK || (status == FYDB_NOT_FOUND && may_create))
        status = fy_lockfile_open_writer(&db->dir, &db->lock);
    else
        return status;
    if (status != FYDB_OK)
        return status;
    status = fy_recover_manifest(&db->dir, manifest);
    if (status == FYDB_NOT_FOUND && may_create && (status = create_database(db)) == FYDB_OK)
        status = fy_manifest_read(&db->dir, manifest);
    return status == FYDB_OK ? load(db, fy_buffer_slice(manifest), false) : status;
}

fydb_status fy_recover_confirm(const fy_dir *dir, const fy_lockfile *lock, fydb_slice manifest,
                               bool served, fydb_status status)
{
    if (served && status == FYDB_OK)
        return FYDB_OK;
    /* A writer that has changed the files meanwhile explains a failure, and spoils a success. */
    fy_error error;
    fy_error_save(&error, status);
    fy_buffer again = {0};
    fydb_status reread = fy_manifest_read(dir, &again);
    bool disturbed =
        served != fy_lockfile_is_served(lock) || !fy_slice_equal(manifest, fy_buffer_slice(&again));
    fy_buffer_free(&again);
    if (reread != FYDB_OK)
        return reread;
    if (disturbed)
        return FY_FAIL(FYDB_CONFLICT, "%s keeps changing while it is being opened", dir->path);
    return status == FYDB_OK ? FYDB_OK : fy_error_raise(&error);
}

static fydb_status recover_reader(fydb *db, fy_buffer *manifest)
{
    fydb_status status = fy_recover_manifest(&db->dir, manifest);
    if (status == FYDB_OK)
        status = fy_lockfile_open_reader(&db->dir, &db->lock);
    if (status != FYDB_OK)
        return status;
    bool served = fy_lockfile_is_served(&db->lock);
    status = load(db, fy_buffer_slice(manifest), served);
    return fy_recover_confirm(&db->dir, &db->lock, fy_buffer_slice(manifest), served, status);
}

fydb_status fy_recover(fydb *db)
{
    fy_buffer manifest = {0};
    fydb_status status = (db->options.flags & FYDB_READ_ONLY) != 0 ? recover_reader(db, &manifest)
                                                                   : recover_writer(db, &manifest);
    fy_buffer_free(&manifest);
    return status;
}
