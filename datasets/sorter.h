/* datasets/sorter.h: sorts any number of items within a memory budget.
 *
 * Each lane fills its share of the budget, sorts it and spills it as a run; reading merges the runs
 * with what is still in memory. Items of one key come by tag, if each lane was given them that way.
 *
 * Threading: lanes may be filled and sealed by different threads. Reading starts once all stopped.
 * Failure:   once adding has failed, so does reading.
 */
#pragma once
#include "base/buffer.h"

#define FY_DEFAULT_SORT_BYTES (256 * FY_MIB)

typedef struct fy_sorter fy_sorter;

typedef struct {
    fydb_slice key, value;
    uint64_t tag;
} fy_item;

FY_MUST_USE fydb_status fy_sorter_open(size_t memory_bytes, size_t lanes, fy_sorter **sorter);
FY_MUST_USE fydb_status fy_sorter_add(fy_sorter *sorter, size_t lane, const fy_item *item);
/* Sorts a lane that gets no more items, sparing the reader that work. */
void fy_sorter_seal(fy_sorter *sorter, size_t lane);
uint64_t fy_sorter_count(const fy_sorter *sorter);
/* The item is borrowed until the next call. */
FY_MUST_USE fydb_status fy_sorter_next(fy_sorter *sorter, fy_item *item);
void fy_sorter_close(fy_sorter *sorter);
