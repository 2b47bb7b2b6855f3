/* Histories, lists of changes, notes and the list of indices. */
#include "tests/sim/world.h"

/* An open iterator must not notice background work. */
static void disturb(sim *world)
{
    if (world->writer.db != NULL && !world->checking && sim_one_in(world, 40))
        sim_step_work(world);
}

/* A delete before the horizon may be forgotten, and so may the keys that a clearing at it took. */
static bool is_forgettable(const sim *world, const sim_source *view, size_t index, fydb_time time)
{
    const model_version *clearing = model_last_clearing(&world->map, index, time);
    return time < view->point.horizon ||
           (time == view->point.horizon && clearing != NULL && clearing->time == time);
}

void sim_check_history(sim *world, sim_source *view)
{
    size_t index;
    size_t key = sim_pick_key(world);
    fydb_history *history;
    if (!sim_pick_index(world, view->db, &index))
        return;
    SIM_TRACE(world, "  history of %zu/%zu at %" PRId64 ", horizon %" PRId64, index, key,
              view->point.time, view->point.horizon);
    if (!SIM_READ_GIVES(world, FYDB_OK,
                        fydb_history_open(view->view, view->db->indices[index],
                                          world->keys.items[key], &history)))
        return;
    model_versions expected = {0};
    model_history(&world->map, view->point, index, key, &expected);
    for (size_t left = expected.count;; left--) {
        bool over = left == 0 ||
                    (left < expected.count && expected.items[left].time <= view->point.horizon);
        const model_version *next = over ? NULL : &expected.items[left - 1];
        fydb_version version;
        fydb_status status = fydb_history_next(history, &version);

        if (!over && next->action == MODEL_DELETE &&
            is_forgettable(world, view, index, next->time) && status == FYDB_END)
            break;
        SIM_TRACE(world, "    expect %" PRId64 ", got %" PRId64, over ? 0 : next->time,
                  status == FYDB_OK ? version.time : 0);
        if (!sim_judge(world, over ? FYDB_END : FYDB_OK, status, false, "a history") || over)
            break;
        sim_check_version(world, next, index, key, &version);
        disturb(world);
    }
    free(expected.items);
    fydb_history_close(history);
}

/* ---- Changes ---- */

typedef TEST_LIST(model_write) write_list;

static bool is_clearing(const model_write *write)
{
    return write->version.action >= MODEL_CLEAR;
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_by_key(const void *left, const void *right)
{
    const model_write *a = left;
    const model_write *b = right;
    if (is_clearing(a) != is_clearing(b))
        return is_clearing(a) ? -1 : 1;
    if (a->index != b->index)
        return COMPARE(a->index, b->index);
    return a->key != b->key ? COMPARE(a->key, b->key) : COMPARE(b->version.time, a->version.time);
}

static int compare_by_time(const void *left, const void *right)
{
    const model_write *a = left;
    const model_write *b = right;
    int order = COMPARE(a->version.time, b->version.time);
    return order != 0 ? order : compare_by_key(a, b);
}

static bool is_erased(const model *map, model_point point, const model_write *write)
{
    if (is_clearing(write))
        return false;
    point.time = write->version.time;
    return model_key_versions(map, point, write->index, write->key).count == 0;
}

/* An index of MODEL_INDICES means all. */
static write_list expected_changes(const model *map, model_point point, size_t index,
                                   fydb_time from, fydb_order order)
{
    write_list changes = {0};
    for (size_t c = map->commits.count; c-- > 0 && map->commits.items[c].time >= from;) {
        const model_commit *commit = &map->commits.items[c];
        for (size_t w = 0; w < commit->writes.count && commit->time <= point.time; w++) {
            const model_write *write = &commit->writes.items[w];
            if ((index == MODEL_INDICES || write->index == index) && !is_erased(map, point, write))
                TEST_PUSH(&changes, *write);
        }
    }
    if (changes.count > 0)
        qsort(changes.items, changes.count, sizeof *changes.items,
              order == FYDB_BY_KEY ? compare_by_key : compare_by_time);
    return changes;
}

/* Clearings that stand together may come in any order, so this moves the one that came to first. */
static void check_clearing(sim *world, const sim_db *db, model_write *first, const model_write *end,
                           fydb_order order, const fydb_change *change)
{
    for (model_write *write = first; write < end && is_clearing(write); write++) {
        if (order == FYDB_BY_TIME && write->version.time != first->version.time)
            break;
        if (db->indices[write->index] == change->index &&
            write->version.time == change->version.time) {
            *write = *first;
            return;
        }
    }
    sim_fail(world, "a clearing at %" PRId64 " is listed, not the change of %zu/%zu at %" PRId64,
             change->version.time, first->index, first->key, first->version.time);
}

static void check_change(sim *world, const sim_db *db, const model_write *expected,
                         const fydb_change *change)
{
    SIM_CHECK(world,
              !is_clearing(expected) && change->index == db->indices[expected->index] &&
                  fy_slice_equal(change->key, world->keys.items[expected->key]),
              "a change at %" PRId64 " is listed, not that of %zu/%zu at %" PRId64,
              change->version.time, expected->index, expected->key, expected->version.time);
    sim_check_version(world, &expected->version, expected->index, expected->key, &change->version);
}

void sim_check_changes(sim *world, sim_source *view, fydb_time from)
{
    size_t index = MODEL_INDICES;
    if (!world->checking && sim_one_in(world, 2) && !sim_pick_index(world, view->db, &index))
        return;
    fydb_order order = sim_one_in(world, 2) ? FYDB_BY_KEY : FYDB_BY_TIME;
    SIM_TRACE(world, "  changes of %zu from %" PRId64 " to %" PRId64 " by %s, horizon %" PRId64,
              index, from, view->point.time, order == FYDB_BY_KEY ? "key" : "time",
              view->point.horizon);
    fydb_changes *changes;
    bool released = (from != FYDB_EARLIEST ? from : view->point.time) < view->point.horizon;
    fydb_index *handle = index < MODEL_INDICES ? view->db->indices[index] : NULL;
    if (!SIM_READ_GIVES(world, released ? FYDB_RELEASED : FYDB_OK,
                        fydb_changes_open(view->view, handle, from, order, &changes)) ||
        released)
        return;
    write_list expected =
        expected_changes(&world->map, view->point, index, FY_MAX(from, view->point.horizon), order);
    for (size_t i = 0;; i++) {
        fydb_change change;
        bool over = i == expected.count;
        if (!SIM_READ_GIVES(world, over ? FYDB_END : FYDB_OK,
                            fydb_changes_next(changes, &change)) ||
            over)
            break;
        if (change.cleared)
            check_clearing(world, view->db, &expected.items[i], expected.items + expected.count,
                           order, &change);
        else
            check_change(world, view->db, &expected.items[i], &change);
        if (i < 20)
            disturb(world);
    }
    free(expected.items);
    fydb_changes_close(changes);
}

/* ---- Notes ---- */

static bool is_logged(const model_commit *commit)
{
    return commit != NULL &&
           (commit->author != NULL || commit->note != NULL || commit->erased_keys > 0);
}

static void check_note(sim *world, const model_commit *commit, const fydb_note *note)
{
    SIM_CHECK(world,
              note->time == commit->time && note->erased_keys == commit->erased_keys &&
                  fy_slice_equal(note->author, TEXT(commit->author)) &&
                  fy_slice_equal(note->note, TEXT(commit->note)),
              "the note at %" PRId64 " is not that of the commit at %" PRId64, note->time,
              commit->time);
}

/* Notes from before the horizon may be gone, but those that are listed must be right. */
static void check_log(sim *world, sim_source *view, fydb_log *log)
{
    fydb_note note;
    fydb_status status = fydb_log_next(log, &note);
    for (size_t c = world->map.commits.count; c-- > 0;) {
        const model_commit *commit = &world->map.commits.items[c];
        bool forgotten =
            commit->time < view->point.horizon && (status != FYDB_OK || note.time != commit->time);
        if (commit->time > view->point.time || !is_logged(commit) || forgotten)
            continue;
        if (!sim_judge(world, FYDB_OK, status, false, "the log"))
            return;
        check_note(world, commit, &note);
        status = fydb_log_next(log, &note);
    }
    sim_judge(world, FYDB_END, status, false, "the log's end");
}

void sim_check_notes(sim *world, sim_source *view)
{
    SIM_TRACE(world, "  notes at %" PRId64, view->point.time);
    fydb_log *log;
    if (SIM_READ_GIVES(world, FYDB_OK, fydb_log_open(view->view, &log)))
        check_log(world, view, log);
    fydb_log_close(log);

    fydb_time time = sim_pick_time(world, view->point.time);
    const model_commit *commit = model_commit_at(&world->map, time);
    fydb_note note;
    if (time >= view->point.horizon &&
        SIM_READ_GIVES(world, is_logged(commit) ? FYDB_OK : FYDB_NOT_FOUND,
                       fydb_get_note(view->view, time, &note)) &&
        is_logged(commit))
        check_note(world, commit, &note);
}

/* ---- Indices ---- */

static fydb_status mark_listed(void *context, fydb_index *index)
{
    unsigned *listed = context;
    for (unsigned i = 0; i < MODEL_INDICES; i++) {
        if (strcmp(fydb_index_name(index), sim_index_names[i]) == 0 && *listed >> i == 0) {
            *listed |= 1U << i;
            return FYDB_OK;
        }
    }
    return FYDB_INVALID;
}

bool sim_list_indices(sim *world, fydb_view *view, unsigned *listed)
{
    *listed = 0;
    return SIM_READ_GIVES(world, FYDB_OK, fydb_index_list(view, mark_listed, listed));
}

/* Creation has no time, so the past only has to list each index that holds a key. */
void sim_check_index_list(sim *world, sim_source *view)
{
    unsigned listed;
    if (!sim_list_indices(world, view->view, &listed))
        return;
    for (size_t index = 0; index < world->index_count; index++)
        for (size_t key = 0; key < world->keys.count && (listed >> index & 1) == 0; key++)
            SIM_CHECK(world, model_get(&world->map, view->point, index, key) == NULL,
                      "index %zu is not listed at %" PRId64, index, view->point.time);
}
