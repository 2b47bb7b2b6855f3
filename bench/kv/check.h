/* bench/kv/check.h: checks answers while they are being timed.
 *
 * Failure: a wrong answer ends the process through bench_fail.
 */
#pragma once
#include "bench/kv/data.h"

#define BENCH_ANY_VERSION UINT32_MAX
#define BENCH_CHECK_EVERY 256
#define BENCH_CHECK_BYTES ((size_t)128)

/* Each depth includes the one before. At any depth, one answer in BENCH_CHECK_EVERY has its key and
 * the first BENCH_CHECK_BYTES of its value compared. */
typedef enum { BENCH_CHECK_SIZES, BENCH_CHECK_STAMPS, BENCH_CHECK_EVERYTHING } bench_depth;

typedef struct {
    const bench_data *data;
    uint8_t *room; /* for one value */
    bench_depth depth;
    uint32_t version; /* that answers must have */
    bool inserts;     /* odd slots may be present */
    uint64_t answers;
    uint64_t slot, rows_left; /* of the scan under way */
} bench_checker;

_Noreturn void bench_check_failed(const bench_checker *checker, uint64_t slot, fydb_slice value,
                                  const char *complaint) __attribute__((cold));
/* key.data may be NULL. */
void bench_check_bytes(const bench_checker *checker, uint64_t slot, fydb_slice key,
                       fydb_slice value);

FY_INLINE void bench_check_stamp(const bench_checker *checker, uint64_t slot, fydb_slice value)
{
    bench_stamp stamp = bench_stamp_of(value);
    if (FY_UNLIKELY(stamp.slot != slot))
        bench_check_failed(checker, slot, value, "the value is another key's");
    if (FY_UNLIKELY(stamp.version != checker->version && checker->version != BENCH_ANY_VERSION))
        bench_check_failed(checker, slot, value, "the version is wrong");
}

FY_INLINE void bench_check_size(const bench_checker *checker, uint64_t slot, fydb_slice value)
{
    if (FY_UNLIKELY(value.size != checker->data->shape.value_bytes))
        bench_check_failed(checker, slot, value, "the value is missing or has the wrong size");
}

FY_INLINE bool bench_check_is_due(bench_checker *checker)
{
    return ++checker->answers % BENCH_CHECK_EVERY == 0 || checker->depth == BENCH_CHECK_EVERYTHING;
}

/* The answer to a get of a key that is present. */
FY_INLINE void bench_check_value(bench_checker *checker, uint64_t slot, fydb_slice value)
{
    bench_check_size(checker, slot, value);
    bench_check_stamp(checker, slot, value);
    if (FY_UNLIKELY(bench_check_is_due(checker)))
        bench_check_bytes(checker, slot, (fydb_slice){0}, value);
}

/* Expects rows from an even slot on: that many of them, or all that are left. */
FY_INLINE void bench_check_scan_begin(bench_checker *checker, uint64_t slot, uint64_t rows)
{
    checker->slot = slot;
    checker->rows_left = rows;
}

/* Gives whether the scan should go on. */
FY_INLINE bool bench_check_row(bench_checker *checker, fydb_slice key, fydb_slice value)
{
    uint64_t slot = checker->slot;
    bench_check_size(checker, slot, value);
    if (checker->depth != BENCH_CHECK_SIZES) {
        if (checker->inserts && slot % 2 == 1 && bench_stamp_of(value).slot != slot)
            slot++;
        bench_check_stamp(checker, slot, value);
    }
    if (FY_UNLIKELY(bench_check_is_due(checker)))
        bench_check_bytes(checker, slot, key, value);
    checker->slot = slot + 2 - checker->inserts;
    return --checker->rows_left > 0;
}

void bench_check_scan_end(const bench_checker *checker);
