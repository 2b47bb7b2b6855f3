#include "bench/kv/check.h"

#include "base/slice.h"
#include "bench/system.h"

#include <inttypes.h>
#include <stdio.h>

void bench_check_failed(const bench_checker *checker, uint64_t slot, fydb_slice value,
                        const char *complaint)
{
    char found[64] = "";
    if (value.size >= sizeof(uint64_t))
        snprintf(found, sizeof found, ", stamped slot %" PRIu64 ", version %" PRIu32,
                 bench_stamp_of(value).slot, bench_stamp_of(value).version);
    bench_fail("wrong answer for slot %" PRIu64 ", version %" PRId32 ": %s (%zu bytes%s)", slot,
               (int32_t)checker->version, complaint, value.size, found);
}

void bench_check_bytes(const bench_checker *checker, uint64_t slot, fydb_slice key,
                       fydb_slice value)
{
    bench_check_stamp(checker, slot, value);
    uint8_t room[BENCH_KEY_ROOM];
    if (key.data != NULL && !fy_slice_equal(key, bench_key(checker->data, slot, room)))
        bench_check_failed(checker, slot, value, "the key is wrong");
    size_t size = checker->depth == BENCH_CHECK_EVERYTHING ? value.size
                                                           : FY_MIN(value.size, BENCH_CHECK_BYTES);
    uint32_t version = bench_stamp_of(value).version;
    if (!fy_slice_starts_with(value,
                              bench_value(checker->data, slot, version, size, checker->room)))
        bench_check_failed(checker, slot, value, "the value's bytes are wrong");
}

void bench_check_scan_end(const bench_checker *checker)
{
    uint64_t end = 2 * checker->data->shape.entries;
    if (checker->slot > end || (checker->rows_left > 0 && checker->slot + 1 < end))
        bench_check_failed(checker, checker->slot, (fydb_slice){0}, "the scan ended here");
}
