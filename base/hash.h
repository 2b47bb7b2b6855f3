/* base/hash.h: XXH3, for key hashes and checksums. Both are part of the file formats. */
#pragma once
#include "base/common.h"

uint64_t fy_hash(fydb_slice bytes);
uint64_t fy_checksum(fydb_slice bytes, uint64_t seed);

/* Maps the hash's upper half evenly on to 0 .. count - 1. */
FY_INLINE size_t fy_hash_bucket(uint64_t hash, uint32_t count)
{
    return (size_t)(((hash >> 32) * count) >> 32);
}
