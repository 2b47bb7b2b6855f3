#include "base/hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

uint64_t fy_hash(fydb_slice bytes)
{
    return XXH3_64bits(bytes.data, bytes.size);
}

uint64_t fy_checksum(fydb_slice bytes, uint64_t seed)
{
    return XXH3_64bits_withSeed(bytes.data, bytes.size, seed);
}
