/* tests/sim/content.h: the keys and values that one simulation uses. */
#pragma once
#include "tests/support/support.h"

#define SIM_MAX_VALUE_BYTES (80 * FY_KIB)
#define SIM_STAMP_BYTES ((size_t)8)

/* Sorted and distinct, so that a key's number orders it. */
typedef TEST_LIST(fydb_slice) sim_keys;

/* Makes between one and count keys, in shapes that the seed picks. */
sim_keys sim_keys_create(uint64_t *random, size_t count);
void sim_keys_free(sim_keys *keys);

/* Stands for a value's bytes. */
typedef struct {
    uint64_t stamp;
    uint32_t size;
} sim_value;

/* Many values of one key are alike, so that deltas and compression have work. The bytes are valid
 * until the next call. */
fydb_slice sim_value_bytes(sim_value value, size_t key);
/* Whether the bytes hold the stamp itself, which no other value does. */
bool sim_value_is_stamped(sim_value value);
