#include "segments/fusion.h"

fydb_status fy_fusion_open(fy_fusion *fusion, size_t capacity)
{
    fusion->sources = fy_alloc(capacity * (sizeof(fy_source) + sizeof(fy_source *)));
    if (fusion->sources == NULL)
        return FYDB_NO_MEMORY;
    fusion->order = (fy_source **)(fusion->sources + capacity);
    fusion->capacity = capacity;
    return FYDB_OK;
}

static fy_source *add_source(fy_fusion *fusion, bool is_tree, bool uncommitted)
{
    FY_ASSERT(fusion->count < fusion->capacity);
    fy_source *source = &fusion->sources[fusion->count++];
    source->scan = &fusion->scan;
    source->is_tree = is_tree;
    source->uncommitted = uncommitted;
    return source;
}

void fy_fusion_add_tree(fy_fusion *fusion, const fy_tree *tree, bool uncommitted)
{
    add_source(fusion, true, uncommitted)->of_tree = (fy_tree_source){.tree = tree};
}

void fy_fusion_add_runs(fy_fusion *fusion, fy_run *const *runs, size_t count, bool uncommitted)
{
    for (size_t i = 0; i < count; i++)
        add_source(fusion, false, uncommitted)->of_run = (fy_run_source){.run = runs[i]};
}

void fy_fusion_close(fy_fusion *fusion)
{
    for (size_t i = 0; i < fusion->count; i++) {
        fy_source *source = &fusion->sources[i];
        if (source->is_tree) {
            fy_free(source->of_tree.changed);
        } else {
            fy_block_release(source->of_run.block);
            fy_buffer_free(&source->of_run.scratch);
            fy_buffer_free(&source->of_run.marks);
        }
    }
    fy_free(fusion->sources);
    *fusion = (fy_fusion){.scan = fusion->scan};
}

FY_INLINE bool comes_before(const fy_source *a, const fy_source *b, bool backward)
{
    if (a->head != b->head)
        return (a->head < b->head) != backward;
    int order = fy_slice_compare(a->entry.key, b->entry.key);
    if (order != 0)
        return (order < 0) != backward;
    return a->entry.time != b->entry.time ? a->entry.time > b->entry.time : a < b;
}

FY_INLINE fydb_status reorder(fy_fusion *fusion, size_t position, fydb_status status)
{
    fy_source **order = fusion->order;
    fy_source *moved = order[position];
    if (FY_UNLIKELY(status != FYDB_OK)) {
        fusion->live--;
        memmove(order + position, order + position + 1,
                (fusion->live - position) * sizeof(fy_source *));
        return status == FYDB_END ? FYDB_OK : status;
    }
    /* Most moves are short. Far ones, among the many runs of a bulk commit, are found by halving.
     */
    const size_t near = 8;
    bool backward = fusion->scan.backward;
    moved->head = fy_slice_head(moved->entry.key, 0);
    size_t passed = position + 1;
    for (size_t end = fusion->live; end - passed > near;) {
        size_t middle = (passed + end) / 2;
        if (comes_before(order[middle], moved, backward))
            passed = middle + 1;
        else
            end = middle;
    }
    if (passed > position + 1)
        memmove(order + position, order + position + 1,
                (passed - position - 1) * sizeof(fy_source *));
    for (; passed < fusion->live && comes_before(order[passed], moved, backward); passed++)
        order[passed - 1] = order[passed];
    order[passed - 1] = moved;
    return FYDB_OK;
}

fydb_status fy_fusion_reorder(fy_fusion *fusion, size_t position, fydb_status status)
{
    return reorder(fusion, position, status);
}

static fydb_status seek_source(fy_fusion *fusion, fy_source *source, fydb_slice key)
{
    fydb_status status =
        source->is_tree ? fy_tree_source_seek(source, key) : fy_run_source_seek(source, key);
    if (status != FYDB_OK)
        return status == FYDB_END ? FYDB_OK : status;
    for (size_t position = fusion->live++; position > 0; position--)
        fusion->order[position] = fusion->order[position - 1];
    fusion->order[0] = source;
    return fy_fusion_reorder(fusion, 0, FYDB_OK);
}

fydb_status fy_fusion_seek(fy_fusion *fusion, fydb_slice key)
{
    fydb_status status = FYDB_OK;
    fusion->live = 0;
    for (size_t i = 0; status == FYDB_OK && i < fusion->count; i++)
        if (!fusion->sources[i].is_tree)
            status = fy_run_source_aim(&fusion->sources[i], key);
    for (size_t i = 0; status == FYDB_OK && i < fusion->count; i++)
        if (!fusion->sources[i].is_tree && fusion->sources[i].of_run.aimed != NULL)
            fy_key_tree_prefetch(fusion->sources[i].of_run.aimed, fusion->sources[i].of_run.span);
    for (size_t i = 0; status == FYDB_OK && i < fusion->count; i++)
        status = seek_source(fusion, &fusion->sources[i], key);
    return status;
}

void fy_fusion_prefetch(const fy_fusion *fusion)
{
    const fy_run_source *largest = NULL;
    for (size_t i = 0; i < fusion->live; i++) {
        const fy_run_source *from = &fusion->order[i]->of_run;
        if (!fusion->order[i]->is_tree && from->block == NULL &&
            (largest == NULL || from->run->versions > largest->run->versions))
            largest = from;
    }
    if (largest != NULL && largest->segment == largest->aimed) {
        size_t end =
            FY_MIN((size_t)largest->record + FY_RECORDS_AHEAD + 1, largest->segment->facts.records);
        fy_key_tree_prefetch(largest->segment, (fy_record_span){largest->span.end, end});
    }
}

fydb_status fy_fusion_seek_first_source(fy_fusion *fusion, fydb_slice key)
{
    fydb_status status = FYDB_OK;
    for (size_t position = 0; position < fusion->live; position++)
        if (fusion->order[position] == fusion->sources)
            status = fy_fusion_reorder(fusion, position, FYDB_END);
    return status == FYDB_OK ? seek_source(fusion, fusion->sources, key) : status;
}

fydb_status fy_fusion_step(fy_fusion *fusion, size_t position)
{
    fy_source *source = fusion->order[position];
    return reorder(fusion, position,
                   source->is_tree ? fy_tree_source_step(source) : fy_run_source_step(source));
}

fydb_status fy_fusion_drop_older(fy_fusion *fusion)
{
    fydb_status status = FYDB_OK;
    while (status == FYDB_OK && fusion->live > 1 &&
           fusion->order[1]->head == fusion->order[0]->head &&
           fy_slice_equal(fusion->order[1]->entry.key, fusion->order[0]->entry.key))
        status = fy_fusion_step(fusion, 1);
    return status;
}
