/* Views, lookups and cursors. */
#include "tests/sim/world.h"

bool sim_is_readable(const model_settings *settings, fydb_time time)
{
    for (size_t i = 0; i < MODEL_TAGS; i++)
        if (settings->tags[i].exists && settings->tags[i].time == time)
            return true;
    return time >= settings->horizon;
}

static fydb_time last_commit_of(const sim *world, const sim_db *db)
{
    return db == &world->writer ? model_last_commit(&world->map) : db->last_commit;
}

bool sim_view_open(sim *world, sim_db *db, fydb_time at, sim_source *view)
{
    const model_settings *settings = db == &world->writer ? &world->map.settings : &db->settings;
    fydb_time last = last_commit_of(world, db);
    *view = (sim_source){.db = db, .point = {FY_MIN(at, last), last, settings->horizon}};
    fydb_status expected = sim_is_readable(settings, view->point.time) ? FYDB_OK : FYDB_RELEASED;
    if (at != FYDB_LATEST && at > last && at > sim_now(world))
        expected = FYDB_INVALID;
    SIM_TRACE(world, "open a %s view at %" PRId64, db == &world->writer ? "writer's" : "reader's",
              at);
    if (!SIM_READ_GIVES(world, expected, fydb_view_open(db->db, at, &view->view)) ||
        expected != FYDB_OK)
        return false;
    SIM_CHECK(world, fydb_view_time(view->view) == view->point.time,
              "a view's time is %" PRId64 ", not %" PRId64, fydb_view_time(view->view),
              view->point.time);
    return true;
}

void sim_view_close(sim_source *view)
{
    /* In this order, the cursor has to keep its view alive. */
    fydb_view_close(view->view);
    fydb_cursor_close(view->cursor.cursor);
    *view = (sim_source){0};
}

const model_version *sim_expect(sim *world, sim_source *source, size_t index, size_t key)
{
    if (source->txn != NULL) {
        sim_txn_key *known = &source->txn->keys[index][key];
        if (known->own.action != MODEL_NOTHING || source->txn->clearings[index] != MODEL_NOTHING)
            return known->own.action == MODEL_PUT ? &known->own : NULL;
        known->read = SIM_READ;
    }
    return model_get(&world->map, source->point, index, key);
}

/* As sim_expect, for a read that may yet fail. */
static const model_version *foresee(sim *world, sim_source *source, size_t index, size_t key)
{
    if (source->txn == NULL)
        return sim_expect(world, source, index, key);
    sim_read *read = &source->txn->keys[index][key].read;
    sim_read before = *read;
    const model_version *expected = sim_expect(world, source, index, key);
    *read = FY_MAX(before, SIM_PERHAPS_READ);
    return expected;
}

static void check_key(sim *world, sim_source *source, size_t index, size_t key)
{
    fydb_index *handle = source->db->indices[index];
    fydb_slice name = world->keys.items[key];
    const model_version *expected = foresee(world, source, index, key);
    SIM_TRACE(world, "  get %zu/%zu at %" PRId64, index, key, source->point.time);
    fydb_version version = {0};
    bool whole = sim_one_in(world, 2);
    fydb_status status;
    if (source->txn != NULL)
        status = whole ? fydb_txn_get_version(source->txn->txn, handle, name, &version)
                       : fydb_txn_get(source->txn->txn, handle, name, &version.value);
    else
        status = whole ? fydb_get_version(source->view, handle, name, &version)
                       : fydb_get(source->view, handle, name, &version.value);
    if (!sim_judge(world, expected != NULL ? FYDB_OK : FYDB_NOT_FOUND, status, false, "a get"))
        return;
    sim_expect(world, source, index, key);
    if (expected == NULL)
        return;
    if (!whole)
        version = (fydb_version){expected->time, version.value, expected->deadline, expected->type,
                                 false};
    sim_check_version(world, expected, index, key, &version);
}

void sim_check_get(sim *world, sim_source *source)
{
    size_t index;
    if (sim_pick_index(world, source->db, &index))
        check_key(world, source, index, sim_pick_key(world));
}

/* ---- Cursors ---- */

static bool open_cursor(sim *world, sim_source *source, size_t index)
{
    fydb_cursor_close(source->cursor.cursor);
    source->cursor = (sim_cursor){.index = index, .high = world->keys.count};
    fydb_index *handle = source->db->indices[index];
    fydb_cursor **cursor = &source->cursor.cursor;
    SIM_TRACE(world, "  open a cursor on %zu at %" PRId64, index, source->point.time);
    return sim_judge(world, FYDB_OK,
                     source->txn != NULL ? fydb_txn_cursor_open(source->txn->txn, handle, cursor)
                                         : fydb_cursor_open(source->view, handle, cursor),
                     false, "opening a cursor");
}

/* A cursor that failed is of no more use. */
static bool cursor_gives(sim *world, sim_source *source, fydb_status expected, fydb_status actual)
{
    if (sim_judge(world, expected, actual, false, "a cursor"))
        return true;
    fydb_cursor_close(source->cursor.cursor);
    source->cursor.cursor = NULL;
    return false;
}

static bool seek(sim *world, sim_source *source)
{
    sim_cursor *cursor = &source->cursor;
    fydb_status status;
    if (sim_one_in(world, 3)) {
        fydb_range range = sim_pick_range(world, world->keys.count, &cursor->low, &cursor->high);
        cursor->at = cursor->low;
        status = fydb_cursor_bound(cursor->cursor, range);
    } else if (sim_one_in(world, 4)) {
        cursor->at = cursor->high;
        status = fydb_cursor_seek_end(cursor->cursor);
    } else {
        size_t key = sim_pick_key(world);
        cursor->at = FY_MIN(FY_MAX(key, cursor->low), cursor->high);
        status = fydb_cursor_seek(cursor->cursor, world->keys.items[key]);
    }
    SIM_TRACE(world, "  seek %zu in [%zu, %zu)", cursor->at, cursor->low, cursor->high);
    cursor->adrift = false;
    return cursor_gives(world, source, FYDB_OK, status);
}

/* False at the end, or after an injected fault. */
static bool advance(sim *world, sim_source *source, bool forward)
{
    sim_cursor *cursor = &source->cursor;
    const model_version *expected = NULL;
    size_t from = cursor->at;
    size_t key = 0;
    while (expected == NULL && cursor->at != (forward ? cursor->high : cursor->low)) {
        key = forward ? cursor->at++ : --cursor->at;
        expected = foresee(world, source, cursor->index, key);
    }
    SIM_TRACE(world, "  %s from %zu to %zu%s", forward ? "next" : "previous", from, cursor->at,
              expected == NULL ? ", the end" : "");
    fydb_slice name;
    fydb_slice value;
    fydb_status status = forward ? fydb_cursor_next(cursor->cursor, &name, &value)
                                 : fydb_cursor_previous(cursor->cursor, &name, &value);
    if (!cursor_gives(world, source, expected != NULL ? FYDB_OK : FYDB_END, status))
        return false;
    if (source->txn != NULL) {
        for (size_t passed = FY_MIN(from, cursor->at); passed < FY_MAX(from, cursor->at); passed++)
            sim_expect(world, source, cursor->index, passed);
        cursor->adrift = expected == NULL;
    }
    if (expected == NULL)
        return false;
    fydb_version version;
    fydb_cursor_version(cursor->cursor, &version);
    SIM_CHECK(world, fy_slice_equal(name, world->keys.items[key]),
              "index %zu: a cursor gave another key than %zu, written at %" PRId64, cursor->index,
              key, version.time);
    SIM_CHECK(world, fy_slice_equal(value, version.value), "a cursor's version has another value");
    sim_check_version(world, expected, cursor->index, key, &version);
    if (!sim_one_in(world, 50))
        return true;
    /* A borrowed slice may be the argument of the next call. */
    cursor->at = key;
    bool sought = cursor_gives(world, source, FYDB_OK, fydb_cursor_seek(cursor->cursor, name));
    return sought && (!forward || advance(world, source, true));
}

void sim_move_cursor(sim *world, sim_source *source)
{
    sim_cursor *cursor = &source->cursor;
    size_t index;
    if ((cursor->cursor == NULL || sim_one_in(world, 8)) &&
        (!sim_pick_index(world, source->db, &index) || !open_cursor(world, source, index)))
        return;
    if ((cursor->adrift || sim_one_in(world, 2)) && !seek(world, source))
        return;
    bool forward = sim_one_in(world, 2);
    for (size_t left = 1 + sim_below(world, 12); left > 0; left--) {
        if (!advance(world, source, forward) && (cursor->cursor == NULL || cursor->adrift))
            return;
        forward ^= sim_one_in(world, 5);
    }
}

/* ---- Steps ---- */

static void scan(sim *world, sim_source *view, size_t index)
{
    bool forward = sim_one_in(world, 2);
    if (!open_cursor(world, view, index))
        return;
    if (!forward) {
        view->cursor.at = view->cursor.high;
        if (!cursor_gives(world, view, FYDB_OK, fydb_cursor_seek_end(view->cursor.cursor)))
            return;
    }
    while (advance(world, view, forward))
        continue;
    for (size_t left = 4; left > 0; left--)
        check_key(world, view, index, sim_pick_key(world));
}

void sim_check_all(sim *world, sim_db *db, fydb_time at)
{
    sim_source view;
    if (!sim_view_open(world, db, at, &view))
        return;
    for (size_t index = 0; index < world->index_count && db->indices[index] != NULL; index++)
        scan(world, &view, index);
    sim_check_index_list(world, &view);
    sim_view_close(&view);
}

static sim_db *pick_db(sim *world)
{
    return world->reader.db != NULL && sim_one_in(world, 3) ? &world->reader : &world->writer;
}

static fydb_time pick_view_time(sim *world, const sim_db *db)
{
    if (sim_one_in(world, 3))
        return FYDB_LATEST;
    if (sim_one_in(world, 20))
        return sim_now(world) + (sim_one_in(world, 2) ? 3600 * FY_SECOND_NS : 0);
    return sim_pick_time(world, last_commit_of(world, db));
}

void sim_step_check_all(sim *world)
{
    sim_db *db = pick_db(world);
    sim_check_all(world, db, pick_view_time(world, db));
}

void sim_step_open_view(sim *world)
{
    sim_source *view = &world->views[sim_below(world, SIM_VIEWS)];
    sim_db *db = pick_db(world);
    sim_view_close(view);
    if (!sim_one_in(world, 4))
        sim_view_open(world, db, pick_view_time(world, db), view);
}

void sim_step_read(sim *world)
{
    sim_source brief = {0};
    sim_source *view = &world->views[sim_below(world, SIM_VIEWS)];
    if (view->view == NULL || sim_one_in(world, 3)) {
        sim_db *db = pick_db(world);
        view = &brief;
        if (!sim_view_open(world, db, pick_view_time(world, db), view))
            return;
    }
    size_t kind = sim_below(world, 16);
    if (kind < 5)
        for (size_t left = 4; left > 0; left--)
            sim_check_get(world, view);
    else if (kind < 10)
        sim_move_cursor(world, view);
    else if (kind < 13)
        sim_check_history(world, view);
    else if (kind < 15)
        sim_check_changes(world, view, sim_pick_time(world, view->point.last_commit));
    else
        sim_check_notes(world, view);
    sim_view_close(&brief);
}
