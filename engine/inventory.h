/* engine/inventory.h: which files a directory holds, by kind. */
#pragma once
#include "base/file.h"

typedef FY_ARRAY(uint64_t) fy_numbers;

typedef struct {
    fy_numbers journals, segments; /* ascending */
    size_t others;                 /* besides those that any unfinished creation may leave */
    fydb_status status;
} fy_inventory;

/* The caller frees it, also after a failure. */
FY_MUST_USE fydb_status fy_inventory_take(const fy_dir *dir, fy_inventory *inventory);
void fy_inventory_free(fy_inventory *inventory);

FY_INLINE bool fy_inventory_is_vacant(const fy_inventory *inventory)
{
    return inventory->journals.count + inventory->segments.count + inventory->others == 0;
}

void fy_numbers_sort(fy_numbers *numbers);
/* They are sorted. */
bool fy_numbers_have(const fy_numbers *numbers, uint64_t number);
