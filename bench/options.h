/* bench/options.h: the command line of fydb-bench. */
#pragma once
#include "base/common.h"

#define BENCH_MAX_ROUNDS 15
#define BENCH_MAX_THREADS 64

/* Each enumeration starts at 1, so that a zeroed shape overrides nothing. */
typedef enum {
    BENCH_KEYS_HEX = 1,
    BENCH_KEYS_BINARY,
    BENCH_KEYS_INTEGER,
    BENCH_KEYS_UUID,
    BENCH_KEYS_URL,
} bench_keys;

typedef enum { BENCH_UNIFORM = 1, BENCH_SEQUENTIAL, BENCH_SKEWED } bench_order;

typedef enum {
    BENCH_VALUES_TEXT = 1, /* compressible; versions differ in 8 random bytes and 8 digits */
    BENCH_VALUES_RANDOM,   /* incompressible; versions differ in 16 random bytes */
    BENCH_VALUES_FRESH,    /* incompressible; versions share nothing */
} bench_values;

/* Indexed by the enumerations, and ended by NULL. */
extern const char *const bench_keys_names[], *const bench_order_names[],
                                                 *const bench_values_names[];

typedef struct {
    uint64_t entries;
    bench_keys keys;
    bench_order order;
    bench_values values;
    size_t key_bytes; /* 0 is the usual size for the kind of key */
    size_t value_bytes;
    unsigned versions, threads;
} bench_shape;

typedef struct {
    bench_shape shape;
    const char *only, *engines; /* lists with commas, or NULL */
    const char *dir, *json;
    double seconds, sustain_seconds;
    unsigned rounds;
    uint64_t seed;
    bool in_process, keep, list;
} bench_options;

/* Exits after --help, and with status 2 after a mistake. */
bench_options bench_options_parse(int count, char **arguments);
_Noreturn void bench_usage_error(const char *format, ...) FY_PRINTF(1, 2);

bench_shape bench_shape_override(bench_shape shape, const bench_shape *with);
/* The size of the shape's keys, or a usage error if keys of its kind cannot have it. */
size_t bench_shape_key_bytes(const bench_shape *shape);
