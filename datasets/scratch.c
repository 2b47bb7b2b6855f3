#include "datasets/scratch.h"

struct fy_scratch_block {
    fy_scratch_block *older;
    size_t size;
    uint8_t bytes[];
};

void *fy_scratch_take(fy_scratch *scratch, size_t size)
{
    fy_scratch_block *block = scratch->newest;
    if (block == NULL || size > block->size - scratch->used) {
        size_t grown = FY_MAX(size, block == NULL ? FY_KIB : 2 * block->size);
        block = fy_alloc(sizeof *block + grown);
        if (block == NULL)
            return NULL;
        block->older = scratch->newest;
        block->size = grown;
        *scratch = (fy_scratch){block, 0};
    }
    scratch->used += size;
    return block->bytes + scratch->used - size;
}

fydb_status fy_scratch_copy(fy_scratch *scratch, fydb_slice bytes, fydb_slice *copy)
{
    uint8_t *to = fy_scratch_take(scratch, bytes.size);
    if (to == NULL)
        return FYDB_NO_MEMORY;
    fy_store_bytes(to, bytes.data, bytes.size);
    *copy = (fydb_slice){to, bytes.size};
    return FYDB_OK;
}

char *fy_scratch_string(fy_scratch *scratch, fydb_slice text)
{
    uint8_t *to = fy_scratch_take(scratch, text.size + 1);
    if (to != NULL)
        *fy_store_bytes(to, text.data, text.size) = '\0';
    return (char *)to;
}

void fy_scratch_reset(fy_scratch *scratch)
{
    scratch->used = 0;
    while (scratch->newest != NULL && scratch->newest->older != NULL) {
        fy_scratch_block *older = scratch->newest->older;
        scratch->newest->older = older->older;
        fy_free(older);
    }
}

void fy_scratch_free(fy_scratch *scratch)
{
    fy_scratch_reset(scratch);
    fy_free(scratch->newest);
    scratch->newest = NULL;
}
