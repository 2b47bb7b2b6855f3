/* base/memory.h: every allocation of the library, so that a test can fail any one.
 *
 * Failure: each call returns NULL or FYDB_NO_MEMORY with the message already set.
 */
#pragma once
#include "base/error.h"

/* Asked before each allocation when set; true makes it fail. Set it while no other thread runs. */
extern bool (*fy_memory_should_fail)(void);

FY_MUST_USE void *fy_alloc(size_t size);
FY_MUST_USE void *fy_alloc_zeroed(size_t count, size_t size);
/* After a failure, memory is still valid. */
FY_MUST_USE void *fy_realloc(void *memory, size_t size);
/* A copy with a terminating zero. */
FY_MUST_USE char *fy_copy_string(const char *text, size_t size);
void fy_free(void *memory);

/* Zeroed and aligned to a cache line. A large region costs only the pages that are touched, and
 * uses huge pages. */
FY_MUST_USE void *fy_region_alloc(size_t size);
void fy_region_free(void *region, size_t size);

/* For large regions that come and go at one size, since the kernel's zeroing of fresh pages can
 * cost as much as the work done in them. The contents are arbitrary, and zeroed says whether zeros.
 */
FY_MUST_USE void *fy_region_borrow(size_t size, bool *zeroed);
void fy_region_return(void *region, size_t size);
/* Frees the returned regions that have lain unused since the call before, or all of them. */
void fy_region_trim(bool all);

FY_MUST_USE fydb_status fy_array_grow(void *items_address, size_t *capacity, size_t wanted,
                                      size_t item_size);

/* A growable array. Zeroed means empty; free items with fy_free. */
#define FY_ARRAY(type)                                                                             \
    struct {                                                                                       \
        type *items; /* NOLINT(bugprone-macro-parentheses) */                                      \
        size_t count, capacity;                                                                    \
    }

/* Makes room for extra more items. */
#define FY_ARRAY_RESERVE(array, extra)                                                             \
    (FY_LIKELY((array)->count + (extra) <= (array)->capacity)                                      \
         ? FYDB_OK                                                                                 \
         : fy_array_grow(&(array)->items, &(array)->capacity, (array)->count + (extra),            \
                         sizeof(__typeof__(*(array)->items))))

#define FY_ARRAY_PUSH(array, ...)                                                                  \
    (FY_ARRAY_RESERVE(array, 1) != FYDB_OK                                                         \
         ? FYDB_NO_MEMORY                                                                          \
         : ((array)->items[(array)->count++] = (__VA_ARGS__), FYDB_OK))
