/* Who does overflow and merges, and when. A caller that needs either does it itself unless another
 * thread already is, so a stepped database runs the same code without threads.
 */
#include "engine/db.h"

#define TICK_NS FY_SECOND_NS
#define MILLISECOND_NS (FY_SECOND_NS / 1000)
/* A merge that met damage will meet it again. */
#define DAMAGE_RETRY_NS (60 * FY_SECOND_NS)
/* Retention by age is applied this many times in each age, but no more than once a minute. */
#define RETENTION_STEPS 16
#define LEAST_RETENTION_STEP_NS (60 * FY_SECOND_NS)
#define UNPACED_RUNS 24
/* Merges keep reads fast for this long after one. */
#define READ_LATELY_NS (10 * FY_SECOND_NS)

fydb_status fy_db_note_failure(fydb *db, fydb_status status)
{
    if (status == FYDB_IO)
        fy_journal_fail(db->journal);
    return status;
}

/* Takes the mutex locked, and leaves it so. */
static fydb_status overflow_oldest(fydb *db)
{
    db->overflowing = true;
    pthread_mutex_unlock(&db->mutex);
    fydb_status status = fy_overflow(db);
    pthread_mutex_lock(&db->mutex);
    db->overflowing = false;
    db->overflows += status == FYDB_OK;
    pthread_cond_broadcast(&db->changed);
    return status;
}

/* Returns once so many overflows have completely finished, and at most so many trees are sealed. */
static fydb_status await_overflow(fydb *db, uint64_t overflows, size_t sealed)
{
    fydb_status status = FYDB_OK;
    pthread_mutex_lock(&db->mutex);
    while (status == FYDB_OK && (db->sealed_count > sealed || db->overflows < overflows)) {
        if (db->overflowing)
            pthread_cond_wait(&db->changed, &db->mutex);
        else
            status = overflow_oldest(db);
    }
    pthread_mutex_unlock(&db->mutex);
    return status;
}

fydb_status fy_overflow_down_to(fydb *db, size_t sealed)
{
    return await_overflow(db, 0, sealed);
}

fydb_status fy_flush(fydb *db, bool only_erasures)
{
    fydb_status status = fy_writer_lock(db, false, NULL);
    if (status != FYDB_OK)
        return status;
    if (!only_erasures || FY_LOAD(&db->tree->has_erasures))
        status = fy_seal(db, (fy_tree_load){0});
    uint64_t seals = db->seals;
    pthread_mutex_unlock(&db->writer);
    if (status == FYDB_OK)
        status = await_overflow(db, seals, SIZE_MAX);
    return status == FYDB_OK ? fy_journal_check(db->journal) : status;
}

static size_t most_runs(const fydb *db)
{
    const fy_layout *layout = &FY_LOAD(&db->state)->layout;
    return FY_MAX(layout->current.count, layout->history.count / 2);
}

void fy_pace(fydb *db, unsigned fullness)
{
    if (fullness == db->paced_fullness || db->mode == FY_STEPPED)
        return;
    int64_t steps = FY_MIN(fullness - db->paced_fullness, 4);
    db->paced_fullness = fullness;
    pthread_mutex_lock(&db->mutex);
    /* How far the writer has gone beyond one tree ahead of overflow, up to FY_TREE_FULL. */
    int64_t ahead = ((int64_t)db->sealed_count - 1) * FY_TREE_FULL + fullness - FY_TREE_FULL;
    int64_t wait_ns = FY_MAX(ahead, 0) * MILLISECOND_NS / 16;
    /* The runs that a compaction holds will not become fewer for waiting. */
    size_t unpaced = UNPACED_RUNS + db->merges[FY_FOREGROUND_MERGE].inputs.count;
    if (most_runs(db) > unpaced)
        wait_ns += (int64_t)(most_runs(db) - unpaced) * MILLISECOND_NS / 4;
    if (wait_ns > 0)
        fy_condition_wait_for(&db->changed, &db->mutex, wait_ns * steps);
    pthread_mutex_unlock(&db->mutex);
}

fydb_status fy_merge_down_to(fydb *db, size_t runs)
{
    fydb_status status = FYDB_OK;
    for (bool finished = true; status == FYDB_OK;) {
        pthread_mutex_lock(&db->mutex);
        bool wanted = most_runs(db) >= runs;
        pthread_mutex_unlock(&db->mutex);
        if ((!wanted && finished) || (finished && pthread_mutex_trylock(&db->compacting) != 0))
            return FYDB_OK;
        status = fy_merge_step(db, FY_FOREGROUND_MERGE, FY_URGE_DUE, &finished);
        if (finished || status != FYDB_OK)
            pthread_mutex_unlock(&db->compacting);
    }
    return status == FYDB_END || status == FYDB_CONFLICT ? FYDB_OK : status;
}

fydb_status fydb_compact(fydb *db)
{
    fydb_status status = fy_flush(db, false);
    if (status != FYDB_OK)
        return status;
    pthread_mutex_lock(&db->compacting);
    for (fy_urge urge = FY_URGE_ALL_CURRENT; status == FYDB_OK && urge <= FY_URGE_ALL_HISTORY;) {
        bool finished;
        status = fy_merge_step(db, FY_FOREGROUND_MERGE, urge, &finished);
        urge += finished || status == FYDB_END;
        if (status == FYDB_END || status == FYDB_CONFLICT)
            status = FYDB_OK;
    }
    pthread_mutex_unlock(&db->compacting);
    return status == FYDB_OK ? fy_journal_check(db->journal) : status;
}

fydb_status fydb_erase_finish(fydb *db, fydb_holders *holders)
{
    fydb_status status = fy_flush(db, true);
    if (status == FYDB_OK && FY_LOAD(&db->littered))
        status = fy_db_note_failure(
            db, FY_FAIL(FYDB_IO,
                        "an unused file in %s could not be removed, and may hold an erased key",
                        db->dir.path));
    /* A crash must not bring the removed files back. */
    if (status == FYDB_OK)
        status = fy_db_note_failure(db, fy_dir_sync(&db->dir));
    if (status != FYDB_OK || holders == NULL)
        return status;
    fy_db_reclaim(db);
    pthread_mutex_lock(&db->mutex);
    holders->open_views = fy_view_pool_count_others(&db->views, FY_LOAD(&db->state));
    pthread_mutex_unlock(&db->mutex);
    holders->read_only_processes = fy_lockfile_has_readers(&db->lock);
    return FYDB_OK;
}

static void *run_overflows(void *argument)
{
    fydb *db = argument;
    int64_t retry_at = 0;
    int64_t trim_at = 0;
    pthread_mutex_lock(&db->mutex);
    while (!db->stopping) {
        if (db->sealed_count > 0 && !db->overflowing && fy_monotonic_ns() >= retry_at) {
            retry_at = overflow_oldest(db) == FYDB_OK ? 0 : fy_monotonic_ns() + TICK_NS;
            continue;
        }
        if (!db->reclaim_wanted)
            fy_condition_wait_for(&db->changed, &db->mutex, TICK_NS);
        db->reclaim_wanted = false;
        pthread_mutex_unlock(&db->mutex);
        fy_db_reclaim(db);
        if (fy_monotonic_ns() >= trim_at) {
            trim_at = fy_monotonic_ns() + TICK_NS;
            fy_region_trim(false);
        }
        pthread_mutex_lock(&db->mutex);
    }
    pthread_mutex_unlock(&db->mutex);
    return NULL;
}

/* Sealing moves the horizon, and overflow then puts it in the manifest, where merges heed it. */
static void apply_retention_if_due(fydb *db, int64_t *applied_at)
{
    int64_t age_ns = FY_LOAD(&db->admin.retention_ns);
    int64_t step_ns = FY_MAX(age_ns / RETENTION_STEPS, LEAST_RETENTION_STEP_NS);
    fydb_time wanted = fy_horizon_for(db, age_ns);
    fydb_time visible = FY_LOAD(&db->visible);
    pthread_mutex_lock(&db->mutex);
    fydb_time applied = db->checkpoint->retention.horizon;
    bool has_sealed = db->sealed_count > 0;
    pthread_mutex_unlock(&db->mutex);
    if (has_sealed || FY_MIN(wanted, visible) <= applied ||
        (uint64_t)wanted - (uint64_t)applied < (uint64_t)step_ns ||
        fy_monotonic_ns() - *applied_at < LEAST_RETENTION_STEP_NS)
        return;
    *applied_at = fy_monotonic_ns();
    if (fy_flush(db, false) != FYDB_OK)
        return; /* The next attempt, or the next commit, reports what is wrong. */
}

void fy_db_wake_merges(fydb *db)
{
    FY_STORE(&db->was_read, true);
    int64_t now = fy_monotonic_ns();
    if (atomic_exchange(&db->read_lately_until, now + READ_LATELY_NS) < now)
        pthread_cond_broadcast(&db->changed);
}

/* What a merge thread has seen of the writers. */
typedef struct {
    fydb_time last_commit;
    uint64_t overflows;
    int64_t last_commit_at, last_overflow_at;
} write_activity;

/* Merging goes furthest when nothing is written, or when little is and there are readers to gain.
 */
static fy_urge urge_for(fydb *db, size_t slot, write_activity *seen, int64_t now)
{
    if (seen->last_commit != FY_LOAD(&db->visible))
        seen->last_commit_at = now;
    if (seen->overflows != db->overflows)
        seen->last_overflow_at = now;
    seen->last_commit = FY_LOAD(&db->visible);
    seen->overflows = db->overflows;
    FY_STORE(&db->was_read, false);
    bool is_read = now < FY_LOAD(&db->read_lately_until);
    if (slot == FY_IDLE_MERGE &&
        now - (is_read ? seen->last_overflow_at : seen->last_commit_at) >= TICK_NS)
        return FY_URGE_IDLE;
    return is_read ? FY_URGE_DUE : FY_URGE_UNREAD;
}

static void run_merges(fydb *db, size_t slot)
{
    fy_thread_lower_priority();
    int64_t retry_at = 0;
    int64_t retention_applied_at = fy_monotonic_ns();
    write_activity writes = {FY_LOAD(&db->visible), 0, retention_applied_at, retention_applied_at};
    for (bool stopping = false; !stopping;) {
        int64_t now = fy_monotonic_ns();
        fy_urge urge = urge_for(db, slot, &writes, now);
        const fy_state *seen = FY_LOAD(&db->state);
        bool finished;
        fydb_status status = now < retry_at ? FYDB_END : fy_merge_step(db, slot, urge, &finished);
        if (status != FYDB_OK && status != FYDB_END && status != FYDB_CONFLICT)
            retry_at = now + (status == FYDB_CORRUPT ? DAMAGE_RETRY_NS : TICK_NS);
        if (slot == FY_IDLE_MERGE)
            apply_retention_if_due(db, &retention_applied_at);

        pthread_mutex_lock(&db->mutex);
        if (status != FYDB_OK && !db->stopping && seen == FY_LOAD(&db->state))
            fy_condition_wait_for(&db->changed, &db->mutex, TICK_NS);
        stopping = db->stopping;
        pthread_mutex_unlock(&db->mutex);
    }
}

static void *run_prompt_merges(void *db)
{
    run_merges(db, FY_PROMPT_MERGE);
    return NULL;
}

static void *run_idle_merges(void *db)
{
    run_merges(db, FY_IDLE_MERGE);
    return NULL;
}

fydb_status fy_background_start(fydb *db)
{
    static const struct {
        const char *name;
        void *(*run)(void *);
    } threads[] = {{"fydb-overflow", run_overflows},
                   {"fydb-merge", run_prompt_merges},
                   {"fydb-merge-idle", run_idle_merges}};
    fydb_status status = FYDB_OK;
    pthread_mutex_lock(&db->mutex);
    for (size_t i = 0; status == FYDB_OK && i < FY_COUNT(threads); i++) {
        status = fy_thread_start(&db->threads[i], threads[i].name, threads[i].run, db);
        db->thread_count += status == FYDB_OK;
    }
    pthread_mutex_unlock(&db->mutex);
    return status;
}

void fy_background_stop(fydb *db)
{
    pthread_mutex_lock(&db->mutex);
    db->stopping = true;
    FY_STORE(&db->interrupt_merges, true);
    size_t count = db->thread_count;
    db->thread_count = 0;
    pthread_cond_broadcast(&db->changed);
    pthread_mutex_unlock(&db->mutex);
    for (size_t i = 0; i < count; i++)
        pthread_join(db->threads[i], NULL);
    db->stopping = false;
    fy_merges_hold(db);
    fy_merges_resume(db);
}

fydb_status fy_db_step(fydb *db, fy_work work)
{
    FY_ASSERT(db->mode == FY_STEPPED);
    bool finished;
    fydb_status status = fy_check_writable(db);
    if (status != FYDB_OK)
        return status;
    switch (work) {
    case FY_WORK_OVERFLOW:
        return db->sealed_count > 0 ? fy_overflow_down_to(db, db->sealed_count - 1) : FYDB_END;
    case FY_WORK_MERGE:
        return fy_merge_step(db, FY_PROMPT_MERGE, FY_URGE_DUE, &finished);
    case FY_WORK_IDLE_MERGE:
        return fy_merge_step(db, FY_IDLE_MERGE, FY_URGE_IDLE, &finished);
    default:
        status = fy_writer_lock(db, false, NULL);
        return status == FYDB_OK ? fy_writer_finish(db, fy_seal(db, (fy_tree_load){0})) : status;
    }
}
