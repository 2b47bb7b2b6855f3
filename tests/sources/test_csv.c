/* Random text is split whole, in chunks, and by libcsv. Each gives a transcript of its records. */
#include "sources/csv.h"
#include "tests/support/support.h"

#include <csv.h>

static void note_field(void *text, size_t size, void *transcript)
{
    assert_ok(fy_buffer_append(transcript, (fydb_slice){text, size}));
    assert_ok(fy_buffer_append(transcript, TEXT("|")));
}

static void note_record(int line_end, void *transcript)
{
    assert_ok(fy_buffer_append(transcript, TEXT("$")));
}

/* Returns the line after the last, or 0 if the quotation marks are wrong. */
static uint64_t transcribe(fydb_slice text, size_t chunk_bytes, fy_buffer *transcript)
{
    fy_row_source source = {.dialect.delimiter = ','};
    fy_records records = {.next_line = 1};
    fydb_status status = FYDB_END;
    transcript->size = 0;
    for (fy_chunk rest = {text, 1}; status == FYDB_END && rest.bytes.size > 0;) {
        assert_int_equal(records.next_line, rest.line);
        assert_ok(
            fy_records_start(&records, &source, fy_row_source_cut(&source, &rest, chunk_bytes)));
        while ((status = fy_csv_split(&records)) == FYDB_OK) {
            const fy_field *fields = records.fields.items;
            if (records.fields.count == 1 && fields[0].kind == FY_FIELD_NULL)
                continue;
            for (size_t i = 0; i < records.fields.count; i++)
                note_field((void *)fields[i].text.data, fields[i].text.size, transcript);
            note_record(0, transcript);
        }
    }
    uint64_t line = status == FYDB_END ? records.next_line : 0;
    fy_records_close(&records);
    return line;
}

static bool transcribe_with_libcsv(fydb_slice text, fy_buffer *transcript)
{
    struct csv_parser parser;
    transcript->size = 0;
    assert_int_equal(0, csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI));
    bool valid = csv_parse(&parser, text.data, text.size, note_field, note_record, transcript) ==
                     text.size &&
                 csv_fini(&parser, note_field, note_record, transcript) == 0;
    csv_free(&parser);
    return valid;
}

static void chunks_and_libcsv_agree_with_the_whole(void **state)
{
    static const char *const pieces[] = {"a",      "a longer run of plain text",
                                         ",",      ",",
                                         "\n",     "\r\n",
                                         "\r",     " ",
                                         "\"",     ",\"x,\n\"\"y\"",
                                         "\n\"\","};
    uint64_t seed = 3;
    size_t compared = 0;
    fy_buffer text = {0}, whole = {0}, other = {0};
    for (int round = 0; round < 60000; round++) {
        text.size = 0;
        for (size_t left = test_random_below(&seed, 16); left > 0; left--)
            assert_ok(
                fy_buffer_append(&text, TEXT(pieces[test_random_below(&seed, FY_COUNT(pieces))])));
        fydb_slice input = fy_buffer_slice(&text);
        uint64_t lines = transcribe(input, SIZE_MAX, &whole);
        assert_int_equal(lines, transcribe(input, test_random_below(&seed, 30), &other));
        assert_slice(fy_buffer_slice(&whole), fy_buffer_slice(&other));
        /* libcsv is stricter about quotation marks inside fields, and laxer about "a" "b". */
        if (lines > 0 && transcribe_with_libcsv(input, &other)) {
            assert_slice(fy_buffer_slice(&other), fy_buffer_slice(&whole));
            compared++;
        }
    }
    assert_true(compared > 15000);
    fy_buffer_free(&text);
    fy_buffer_free(&whole);
    fy_buffer_free(&other);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(chunks_and_libcsv_agree_with_the_whole)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
