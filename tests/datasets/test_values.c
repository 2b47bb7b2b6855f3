#include "datasets/key.h"
#include "datasets/row.h"
#include "tests/support/support.h"

#include <stdio.h>
#include <time.h>

/* Each list ascends. */
static const struct {
    fydb_type type;
    const char *texts[16];
} samples[] = {
    {FYDB_BOOLEAN, {"false", "true"}},
    {FYDB_INTEGER,
     {"-9223372036854775808", "-101", "-100", "-99", "-1", "0", "1", "99", "100", "101",
      "9223372036854775807"}},
    {FYDB_UNSIGNED, {"0", "9223372036854775808", "18446744073709551615"}},
    {FYDB_DECIMAL,
     {"-99999999999999999999999999999999999999", "-1.01", "-1", "-0.5",
      "-0.00000000000000000000000000000000000001", "0.00", "0.001", "0.01", "0.10", "1", "1.001",
      "18446744073709551616.5", "99999999999999999999999999999999999999"}},
    {FYDB_DOUBLE, {"-Infinity", "-1e+300", "-0.1", "0", "0.30000000000000004", "Infinity", "NaN"}},
    {FYDB_TEXT, {"", "\1", "\1\1", "\2", "a", "a\1", "aa", "b", "\u00e9"}},
    {FYDB_BYTES, {"\\x", "\\x00", "\\x0000", "\\x0001", "\\x01", "\\xff", "\\xffff"}},
    {FYDB_DATE, {"0000-01-01", "1969-12-31", "1970-01-01", "2024-02-29", "9999-12-31"}},
    {FYDB_TIME, {"00:00:00", "00:00:00.000000001", "00:00:00.10", "23:59:59"}},
    {FYDB_TIMESTAMP, {"1969-12-31T23:59:59.5Z", "1970-01-01", "1970-01-01T00:00:00.001"}},
    {FYDB_JSON, {"[]", "{}"}},
};

static void assert_text(const char *expected, const fydb_value *value)
{
    char text[64];
    assert_int_equal(strlen(expected), fydb_value_format(value, text, sizeof text));
    assert_string_equal(expected, text);
}

static void assert_row_keeps(const fydb_value *value, const char *text)
{
    fydb_schema *schema;
    fy_decoder decoder;
    fy_buffer stored = {0};
    assert_ok(fy_schema_create(&schema));
    assert_ok(fydb_schema_add(schema, &(fydb_column){.name = "c", .type = value->type}));
    assert_ok(fy_row_encode(schema, value, &stored));
    assert_ok(fy_decoder_open(&decoder, &(fy_lineage){0}, schema));
    for (size_t size = 1; size < stored.size; size++)
        assert_status(FYDB_CORRUPT, fy_decoder_read(&decoder, (fydb_slice){stored.data, size}));
    for (fydb_type type = FYDB_NULL; type < FY_TYPE_COUNT; type++) {
        if (!fydb_type_widens(value->type, type))
            continue;
        schema->columns.items[0].column.type = type;
        assert_ok(fy_decoder_read(&decoder, fy_buffer_slice(&stored)));
        assert_int_equal(type, decoder.values->type);
        assert_text(text, decoder.values);
        assert_true(fydb_value_same(value, decoder.values));
    }
    fy_decoder_close(&decoder);
    fy_buffer_free(&stored);
    fy_schema_free(schema);
}

static void values_keep_their_text_and_order(void **state)
{
    fy_scratch scratch = {0};
    fy_buffer key = {0}, last = {0};
    for (size_t i = 0; i < FY_COUNT(samples); i++) {
        last.size = 0;
        assert_ok(fy_key_append(&last, &(fydb_value){0}));
        for (const char *const *text = samples[i].texts; *text != NULL; text++) {
            fydb_value value;
            assert_ok(fy_value_read(samples[i].type, TEXT(*text), &scratch, &value));
            assert_text(*text, &value);
            assert_row_keeps(&value, *text);
            key.size = 0;
            assert_ok(fy_key_append(&key, &value));
            assert_true(fy_slice_compare(fy_buffer_slice(&last), fy_buffer_slice(&key)) < 0);
            assert_false(fy_slice_starts_with(fy_buffer_slice(&key), fy_buffer_slice(&last)));
            assert_int_not_equal(FY_KEY_AFTER, key.data[0]);
            fy_buffer_swap(&key, &last);
        }
    }
    fy_buffer_free(&key);
    fy_buffer_free(&last);
    fy_scratch_free(&scratch);
}

static void numbers_of_any_scale_sort_by_value(void **state)
{
    uint64_t seed = 1;
    fy_buffer keys[2] = {0};
    for (int round = 0; round < 100000; round++) {
        fy_int128 scaled[2];
        for (int side = 0; side < 2; side++) {
            int64_t digits =
                (int64_t)test_random(&seed) / (INT64_C(1) << test_random_below(&seed, 63));
            uint8_t scale = (uint8_t)test_random_below(&seed, 6);
            fydb_value value =
                scale > 0 ? fy_value_of_decimal(digits, scale) : fy_value_of_integer(digits);
            for (scaled[side] = digits; scale < 6; scale++)
                scaled[side] *= 10;
            keys[side].size = 0;
            assert_ok(fy_key_append(&keys[side], &value));
        }
        int order = fy_slice_compare(fy_buffer_slice(&keys[0]), fy_buffer_slice(&keys[1]));
        assert_int_equal((scaled[0] > scaled[1]) - (scaled[0] < scaled[1]),
                         (order > 0) - (order < 0));
    }
    fy_buffer_free(&keys[0]);
    fy_buffer_free(&keys[1]);
}

static void the_calendar_agrees_with_the_c_library(void **state)
{
    for (time_t seconds = -62167219200; seconds < 253402300800;
         seconds += 11 * FY_DAY_SECONDS + 7) {
        struct tm parts;
        char text[80];
        gmtime_r(&seconds, &parts);
        snprintf(text, sizeof text, "%04d-%02d-%02dT%02d:%02d:%02d", parts.tm_year + 1900,
                 parts.tm_mon + 1, parts.tm_mday, parts.tm_hour, parts.tm_min, parts.tm_sec);
        fydb_value value;
        assert_ok(fydb_value_parse(FYDB_TIMESTAMP, TEXT(text), &value));
        assert_int_equal(seconds, value.moment.seconds);
        assert_text(text, &value);
    }
}

static void what_would_lose_information_is_refused(void **state)
{
    static const struct {
        fydb_type type;
        const char *text;
    } refused[] = {
        {FYDB_INTEGER, "007"},
        {FYDB_INTEGER, "-0"},
        {FYDB_INTEGER, "1.0"},
        {FYDB_INTEGER, "-"},
        {FYDB_INTEGER, "9223372036854775808"},
        {FYDB_UNSIGNED, "-1"},
        {FYDB_UNSIGNED, "18446744073709551616"},
        {FYDB_DECIMAL, "1."},
        {FYDB_DECIMAL, "1.2.3"},
        {FYDB_DECIMAL, "100000000000000000000000000000000000000"},
        {FYDB_DOUBLE, "1e999"},
        {FYDB_DOUBLE, "1e-999"},
        {FYDB_DOUBLE, "0x10"},
        {FYDB_DATE, "1900-02-29"},
        {FYDB_DATE, "2024-00-10"},
        {FYDB_TIME, "24:00:00"},
        {FYDB_TIME, "00:00:00.0000000001"},
        {FYDB_TIMESTAMP, "9999-12-31T23:00:00-05:00"},
        {FYDB_BOOLEAN, "1"},
        {FYDB_NULL, ""},
    };
    for (size_t i = 0; i < FY_COUNT(refused); i++) {
        fydb_value value;
        assert_status(FYDB_INVALID,
                      fydb_value_parse(refused[i].type, TEXT(refused[i].text), &value));
        assert_message_has(fydb_type_name(refused[i].type));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_keep_their_text_and_order),
        cmocka_unit_test(numbers_of_any_scale_sort_by_value),
        cmocka_unit_test(the_calendar_agrees_with_the_c_library),
        cmocka_unit_test(what_would_lose_information_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
