/* bench/kv/data.h: keys, values and orders, computed from numbers in a few nanoseconds.
 *
 * Keys are numbered by slot, in key order. Entry i of a database has slot 2i; the odd slots between
 * are absent keys, or later inserts. A value begins with a stamp that decodes to its slot and
 * version, so an answer is checked without a copy of the data.
 *
 * Threading: read-only once made.
 */
#pragma once
#include "base/codec.h"
#include "bench/options.h"

#define BENCH_KEY_ROOM 208
#define BENCH_VERSION_BITS 24
#define BENCH_VERSION_MASK ((UINT32_C(1) << BENCH_VERSION_BITS) - 1)
#define BENCH_SKEW_BITS 12

typedef struct {
    bench_shape shape; /* entries counts keys, and key_bytes is never 0 */
    uint64_t seed;
    uint64_t slot_width; /* the slots divide the 64-bit numbers evenly */
    unsigned entry_bits;
    uint8_t key_pattern[BENCH_KEY_ROOM];
    uint32_t skew_limits[(1 << BENCH_SKEW_BITS) + 1];
} bench_data;

void bench_data_init(bench_data *data, const bench_shape *shape, uint64_t seed);

/* Writes to room, which has BENCH_KEY_ROOM bytes. */
fydb_slice bench_key(const bench_data *data, uint64_t slot, uint8_t *room);
/* Writes the value's first size bytes to room, which has 16 more than that. */
fydb_slice bench_value(const bench_data *data, uint64_t slot, uint32_t version, size_t size,
                       uint8_t *room);

/* A permutation of the entries, different for each pass. */
uint64_t bench_shuffle(const bench_data *data, uint64_t position, uint64_t pass);
/* The entry that a pass of writes over all entries has at a position. */
uint64_t bench_write_order(const bench_data *data, uint64_t position, uint64_t pass);
/* A number below entries by Zipf's law with YCSB's exponent of 0.99; 0 is the likeliest. */
uint64_t bench_skewed(const bench_data *data, uint64_t random);

FY_INLINE uint64_t bench_mix(uint64_t number)
{
    __uint128_t product = (__uint128_t)number * (number ^ UINT64_C(0xe7037ed1a0b428db));
    return (uint64_t)(product >> 64) ^ (uint64_t)product;
}

FY_INLINE uint64_t bench_random(uint64_t *state)
{
    return bench_mix(*state += UINT64_C(0xa0761d6478bd642f));
}

FY_INLINE uint64_t bench_below(uint64_t random, uint64_t limit)
{
    return (uint64_t)(((__uint128_t)random * limit) >> 64);
}

/* Stamps are scrambled so that they compress no better than random bytes. */
#define BENCH_STAMP_FACTOR UINT64_C(0x9e3779b97f4a7c15)
#define BENCH_STAMP_INVERSE UINT64_C(0xf1de83e19937733d)
_Static_assert((BENCH_STAMP_FACTOR * BENCH_STAMP_INVERSE) == 1, "a stamp can be decoded");

FY_INLINE uint64_t bench_scramble(uint64_t number, uint64_t factor)
{
    number *= factor;
    return (number ^ number >> 32) * factor;
}

typedef struct {
    uint64_t slot;
    uint32_t version;
} bench_stamp;

/* The value must have at least 8 bytes. The complement keeps zeroed memory from being valid. */
FY_INLINE bench_stamp bench_stamp_of(fydb_slice value)
{
    uint64_t number = ~bench_scramble(fy_load64(value.data), BENCH_STAMP_INVERSE);
    return (bench_stamp){number >> BENCH_VERSION_BITS, number & BENCH_VERSION_MASK};
}
