#include "segments/cache.h"

#define SHARDS 16
#define SPARE_CONTEXTS 4
#define BYTES_PER_BUCKET (8 * FY_KIB)

typedef struct {
    _Alignas(FY_CACHE_LINE) pthread_mutex_t mutex;
    fy_block **buckets; /* allocated with the first block */
    fy_block *newest;   /* of a ring whose next is the oldest */
    size_t bytes;
    uint64_t hits, misses;
} cache_shard;

struct fy_cache {
    cache_shard shards[SHARDS];
    size_t shard_bytes;
    uint32_t bucket_count;
    _Atomic(ZSTD_DCtx *) spare_contexts[SPARE_CONTEXTS];
};

fy_cache *fy_cache_create(size_t bytes)
{
    fy_cache *cache = fy_region_alloc(sizeof *cache);
    if (cache == NULL)
        return NULL;
    cache->shard_bytes = bytes / SHARDS;
    cache->bucket_count = (uint32_t)FY_MIN(cache->shard_bytes / BYTES_PER_BUCKET + 1, UINT32_MAX);
    for (size_t i = 0; i < SHARDS; i++)
        pthread_mutex_init(&cache->shards[i].mutex, NULL);
    return cache;
}

static uint64_t hash_of(uint64_t segment_id, size_t number)
{
    return (segment_id + number) * UINT64_C(0x9e3779b97f4a7c15);
}

/* The link that points to the block, or the null one at the end of its bucket. */
static fy_block **link_to(const fy_cache *cache, const cache_shard *shard, uint64_t segment_id,
                          size_t number)
{
    fy_block **link =
        &shard->buckets[fy_hash_bucket(hash_of(segment_id, number), cache->bucket_count)];
    while (*link != NULL && ((*link)->segment_id != segment_id || (*link)->number != number))
        link = &(*link)->same_bucket;
    return link;
}

static void evict_down_to(const fy_cache *cache, cache_shard *shard, size_t bytes)
{
    while (shard->newest != NULL && shard->bytes > bytes) {
        fy_block *oldest = shard->newest->next_in_clock;
        if (oldest->recently_used) {
            oldest->recently_used = false;
            shard->newest = oldest;
            continue;
        }
        shard->newest->next_in_clock = oldest->next_in_clock;
        if (oldest == shard->newest)
            shard->newest = NULL;
        *link_to(cache, shard, oldest->segment_id, oldest->number) = oldest->same_bucket;
        shard->bytes -= oldest->bytes;
        fy_block_release(oldest);
    }
}

void fy_cache_free(fy_cache *cache)
{
    if (cache == NULL)
        return;
    for (size_t i = 0; i < SHARDS; i++) {
        evict_down_to(cache, &cache->shards[i], 0);
        fy_free(cache->shards[i].buckets);
        pthread_mutex_destroy(&cache->shards[i].mutex);
    }
    for (size_t i = 0; i < SPARE_CONTEXTS; i++)
        ZSTD_freeDCtx(FY_LOAD(&cache->spare_contexts[i]));
    fy_region_free(cache, sizeof *cache);
}

static void insert(const fy_cache *cache, cache_shard *shard, fy_block *block)
{
    if (shard->buckets == NULL)
        shard->buckets = fy_alloc_zeroed(cache->bucket_count, sizeof(fy_block *));
    if (shard->buckets == NULL || block->bytes > cache->shard_bytes ||
        *link_to(cache, shard, block->segment_id, block->number) != NULL)
        return;
    evict_down_to(cache, shard, cache->shard_bytes - block->bytes);
    *link_to(cache, shard, block->segment_id, block->number) = block;
    block->next_in_clock = shard->newest != NULL ? shard->newest->next_in_clock : block;
    if (shard->newest != NULL)
        shard->newest->next_in_clock = block;
    shard->newest = block;
    shard->bytes += block->bytes;
    fy_reference_add(&block->references);
}

static fydb_status decode(fy_cache *cache, const fy_segment *segment, size_t number,
                          fy_block **block)
{
    const uint8_t *record = fy_segment_record(segment, number, true);
    if (record == NULL)
        return FYDB_CORRUPT;
    ZSTD_DCtx *context = NULL;
    for (size_t i = 0; context == NULL && i < SPARE_CONTEXTS; i++)
        context = atomic_exchange(&cache->spare_contexts[i], NULL);
    if (context == NULL && (context = ZSTD_createDCtx()) == NULL)
        return FY_FAIL_MEMORY();
    fydb_status status = fy_block_decode(segment, record, context, block);
    for (size_t i = 0; context != NULL && i < SPARE_CONTEXTS; i++)
        context = atomic_exchange(&cache->spare_contexts[i], context);
    ZSTD_freeDCtx(context);
    return status;
}

fydb_status fy_cache_read(fy_cache *cache, const fy_segment *segment, size_t number, bool keep,
                          fy_block **block)
{
    cache_shard *shard = &cache->shards[(segment->label.id + number) % SHARDS];
    pthread_mutex_lock(&shard->mutex);
    *block = shard->buckets != NULL ? *link_to(cache, shard, segment->label.id, number) : NULL;
    if (*block != NULL) {
        (*block)->recently_used |= keep;
        fy_reference_add(&(*block)->references);
    }
    shard->hits += keep && *block != NULL;
    shard->misses += keep && *block == NULL;
    pthread_mutex_unlock(&shard->mutex);
    if (*block != NULL)
        return FYDB_OK;

    fydb_status status = decode(cache, segment, number, block);
    if (status != FYDB_OK || !keep)
        return status;
    (*block)->segment_id = segment->label.id;
    (*block)->number = (uint32_t)number;
    pthread_mutex_lock(&shard->mutex);
    insert(cache, shard, *block);
    pthread_mutex_unlock(&shard->mutex);
    return FYDB_OK;
}

void fy_cache_count(fy_cache *cache, uint64_t *hits, uint64_t *misses)
{
    *hits = *misses = 0;
    for (size_t i = 0; i < SHARDS; i++) {
        pthread_mutex_lock(&cache->shards[i].mutex);
        *hits += cache->shards[i].hits;
        *misses += cache->shards[i].misses;
        pthread_mutex_unlock(&cache->shards[i].mutex);
    }
}
