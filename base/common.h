/* base/common.h: assertions and compiler hints that every layer uses. */
#pragma once
#include <fydb.h>

#define FY_MUST_USE __attribute__((warn_unused_result))
#define FY_PRINTF(format_index, first) __attribute__((format(printf, format_index, first)))
#define FY_INLINE static inline __attribute__((always_inline))
#define FY_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define FY_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define FY_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define FY_MIN(a, b) ((a) < (b) ? (a) : (b))
#define FY_MAX(a, b) ((a) > (b) ? (a) : (b))

#define FY_KIB ((size_t)1 << 10)
#define FY_MIB ((size_t)1 << 20)
#define FY_CACHE_LINE ((size_t)64)
#define FY_SECOND_NS INT64_C(1000000000)

/* For bugs, never for bad bytes. Stays on in release builds. */
#define FY_ASSERT(condition)                                                                       \
    (FY_LIKELY(condition) ? (void)0 : fy_assert_failed(#condition, __FILE__, __LINE__))

_Noreturn void fy_assert_failed(const char *condition, const char *file, int line);

FY_INLINE size_t fy_round_up(size_t size, size_t unit)
{
    return (size + unit - 1) / unit * unit;
}
