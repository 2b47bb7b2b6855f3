/* Seeded random changes to one dataset, beside a model that keeps a copy of every state. */
#include "datasets/value.h"
#include "tests/support/support.h"

#include <stdlib.h>

enum { KEYS = 24, CELLS = 2, VALUES = 5, STEPS = 150, SEEDS = 8 };

/* A cell of 0 is NULL. Without a dataset there are no rows. */
typedef struct {
    bool present;
    int cells[CELLS];
} model_row;

typedef struct {
    fydb_time time;
    bool exists;
    size_t making; /* changes when the dataset is made anew, and comes back with a restore */
    model_row rows[KEYS];
} model_state;

typedef struct {
    fydb *db;
    uint64_t seed;
    model_state states[STEPS + 1];
    size_t count;
    fydb_time erasures[STEPS + 1]; /* by state; 0 for other commits */
} model;

static const fydb_write_options quickly = {.durability = FYDB_MEMORY, .memory_bytes = 1};

static int pick(model *world, size_t limit)
{
    return (int)test_random_below(&world->seed, limit);
}

static bool same_row(const model_row *a, const model_row *b)
{
    return a->present == b->present &&
           (!a->present || memcmp(a->cells, b->cells, sizeof a->cells) == 0);
}

/* Whatever the column's type has become. */
static int number_of(const fydb_value *value)
{
    char text[16];
    fydb_value_format(value, text, sizeof text);
    return (int)strtol(text, NULL, 10);
}

static void assert_row(const model_row *expected, const fydb_value *values)
{
    assert_int_equal(expected->present, values != NULL);
    for (int i = 0; values != NULL && i < CELLS; i++)
        assert_int_equal(expected->cells[i], number_of(&values[i + 1]));
}

static void record(model *world, model_state state, const fydb_summary *summary)
{
    const model_state *last = &world->states[world->count - 1];
    uint64_t added = 0, removed = 0, changed = 0;
    for (int key = 0; key < KEYS; key++) {
        const model_row *was = &last->rows[key], *is = &state.rows[key];
        added += is->present && !was->present;
        removed += was->present && !is->present;
        changed += was->present && is->present && !same_row(was, is);
    }
    assert_int_equal(added, summary->added);
    assert_int_equal(removed, summary->removed);
    assert_int_equal(changed, summary->changed);
    state.time = summary->time;
    if (summary->changed_anything)
        world->states[world->count++] = state;
}

static void change_schema(model *world, fydb_schema *schema)
{
    static const char *const names[] = {"k", "a", "b"};
    for (size_t i = fydb_schema_width(schema); i <= CELLS; i++)
        assert_ok(fydb_schema_add(schema, &(fydb_column){.name = names[i], .type = FYDB_INTEGER}));
    if (fydb_schema_key(schema)->count == 0)
        assert_ok(fydb_schema_set_key(schema, &(fydb_column_list){1, {0}}));
    size_t column = (size_t)pick(world, CELLS + 1);
    bool integer = fydb_schema_column(schema, column)->type == FYDB_INTEGER;
    if (pick(world, 12) == 0)
        assert_ok(fydb_schema_widen(schema, column, integer ? FYDB_DECIMAL : FYDB_TEXT));
    fydb_secondary index = {names[column],
                            {1 + (size_t)pick(world, 2), {column, (column + 1) % 3}},
                            .hashed = pick(world, 2) == 0};
    if (pick(world, 5) == 0 && fydb_schema_drop_secondary(schema, index.name) == FYDB_NOT_FOUND)
        assert_ok(fydb_schema_add_secondary(schema, &index));
}

static void write_batch(model *world, model_state state)
{
    fydb_batch *batch;
    fydb_summary summary;
    assert_ok(fydb_batch_begin(world->db, "t", &quickly, &batch));
    change_schema(world, fydb_batch_schema(batch));
    bool sync = pick(world, 4) == 0;
    if (sync)
        fydb_batch_sync(batch);
    for (int key = 0; key < KEYS; key++) {
        model_row *row = &state.rows[key];
        int action = pick(world, 16);
        if (action < 3) {
            row->present = action > 0;
            row->cells[pick(world, CELLS)] = pick(world, VALUES);
        }
        fydb_value values[CELLS + 1] = {fy_value_of_integer(key)};
        for (int i = 0; i < CELLS; i++)
            values[i + 1] =
                row->cells[i] > 0 ? fy_value_of_integer(row->cells[i]) : (fydb_value){0};
        if (row->present && (sync || action < 3))
            assert_ok(fydb_batch_put(batch, values));
        else if (action == 0 && !sync)
            assert_ok(fydb_batch_delete(batch, values));
    }
    state.making = state.exists ? state.making : world->count;
    state.exists = true;
    assert_ok(fydb_batch_commit(batch, &summary));
    record(world, state, &summary);
}

/* False for a conflict. */
static bool revert_row(const model_row *before, const model_row *after, model_row *now)
{
    if (same_row(before, after) || same_row(before, now))
        return true;
    if (same_row(after, now)) {
        *now = *before;
        return true;
    }
    bool fits = before->present && after->present && now->present;
    for (int i = 0; i < CELLS; i++) {
        if (before->cells[i] == after->cells[i])
            continue;
        fits &= now->cells[i] == after->cells[i] || now->cells[i] == before->cells[i];
        now->cells[i] = before->cells[i];
    }
    return fits;
}

static void revert(model *world, model_state state)
{
    size_t at = world->count - 1 - (size_t)pick(world, FY_MIN(world->count - 1, 4));
    bool fits = true;
    for (size_t i = at - 1; i < world->count; i++)
        if (world->states[i].making != state.making || world->erasures[at] != 0)
            return;
    for (int key = 0; key < KEYS; key++)
        fits &= revert_row(&world->states[at - 1].rows[key], &world->states[at].rows[key],
                           &state.rows[key]);
    fydb_summary summary;
    fydb_status status =
        fydb_revert(world->db, world->states[at].time, &quickly, NULL, NULL, &summary);
    assert_status(fits ? FYDB_OK : FYDB_CONFLICT, status);
    if (fits)
        record(world, state, &summary);
}

static void erase(model *world, model_state state)
{
    int key = pick(world, KEYS);
    bool found = false;
    for (size_t i = 0; i < world->count; i++) {
        found |= world->states[i].rows[key].present;
        world->states[i].rows[key].present = false;
    }
    fydb_value value = fy_value_of_integer(key);
    fydb_erasure erasure;
    assert_status(
        found ? FYDB_OK : FYDB_NOT_FOUND,
        fydb_row_erase(world->db, &(fydb_row_name){"t", FYDB_LATEST, &value, 1}, NULL, &erasure));
    state.rows[key].present = false;
    record(world, state, &(fydb_summary){.changed_anything = found, .time = erasure.time});
    if (found)
        world->erasures[world->count - 1] = erasure.time;
}

static void take_step(model *world)
{
    model_state state = world->states[world->count - 1];
    const model_state *past = &world->states[pick(world, world->count)];
    fydb_summary summary;
    int action = state.exists ? pick(world, 40) : 39 * pick(world, 2);
    if (action < 3 && past->exists) {
        assert_ok(fydb_dataset_restore(world->db, "t", past->time, &quickly, &summary));
        record(world, *past, &summary);
    } else if (action == 3) {
        assert_ok(fydb_dataset_drop(world->db, "t", &quickly, &summary));
        record(world, (model_state){0}, &summary);
    } else if (action == 4) {
        erase(world, state);
    } else if (action > 4 && action < 13) {
        revert(world, state);
    } else {
        write_batch(world, state);
    }
}

static fydb_dataset *open_state(model *world, const model_state *state)
{
    fydb_dataset *dataset;
    assert_status(state->exists ? FYDB_OK : FYDB_NOT_FOUND,
                  fydb_dataset_open(world->db, "t", state->time, &dataset));
    return dataset;
}

/* Values have one digit, so they compare alike as numbers and as text. */
static void check_rows(model *world, const model_state *state, fydb_dataset *dataset)
{
    int least = 1 + pick(world, VALUES), most = least + pick(world, 2), expected = 0;
    fydb_value bounds[] = {fy_value_of_integer(least), fy_value_of_integer(most)};
    fydb_condition conditions[] = {{1, &bounds[0], &bounds[1]}, {2, &bounds[0], &bounds[0]}};
    size_t first = (size_t)pick(world, 2), count = (size_t)pick(world, 3 - first);
    bool wanted[KEYS];
    for (int key = 0; key < KEYS; key++) {
        const model_row *row = &state->rows[key];
        wanted[key] = row->present;
        for (size_t i = first; i < first + count; i++)
            wanted[key] &= row->cells[i] >= least && row->cells[i] <= (i == 0 ? most : least);
        expected += wanted[key];
    }
    fydb_rows *rows;
    const fydb_value *values;
    assert_ok(fydb_rows_open(dataset, conditions + first, count, &rows));
    for (; expected > 0; expected--) {
        assert_ok(fydb_rows_next(rows, &values));
        assert_true(wanted[number_of(values)]);
        wanted[number_of(values)] = false;
        assert_row(&state->rows[number_of(values)], values);
    }
    assert_status(FYDB_END, fydb_rows_next(rows, &values));
    fydb_rows_close(rows);
}

/* Applies each difference to the first of two states. */
static fydb_status check_difference(void *context, const fydb_row_change *change)
{
    model_state *sides = context;
    int key =
        number_of(change->after.values != NULL ? change->after.values : change->before.values);
    assert_false(same_row(&sides[0].rows[key], &sides[1].rows[key]));
    assert_row(&sides[0].rows[key], change->before.values);
    assert_row(&sides[1].rows[key], change->after.values);
    sides[0].rows[key] = sides[1].rows[key];
    return FYDB_OK;
}

typedef struct {
    const model_state *first, *at;
    int key;
} history_check;

static bool step_back(history_check *check)
{
    while (check->at > check->first &&
           same_row(&check->at->rows[check->key], &check->at[-1].rows[check->key]))
        check->at--;
    return check->at > check->first;
}

static fydb_status check_version(void *context, const fydb_row_change *change)
{
    history_check *check = context;
    assert_true(step_back(check));
    assert_int_equal(check->at->time, change->time);
    assert_row(&check->at->rows[check->key], change->after.values);
    check->at--;
    assert_row(&check->at->rows[check->key], change->before.values);
    return FYDB_OK;
}

static void check_past(model *world)
{
    model_state sides[] = {world->states[pick(world, world->count)],
                           world->states[pick(world, world->count)]};
    fydb_dataset *from = open_state(world, &sides[0]), *to = open_state(world, &sides[1]);
    for (int i = 0; to != NULL && i < 4; i++)
        check_rows(world, &sides[1], to);
    assert_ok(fydb_dataset_diff(from, to, check_difference, sides));
    for (int key = 0; key < KEYS; key++)
        assert_true(same_row(&sides[0].rows[key], &sides[1].rows[key]));
    fydb_dataset_close(from);
    fydb_dataset_close(to);

    history_check check = {world->states, &world->states[world->count - 1], pick(world, KEYS)};
    fydb_value key = fy_value_of_integer(check.key);
    fydb_status expected = step_back(&check) ? FYDB_OK : FYDB_NOT_FOUND;
    assert_status(expected, fydb_row_history(world->db, &(fydb_row_name){"t", FYDB_LATEST, &key, 1},
                                             check_version, &check));
    assert_false(step_back(&check));
}

static void every_state_reads_as_in_the_model(void **state)
{
    static model world;
    static uint64_t runs;
    const fydb_options small = {.journal_bytes = 64 * FY_KIB};
    world = (model){.seed = ++runs, .states = {{.time = 1}}, .count = 1};
    assert_ok(fydb_open(*state, &small, &world.db));
    for (int step = 0; step < STEPS; step++) {
        take_step(&world);
        if (pick(&world, 50) == 0)
            assert_ok(fydb_compact(world.db));
        if (pick(&world, 50) == 0) {
            assert_ok(fydb_close(world.db));
            assert_ok(fydb_open(*state, &small, &world.db));
        }
        check_past(&world);
    }
    assert_ok(fydb_close(world.db));
}

int main(void)
{
    struct CMUnitTest tests[SEEDS];
    for (size_t i = 0; i < SEEDS; i++)
        tests[i] = (struct CMUnitTest)test_in_folder(every_state_reads_as_in_the_model);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
