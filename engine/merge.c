#include "engine/merge.h"

#include "engine/db.h"

typedef struct {
    fydb *db;
    const fy_merge *merge;
    const fy_tree *erasures;
    fy_layout layout;
    fy_checkpoint *checkpoint;
    fy_sieve sieve;
    size_t next_cleared;
    fy_rewrite rewrite;
} step;

static fydb_time cleared_after(void *context, fydb_slice key, fydb_time time)
{
    step *work = context;
    const fy_index_list *cleared = &work->sieve.cleared;
    uint32_t id = fy_key_index_id(key);
    /* Keys ascend, so the list is walked once. */
    while (work->next_cleared < cleared->count && cleared->items[work->next_cleared]->id < id)
        work->next_cleared++;
    if (work->next_cleared == cleared->count || cleared->items[work->next_cleared]->id != id)
        return FYDB_LATEST;
    fydb_time until = fy_index_cleared_after(cleared->items[work->next_cleared], time);
    return until <= work->checkpoint->time ? until : FYDB_LATEST;
}

/* FYDB_OK if the file may hold a key that the tree erases. */
static fydb_status find_erased(const fy_tree *erasures, const fy_segment *segment)
{
    fy_tree_walk walk = {0};
    fy_tree_walk_seek(&walk, erasures, segment->first_key);
    fydb_status status = FYDB_NOT_FOUND;
    for (const fy_tree_key *found;
         status == FYDB_NOT_FOUND && (found = fy_tree_walk_next(&walk)) != NULL;) {
        fydb_slice key = fy_tree_key_slice(found);
        fy_entry entry;
        if (fy_slice_compare(key, segment->last_key) > 0)
            break;
        if (fy_tree_erases(erasures, found))
            status = segment->facts.packed ? fy_segment_filter(segment, fy_hash(key))
                                           : fy_segment_find(segment, key, fy_hash(key), &entry);
    }
    return status;
}

static fydb_status judge(void *context, const fy_segment *segment, fy_file_fate *fate)
{
    const step *work = context;
    const fy_segment_facts *facts = &segment->facts;
    const fy_retention *retention = &work->checkpoint->retention;
    if (work->erasures != NULL) {
        fydb_status status = find_erased(work->erasures, segment);
        *fate = status == FYDB_OK ? FY_FILE_REWRITE : FY_FILE_ADOPT;
        return status == FYDB_NOT_FOUND ? FYDB_OK : status;
    }
    *fate = work->merge->inputs.count > 1 ? FY_FILE_ADOPT_IF_LARGE : FY_FILE_ADOPT;
    if (work->merge->of_history) {
        if (facts->max_release <= retention->horizon &&
            !fy_retention_has_tag(retention, facts->min_time, facts->max_until))
            *fate = FY_FILE_DROP;
        else if (fy_sieve_releases(&work->sieve, segment, work->merge->thorough) ||
                 (work->merge->thorough && facts->packed != FY_DENSE))
            *fate = FY_FILE_REWRITE;
    } else if ((facts->dead > 0 && work->rewrite.older_count == 0) ||
               fy_sieve_has_clearing(&work->sieve, segment) ||
               (work->merge->thorough && facts->packed != work->rewrite.present.builder.packed)) {
        *fate = FY_FILE_REWRITE;
    }
    return FYDB_OK;
}

/* Long work holds the runs and not the state, which would keep overflowed trees in memory. */
static fydb_status copy_layout(fydb *db, fy_layout *layout, fy_checkpoint **checkpoint)
{
    fy_state *state = fy_db_share_state(db, checkpoint);
    fydb_status status = fy_layout_copy(layout, &state->layout);
    fy_state_release(state);
    return status;
}

/* A step without a checkpoint takes the manifest's. */
static fydb_status open_step(step *work, size_t inputs)
{
    fydb *db = work->db;
    fy_rewrite *rewrite = &work->rewrite;
    fydb_status status =
        copy_layout(db, &work->layout, work->checkpoint == NULL ? &work->checkpoint : NULL);
    if (status == FYDB_OK)
        status = fy_rewrite_open(rewrite, &db->site, db->cache, inputs);
    work->sieve.checkpoint = work->checkpoint;
    if (status == FYDB_OK)
        status = fy_admin_list_cleared(&db->admin, &work->sieve.cleared);
    rewrite->retention = &work->checkpoint->retention;
    rewrite->erasures = work->erasures;
    rewrite->cleared_after = work->sieve.cleared.count > 0 ? cleared_after : NULL;
    rewrite->judge = judge;
    rewrite->context = work;
    rewrite->present.builder.packed =
        (db->options.flags & FYDB_COMPRESS) != 0 ? FY_QUICK : FY_PLAIN;
    rewrite->present.swept = work->checkpoint->time;
    rewrite->past.tag_generation = work->checkpoint->retention.tag_generation;
    return status;
}

/* Installs the step if it has gone well so far, and frees it. */
static fydb_status finish_step(step *work, fy_change change, fydb_status status)
{
    fy_rewrite *rewrite = &work->rewrite;
    change.inputs = &rewrite->inputs;
    change.present = &rewrite->present.files;
    change.past = &rewrite->past.files;
    change.forgotten = rewrite->forgotten;
    bool keep = status == FYDB_OK;
    if (status == FYDB_OK)
        status = fy_install(work->db, &change);
    fy_rewrite_close(rewrite, keep && (status == FYDB_OK || status == FYDB_IO));
    fy_free(work->sieve.cleared.items);
    fy_checkpoint_release(work->checkpoint);
    fy_layout_free(&work->layout);
    fy_db_reclaim(work->db);
    return fy_db_note_failure(work->db, status);
}

static void add_inputs(step *work)
{
    const fy_merge *merge = work->merge;
    fy_rewrite *rewrite = &work->rewrite;
    const fy_layout *layout = &work->layout;
    const fy_run_list *runs = merge->of_history ? &layout->history : &layout->current;
    size_t older = 0;
    for (size_t i = 0; i < runs->count; i++) {
        if (fy_merge_has_input(merge, runs->items[i]->id))
            fy_fusion_add_runs(&rewrite->inputs, &runs->items[i], 1, false);
        if (fy_merge_has_input(merge, runs->items[i]->id) ||
            runs->items[i]->id == merge->present_id)
            older = i + 1;
    }
    rewrite->older = runs->items + older;
    rewrite->older_count = runs->count - older;
    rewrite->of_history = merge->of_history;
    fy_builder *output = merge->of_history ? &rewrite->past.builder : &rewrite->present.builder;
    if (output->packed != FY_PLAIN)
        output->packed = FY_DENSE;
}

/* Whether the step has only passed a whole run through. */
static bool changes_nothing(const fy_rewrite *rewrite)
{
    return rewrite->inputs.count == 1 && rewrite->inputs.live == 0 &&
           rewrite->present.written.count + rewrite->past.written.count == 0 &&
           rewrite->present.files.count + rewrite->past.files.count ==
               rewrite->inputs.sources[0].of_run.run->count;
}

static fydb_status run_step(fydb *db, fy_merge *merge, const fy_tree *erasures, bool is_first,
                            bool *finished)
{
    step work = {.db = db, .merge = merge, .erasures = erasures};
    fydb_status status = open_step(&work, merge->inputs.count);
    if (status == FYDB_OK) {
        add_inputs(&work);
        work.rewrite.interrupt = erasures == NULL ? &db->interrupt_merges : NULL;
        status = fy_rewrite_run(&work.rewrite, false);
    }
    bool interrupted = status == FYDB_END;
    *finished = status == FYDB_OK && work.rewrite.inputs.live == 0;
    if (status == FYDB_OK && is_first && changes_nothing(&work.rewrite))
        status = FYDB_END;
    else
        db->merge_count += *finished;
    status = finish_step(
        &work, (fy_change){.present_id = merge->present_id, .past_id = merge->past_id}, status);
    if (status != FYDB_END)
        return status;
    return interrupted ? FYDB_CONFLICT : FYDB_OK;
}

static void name_outputs(fydb *db, fy_merge *merge)
{
    merge->present_id = ++db->run_ids;
    merge->past_id = ++db->run_ids;
}

/* This and the next two need the mutex. */
static void hold(fydb *db)
{
    db->merges_held++;
    FY_STORE(&db->interrupt_merges, true);
    for (size_t slot = 0; slot < FY_MERGE_SLOTS; slot++) {
        while (db->merges[slot].stepping)
            pthread_cond_wait(&db->changed, &db->mutex);
        db->merges[slot].inputs.count = 0;
    }
}

static void resume(fydb *db)
{
    if (--db->merges_held == 0)
        FY_STORE(&db->interrupt_merges, db->stopping);
    pthread_cond_broadcast(&db->changed);
}

static fydb_status choose_merge(fydb *db, fy_merge *merge, fy_urge urge)
{
    /* Compaction takes every run from the other merges. They go on with those that come later. */
    if (urge >= FY_URGE_ALL_CURRENT) {
        hold(db);
        while (db->merges_held > 1)
            pthread_cond_wait(&db->changed, &db->mutex);
        resume(db);
    }
    fy_sieve sieve = {.checkpoint = db->checkpoint};
    fydb_status status = fy_admin_list_cleared(&db->admin, &sieve.cleared);
    if (status == FYDB_OK)
        status = fy_policy_choose(&FY_LOAD(&db->state)->layout, &sieve, db->merges, urge, merge);
    fy_free(sieve.cleared.items);
    name_outputs(db, merge);
    return status;
}

fydb_status fy_merge_step(fydb *db, size_t slot, fy_urge urge, bool *finished)
{
    fy_merge *merge = &db->merges[slot];
    *finished = false;
    fydb_status status = fy_journal_check(db->journal);
    pthread_mutex_lock(&db->mutex);
    while (db->merges_held > 0 || merge->stepping)
        pthread_cond_wait(&db->changed, &db->mutex);
    bool is_first = merge->inputs.count == 0;
    if (status == FYDB_OK && is_first)
        status = choose_merge(db, merge, urge);
    merge->stepping = status == FYDB_OK;
    pthread_mutex_unlock(&db->mutex);
    if (status != FYDB_OK)
        return status;

    status = run_step(db, merge, NULL, is_first, finished);

    pthread_mutex_lock(&db->mutex);
    merge->stepping = false;
    if (status != FYDB_OK || *finished)
        merge->inputs.count = 0;
    pthread_cond_broadcast(&db->changed);
    pthread_mutex_unlock(&db->mutex);
    return status;
}

void fy_merges_hold(fydb *db)
{
    pthread_mutex_lock(&db->mutex);
    hold(db);
    pthread_mutex_unlock(&db->mutex);
}

void fy_merges_resume(fydb *db)
{
    pthread_mutex_lock(&db->mutex);
    resume(db);
    pthread_mutex_unlock(&db->mutex);
}

static fydb_status purge_runs(fydb *db, const fy_tree *erasures, const fy_run_list *runs,
                              bool of_history)
{
    fydb_status status = FYDB_OK;
    for (size_t i = 0; status == FYDB_OK && i < runs->count; i++) {
        uint64_t id = runs->items[i]->id;
        fy_merge merge = {.inputs = {&id, 1, 1}, .of_history = of_history};
        name_outputs(db, &merge);
        for (bool is_first = true, finished = false; status == FYDB_OK && !finished;
             is_first = false)
            status = run_step(db, &merge, erasures, is_first, &finished);
    }
    return status;
}

/* Until the tree overflows, its erasures mask whatever a crash leaves of this. */
static fydb_status purge(fydb *db, const fy_tree *erasures)
{
    fy_merges_hold(db);
    fy_layout layout = {0};
    fydb_status status = copy_layout(db, &layout, NULL);
    if (status == FYDB_OK)
        status = purge_runs(db, erasures, &layout.history, true);
    if (status == FYDB_OK)
        status = purge_runs(db, erasures, &layout.current, false);
    fy_layout_free(&layout);
    fy_merges_resume(db);
    return status;
}

fydb_status fy_overflow(fydb *db)
{
    pthread_mutex_lock(&db->mutex);
    const fy_state *state = FY_LOAD(&db->state);
    const fy_tree *tree = state->trees[state->tree_count - 1];
    fy_checkpoint *sealed = db->sealed;
    pthread_mutex_unlock(&db->mutex);
    fydb_status status = fy_journal_check(db->journal);
    if (status == FYDB_OK && FY_LOAD(&tree->has_erasures))
        status = purge(db, tree);
    if (status != FYDB_OK)
        return status;

    step work = {.db = db, .checkpoint = sealed};
    fy_reference_add(&sealed->references);
    status = open_step(&work, 1);
    if (status == FYDB_OK) {
        fy_fusion_add_tree(&work.rewrite.inputs, tree, false);
        work.rewrite.older = work.layout.current.items;
        work.rewrite.older_count = work.layout.current.count;
        status = fy_rewrite_run(&work.rewrite, true);
    }
    fy_change change = {.present_id = ++db->run_ids, .checkpoint = sealed};
    change.past_id = ++db->run_ids;
    return finish_step(&work, change, status);
}
