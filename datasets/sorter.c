#include "datasets/sorter.h"

#include "base/sort.h"
#include "datasets/spill.h"

#define MIN_LANE_BYTES (64 * FY_KIB)
#define PREFETCH_DISTANCE 12

/* An item in memory or in a run: this, the key, the value. */
typedef struct {
    uint32_t key_size, value_size;
    uint64_t tag;
} item_head;

/* Items fill memory from the front and their sort pairs from the back. The gap between them stays
 * large enough to be the sort's scratch. */
typedef struct {
    uint8_t *memory;
    size_t used, count;
    uint64_t total;
    bool sealed;
    fydb_status loss; /* the failure that lost some of its items */
    fy_spill spill;
    FY_ARRAY(uint64_t) run_ends;
    uint8_t apart[FY_CACHE_LINE];
} sort_lane;

/* A sorted sequence being merged: a lane's memory, or one of its runs. */
typedef struct {
    const sort_lane *lane;
    const fy_sort_pair *pair, *pairs_end;
    uint64_t offset, end;
    fy_buffer window;
    size_t consumed;
    fy_item item;
    uint64_t key_head;
} sort_input;

struct fy_sorter {
    size_t lane_bytes, lane_count, window_bytes;
    sort_input *inputs;
    sort_input **heap;
    size_t input_count, heap_count;
    sort_lane lanes[];
};

fydb_status fy_sorter_open(size_t memory_bytes, size_t lanes, fy_sorter **sorter)
{
    *sorter = fy_alloc_zeroed(1, sizeof **sorter + lanes * sizeof(sort_lane));
    if (*sorter == NULL)
        return FYDB_NO_MEMORY;
    (*sorter)->lane_count = lanes;
    (*sorter)->lane_bytes = fy_round_up(FY_MAX(memory_bytes / lanes, MIN_LANE_BYTES), 4096);
    return FYDB_OK;
}

FY_INLINE size_t read_item(const uint8_t *at, fy_item *item)
{
    item_head head;
    memcpy(&head, at, sizeof head);
    at += sizeof head;
    *item = (fy_item){{at, head.key_size}, {at + head.key_size, head.value_size}, head.tag};
    return sizeof head + head.key_size + head.value_size;
}

static fydb_slice key_at(const void *memory, uint64_t offset)
{
    fy_item item;
    read_item((const uint8_t *)memory + offset, &item);
    return item.key;
}

static fy_sort_pair *pairs_of(const fy_sorter *sorter, const sort_lane *lane)
{
    return (fy_sort_pair *)(lane->memory + sorter->lane_bytes) - lane->count;
}

static void sort_lane_memory(const fy_sorter *sorter, sort_lane *lane)
{
    if (lane->count == 0)
        return;
    fy_sort_pair *pairs = pairs_of(sorter, lane);
    for (size_t low = 0, high = lane->count - 1; low < high; low++, high--) {
        fy_sort_pair held = pairs[low];
        pairs[low] = pairs[high];
        pairs[high] = held;
    }
    fy_sort_by_key(pairs, pairs - lane->count, lane->count, key_at, lane->memory);
}

FY_INLINE size_t read_pair(const sort_lane *lane, const fy_sort_pair *pair, const fy_sort_pair *end,
                           fy_item *item)
{
    if (end - pair > PREFETCH_DISTANCE) {
        const uint8_t *soon = lane->memory + pair[PREFETCH_DISTANCE].item;
        __builtin_prefetch(soon);
        __builtin_prefetch(soon + FY_CACHE_LINE);
        __builtin_prefetch(soon + FY_CACHE_LINE * 3 / 2);
    }
    return read_item(lane->memory + pair->item, item);
}

static fydb_status end_run(sort_lane *lane)
{
    fydb_status status = fy_spill_flush(&lane->spill);
    return status != FYDB_OK ? status : FY_ARRAY_PUSH(&lane->run_ends, lane->spill.size);
}

static fydb_status spill_lane(const fy_sorter *sorter, sort_lane *lane)
{
    sort_lane_memory(sorter, lane);
    const fy_sort_pair *pair = pairs_of(sorter, lane);
    fydb_status status = FYDB_OK;
    for (const fy_sort_pair *end = pair + lane->count; status == FYDB_OK && pair < end; pair++) {
        fy_item item;
        size_t size = read_pair(lane, pair, end, &item);
        status = fy_spill_append(&lane->spill, (fydb_slice){lane->memory + pair->item, size});
    }
    lane->used = lane->count = 0;
    return status != FYDB_OK ? status : end_run(lane);
}

static fydb_status spill_alone(sort_lane *lane, const item_head *head, const fy_item *item)
{
    const fydb_slice parts[] = {{head, sizeof *head}, item->key, item->value};
    fydb_status status = FYDB_OK;
    for (size_t i = 0; status == FYDB_OK && i < FY_COUNT(parts); i++)
        status = fy_spill_append(&lane->spill, parts[i]);
    return status != FYDB_OK ? status : end_run(lane);
}

FY_INLINE fydb_status add_item(const fy_sorter *sorter, sort_lane *lane, const fy_item *item)
{
    item_head head = {(uint32_t)item->key.size, (uint32_t)item->value.size, item->tag};
    size_t size = sizeof head + item->key.size + item->value.size;
    size_t overhead = 2 * sizeof(fy_sort_pair);
    lane->total++;
    if (FY_UNLIKELY(size + overhead > sorter->lane_bytes))
        return spill_alone(lane, &head, item);
    if (FY_UNLIKELY(lane->memory == NULL)) {
        lane->memory = fy_region_alloc(sorter->lane_bytes);
        if (lane->memory == NULL)
            return FYDB_NO_MEMORY;
    }
    if (FY_UNLIKELY(lane->used + size + (lane->count + 1) * overhead > sorter->lane_bytes)) {
        fydb_status status = spill_lane(sorter, lane);
        if (status != FYDB_OK)
            return status;
    }
    uint8_t *to = fy_store_bytes(lane->memory + lane->used, &head, sizeof head);
    to = fy_store_bytes(to, item->key.data, item->key.size);
    fy_store_bytes(to, item->value.data, item->value.size);
    lane->count++;
    pairs_of(sorter, lane)->item = lane->used;
    lane->used += size;
    return FYDB_OK;
}

fydb_status fy_sorter_add(fy_sorter *sorter, size_t lane, const fy_item *item)
{
    fydb_status status = add_item(sorter, &sorter->lanes[lane], item);
    if (status != FYDB_OK)
        sorter->lanes[lane].loss = status;
    return status;
}

void fy_sorter_seal(fy_sorter *sorter, size_t lane)
{
    if (!sorter->lanes[lane].sealed)
        sort_lane_memory(sorter, &sorter->lanes[lane]);
    sorter->lanes[lane].sealed = true;
}

uint64_t fy_sorter_count(const fy_sorter *sorter)
{
    uint64_t count = 0;
    for (size_t i = 0; i < sorter->lane_count; i++)
        count += sorter->lanes[i].total;
    return count;
}

/* Makes the window hold at least wanted bytes that are not consumed yet. */
static fydb_status fill_window(const fy_sorter *sorter, sort_input *input, size_t wanted)
{
    size_t left = input->window.size - input->consumed;
    if (left >= wanted)
        return FYDB_OK;
    input->offset -= left;
    size_t size = FY_MIN(FY_MAX(wanted, sorter->window_bytes), input->end - input->offset);
    input->window.size = input->consumed = 0;
    if (fy_buffer_reserve(&input->window, size) != FYDB_OK)
        return FYDB_NO_MEMORY;
    input->window.size = size;
    input->offset += size;
    return fy_spill_read(&input->lane->spill, input->offset - size, input->window.data, size);
}

static fydb_status advance_run(const fy_sorter *sorter, sort_input *input)
{
    if (input->offset == input->end && input->consumed == input->window.size)
        return FYDB_END;
    item_head head;
    fydb_status status = fill_window(sorter, input, sizeof head);
    if (status != FYDB_OK)
        return status;
    memcpy(&head, input->window.data + input->consumed, sizeof head);
    status = fill_window(sorter, input, sizeof head + head.key_size + head.value_size);
    if (status == FYDB_OK)
        input->consumed += read_item(input->window.data + input->consumed, &input->item);
    return status;
}

FY_INLINE fydb_status advance(const fy_sorter *sorter, sort_input *input)
{
    if (input->pair != input->pairs_end) {
        read_pair(input->lane, input->pair++, input->pairs_end, &input->item);
    } else {
        fydb_status status = advance_run(sorter, input);
        if (status != FYDB_OK)
            return status;
    }
    input->key_head = fy_slice_head(input->item.key, 0);
    return FYDB_OK;
}

FY_INLINE bool comes_first(const sort_input *a, const sort_input *b)
{
    if (FY_LIKELY(a->key_head != b->key_head))
        return a->key_head < b->key_head;
    int order = fy_slice_compare(a->item.key, b->item.key);
    return order != 0 ? order < 0 : a->item.tag < b->item.tag;
}

FY_INLINE void sift_down(fy_sorter *sorter, size_t at)
{
    sort_input **heap = sorter->heap;
    sort_input *moved = heap[at];
    for (size_t child; (child = 2 * at + 1) < sorter->heap_count; at = child) {
        child += child + 1 < sorter->heap_count && comes_first(heap[child + 1], heap[child]);
        if (!comes_first(heap[child], moved))
            break;
        heap[at] = heap[child];
    }
    heap[at] = moved;
}

static void list_inputs(fy_sorter *sorter)
{
    for (size_t i = 0; i < sorter->lane_count; i++) {
        const sort_lane *lane = &sorter->lanes[i];
        fy_sorter_seal(sorter, i);
        if (lane->count > 0) {
            const fy_sort_pair *pairs = pairs_of(sorter, lane);
            sorter->inputs[sorter->input_count++] =
                (sort_input){.lane = lane, .pair = pairs, .pairs_end = pairs + lane->count};
        }
        for (size_t run = 0; run < lane->run_ends.count; run++)
            sorter->inputs[sorter->input_count++] =
                (sort_input){.lane = lane,
                             .offset = run > 0 ? lane->run_ends.items[run - 1] : 0,
                             .end = lane->run_ends.items[run]};
    }
}

static fydb_status start_merge(fy_sorter *sorter)
{
    size_t most = sorter->lane_count;
    FY_ASSERT(most > 0);
    for (size_t i = 0; i < sorter->lane_count; i++) {
        if (sorter->lanes[i].loss != FYDB_OK)
            return FY_FAIL(sorter->lanes[i].loss, "an earlier failure has lost some of the rows");
        most += sorter->lanes[i].run_ends.count;
    }
    sorter->window_bytes = FY_MIN(FY_MAX(sorter->lane_bytes / 4 / most, 4 * FY_KIB), FY_MIB / 4);
    sorter->inputs = fy_alloc_zeroed(most, sizeof(sort_input));
    sorter->heap = fy_alloc_zeroed(most, sizeof(sort_input *));
    if (sorter->inputs == NULL || sorter->heap == NULL)
        return FYDB_NO_MEMORY;
    list_inputs(sorter);
    for (size_t i = 0; i < sorter->input_count; i++) {
        fydb_status status = advance(sorter, &sorter->inputs[i]);
        if (status != FYDB_OK)
            return status;
        sorter->heap[sorter->heap_count++] = &sorter->inputs[i];
    }
    for (size_t i = sorter->heap_count / 2; i-- > 0;)
        sift_down(sorter, i);
    return FYDB_OK;
}

fydb_status fy_sorter_next(fy_sorter *sorter, fy_item *item)
{
    fydb_status status = FYDB_OK;
    if (FY_UNLIKELY(sorter->window_bytes == 0)) {
        status = start_merge(sorter);
    } else if (sorter->heap_count > 0) {
        status = advance(sorter, sorter->heap[0]);
        if (status == FYDB_END) {
            sorter->heap[0] = sorter->heap[--sorter->heap_count];
            status = FYDB_OK;
        }
        sift_down(sorter, 0);
    }
    if (status != FYDB_OK)
        return status;
    if (sorter->heap_count == 0)
        return FYDB_END;
    *item = sorter->heap[0]->item;
    return FYDB_OK;
}

void fy_sorter_close(fy_sorter *sorter)
{
    if (sorter == NULL)
        return;
    for (size_t i = 0; i < sorter->input_count; i++)
        fy_buffer_free(&sorter->inputs[i].window);
    for (size_t i = 0; i < sorter->lane_count; i++) {
        fy_region_free(sorter->lanes[i].memory, sorter->lane_bytes);
        fy_spill_close(&sorter->lanes[i].spill);
        fy_free(sorter->lanes[i].run_ends.items);
    }
    fy_free(sorter->inputs);
    fy_free(sorter->heap);
    fy_free(sorter);
}
