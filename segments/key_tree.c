#include "segments/key_tree.h"

#define FANOUT 16
#define FANOUT_BITS 4

static size_t group_count(size_t records)
{
    return (records + FY_GROUP_RECORDS - 1) / FY_GROUP_RECORDS;
}

/* A node at this height covers FANOUT ^ height groups. */
static unsigned height_for(size_t groups)
{
    return groups > 1 ? (unsigned)(63 - __builtin_clzll(groups - 1)) / FANOUT_BITS + 1 : 0;
}

static size_t nodes_at(size_t groups, unsigned height)
{
    return ((groups - 1) >> (FANOUT_BITS * height)) + 1;
}

size_t fy_key_tree_bytes(size_t records)
{
    size_t groups = group_count(records);
    size_t nodes = 0;
    for (unsigned height = height_for(groups); height > 0; height--)
        nodes += nodes_at(groups, height);
    return nodes * FY_KEY_NODE_BYTES;
}

void fy_key_tree_build(uint8_t *to, size_t records, fy_group_key_fn *key_of, const void *context)
{
    size_t groups = group_count(records);
    for (unsigned height = height_for(groups); height > 0; height--) {
        size_t stride = (size_t)1 << (FANOUT_BITS * (height - 1));
        for (size_t first = 0; first < groups; first += FANOUT * stride) {
            size_t prefix = fy_slice_common_prefix(key_of(context, first),
                                                   key_of(context, first + FANOUT * stride));
            to = fy_store64(to, prefix);
            for (size_t child = 1; child < FANOUT; child++) {
                size_t group = first + child * stride;
                to = fy_store64(to, group < groups ? fy_slice_head(key_of(context, group), prefix)
                                                   : UINT64_MAX);
            }
        }
    }
}

/* Moves low past those of the records first + i * stride, for low <= i < high, that are below
 * key. */
FY_INLINE fydb_status bisect(const fy_segment *segment, fydb_slice key, size_t first, size_t stride,
                             size_t *low, size_t high)
{
    while (*low < high) {
        size_t middle = (*low + high) / 2;
        const uint8_t *record = fy_segment_record(segment, first + middle * stride, false);
        if (record == NULL)
            return FYDB_CORRUPT;
        if (fy_slice_compare(fy_record_key(record), key) < 0)
            *low = middle + 1;
        else
            high = middle;
    }
    return FYDB_OK;
}

/* The last group whose first key is below key. */
FY_INLINE fydb_status find_group(const fy_segment *segment, fydb_slice key, size_t *group)
{
    size_t groups = group_count(segment->facts.records);
    size_t level_start = segment->facts.tree_start;
    size_t node = 0;
    for (unsigned height = height_for(groups); height > 0; height--) {
        const uint64_t *words = (const uint64_t *)fy_segment_bytes(
            segment, level_start + node * FY_KEY_NODE_BYTES, FY_KEY_NODE_BYTES);
        if (words == NULL)
            return FYDB_CORRUPT;
        const uint64_t *heads = words + 1;
        uint64_t head = fy_slice_head(key, (uint16_t)words[0]);
        size_t separators = FY_MIN(nodes_at(groups, height - 1) - node * FANOUT, FANOUT) - 1;
        size_t child = 0;
#pragma GCC unroll 15
        for (size_t i = 0; i < FANOUT - 1; i++)
            child += heads[i] < head;
        size_t tied_end = child = FY_MIN(child, separators);
        while (tied_end < separators && heads[tied_end] == head)
            tied_end++;
        size_t stride = (size_t)FY_GROUP_RECORDS << (FANOUT_BITS * (height - 1));
        if (bisect(segment, key, (node * FANOUT + 1) * stride, stride, &child, tied_end) != FYDB_OK)
            return FYDB_CORRUPT;
        level_start += nodes_at(groups, height) * FY_KEY_NODE_BYTES;
        node = node * FANOUT + child;
    }
    *group = node;
    return FYDB_OK;
}

fydb_status fy_key_tree_descend(const fy_segment *segment, fydb_slice key, fy_record_span *span)
{
    /* The nodes' prefixes hold only for keys within the file's range. */
    size_t records = segment->facts.records;
    *span = (fy_record_span){0, 0};
    if (fy_slice_compare(key, segment->first_key) <= 0)
        return FYDB_OK;
    *span = (fy_record_span){records, records};
    if (fy_slice_compare(key, segment->last_key) > 0)
        return FYDB_OK;

    size_t group;
    if (find_group(segment, key, &group) != FYDB_OK)
        return FYDB_CORRUPT;
    *span =
        (fy_record_span){group * FY_GROUP_RECORDS, FY_MIN((group + 1) * FY_GROUP_RECORDS, records)};
    __builtin_prefetch(segment->base + segment->facts.offsets_start +
                       span->start * sizeof(uint32_t));
    return FYDB_OK;
}

void fy_key_tree_prefetch(const fy_segment *segment, fy_record_span span)
{
    const uint8_t *offsets = segment->base + segment->facts.offsets_start;
    for (size_t i = span.start; i < span.end; i++)
        fy_record_prefetch(segment->base + fy_load32(offsets + i * sizeof(uint32_t)));
}

fydb_status fy_key_tree_bisect(const fy_segment *segment, fydb_slice key, fy_record_span span,
                               size_t *number)
{
    *number = span.start;
    return bisect(segment, key, 0, 1, number, span.end);
}

fydb_status fy_key_tree_search(const fy_segment *segment, fydb_slice key, size_t *number)
{
    fy_record_span span;
    if (fy_key_tree_descend(segment, key, &span) != FYDB_OK)
        return FYDB_CORRUPT;
    fy_key_tree_prefetch(segment, span);
    return fy_key_tree_bisect(segment, key, span, number);
}
