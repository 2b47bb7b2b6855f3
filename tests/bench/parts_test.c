/* The harness's data is what it claims to be, and its checks refuse wrong answers. */
#include "bench/kv/check.h"
#include "bench/latency.h"
#include "tests/support/support.h"

#include <math.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define ENTRIES 1000
#define VALUE_BYTES 300

static bench_data data;

static void init_data(bench_shape with)
{
    bench_shape usual = {.entries = ENTRIES,
                         .keys = BENCH_KEYS_HEX,
                         .order = BENCH_UNIFORM,
                         .values = BENCH_VALUES_TEXT,
                         .value_bytes = VALUE_BYTES};
    bench_shape shape = bench_shape_override(usual, &with);
    bench_data_init(&data, &shape, 7);
}

static void keys_ascend_with_their_slots(void **state)
{
    for (bench_keys kind = BENCH_KEYS_HEX; kind <= BENCH_KEYS_URL; kind++) {
        for (size_t bytes = 0; bytes <= (kind == BENCH_KEYS_UUID ? 0 : 200); bytes += 50) {
            init_data((bench_shape){.keys = kind, .key_bytes = bytes});
            uint8_t rooms[2][BENCH_KEY_ROOM];
            for (uint64_t slot = 1; slot < 2 * ENTRIES; slot++)
                assert_true(fy_slice_compare(bench_key(&data, slot - 1, rooms[0]),
                                             bench_key(&data, slot, rooms[1])) < 0);
        }
    }
}

static void shuffles_visit_every_entry_once(void **state)
{
    for (uint64_t entries = 1; entries <= ENTRIES; entries++) {
        init_data((bench_shape){.entries = entries});
        bool seen[ENTRIES] = {0};
        unsigned ascents = 0;
        for (uint64_t position = 0, last = 0; position < entries; position++) {
            uint64_t entry = bench_shuffle(&data, position, entries % 3);
            assert_true(entry < entries && !seen[entry]);
            seen[entry] = true;
            ascents += entry > last;
            last = entry;
        }
        if (entries > 500)
            assert_in_range(ascents, entries * 4 / 10, entries * 6 / 10);
    }
}

static void skew_follows_zipfs_law(void **state)
{
    init_data((bench_shape){0});
    double all = 0;
    double first_ten = 0;
    for (int rank = 1; rank <= ENTRIES; rank++) {
        all += pow(rank, -0.99);
        first_ten = rank == 10 ? all : first_ten;
    }
    uint64_t random = 1;
    unsigned hits = 0;
    for (int i = 0; i < 100000; i++) {
        uint64_t rank = bench_skewed(&data, bench_random(&random));
        assert_true(rank < ENTRIES);
        hits += rank < 10;
    }
    assert_true(fabs(hits / 1e5 - first_ten / all) < 0.02);
}

static void versions_differ_as_their_kind_says(void **state)
{
    for (bench_values kind = BENCH_VALUES_TEXT; kind <= BENCH_VALUES_FRESH; kind++) {
        init_data((bench_shape){.values = kind});
        uint8_t rooms[2][VALUE_BYTES + 16];
        bench_value(&data, 42, 3, VALUE_BYTES, rooms[0]);
        bench_value(&data, 42, 4, VALUE_BYTES, rooms[1]);
        unsigned different = 0;
        for (size_t i = 0; i < VALUE_BYTES; i++)
            different += rooms[0][i] != rooms[1][i];
        unsigned expected = kind == BENCH_VALUES_FRESH ? VALUE_BYTES : 16;
        assert_in_range(different, expected * 9 / 10, expected);
    }
}

typedef enum { NONE, SKIPPED, REPEATED, STALE, SHORT, WRONG_KEY, WRONG_BYTE, ENDED, EXTRA } fault;

static void scan_with(fault made)
{
    uint8_t key_room[BENCH_KEY_ROOM];
    uint8_t rooms[2][VALUE_BYTES + 16];
    bench_checker checker = {
        .data = &data, .room = rooms[0], .depth = BENCH_CHECK_EVERYTHING, .version = 5};
    bench_check_scan_begin(&checker, 0, UINT64_MAX);
    uint64_t rows = ENTRIES + (made == EXTRA) - (made == ENDED);
    for (uint64_t entry = 0; entry < rows; entry++) {
        fault now = entry == ENTRIES / 2 ? made : NONE;
        uint64_t slot = 2 * (entry + (now == SKIPPED) - (now == REPEATED));
        fydb_slice value =
            bench_value(&data, slot, now == STALE ? 4 : 5, VALUE_BYTES - (now == SHORT), rooms[1]);
        rooms[1][VALUE_BYTES - 1] ^= now == WRONG_BYTE;
        bench_check_row(&checker, bench_key(&data, slot + (now == WRONG_KEY), key_room), value);
    }
    bench_check_scan_end(&checker);
}

static void wrong_answers_end_the_process(void **state)
{
    init_data((bench_shape){0});
    for (fault made = NONE; made <= EXTRA; made++) {
        fflush(NULL);
        pid_t child = fork();
        if (child == 0) {
            scan_with(made);
            _exit(0);
        }
        int status = 0;
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_true(WIFEXITED(status));
        assert_int_equal(WEXITSTATUS(status), made != NONE);
    }
}

static void quantiles_are_close_and_the_worst_is_exact(void **state)
{
    static bench_latency halves[2];
    for (uint64_t i = 1; i <= 100000; i++)
        bench_latency_add(&halves[i % 2], 7 * i);
    bench_latency_merge(&halves[0], &halves[1]);
    const double fractions[] = {0.00002, 0.001, 0.5, 0.9, 0.999};
    for (size_t i = 0; i < FY_COUNT(fractions); i++) {
        double ratio = bench_latency_quantile(&halves[0], fractions[i]) / (fractions[i] * 7e-4);
        assert_true(ratio > 0.999 && ratio < 1.033);
    }
    assert_true(bench_latency_quantile(&halves[0], 1) == 7e-4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_ascend_with_their_slots),
        cmocka_unit_test(shuffles_visit_every_entry_once),
        cmocka_unit_test(skew_follows_zipfs_law),
        cmocka_unit_test(versions_differ_as_their_kind_says),
        cmocka_unit_test(wrong_answers_end_the_process),
        cmocka_unit_test(quantiles_are_close_and_the_worst_is_exact),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
