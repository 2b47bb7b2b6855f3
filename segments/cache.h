/* segments/cache.h: decoded blocks, evicted by CLOCK within a budget of bytes.
 *
 * Threading: any thread.
 */
#pragma once
#include "segments/block.h"

typedef struct fy_cache fy_cache;

/* Returns NULL when memory is short. */
FY_MUST_USE fy_cache *fy_cache_create(size_t bytes);
/* Accepts NULL. */
void fy_cache_free(fy_cache *cache);

/* The caller releases the block. One that is read only once, as by a merge, is not worth keeping.
 */
FY_MUST_USE fydb_status fy_cache_read(fy_cache *cache, const fy_segment *segment, size_t number,
                                      bool keep, fy_block **block);
void fy_cache_count(fy_cache *cache, uint64_t *hits, uint64_t *misses);
