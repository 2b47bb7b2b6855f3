/* Which runs to merge. Runs of similar size are merged several at a time, which bounds both how
 * many overlap and how often a version is rewritten by the logarithm of the data's size. While
 * nobody reads, overlap costs nothing, so more runs gather and less is rewritten.
 */
#include "engine/merge.h"

#define LEAST_INPUTS 4
#define LEAST_UNREAD_INPUTS 12
/* With this many runs more than that, neighbours are merged even if their sizes differ. */
#define CROWDING_RUNS 8
/* When idle, a run is rewritten to take in newer ones of at least this part of its weight. */
#define IDLE_CURRENT_RATIO 8
#define IDLE_HISTORY_RATIO 2

bool fy_sieve_has_clearing(const fy_sieve *sieve, const fy_segment *segment)
{
    uint32_t first = fy_key_index_id(segment->first_key);
    uint32_t last = fy_key_index_id(segment->last_key);
    fydb_time since = FY_MAX(segment->facts.min_time, segment->facts.swept);
    for (size_t i = 0; i < sieve->cleared.count; i++) {
        const fydb_index *index = sieve->cleared.items[i];
        if (index->id >= first && index->id <= last &&
            fy_index_cleared_after(index, since) <= sieve->checkpoint->time)
            return true;
    }
    return false;
}

bool fy_sieve_releases(const fy_sieve *sieve, const fy_segment *segment, bool thorough)
{
    const fy_segment_facts *facts = &segment->facts;
    const fy_retention *retention = &sieve->checkpoint->retention;
    if (facts->dead > 0 && facts->tag_generation != retention->tag_generation)
        return true;
    return facts->min_release <= retention->horizon &&
           (thorough || facts->min_release / 2 + facts->max_release / 2 <= retention->horizon);
}

bool fy_merge_has_input(const fy_merge *merge, uint64_t run_id)
{
    for (size_t i = 0; i < merge->inputs.count; i++)
        if (merge->inputs.items[i] == run_id)
            return true;
    return false;
}

typedef struct {
    const fy_run_list *runs;
    const fy_merge *slots;
    bool of_history;
    size_t least_inputs;
    size_t first, end; /* the choice */
} candidates;

static bool is_free(const candidates *among, size_t position)
{
    uint64_t id = among->runs->items[position]->id;
    for (const fy_merge *merge = among->slots; merge < among->slots + FY_MERGE_SLOTS; merge++)
        if (merge->inputs.count > 0 &&
            (fy_merge_has_input(merge, id) || id == merge->present_id || id == merge->past_id))
            return false;
    return true;
}

/* A delete weighs as much as the value that merging it would free. */
static uint64_t weight_of(const candidates *among, size_t position)
{
    const fy_run *run = among->runs->items[position];
    const fy_run *oldest = among->runs->items[among->runs->count - 1];
    return run->bytes + (among->of_history ? 0 : run->dead * (oldest->bytes / oldest->versions));
}

static bool choose(candidates *among, size_t first, size_t end)
{
    among->first = first;
    among->end = end;
    return first < end;
}

static bool choose_similar(candidates *among)
{
    for (size_t first = 0; first < among->runs->count; first++) {
        uint64_t sum = 0;
        size_t end = first;
        for (; end < among->runs->count && is_free(among, end); end++) {
            if (end > first && weight_of(among, end) > sum + sum / 4)
                break;
            sum += weight_of(among, end);
        }
        if (end - first >= among->least_inputs)
            return choose(among, first, end);
    }
    return false;
}

static bool is_crowded(const candidates *among)
{
    return among->runs->count >= among->least_inputs + CROWDING_RUNS;
}

static bool choose_lightest(candidates *among)
{
    uint64_t least = UINT64_MAX;
    for (size_t first = 0; is_crowded(among) && first < among->runs->count; first++) {
        uint64_t sum = 0;
        size_t end = first;
        for (; end < FY_MIN(first + LEAST_INPUTS, among->runs->count) && is_free(among, end); end++)
            sum += weight_of(among, end);
        if (end - first == LEAST_INPUTS && sum < least && choose(among, first, end))
            least = sum;
    }
    return least != UINT64_MAX;
}

static bool choose_newest(candidates *among, uint64_t ratio)
{
    uint64_t sum = 0;
    size_t end = 0;
    for (size_t i = 0; i < among->runs->count && is_free(among, i); i++) {
        if (i > 0 && sum * ratio >= weight_of(among, i))
            end = i + 1;
        sum += weight_of(among, i);
    }
    return choose(among, 0, end);
}

static bool choose_sweep(candidates *among, const fy_sieve *sieve)
{
    for (size_t i = among->runs->count; i-- > 0;) {
        const fy_run *run = among->runs->items[i];
        bool wanted =
            !among->of_history && i + 1 == among->runs->count && run->dead * 4 > run->versions;
        for (size_t file = 0; !wanted && file < run->count; file++)
            wanted = among->of_history ? fy_sieve_releases(sieve, run->files[file], false)
                                       : fy_sieve_has_clearing(sieve, run->files[file]);
        if (wanted && is_free(among, i))
            return choose(among, i, i + 1);
    }
    return false;
}

static candidates *choose_any(candidates *current, candidates *history, const fy_sieve *sieve,
                              fy_urge urge)
{
    if (urge == FY_URGE_ALL_CURRENT || urge == FY_URGE_ALL_HISTORY) {
        candidates *among = urge == FY_URGE_ALL_CURRENT ? current : history;
        return choose(among, 0, among->runs->count) ? among : NULL;
    }
    /* Reads of the present come first, until history has fallen far behind. */
    if (history->runs->count >= 2 * (size_t)LEAST_UNREAD_INPUTS &&
        (choose_similar(history) || choose_lightest(history)))
        return history;
    if (choose_similar(current) || choose_lightest(current))
        return current;
    if (choose_sweep(history, sieve) || choose_similar(history) || choose_lightest(history))
        return history;
    if (urge != FY_URGE_IDLE)
        return NULL;
    if (choose_newest(current, IDLE_CURRENT_RATIO) || choose_sweep(current, sieve))
        return current;
    return choose_newest(history, IDLE_HISTORY_RATIO) ? history : NULL;
}

fydb_status fy_policy_choose(const fy_layout *layout, const fy_sieve *sieve,
                             const fy_merge slots[FY_MERGE_SLOTS], fy_urge urge, fy_merge *merge)
{
    size_t least = urge == FY_URGE_UNREAD ? LEAST_UNREAD_INPUTS : LEAST_INPUTS;
    candidates current = {.runs = &layout->current, .slots = slots, .least_inputs = least};
    candidates history = {
        .runs = &layout->history, .slots = slots, .of_history = true, .least_inputs = least};
    const candidates *chosen = choose_any(&current, &history, sieve, urge);
    if (chosen == NULL)
        return FYDB_END;
    if (FY_ARRAY_RESERVE(&merge->inputs, chosen->end - chosen->first) != FYDB_OK)
        return FYDB_NO_MEMORY;
    for (size_t i = chosen->first; i < chosen->end; i++)
        merge->inputs.items[merge->inputs.count++] = chosen->runs->items[i]->id;
    merge->of_history = chosen->of_history;
    merge->thorough = urge >= FY_URGE_ALL_CURRENT;
    return FYDB_OK;
}
