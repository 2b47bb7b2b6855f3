#include "datasets/sorter.h"
#include "tests/support/support.h"

#include <stdlib.h>

#define ITEMS 30000

/* An item follows from its tag. Keys repeat and share prefixes; a few values exceed a lane. */
static fy_item item_of(uint64_t tag, uint8_t *bytes)
{
    uint64_t seed = tag;
    size_t key_size = test_random_below(&seed, 14);
    size_t value_size = tag % 5000 == 7 ? 100000 : test_random_below(&seed, 60);
    for (size_t i = 0; i < key_size + value_size; i++)
        bytes[i] = (uint8_t)(test_random_below(&seed, 2) * 255);
    return (fy_item){{bytes, key_size}, {bytes + key_size, value_size}, tag};
}

static void check_sort(size_t memory_bytes, size_t lanes, uint64_t count)
{
    static uint8_t bytes[100100];
    fy_sorter *sorter;
    assert_ok(fy_sorter_open(memory_bytes, lanes, &sorter));
    for (uint64_t tag = 1; tag <= count; tag++) {
        fy_item item = item_of(tag, bytes);
        assert_ok(fy_sorter_add(sorter, tag / 100 % lanes, &item));
    }
    fy_buffer last = {0};
    uint64_t last_tag = 0;
    fy_item item;
    for (uint64_t i = 0; i < count; i++) {
        assert_ok(fy_sorter_next(sorter, &item));
        fy_item expected = item_of(item.tag, bytes);
        assert_slice(expected.key, item.key);
        assert_slice(expected.value, item.value);
        int order = fy_slice_compare(fy_buffer_slice(&last), item.key);
        assert_true(order < 0 || (order == 0 && last_tag < item.tag));
        assert_ok(fy_buffer_set(&last, item.key));
        last_tag = item.tag;
    }
    assert_status(FYDB_END, fy_sorter_next(sorter, &item));
    assert_status(FYDB_END, fy_sorter_next(sorter, &item));
    fy_buffer_free(&last);
    fy_sorter_close(sorter);
}

static void items_come_by_key_and_tag_whatever_the_budget(void **state)
{
    check_sort(1, 2, 0);
    check_sort(16 * FY_MIB, 1, ITEMS);
    check_sort(1, 1, ITEMS);
    check_sort(FY_MIB, 3, ITEMS);
}

static void a_failure_to_spill_is_not_forgotten(void **state)
{
    fy_sorter *sorter;
    static const uint8_t large[100000];
    fy_item item = {TEXT("key"), {large, sizeof large}, 0};
    assert_ok(fy_sorter_open(1, 1, &sorter));
    setenv("TMPDIR", "/dev/null", 1);
    assert_status(FYDB_IO, fy_sorter_add(sorter, 0, &item));
    unsetenv("TMPDIR");
    assert_ok(fy_sorter_add(sorter, 0, &item));
    assert_status(FYDB_IO, fy_sorter_next(sorter, &item));
    fy_sorter_close(sorter);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(items_come_by_key_and_tag_whatever_the_budget),
        cmocka_unit_test(a_failure_to_spill_is_not_forgotten),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
