/* base/buckets.h: an insert-only hash table from key hashes to 32-bit items, one cache line to a
 * bucket. It is the same in memory and in a segment file.
 *
 * Threading: one thread inserts while any number probe.
 */
#pragma once
#include "base/hash.h"

#define FY_BUCKET_SLOTS 10

/* tags has twelve 16-bit lanes: ten fingerprints (zero is empty), a filter of the hashes that found
 * the bucket full and passed on, and the number of slots in use. */
typedef struct {
    uint64_t tags[3];
    uint32_t items[FY_BUCKET_SLOTS];
} fy_bucket;

_Static_assert(sizeof(fy_bucket) == FY_CACHE_LINE, "a bucket is one cache line");

/* Leaves a quarter of the slots free. */
FY_INLINE uint32_t fy_buckets_for(size_t items)
{
    return (uint32_t)(items * 4 / 3 / FY_BUCKET_SLOTS + 1);
}

FY_INLINE uint64_t fy_bucket_tag(uint64_t hash)
{
    return FY_MAX(hash & 0xffff, 1);
}

FY_INLINE uint64_t fy_bucket_passed_bit(uint64_t hash)
{
    return (uint64_t)1 << (32 + ((hash >> 16) & 15));
}

FY_INLINE size_t fy_bucket_after(size_t bucket, uint32_t count)
{
    return bucket + 1 < count ? bucket + 1 : 0;
}

/* The slots whose fingerprint matches, for fy_bucket_take. */
FY_INLINE uint64_t fy_bucket_matches(const fy_bucket *bucket, uint64_t hash)
{
    const uint64_t lanes = 0x0001000100010001;
    const uint64_t low_bits = lanes * 0x7fff;
    uint64_t matches = 0;
#pragma GCC unroll 3
    for (unsigned word = 0; word < 3; word++) {
        uint64_t difference =
            __atomic_load_n(&bucket->tags[word], __ATOMIC_ACQUIRE) ^ (fy_bucket_tag(hash) * lanes);
        uint64_t equal = ~(((difference & low_bits) + low_bits) | difference | low_bits);
        matches |= (word == 2 ? (uint32_t)equal : equal) >> (15 - word);
    }
    return matches;
}

FY_INLINE uint32_t fy_bucket_take(const fy_bucket *bucket, uint64_t *matches)
{
    unsigned bit = (unsigned)__builtin_ctzll(*matches);
    *matches &= *matches - 1;
    return bucket->items[bit % 16 * 4 + bit / 16];
}

/* Whether the hash may be in a later bucket. */
FY_INLINE bool fy_bucket_passed(const fy_bucket *bucket, uint64_t hash)
{
    return (__atomic_load_n(&bucket->tags[2], __ATOMIC_ACQUIRE) & fy_bucket_passed_bit(hash)) != 0;
}

FY_INLINE void fy_bucket_add_bits(fy_bucket *bucket, unsigned word, uint64_t bits)
{
    __atomic_store_n(&bucket->tags[word], bucket->tags[word] + bits, __ATOMIC_RELEASE);
}

FY_INLINE void fy_buckets_insert(fy_bucket *buckets, uint32_t count, uint64_t hash, uint32_t item)
{
    for (size_t at = fy_hash_bucket(hash, count);; at = fy_bucket_after(at, count)) {
        fy_bucket *bucket = &buckets[at];
        unsigned slot = (unsigned)(bucket->tags[2] >> 48);
        if (slot < FY_BUCKET_SLOTS) {
            bucket->items[slot] = item;
            fy_bucket_add_bits(bucket, 2, (uint64_t)1 << 48);
            fy_bucket_add_bits(bucket, slot / 4, fy_bucket_tag(hash) << (slot % 4 * 16));
            return;
        }
        fy_bucket_add_bits(bucket, 2, fy_bucket_passed_bit(hash) & ~bucket->tags[2]);
    }
}
