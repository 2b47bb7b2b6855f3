#include "base/memory.h"
#include "tests/support/support.h"

#include <fydb_datasets.h>

#define NUMBER(number) ((fydb_value){.type = FYDB_INTEGER, .integer = (number)})
#define WORD(word) ((fydb_value){.type = FYDB_TEXT, .bytes = TEXT(word)})

static fydb_status define_stock(fydb_schema *schema)
{
    static const fydb_column columns[] = {{.name = "shop", .type = FYDB_TEXT},
                                          {.name = "item", .type = FYDB_INTEGER},
                                          {.name = "price", .type = FYDB_DECIMAL}};
    fydb_status status = FYDB_OK;
    for (size_t i = 0; status == FYDB_OK && i < FY_COUNT(columns); i++)
        status = fydb_schema_add(schema, &columns[i]);
    if (status == FYDB_OK)
        status = fydb_schema_set_key(schema, &(fydb_column_list){2, {0, 1}});
    if (status != FYDB_OK)
        return status;
    return fydb_schema_add_secondary(schema,
                                     &(fydb_secondary){"by_price", {1, {2}}, .unique = true});
}

/* Puts the items 0 to 9 of one shop, at prices that ascend from the first. */
static fydb_status fill_stock(fydb *db, int64_t first_price, fydb_summary *summary)
{
    fydb_batch *batch;
    fydb_write_options options = {.note = "fill", .durability = FYDB_MEMORY, .memory_bytes = 1};
    fydb_status status = fydb_batch_begin(db, "stock", &options, &batch);
    if (status == FYDB_OK && fydb_schema_width(fydb_batch_schema(batch)) == 0)
        status = define_stock(fydb_batch_schema(batch));
    for (int64_t i = 9; status == FYDB_OK && i >= 0; i--)
        status = fydb_batch_put(batch,
                                (fydb_value[]){WORD("north"), NUMBER(i), NUMBER(first_price + i)});
    if (status == FYDB_OK)
        return fydb_batch_commit(batch, summary);
    fydb_batch_abort(batch);
    return status;
}

static void rows_are_found_by_key_and_index_at_any_time(void **state)
{
    fydb *db;
    fydb_summary first = {0}, second = {0};
    assert_ok(fydb_open(*state, NULL, &db));
    assert_ok(fill_stock(db, 100, &first));
    assert_ok(fill_stock(db, 101, &second));
    assert_int_equal(10, first.added);
    assert_int_equal(10, second.changed);
    assert_ok(fill_stock(db, 101, &second));
    assert_false(second.changed_anything);

    fydb_dataset *past;
    fydb_rows *rows;
    const fydb_value *row;
    assert_status(FYDB_NOT_FOUND, fydb_dataset_open(db, "stock", first.time - 1, &past));
    assert_ok(fydb_dataset_open(db, "stock", first.time, &past));
    assert_ok(fydb_dataset_get(past, (fydb_value[]){WORD("north"), WORD("3")}, &row));
    assert_true(fydb_value_same(&NUMBER(103), &row[2]));
    assert_status(FYDB_NOT_FOUND,
                  fydb_dataset_get(past, (fydb_value[]){WORD("south"), NUMBER(3)}, &row));
    assert_ok(fydb_rows_open(past, &(fydb_condition){2, &WORD("107.5"), NULL}, 1, &rows));
    assert_string_equal("by_price", fydb_rows_secondary(rows)->name);
    for (int item = 8; item <= 9; item++) {
        assert_ok(fydb_rows_next(rows, &row));
        assert_int_equal(item, row[1].integer);
    }
    assert_status(FYDB_END, fydb_rows_next(rows, &row));
    fydb_rows_close(rows);
    fydb_dataset_close(past);
    assert_ok(fydb_close(db));
}

static void misuse_is_refused_with_its_cause(void **state)
{
    fydb *db;
    fydb_batch *batch;
    assert_ok(fydb_open(*state, NULL, &db));
    assert_status(FYDB_INVALID, fydb_batch_begin(db, "", NULL, &batch));
    assert_ok(fydb_batch_begin(db, "stock", NULL, &batch));
    assert_status(FYDB_INVALID, fydb_batch_put(batch, &NUMBER(1)));
    assert_message_has("needs a key");
    fydb_schema *schema = fydb_batch_schema(batch);
    assert_ok(define_stock(schema));
    assert_status(FYDB_INVALID, fydb_schema_add(schema, &(fydb_column){.name = "SHOP"}));
    assert_status(FYDB_INVALID,
                  fydb_schema_add(schema, &(fydb_column){.name = "n", FYDB_DATE, 0, "soon"}));
    const struct {
        fydb_value row[3];
        const char *cause;
    } refused[] = {
        {{WORD("a"), WORD("x")}, "does not fit item"},
        {{WORD("a"), {.type = FYDB_DECIMAL, .scale = 1, .decimal = {15, 0}}}, "does not fit item"},
        {{WORD("a"), NUMBER(1), {.type = FYDB_DECIMAL, .scale = 99}}, "no valid decimal"},
        {{WORD("\xff"), NUMBER(1)}, "not UTF-8"},
        {{WORD("a")}, "item is empty"},
    };
    for (size_t i = 0; i < FY_COUNT(refused); i++) {
        assert_status(FYDB_INVALID, fydb_batch_put(batch, refused[i].row));
        assert_message_has(refused[i].cause);
    }
    assert_status(FYDB_INVALID, fydb_schema_rename(schema, 0, "late"));
    assert_ok(fydb_batch_put(batch, (fydb_value[]){WORD("a"), NUMBER(1), {0}}));
    assert_ok(fydb_batch_delete(batch, (fydb_value[]){WORD("a"), NUMBER(1)}));
    assert_status(FYDB_INVALID, fydb_batch_commit(batch, NULL));
    assert_message_has("row 2: the key is also that of row 1");
    assert_ok(fydb_close(db));
}

static _Thread_local long allocations_left;

static bool fail_one_allocation(void)
{
    return allocations_left > 0 && --allocations_left == 0;
}

static fydb_status count_change(void *context, const fydb_row_change *change)
{
    (*(size_t *)context)++;
    return FYDB_OK;
}

static fydb_status run_operation(fydb *db, int operation, const fydb_time *times)
{
    fydb_write_options options = {.durability = FYDB_MEMORY, .memory_bytes = 1};
    fydb_row_name row = {"stock", FYDB_LATEST, (fydb_value[]){WORD("north"), NUMBER(1)}, 2};
    size_t count = 0;
    switch (operation) {
    case 0:
        return fydb_revert(db, times[1], &options, NULL, NULL, NULL);
    case 1:
        return fill_stock(db, 500, NULL);
    case 2:
        return fydb_dataset_drop(db, "stock", &options, NULL);
    case 3:
        return fydb_dataset_restore(db, "stock", times[0], &options, NULL);
    case 4:
        return fydb_row_history(db, &row, count_change, &count);
    default:
        return fydb_row_erase(db, &row, &(fydb_write_options){.dry_run = true}, NULL);
    }
}

static void a_failed_allocation_commits_nothing(void **state)
{
    fydb *db;
    fydb_summary first = {0}, second = {0};
    fy_memory_should_fail = fail_one_allocation;
    assert_ok(fydb_open(*state, NULL, &db));
    assert_ok(fill_stock(db, 100, &first));
    assert_ok(fill_stock(db, 200, &second));
    for (int operation = 0; operation < 6; operation++) {
        fydb_stats before, after;
        assert_ok(fydb_get_stats(db, &before));
        for (long failing = 1;; failing++) {
            allocations_left = failing;
            fydb_status status =
                run_operation(db, operation, (fydb_time[]){first.time, second.time});
            allocations_left = 0;
            assert_ok(fydb_get_stats(db, &after));
            if (status == FYDB_OK) {
                assert_true(failing > 10);
                assert_int_equal(operation<4, after.last_commit> before.last_commit);
                break;
            }
            assert_status(FYDB_NO_MEMORY, status);
            assert_int_equal(before.last_commit, after.last_commit);
        }
    }
    assert_ok(fydb_close(db));
    fy_memory_should_fail = NULL;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_folder(rows_are_found_by_key_and_index_at_any_time),
        test_in_folder(misuse_is_refused_with_its_cause),
        test_in_folder(a_failed_allocation_commits_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
