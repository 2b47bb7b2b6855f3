/* base/entry.h: one version of one key, as every layer of the engine passes it. */
#pragma once
#include "base/slice.h"

/* A user's key behind the prefix of its index. */
#define FY_MAX_KEY_BYTES (FYDB_MAX_KEY_BYTES + 8)

/* These numbers are stored. */
typedef enum {
    FY_VALUE,
    FY_DELETED,
    FY_ATTRIBUTED, /* a type byte and a deadline stand before the value */
    FY_ERASED,     /* masks every older version; never reaches a segment */
} fy_kind;

#define FY_KIND_BITS 2
#define FY_KIND_MASK ((1U << FY_KIND_BITS) - 1)
#define FY_ATTRIBUTE_BYTES (1 + sizeof(fydb_time))
#define FY_MAX_VALUE_BYTES (FYDB_MAX_VALUE_BYTES + FY_ATTRIBUTE_BYTES)

typedef struct {
    fydb_slice key, value;
    fydb_time time;
    /* The version is not in force at or after this time. It may have ended sooner: then a newer
     * version, stored elsewhere, says so. FYDB_LATEST outside history. */
    fydb_time until;
    fy_kind kind;
} fy_entry;

FY_INLINE bool fy_kind_has_value(fy_kind kind)
{
    return kind == FY_VALUE || kind == FY_ATTRIBUTED;
}

/* Whether a stored value of this size can be of this kind. */
FY_INLINE bool fy_kind_allows(fy_kind kind, size_t size)
{
    return kind == FY_VALUE || (kind == FY_ATTRIBUTED ? size >= FY_ATTRIBUTE_BYTES : size == 0);
}

FY_INLINE bool fy_in_force(fydb_time time, fydb_time until, fydb_time at)
{
    return time <= at && (at < until || until == FYDB_LATEST);
}
