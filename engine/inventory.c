#include "engine/inventory.h"

#include "base/sort.h"
#include "engine/recover.h"
#include "segments/format.h"

#include <stdlib.h>

void fy_numbers_sort(fy_numbers *numbers)
{
    if (numbers->count > 1)
        qsort(numbers->items, numbers->count, sizeof(uint64_t), fy_compare_numbers);
}

bool fy_numbers_have(const fy_numbers *numbers, uint64_t number)
{
    return numbers->count > 0 && bsearch(&number, numbers->items, numbers->count, sizeof number,
                                         fy_compare_numbers) != NULL;
}

static bool add_file(void *context, const char *name)
{
    fy_inventory *inventory = context;
    uint64_t number;
    if (fy_file_name_parse(name, FY_JOURNAL_SUFFIX, &number))
        inventory->status = FY_ARRAY_PUSH(&inventory->journals, number);
    else if (fy_file_name_parse(name, FY_SEGMENT_SUFFIX, &number))
        inventory->status = FY_ARRAY_PUSH(&inventory->segments, number);
    else if (strcmp(name, FY_LOCK_NAME) != 0 && strcmp(name, FY_TEMPORARY_NAME) != 0 &&
             strcmp(name, "lost+found") != 0)
        inventory->others++;
    return inventory->status == FYDB_OK;
}

fydb_status fy_inventory_take(const fy_dir *dir, fy_inventory *inventory)
{
    *inventory = (fy_inventory){0};
    fydb_status status = fy_dir_list(dir, add_file, inventory);
    fy_numbers_sort(&inventory->journals);
    fy_numbers_sort(&inventory->segments);
    return status == FYDB_OK ? inventory->status : status;
}

void fy_inventory_free(fy_inventory *inventory)
{
    fy_free(inventory->journals.items);
    fy_free(inventory->segments.items);
    *inventory = (fy_inventory){0};
}
