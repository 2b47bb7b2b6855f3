/* Opening and closing a database, and its figures. */
#include "engine/db.h"
#include "engine/manifest.h"
#include "engine/recover.h"

#define KNOWN_FLAGS (FYDB_READ_ONLY | FYDB_EXISTING | FYDB_COMPRESS | FYDB_NO_IO_URING)
#define MAX_SIZE_OPTION (1024 * FY_MIB)
/* A clean close leaves at most this much to replay. */
#define KEPT_JOURNAL_BYTES FY_MIB
/* Short-lived programs would never finish a merge, unless closing did so. */
#define CLOSING_RUNS 16

static fydb_status settle_size(size_t *bytes, size_t standard, const char *name)
{
    if (*bytes > MAX_SIZE_OPTION)
        return FY_FAIL(FYDB_INVALID, "%s is %zu, which is over the limit of %zu", name, *bytes,
                       MAX_SIZE_OPTION);
    *bytes = *bytes == 0 ? standard : *bytes;
    return FYDB_OK;
}

static fydb_status settle_options(fydb_options *options)
{
    if ((options->flags & ~(unsigned)KNOWN_FLAGS) != 0)
        return FY_FAIL(FYDB_INVALID, "the flags %#x are unknown",
                       options->flags & ~(unsigned)KNOWN_FLAGS);
    for (size_t i = 0; i < FY_COUNT(options->reserved); i++)
        if (options->reserved[i] != 0)
            return FY_FAIL(FYDB_INVALID, "the options' reserved fields are not zero");
    if (options->cache_bytes == 0)
        options->cache_bytes = 160 * FY_MIB;
    if (settle_size(&options->journal_bytes, 64 * FY_MIB, "journal_bytes") != FYDB_OK ||
        settle_size(&options->segment_bytes, 128 * FY_MIB, "segment_bytes") != FYDB_OK)
        return FYDB_INVALID;
    return settle_size(&options->transaction_bytes, 32 * FY_MIB, "transaction_bytes");
}

static void free_db(fydb *db)
{
    fy_background_stop(db);
    fy_journal_close(db->journal);
    for (fy_state *next; db->retired != NULL; db->retired = next) {
        next = db->retired->next_retired;
        fy_state_release(db->retired);
    }
    fy_view_pool_free(&db->views);
    fy_state_release(FY_LOAD(&db->state));
    for (fy_checkpoint *next; db->sealed != NULL; db->sealed = next) {
        next = db->sealed->next_sealed;
        fy_checkpoint_release(db->sealed);
    }
    fy_checkpoint_release(db->checkpoint);
    for (size_t slot = 0; slot < FY_MERGE_SLOTS; slot++)
        fy_free(db->merges[slot].inputs.items);
    fy_buffer_free(&db->single_write);
    fy_admin_free(&db->admin);
    fy_cache_free(db->cache);
    fy_lockfile_close(&db->lock);
    fy_dir_close(&db->dir);
    fy_region_free(db, sizeof *db);
    fy_region_trim(true);
}

/* Resumes an erasure that a crash interrupted. On a full disk it waits for the next seal. */
static fydb_status resume_erasure(fydb *db)
{
    fydb_status status =
        FY_LOAD(&db->tree->has_erasures) ? fy_seal(db, (fy_tree_load){0}) : FYDB_OK;
    return status == FYDB_FULL ? FYDB_OK : status;
}

static fydb_status open_once(const fy_env *env, const char *dir, const fydb_options *options,
                             fy_background_mode mode, fydb **db)
{
    fydb *opened = fy_region_alloc(sizeof *opened);
    if (opened == NULL)
        return FYDB_NO_MEMORY;
    *opened =
        (fydb){.options = *options,
               .mode = mode,
               .site = {&opened->dir, 0, options->segment_bytes, &opened->segment_bytes_written},
               .cache = fy_cache_create(options->cache_bytes),
               .writer = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
               .exclusive_ended = PTHREAD_COND_INITIALIZER,
               .compacting = PTHREAD_MUTEX_INITIALIZER,
               .installing = PTHREAD_MUTEX_INITIALIZER,
               .mutex = PTHREAD_MUTEX_INITIALIZER,
               .changed = PTHREAD_COND_INITIALIZER};
    fy_admin_init(&opened->admin, opened);
    bool create = (options->flags & (FYDB_READ_ONLY | FYDB_EXISTING)) == 0;
    fydb_status status =
        opened->cache != NULL ? fy_dir_open(env, dir, create, &opened->dir) : FYDB_NO_MEMORY;
    opened->dir.littered = &opened->littered;
    if (status == FYDB_OK)
        status = fy_recover(opened);
    if (status == FYDB_OK && opened->journal != NULL)
        status = resume_erasure(opened);
    if (status == FYDB_OK && opened->journal != NULL && mode == FY_THREADED)
        status = fy_background_start(opened);
    if (status != FYDB_OK) {
        free_db(opened);
        return status;
    }
    fy_db_reclaim(opened);
    *db = opened;
    return FYDB_OK;
}

fydb_status fy_db_open(const fy_env *env, const char *dir, const fydb_options *options,
                       fy_background_mode mode, fydb **db)
{
    *db = NULL;
    if (dir == NULL || *dir == '\0')
        return FY_FAIL(FYDB_INVALID, "the database's directory has no name");
    fydb_options settled = options != NULL ? *options : (fydb_options){0};
    if (settle_options(&settled) != FYDB_OK)
        return FYDB_INVALID;
    fydb_status status = FYDB_CONFLICT;
    for (unsigned attempt = 0; status == FYDB_CONFLICT && attempt < FY_READER_ATTEMPTS; attempt++)
        status = open_once(env, dir, &settled, mode, db);
    return status == FYDB_CONFLICT ? FYDB_BUSY : status;
}

fydb_status fydb_open(const char *dir, const fydb_options *options, fydb **db)
{
    bool use_io_uring = options == NULL || (options->flags & FYDB_NO_IO_URING) == 0;
    return fy_db_open(fy_env_system(use_io_uring), dir, options, FY_THREADED, db);
}

/* Whatever of this cannot be done, the journal still holds every commit. */
static fydb_status tidy(fydb *db)
{
    bool is_small = fy_journal_bytes(db->journal) <= KEPT_JOURNAL_BYTES && db->sealed_count == 0 &&
                    fy_journal_get_stats(db->journal).number == db->checkpoint->next_journal;
    fydb_status status = fy_flush(db, is_small);
    return status == FYDB_OK ? fy_merge_down_to(db, CLOSING_RUNS) : status;
}

/* With the journal's end on record, damage to its last frame cannot pass for a torn write. */
static fydb_status record_end(fydb *db)
{
    fydb_status status = fy_journal_trim(db->journal);
    if (status != FYDB_OK || db->sequence <= FY_MAX(db->attested, db->checkpoint->sequence))
        return status;
    return fy_manifest_write(&db->dir, db->site.database, db->sequence, db->checkpoint,
                             &FY_LOAD(&db->state)->layout);
}

static bool is_harmless(fydb_status status)
{
    return status == FYDB_OK || status == FYDB_FULL || status == FYDB_NO_MEMORY;
}

fydb_status fydb_close(fydb *db)
{
    if (db == NULL)
        return FYDB_OK;
    /* The files are the parent's, and its threads may have left the memory in any state. */
    if (db->journal != NULL && fy_lockfile_is_inherited(&db->lock)) {
        fy_lockfile_close(&db->lock);
        return FYDB_OK;
    }
    fydb_status status = FYDB_OK;
    if (db->journal != NULL) {
        fy_background_stop(db);
        fy_error untidy;
        fy_error_save(&untidy, tidy(db));
        status = fy_journal_sync(db->journal);
        if (status == FYDB_OK)
            status = record_end(db);
        if (is_harmless(status))
            status = is_harmless(untidy.status) ? FYDB_OK : fy_error_raise(&untidy);
    }
    free_db(db);
    return status;
}

static void count_runs(const fy_run_list *runs, uint64_t *files, uint64_t *versions,
                       uint64_t *bytes)
{
    for (size_t i = 0; i < runs->count; i++) {
        *files += runs->items[i]->count;
        *versions += runs->items[i]->versions;
        *bytes += runs->items[i]->bytes;
    }
}

static fydb_status count_index(void *count, fydb_index *index)
{
    ++*(uint64_t *)count;
    return FYDB_OK;
}

fydb_status fydb_get_stats(fydb *db, fydb_stats *stats)
{
    fydb_view *view;
    fydb_status status = fydb_view_open(db, FYDB_LATEST, &view);
    if (status != FYDB_OK)
        return status;
    const fy_layout *layout = &view->state->layout;
    fy_journal_stats journal = {.bytes = db->replayed_bytes};
    if (db->journal != NULL)
        journal = fy_journal_get_stats(db->journal);
    *stats = (fydb_stats){.last_commit = view->at,
                          .oldest_readable = view->horizon,
                          .retention_ns = FY_LOAD(&db->admin.retention_ns),
                          .journal_bytes = journal.bytes,
                          .current_runs = layout->current.count,
                          .history_runs = layout->history.count,
                          .commits = db->commits,
                          .syncs = journal.syncs,
                          .overflows = db->overflows,
                          .merges = db->merge_count,
                          .bytes_written = journal.bytes_written + db->segment_bytes_written};
    for (size_t i = 0; i < view->state->tree_count; i++)
        stats->journal_versions += FY_LOAD(&view->state->trees[i]->version_count);
    count_runs(&layout->current, &stats->current_files, &stats->current_versions,
               &stats->current_bytes);
    count_runs(&layout->history, &stats->history_files, &stats->history_versions,
               &stats->history_bytes);
    fy_cache_count(db->cache, &stats->cache_hits, &stats->cache_misses);
    status = fydb_index_list(view, count_index, &stats->indices);
    fydb_view_close(view);
    return status;
}
