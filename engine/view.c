#include "engine/view.h"

#include "base/timetext.h"
#include "engine/txn.h"

#define FIRST_CHUNK_VIEWS ((size_t)16)
#define KEPT_SCRATCH_BYTES (64 * FY_KIB)

static _Thread_local size_t last_slot __attribute__((tls_model("initial-exec")));

static size_t chunk_of(size_t slot)
{
    return (size_t)(63 - __builtin_clzll(slot / FIRST_CHUNK_VIEWS + 1));
}

static size_t chunk_views(size_t chunk)
{
    return FIRST_CHUNK_VIEWS << chunk;
}

FY_INLINE fydb_view *view_in(fy_view_pool *pool, size_t slot)
{
    size_t chunk = chunk_of(slot);
    return FY_LOAD(&pool->chunks[chunk]) + (slot + FIRST_CHUNK_VIEWS - chunk_views(chunk));
}

/* Grows the pool, unless another thread has done so since it had count slots. */
static fydb_status grow(fydb *db, size_t count)
{
    size_t chunk = chunk_of(count);
    if (chunk == FY_VIEW_CHUNKS)
        return FY_FAIL(FYDB_TOO_LARGE, "%zu views are open, which is the limit", count);
    fydb_status status = FYDB_OK;
    pthread_mutex_lock(&db->mutex);
    if (FY_LOAD(&db->views.count) == count) {
        fydb_view *views = fy_region_alloc(chunk_views(chunk) * sizeof *views);
        status = views != NULL ? FYDB_OK : FYDB_NO_MEMORY;
        FY_STORE(&db->views.chunks[chunk], views);
        atomic_store(&db->views.count, views != NULL ? count + chunk_views(chunk) : count);
    }
    pthread_mutex_unlock(&db->mutex);
    return status;
}

void fy_view_pool_free(fy_view_pool *pool)
{
    for (size_t slot = 0; slot < FY_LOAD(&pool->count); slot++) {
        fydb_view *view = view_in(pool, slot);
        fy_buffer_free(&view->scratch[0]);
        fy_buffer_free(&view->scratch[1]);
        fy_txn_free(view->spare_txn);
    }
    for (size_t chunk = 0; chunk < FY_VIEW_CHUNKS; chunk++)
        fy_region_free(FY_LOAD(&pool->chunks[chunk]), chunk_views(chunk) * sizeof(fydb_view));
}

bool fy_view_pool_find_pin(fy_view_pool *pool, const fy_state *state, size_t *slot)
{
    size_t count = atomic_load(&pool->count);
    for (size_t tried = 0; tried < count; tried++) {
        if (atomic_load(&view_in(pool, *slot)->pinned) == state)
            return true;
        *slot = *slot + 1 < count ? *slot + 1 : 0;
    }
    return false;
}

size_t fy_view_pool_count_others(fy_view_pool *pool, const fy_state *state)
{
    size_t views = 0;
    for (size_t slot = atomic_load(&pool->count); slot-- > 0;) {
        const fy_state *pinned = atomic_load(&view_in(pool, slot)->pinned);
        views += pinned != NULL && pinned != state;
    }
    return views;
}

FY_INLINE bool try_claim(fydb_view *view, fy_state *state)
{
    fy_state *none = NULL;
    return atomic_compare_exchange_strong(&view->pinned, &none, state);
}

static fydb_status claim_any(fydb *db, fy_state *state, fydb_view **view)
{
    for (;;) {
        size_t count = FY_LOAD(&db->views.count);
        for (size_t tried = 0; tried < count; tried++) {
            last_slot = last_slot + 1 < count ? last_slot + 1 : 0;
            *view = view_in(&db->views, last_slot);
            if (FY_LOAD(&(*view)->pinned) == NULL && try_claim(*view, state))
                return FYDB_OK;
        }
        *view = NULL;
        fydb_status status = grow(db, count);
        if (status != FYDB_OK)
            return status;
    }
}

fydb_status fy_fail_released(fydb_time time, fydb_time horizon)
{
    return FY_FAIL(FYDB_RELEASED, "%s has been released; the oldest readable time is %s",
                   time == FYDB_EARLIEST ? "the earliest time" : fy_time_format(time).text,
                   fy_time_format(horizon).text);
}

static fydb_status check_time(const fydb_view *view, fydb_time asked)
{
    fydb *db = view->db;
    if (asked > view->now && asked > db->dir.env->now(db->dir.env))
        return FY_FAIL(FYDB_INVALID, "%s is in the future", fy_time_format(asked).text);
    /* A tag that exists now has kept its versions in every state up to now. */
    if (asked < view->horizon && !fy_admin_is_tagged(&db->admin, asked))
        return fy_fail_released(asked, view->horizon);
    return FYDB_OK;
}

fydb_status fydb_view_open(fydb *db, fydb_time at, fydb_view **view)
{
    fy_state *state = FY_LOAD(&db->state);
    fydb_view *opened =
        last_slot < FY_LOAD(&db->views.count) ? view_in(&db->views, last_slot) : NULL;
    if (FY_UNLIKELY(opened == NULL || !try_claim(opened, state))) {
        fydb_status status = claim_any(db, state, view);
        if (status != FYDB_OK)
            return status;
        opened = *view;
    }
    /* A state that is still published after the time was read is pinned, and holds that commit. */
    for (;;) {
        opened->now = FY_LOAD(&db->visible);
        fy_state *published = atomic_load(&db->state);
        if (FY_LIKELY(published == state))
            break;
        state = published;
        atomic_store(&opened->pinned, state);
    }
    fydb_time horizon = FY_LOAD(&db->admin.horizon);
    opened->state = state;
    opened->db = db;
    opened->at = FY_MIN(at, opened->now);
    opened->horizon = FY_MIN(horizon, opened->now);
    opened->creations = at == FYDB_LATEST ? FY_LOAD(&db->admin.creations) : 0;
    opened->holders = 1;
    fydb_status status = at == FYDB_LATEST ? FYDB_OK : check_time(opened, at);
    if (FY_UNLIKELY(status != FYDB_OK)) {
        fydb_view_close(opened);
        opened = NULL;
    }
    *view = opened;
    return status;
}

fydb_time fydb_view_time(const fydb_view *view)
{
    return view->at;
}

/* Freeing a state can take milliseconds, which a reader should not have to spend. */
static void ask_to_reclaim(fydb *db)
{
    pthread_mutex_lock(&db->mutex);
    bool delegated = db->reclaim_wanted = db->thread_count > 0;
    pthread_cond_broadcast(&db->changed);
    pthread_mutex_unlock(&db->mutex);
    if (!delegated)
        fy_db_reclaim(db);
}

void fydb_view_close(fydb_view *view)
{
    if (view == NULL || --view->holders > 0)
        return;
    if (FY_UNLIKELY(view->scratch[0].capacity + view->scratch[1].capacity > KEPT_SCRATCH_BYTES)) {
        fy_buffer_free(&view->scratch[0]);
        fy_buffer_free(&view->scratch[1]);
    }
    fydb *db = view->db;
    const fy_state *state = view->state;
    /* Without a fence this can miss a state that is just being retired. The next tick finds it. */
    FY_STORE(&view->pinned, NULL);
    if (FY_UNLIKELY(FY_LOAD(&db->state) != state))
        ask_to_reclaim(db);
}

fy_scan fy_view_scan(const fydb_view *view)
{
    return (fy_scan){.upper = FY_KEYS_END,
                     .from = FYDB_EARLIEST,
                     .at = view->at,
                     .now = view->now,
                     .cache = view->db->cache,
                     .keep_blocks = true};
}
