#include "base/memory.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define HUGE_PAGE_BYTES (2 * FY_MIB)
#define SMALL_REGION_BYTES (256 * FY_KIB)

/* Enough for one tree and an overflow's two builders, at the default sizes. */
#define SPARE_REGIONS 3
#define SPARE_BYTES (256 * FY_MIB)

bool (*fy_memory_should_fail)(void);

static bool refused(void)
{
    return fy_memory_should_fail != NULL && fy_memory_should_fail();
}

static void *checked(void *memory)
{
    if (memory == NULL)
        (void)FY_FAIL_MEMORY();
    return memory;
}

void *fy_alloc(size_t size)
{
    return checked(refused() ? NULL : malloc(FY_MAX(size, 1)));
}

void *fy_alloc_zeroed(size_t count, size_t size)
{
    return checked(refused() ? NULL : calloc(FY_MAX(count, 1), FY_MAX(size, 1)));
}

void *fy_realloc(void *memory, size_t size)
{
    return checked(refused() ? NULL : realloc(memory, FY_MAX(size, 1)));
}

char *fy_copy_string(const char *text, size_t size)
{
    char *copy = fy_alloc(size + 1);
    if (copy == NULL)
        return NULL;
    if (size > 0)
        memcpy(copy, text, size);
    copy[size] = '\0';
    return copy;
}

void fy_free(void *memory)
{
    free(memory);
}

void *fy_region_alloc(size_t size)
{
    if (refused())
        return checked(NULL);
    if (size <= SMALL_REGION_BYTES) {
        void *region = aligned_alloc(FY_CACHE_LINE, fy_round_up(FY_MAX(size, 1), FY_CACHE_LINE));
        return region == NULL ? checked(NULL) : memset(region, 0, size);
    }
    void *region = mmap(NULL, fy_round_up(size, HUGE_PAGE_BYTES), PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (region == MAP_FAILED)
        return checked(NULL);
    if (size >= HUGE_PAGE_BYTES)
        madvise(region, fy_round_up(size, HUGE_PAGE_BYTES), MADV_HUGEPAGE);
    return region;
}

void fy_region_free(void *region, size_t size)
{
    if (size <= SMALL_REGION_BYTES)
        free(region);
    else if (region != NULL)
        munmap(region, fy_round_up(size, HUGE_PAGE_BYTES));
}

typedef struct {
    void *region;
    size_t size;
    bool is_stale;
} spare_region;

static pthread_mutex_t spares_mutex = PTHREAD_MUTEX_INITIALIZER;
static spare_region spares[SPARE_REGIONS];

void *fy_region_borrow(size_t size, bool *zeroed)
{
    void *region = NULL;
    if (size > SMALL_REGION_BYTES) {
        pthread_mutex_lock(&spares_mutex);
        for (size_t i = 0; region == NULL && i < SPARE_REGIONS; i++) {
            if (spares[i].size == size) {
                region = spares[i].region;
                spares[i] = (spare_region){0};
            }
        }
        pthread_mutex_unlock(&spares_mutex);
    }
    *zeroed = region == NULL;
    return region != NULL ? region : fy_region_alloc(size);
}

void fy_region_return(void *region, size_t size)
{
    if (region != NULL && size > SMALL_REGION_BYTES) {
        pthread_mutex_lock(&spares_mutex);
        size_t spare_bytes = size;
        for (size_t i = 0; i < SPARE_REGIONS; i++)
            spare_bytes += spares[i].size;
        for (size_t i = 0; region != NULL && spare_bytes <= SPARE_BYTES && i < SPARE_REGIONS; i++) {
            if (spares[i].region == NULL) {
                spares[i] = (spare_region){region, size, false};
                region = NULL;
            }
        }
        pthread_mutex_unlock(&spares_mutex);
    }
    fy_region_free(region, size);
}

void fy_region_trim(bool all)
{
    for (size_t i = 0; i < SPARE_REGIONS; i++) {
        pthread_mutex_lock(&spares_mutex);
        spare_region spare = spares[i];
        spares[i].is_stale = spare.region != NULL;
        if (all || spare.is_stale)
            spares[i] = (spare_region){0};
        pthread_mutex_unlock(&spares_mutex);
        if (all || spare.is_stale)
            fy_region_free(spare.region, spare.size);
    }
}

fydb_status fy_array_grow(void *items_address, size_t *capacity, size_t wanted, size_t item_size)
{
    size_t grown = FY_MAX(FY_MAX(*capacity * 2, wanted), 64 / item_size);
    size_t bytes;
    if (__builtin_mul_overflow(grown, item_size, &bytes))
        return FY_FAIL_MEMORY();
    void *items;
    memcpy(&items, items_address, sizeof items);
    items = fy_realloc(items, bytes);
    if (items == NULL)
        return FYDB_NO_MEMORY;
    memcpy(items_address, &items, sizeof items);
    *capacity = grown;
    return FYDB_OK;
}
