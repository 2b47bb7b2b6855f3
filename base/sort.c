#include "base/sort.h"

#include "base/slice.h"

#define INSERTION_LIMIT 32
#define DIGIT_BITS 8
#define DIGITS (1U << DIGIT_BITS)

static void insertion_sort(fy_sort_pair *pairs, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        fy_sort_pair moved = pairs[i];
        size_t at = i;
        for (; at > 0 && pairs[at - 1].rank > moved.rank; at--)
            pairs[at] = pairs[at - 1];
        pairs[at] = moved;
    }
}

/* Splits by the top digit of each rank's distance from the least, so clustered ranks take no more
 * passes than even ones. Recursion is at most eight deep. */
void fy_sort_pairs(fy_sort_pair *pairs, fy_sort_pair *scratch, size_t count)
{
    if (count <= INSERTION_LIMIT) {
        insertion_sort(pairs, count);
        return;
    }
    uint64_t least = pairs[0].rank;
    uint64_t most = least;
    bool sorted = true;
    for (size_t i = 1; i < count; i++) {
        sorted &= pairs[i].rank >= most;
        least = FY_MIN(least, pairs[i].rank);
        most = FY_MAX(most, pairs[i].rank);
    }
    if (sorted)
        return;

    int width = 64 - __builtin_clzll(most - least);
    int shift = FY_MAX(width - DIGIT_BITS, 0);
    size_t ends[DIGITS + 1] = {0};
    for (size_t i = 0; i < count; i++)
        ends[((pairs[i].rank - least) >> shift) + 1]++;
    for (size_t digit = 1; digit < DIGITS; digit++)
        ends[digit] += ends[digit - 1];
    for (size_t i = 0; i < count; i++)
        scratch[ends[(pairs[i].rank - least) >> shift]++] = pairs[i];
    memcpy(pairs, scratch, count * sizeof *pairs);

    for (size_t digit = 0, start = 0; shift > 0 && digit < DIGITS; start = ends[digit++])
        if (ends[digit] - start > 1)
            fy_sort_pairs(pairs + start, scratch, ends[digit] - start);
}

typedef struct {
    fy_sort_pair *scratch;
    fy_sort_key_fn *key_of;
    const void *context;
} key_sort;

/* Ranks by the seven bytes at offset, then by how many of them the key has, so that a key sorts
 * before itself followed by zeros. A low byte of 8 means that the key goes on. */
static uint64_t rank_at(fydb_slice key, size_t offset)
{
    return (fy_slice_head(key, offset) & ~(uint64_t)0xff) | FY_MIN(key.size - offset, 8);
}

static void sort_from(const key_sort *sort, fy_sort_pair *pairs, size_t count, size_t offset)
{
    while (count > 1) {
        for (size_t i = 0; i < count; i++)
            pairs[i].rank = rank_at(sort->key_of(sort->context, pairs[i].item), offset);
        fy_sort_pairs(pairs, sort->scratch, count);
        offset += 7;

        /* A tie of more than half the keys is taken by the loop, which bounds the recursion. */
        fy_sort_pair *majority = NULL;
        size_t majority_count = 0;
        for (size_t start = 0, end; start < count; start = end) {
            for (end = start + 1; end < count && pairs[end].rank == pairs[start].rank;)
                end++;
            if (end - start == 1 || (pairs[start].rank & 0xff) < 8)
                continue;
            if (end - start > count / 2) {
                majority = pairs + start;
                majority_count = end - start;
            } else {
                sort_from(sort, pairs + start, end - start, offset);
            }
        }
        pairs = majority;
        count = majority_count;
    }
}

void fy_sort_by_key(fy_sort_pair *pairs, fy_sort_pair *scratch, size_t count,
                    fy_sort_key_fn *key_of, const void *context)
{
    sort_from(&(key_sort){scratch, key_of, context}, pairs, count, 0);
}

int fy_compare_numbers(const void *a, const void *b)
{
    return (fy_load64(a) > fy_load64(b)) - (fy_load64(a) < fy_load64(b));
}
