/* Changing which files make up the database, and freeing what views no longer read. */
#include "engine/db.h"
#include "engine/manifest.h"

fy_state *fy_db_share_state(fydb *db, fy_checkpoint **checkpoint)
{
    pthread_mutex_lock(&db->mutex);
    fy_state *state = FY_LOAD(&db->state);
    fy_reference_add(&state->references);
    if (checkpoint != NULL) {
        *checkpoint = db->checkpoint;
        fy_reference_add(&db->checkpoint->references);
    }
    pthread_mutex_unlock(&db->mutex);
    return state;
}

void fy_db_publish_state(fydb *db, fy_state *state)
{
    fy_state *old = atomic_exchange(&db->state, state);
    old->next_retired = db->retired;
    db->retired = old;
    pthread_cond_broadcast(&db->changed);
}

void fy_db_reclaim(fydb *db)
{
    fy_state *unpinned = NULL;
    pthread_mutex_lock(&db->mutex);
    for (fy_state **link = &db->retired; *link != NULL;) {
        fy_state *state = *link;
        if (fy_view_pool_find_pin(&db->views, state, &state->pinning_slot)) {
            link = &state->next_retired;
            continue;
        }
        *link = state->next_retired;
        state->next_retired = unpinned;
        unpinned = state;
    }
    pthread_mutex_unlock(&db->mutex);
    for (fy_state *next; unpinned != NULL; unpinned = next) {
        next = unpinned->next_retired;
        fy_state_release(unpinned);
    }
}

static const fy_run_source *input_for(const fy_change *change, const fy_run *run, bool *finished)
{
    for (size_t i = 0; change->inputs != NULL && i < change->inputs->count; i++) {
        const fy_source *source = &change->inputs->sources[i];
        if (!source->is_tree && source->of_run.run->id == run->id) {
            *finished = source->of_run.segment == NULL;
            return &source->of_run;
        }
    }
    return NULL;
}

/* Appends a run of the files of head, from its file first on, and then those of tail. */
static fydb_status add_run(fydb *db, fy_run_list *runs, uint64_t id, const fy_run *head,
                           size_t first, fy_key_place start, const fy_segment_list *tail)
{
    FY_ARRAY(fy_segment *) files = {0};
    fydb_status status = FY_ARRAY_RESERVE(runs, 1);
    for (size_t i = first; status == FYDB_OK && head != NULL && i < head->count; i++)
        status = FY_ARRAY_PUSH(&files, head->files[i]);
    for (size_t i = 0; status == FYDB_OK && tail != NULL && i < tail->count; i++)
        status = FY_ARRAY_PUSH(&files, tail->items[i]);
    if (status == FYDB_OK && files.count > 0) {
        status = fy_run_create(id, files.items, files.count, start, db->cache,
                               &runs->items[runs->count]);
        runs->count += status == FYDB_OK;
    }
    fy_free(files.items);
    return status;
}

static fydb_status change_runs(fydb *db, const fy_change *change, const fy_run_list *old,
                               uint64_t output_id, const fy_segment_list *output, fy_run_list *runs)
{
    bool finished;
    size_t output_position = 0;
    for (size_t i = 0; i < old->count && output_position != SIZE_MAX; i++) {
        if (input_for(change, old->items[i], &finished) != NULL)
            output_position = i + 1;
        if (old->items[i]->id == output_id)
            output_position = SIZE_MAX;
    }

    fydb_status status = FYDB_OK;
    for (size_t i = 0; status == FYDB_OK && i <= old->count; i++) {
        if (i == output_position)
            status = add_run(db, runs, output_id, NULL, 0, (fy_key_place){0}, output);
        if (status != FYDB_OK || i == old->count)
            break;
        fy_run *run = old->items[i];
        const fy_run_source *input = input_for(change, run, &finished);
        if (run->id == output_id)
            status = add_run(db, runs, run->id, run, 0, run->start, output);
        else if (input == NULL)
            status = FY_ARRAY_PUSH(runs, fy_run_share(run));
        else if (!finished)
            status = add_run(db, runs, run->id, run, (size_t)input->file,
                             fy_run_source_place(input), NULL);
    }
    return status;
}

static bool lists(const fy_segment_list *files, const fy_segment *segment)
{
    for (size_t i = 0; files != NULL && i < files->count; i++)
        if (files->items[i] == segment)
            return true;
    return false;
}

/* An erasure depends on these removals, so one that fails stops writes; reopening completes it. */
static fydb_status remove_replaced(fydb *db, const fy_change *change, uint64_t first_journal)
{
    fydb_status status = FYDB_OK;
    for (size_t i = 0; change->inputs != NULL && i < change->inputs->count; i++) {
        const fy_source *source = &change->inputs->sources[i];
        if (source->is_tree)
            continue;
        const fy_run_source *input = &source->of_run;
        size_t end = input->segment != NULL ? (size_t)input->file : input->run->count;
        for (size_t file = 0; status == FYDB_OK && file < end; file++) {
            const fy_segment *segment = input->run->files[file];
            if (!lists(change->present, segment) && !lists(change->past, segment))
                status = fy_dir_remove(&db->dir, fy_segment_name(segment->label.id).text);
        }
    }
    uint64_t end = change->checkpoint != NULL ? change->checkpoint->next_journal : first_journal;
    if (end > first_journal)
        fy_journal_forget(db->journal, end);
    for (uint64_t number = first_journal; status == FYDB_OK && number < end; number++)
        status = fy_dir_remove(&db->dir, fy_journal_name(number).text);
    return status;
}

static void publish(fydb *db, const fy_change *change, fy_state *state)
{
    fy_checkpoint *replaced = NULL;
    pthread_mutex_lock(&db->mutex);
    const fy_state *old = FY_LOAD(&db->state);
    bool overflowed = change->checkpoint != NULL && change->checkpoint == db->sealed;
    for (state->tree_count = 0; state->tree_count < old->tree_count - overflowed;
         state->tree_count++)
        state->trees[state->tree_count] = fy_tree_share(old->trees[state->tree_count]);
    if (change->checkpoint != NULL) {
        replaced = db->checkpoint;
        db->checkpoint = change->checkpoint;
        if (overflowed)
            db->sealed = db->sealed->next_sealed;
        else
            fy_reference_add(&db->checkpoint->references);
        db->sealed_count -= overflowed;
        fy_admin_apply(&db->admin, change->admin_ops, db->checkpoint->time);
    }
    fy_db_publish_state(db, state);
    pthread_mutex_unlock(&db->mutex);
    fy_checkpoint_release(replaced);
}

fydb_status fy_install(fydb *db, const fy_change *change)
{
    pthread_mutex_lock(&db->installing);
    uint64_t first_journal = db->checkpoint->next_journal;
    fy_state *old = fy_db_share_state(db, NULL);
    /* Trees may be sealed while the manifest is written. */
    fy_state *state = fy_state_create(old->tree_count + FY_MAX_SEALED);
    fydb_status status = state != NULL ? fy_journal_check(db->journal) : FYDB_NO_MEMORY;
    if (status == FYDB_OK)
        status = change_runs(db, change, &old->layout.current, change->present_id, change->present,
                             &state->layout.current);
    if (status == FYDB_OK)
        status = change_runs(db, change, &old->layout.history, change->past_id, change->past,
                             &state->layout.history);
    if (status == FYDB_OK)
        status = fy_manifest_write(&db->dir, db->site.database, db->attested,
                                   change->checkpoint != NULL ? change->checkpoint : db->checkpoint,
                                   &state->layout);
    if (status == FYDB_OK) {
        state->layout.forgotten = FY_MAX(old->layout.forgotten, change->forgotten);
        publish(db, change, state);
        state = NULL;
    }
    fy_db_note_failure(db, status);
    pthread_mutex_unlock(&db->installing);
    fy_state_release(state);
    fy_state_release(old);
    if (status == FYDB_OK && remove_replaced(db, change, first_journal) != FYDB_OK)
        fy_journal_fail(db->journal);
    return status;
}
