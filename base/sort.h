/* base/sort.h: radix sorts for the hot paths. Both are stable. */
#pragma once
#include "base/common.h"

typedef struct {
    uint64_t rank;
    uint64_t item;
} fy_sort_pair;

/* Orders pairs by rank. scratch holds count pairs. */
void fy_sort_pairs(fy_sort_pair *pairs, fy_sort_pair *scratch, size_t count);

typedef fydb_slice fy_sort_key_fn(const void *context, uint64_t item);

/* Orders pairs by their items' keys, using rank as working space. */
void fy_sort_by_key(fy_sort_pair *pairs, fy_sort_pair *scratch, size_t count,
                    fy_sort_key_fn *key_of, const void *context);

/* For qsort and bsearch over uint64_t. */
int fy_compare_numbers(const void *a, const void *b);
