#include "engine/state.h"

fydb_status fy_layout_copy(fy_layout *to, const fy_layout *from)
{
    to->forgotten = from->forgotten;
    fydb_status status = fy_run_list_copy(&to->current, &from->current);
    return status == FYDB_OK ? fy_run_list_copy(&to->history, &from->history) : status;
}

void fy_layout_free(fy_layout *layout)
{
    fy_run_list_free(&layout->current);
    fy_run_list_free(&layout->history);
}

fy_state *fy_state_create(size_t trees)
{
    fy_state *state = fy_alloc(sizeof *state + trees * sizeof(fy_tree *));
    if (state != NULL)
        *state = (fy_state){.layout.forgotten = FYDB_EARLIEST, .references = 1};
    return state;
}

fydb_status fy_state_add_tree(const fy_state *from, fy_tree *tree, fy_state **state)
{
    fy_state *made = *state = fy_state_create(from->tree_count + 1);
    if (made == NULL || fy_layout_copy(&made->layout, &from->layout) != FYDB_OK) {
        fy_state_release(made);
        *state = NULL;
        return FYDB_NO_MEMORY;
    }
    made->trees[made->tree_count++] = fy_tree_share(tree);
    for (size_t i = 0; i < from->tree_count; i++)
        made->trees[made->tree_count++] = fy_tree_share(from->trees[i]);
    return FYDB_OK;
}

void fy_state_release(fy_state *state)
{
    if (state == NULL || !fy_reference_drop(&state->references))
        return;
    for (size_t i = 0; i < state->tree_count; i++)
        fy_tree_release(state->trees[i]);
    fy_layout_free(&state->layout);
    fy_free(state);
}

/* History matters to few scans, and passing it by early keeps the others as cheap as without it. */
static bool needs_history(const fy_run *run, const fy_scan *scan)
{
    return scan->all_versions || fy_in_force(run->min_time, run->max_until, scan->at);
}

fydb_status fy_state_open_fusion(const fy_state *state, size_t extra, fy_fusion *fusion)
{
    size_t count = extra + state->tree_count + state->layout.current.count;
    for (size_t i = 0; i < state->layout.history.count; i++)
        count += needs_history(state->layout.history.items[i], &fusion->scan);
    return fy_fusion_open(fusion, count);
}

void fy_state_add_sources(const fy_state *state, fy_fusion *fusion)
{
    const fy_layout *layout = &state->layout;
    for (size_t i = 0; i < state->tree_count; i++)
        if (!fy_tree_is_empty(state->trees[i]))
            fy_fusion_add_tree(fusion, state->trees[i], false);
    fy_fusion_add_runs(fusion, layout->current.items, layout->current.count, false);
    for (size_t i = 0; i < layout->history.count; i++)
        if (needs_history(layout->history.items[i], &fusion->scan))
            fy_fusion_add_runs(fusion, &layout->history.items[i], 1, false);
}

fydb_status fy_checkpoint_create(fy_admin *admin, uint64_t next_journal, uint64_t sequence,
                                 fydb_time time, fy_checkpoint **checkpoint)
{
    fy_checkpoint *made = *checkpoint = fy_alloc(sizeof *made);
    if (made == NULL)
        return FYDB_NO_MEMORY;
    *made = (fy_checkpoint){
        .next_journal = next_journal, .sequence = sequence, .time = time, .references = 1};
    fydb_status status = fy_admin_save(admin, &made->admin, &made->retention);
    if (status != FYDB_OK) {
        fy_checkpoint_release(made);
        *checkpoint = NULL;
    }
    return status;
}

void fy_checkpoint_release(fy_checkpoint *checkpoint)
{
    if (checkpoint == NULL || !fy_reference_drop(&checkpoint->references))
        return;
    fy_buffer_free(&checkpoint->admin);
    fy_free(checkpoint->retention.tags.items);
    fy_free(checkpoint);
}
