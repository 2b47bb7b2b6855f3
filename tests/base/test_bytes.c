/* Slices, codecs, sorts, hashes, buffers and messages. */
#include "base/buffer.h"
#include "base/hash.h"
#include "base/sort.h"
#include "base/timetext.h"
#include "tests/support/support.h"

#include <errno.h>

static int sign(int number)
{
    return (number > 0) - (number < 0);
}

static int plain_order(fydb_slice a, fydb_slice b)
{
    int order = memcmp(a.data, b.data, FY_MIN(a.size, b.size));
    return order != 0 ? sign(order) : (a.size > b.size) - (a.size < b.size);
}

/* Of an exact size, so that AddressSanitizer sees a read beyond it. Many share a long prefix. */
static fydb_slice random_key(uint64_t *seed)
{
    static const uint8_t alphabet[] = {0, 0, 1, 0x80, 0xff};
    size_t shared = test_random_below(seed, 4) * 7;
    size_t size = shared + test_random_below(seed, 12);
    uint8_t *bytes = test_zeroed(size, 1);
    for (size_t i = shared; i < size; i++)
        bytes[i] = alphabet[test_random_below(seed, sizeof alphabet)];
    return (fydb_slice){bytes, size};
}

static void slices_order_as_unsigned_bytes(void **state)
{
    uint64_t seed = 1;
    for (size_t round = 0; round < 20000; round++) {
        fydb_slice a = random_key(&seed);
        fydb_slice b = random_key(&seed);
        assert_int_equal(sign(fy_slice_compare(a, b)), plain_order(a, b));
        assert_int_equal(fy_slice_equal(a, b), plain_order(a, b) == 0);
        assert_int_equal(fy_slice_starts_with(a, b), fy_slice_common_prefix(a, b) == b.size);
        size_t offset = test_random_below(&seed, a.size + 3);
        uint64_t head = 0;
        for (size_t i = offset; i < offset + 8; i++)
            head = head << 8 | (i < a.size ? fy_slice_bytes(a)[i] : 0);
        assert_int_equal(fy_slice_head(a, offset), head);
        free((void *)a.data);
        free((void *)b.data);
    }
}

static void varints_round_trip_and_fail_when_cut(void **state)
{
    for (unsigned bits = 0; bits <= 64; bits++) {
        uint64_t value = bits == 64 ? UINT64_MAX : (UINT64_C(1) << bits) - 1;
        uint8_t bytes[FY_VARINT_MAX_BYTES];
        size_t size = (size_t)(fy_store_varint(bytes, value) - bytes);
        assert_int_equal(size, bits == 0 ? 1 : (bits + 6) / 7);
        for (size_t kept = 0; kept <= size; kept++) {
            fy_reader reader = fy_reader_of((fydb_slice){bytes, kept});
            assert_int_equal(fy_read_varint(&reader), kept == size ? value : 0);
            assert_int_equal(reader.failed, kept < size);
        }
    }
}

static void a_reader_gives_zeros_past_its_end(void **state)
{
    uint8_t bytes[32];
    uint8_t *end =
        fy_store_varint(fy_store_sized(fy_store32(bytes, 0x04030201), TEXT("abc")), UINT64_MAX);
    assert_memory_equal(bytes, "\1\2\3\4\3abc", 8);
    fy_reader reader = fy_reader_of((fydb_slice){bytes, (size_t)(end - bytes)});
    assert_int_equal(fy_read32(&reader), 0x04030201);
    assert_slice(TEXT("abc"), fy_read_sized(&reader));
    assert_false(reader.failed);
    assert_int_equal(fy_read_sized(&reader).size, 0);
    assert_int_equal(fy_read64(&reader), 0);
    assert_true(reader.failed);
}

static fydb_slice key_of(const void *context, uint64_t item)
{
    return ((const fydb_slice *)context)[item];
}

static void sorts_are_ordered_and_stable(void **state)
{
    enum { MOST = 5000 };
    static fy_sort_pair pairs[MOST];
    static fy_sort_pair scratch[MOST];
    static fydb_slice keys[MOST];
    uint64_t seed = 1;
    for (size_t count = 0; count < MOST; count += 1 + count / 2) {
        unsigned shift = (unsigned)test_random_below(&seed, 64);
        for (size_t i = 0; i < count; i++)
            pairs[i] = (fy_sort_pair){test_random(&seed) >> shift, i};
        fy_sort_pairs(pairs, scratch, count);
        for (size_t i = 1; i < count; i++)
            assert_true(pairs[i - 1].rank < pairs[i].rank ||
                        (pairs[i - 1].rank == pairs[i].rank && pairs[i - 1].item < pairs[i].item));

        for (size_t i = 0; i < count; i++) {
            keys[i] = random_key(&seed);
            pairs[i].item = i;
        }
        fy_sort_by_key(pairs, scratch, count, key_of, keys);
        for (size_t i = 1; i < count; i++) {
            int order = plain_order(keys[pairs[i - 1].item], keys[pairs[i].item]);
            assert_true(order < 0 || (order == 0 && pairs[i - 1].item < pairs[i].item));
        }
        for (size_t i = 0; i < count; i++)
            free((void *)keys[i].data);
    }
}

/* The hashes are in the files, so they must never change. */
static void hashes_are_xxh3(void **state)
{
    assert_int_equal(fy_hash(TEXT("")), UINT64_C(0x2d06800538d394c2));
    assert_int_equal(fy_checksum(TEXT("abc"), 0), UINT64_C(0x78af5f94892f3950));
    assert_int_not_equal(fy_checksum(TEXT("abc"), 1), fy_checksum(TEXT("abc"), 0));
    assert_int_equal(fy_hash_bucket(UINT64_MAX, 10), 9);
}

static void times_format_on_both_sides_of_1970(void **state)
{
    assert_string_equal(fy_time_format(1614859200 * FY_SECOND_NS + 5).text,
                        "2021-03-04T12:00:00.000000005Z");
    assert_string_equal(fy_time_format(-1).text, "1969-12-31T23:59:59.999999999Z");
    assert_string_equal(fy_time_format(INT64_MIN).text, "1677-09-21T00:12:43.145224192Z");
}

static bool always(void)
{
    return true;
}

static void a_buffer_that_cannot_grow_keeps_its_bytes(void **state)
{
    fy_buffer buffer = {0};
    assert_ok(fy_buffer_set(&buffer, TEXT("kept")));
    fy_memory_should_fail = always;
    fydb_status status = fy_buffer_reserve(&buffer, FY_MIB);
    fy_memory_should_fail = NULL;
    assert_status(FYDB_NO_MEMORY, status);
    assert_message_has("out of memory");
    assert_slice(TEXT("kept"), fy_buffer_slice(&buffer));
    fy_buffer_free(&buffer);
}

static void messages_gain_context_and_stay_bounded(void **state)
{
    fy_error saved;
    fy_error_set_errno(ENOSPC, "cannot write %s", "a");
    fy_error_wrap("step %d", 2);
    fy_error_save(&saved, fy_status_of_errno(ENOSPC));
    for (size_t i = 0; i < 200; i++)
        fy_error_wrap("some more context");
    assert_int_equal(strlen(fydb_error_message()), FY_ERROR_BYTES - 1);
    assert_status(FYDB_FULL, fy_error_raise(&saved));
    assert_string_equal(fydb_error_message(), "step 2: cannot write a: No space left on device");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slices_order_as_unsigned_bytes),
        cmocka_unit_test(varints_round_trip_and_fail_when_cut),
        cmocka_unit_test(a_reader_gives_zeros_past_its_end),
        cmocka_unit_test(sorts_are_ordered_and_stable),
        cmocka_unit_test(hashes_are_xxh3),
        cmocka_unit_test(times_format_on_both_sides_of_1970),
        cmocka_unit_test(a_buffer_that_cannot_grow_keeps_its_bytes),
        cmocka_unit_test(messages_gain_context_and_stay_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
