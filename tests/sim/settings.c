/* Indices, tags, retention and sequences: all that takes no commit time. */
#include "tests/sim/world.h"

static const char *const tag_names[MODEL_TAGS] = {"audit", "release-1", "release-10"};
static const char *const sequence_names[MODEL_SEQUENCES] = {"orders", "users"};

/* True if the engine made the change, which is then durable. */
static bool settle(sim *world, const model_settings *changed, fydb_status status)
{
    if (sim_judge(world, FYDB_OK, status, true, "changing a setting")) {
        world->map.settings = *changed;
        return true;
    }
    if (status == FYDB_IO) {
        world->settings_in_doubt = true;
        world->doubtful_settings = *changed;
    }
    return false;
}

static void allow_horizon(sim *world, fydb_time horizon)
{
    world->greatest_horizon = FY_MAX(world->greatest_horizon, horizon);
}

static void allow_age(sim *world, int64_t age_ns)
{
    if (age_ns != FYDB_FOREVER)
        allow_horizon(world, sim_now(world) - age_ns);
    /* With the clock behind, the engine may count from the last commit. */
    if (age_ns != FYDB_FOREVER && world->map.commits.count > 0)
        allow_horizon(world, model_last_commit(&world->map) - age_ns);
}

void sim_allow_retention(sim *world)
{
    allow_age(world, world->map.settings.retention_ns);
}

static void check_horizon(sim *world, const fydb_stats *stats, fydb_time least)
{
    SIM_CHECK(world,
              stats->oldest_readable >= least &&
                  stats->oldest_readable <= world->greatest_horizon &&
                  stats->oldest_readable <= stats->last_commit,
              "the horizon %" PRId64 " is not within %" PRId64 " and %" PRId64
              ", or is after the last commit %" PRId64,
              stats->oldest_readable, least, world->greatest_horizon, stats->last_commit);
}

void sim_observe(sim *world)
{
    fydb_stats stats;
    SIM_CHECK(world, fydb_get_stats(world->writer.db, &stats) == FYDB_OK, "there are no stats");
    sim_resolve_commit(world, stats.last_commit);
    SIM_CHECK(world, stats.last_commit == model_last_commit(&world->map),
              "the last commit went back to %" PRId64, stats.last_commit);
    sim_allow_retention(world);
    check_horizon(world, &stats, world->map.settings.horizon);
    world->map.settings.horizon = stats.oldest_readable;
}

/* ---- Reading them back ---- */

static fydb_status note_tag(void *context, const char *name, fydb_time time)
{
    model_tag *tags = context;
    for (size_t i = MODEL_TAGS; i-- > 0 && !tags[i].exists;) {
        if (strcmp(name, tag_names[i]) == 0) {
            tags[i] = (model_tag){true, time};
            return FYDB_OK;
        }
    }
    return FYDB_INVALID;
}

/* Returns a bit for each index that is not dropped. */
static unsigned read_settings(sim *world, sim_db *db, model_settings *found)
{
    SIM_READ_GIVES(world, FYDB_OK, fydb_tag_list(db->db, note_tag, found->tags));
    for (size_t i = 0; i < MODEL_SEQUENCES; i++) {
        SIM_READ_GIVES(world, FYDB_OK,
                       fydb_sequence_reserve(db->db, sequence_names[i], 0, &found->sequences[i]));
        found->sequences[i]--;
    }
    for (size_t i = 0; i < MODEL_INDICES; i++) {
        fydb_status status = fydb_index_open(db->db, sim_index_names[i], 0, &db->indices[i]);
        found->created[i] = status != FYDB_NOT_FOUND;
        sim_judge(world, found->created[i] ? FYDB_OK : FYDB_NOT_FOUND, status, false, "an index");
    }
    fydb_view *view;
    unsigned listed;
    SIM_READ_GIVES(world, FYDB_OK, fydb_view_open(db->db, FYDB_LATEST, &view));
    sim_list_indices(world, view, &listed);
    fydb_view_close(view);
    return listed;
}

/* Names the first thing that differs, or gives NULL. */
static const char *difference(const sim *world, const sim_db *db, const model_settings *expected,
                              const model_settings *found, unsigned listed)
{
    for (size_t i = 0; i < MODEL_TAGS; i++)
        if (expected->tags[i].exists != found->tags[i].exists ||
            expected->tags[i].time != found->tags[i].time)
            return "a tag";
    for (size_t i = 0; i < MODEL_SEQUENCES; i++)
        if (expected->sequences[i] != found->sequences[i])
            return "a sequence";
    for (size_t i = 0; i < MODEL_INDICES; i++) {
        const model_version *clearing = model_last_clearing(&world->map, i, db->last_commit);
        bool dropped = clearing != NULL && clearing->action == MODEL_DROP &&
                       clearing->time > expected->created_after[i];
        if (expected->created[i] != found->created[i] ||
            (expected->created[i] && !dropped) != (listed >> i & 1))
            return "an index";
    }
    return expected->retention_ns != found->retention_ns ? "the retention age" : NULL;
}

void sim_check_settings(sim *world, sim_db *db)
{
    fydb_stats stats;
    SIM_READ_GIVES(world, FYDB_OK, fydb_get_stats(db->db, &stats));
    model_settings found = {.retention_ns = stats.retention_ns};
    unsigned listed = read_settings(world, db, &found);
    db->last_commit = stats.last_commit;
    db->settings = world->map.settings;
    const char *wrong = difference(world, db, &db->settings, &found, listed);
    if (wrong != NULL && world->settings_in_doubt) {
        db->settings = world->doubtful_settings;
        wrong = difference(world, db, &db->settings, &found, listed);
    }
    SIM_CHECK(world, wrong == NULL, "%s is not as it was left", wrong);
    allow_age(world, stats.retention_ns);
    check_horizon(world, &stats, world->least_horizon);
    db->settings.horizon = stats.oldest_readable;
}

/* ---- Steps ---- */

/* Indices are created in the order of their names, which is then also that of their ids. */
void sim_step_create_index(sim *world)
{
    model_settings changed = world->map.settings;
    size_t index = 0;
    while (index < world->index_count && changed.created[index] &&
           !model_is_dropped(&world->map, index))
        index++;
    if (index == world->index_count)
        return;
    changed.created[index] = true;
    changed.created_after[index] = model_last_commit(&world->map);
    SIM_TRACE(world, "create index %zu", index);
    fydb_index *handle;
    if (settle(world, &changed,
               fydb_index_open(world->writer.db, sim_index_names[index], FYDB_CREATE, &handle))) {
        world->writer.indices[index] = handle;
        sim_note_synced(world);
    }
}

void sim_step_tag(sim *world)
{
    model_settings changed = world->map.settings;
    size_t chosen = sim_below(world, MODEL_TAGS);
    model_tag *tag = &changed.tags[chosen];
    fydb *db = world->writer.db;
    fydb_time last = model_last_commit(&world->map);
    fydb_time time = 0;
    if (SIM_READ_GIVES(world, tag->exists ? FYDB_OK : FYDB_NOT_FOUND,
                       fydb_tag_get(db, tag_names[chosen], &time)))
        SIM_CHECK(world, !tag->exists || time == tag->time, "a tag has moved");
    if (tag->exists) {
        SIM_TRACE(world, "delete tag %zu", chosen);
        *tag = (model_tag){0};
        if (settle(world, &changed, fydb_tag_delete(db, tag_names[chosen])))
            sim_note_synced(world);
        return;
    }
    fydb_time at = sim_one_in(world, 2) ? FYDB_LATEST : sim_pick_time(world, last);
    bool readable = sim_is_readable(&changed, FY_MIN(at, last));
    *tag = (model_tag){true, FY_MIN(at, last)};
    SIM_TRACE(world, "create tag %zu at %" PRId64, chosen, tag->time);
    fydb_status status = fydb_tag_create(db, tag_names[chosen], at, &time);
    if (!readable) {
        sim_judge(world, FYDB_RELEASED, status, true, "tagging a released time");
    } else if (settle(world, &changed, status)) {
        SIM_CHECK(world, time == tag->time, "a tag got the time %" PRId64, time);
        sim_note_synced(world);
    }
}

static void expect_released(sim *world, fydb_time before)
{
    before = FY_MIN(before, model_last_commit(&world->map));
    world->least_horizon = FY_MAX(world->least_horizon, before);
    world->map.settings.horizon = FY_MAX(world->map.settings.horizon, before);
}

static void retain(sim *world, int64_t age_ns)
{
    model_settings changed = world->map.settings;
    changed.retention_ns = age_ns;
    SIM_TRACE(world, "retain %" PRId64 " ns", age_ns);
    fydb_time now = sim_now(world);
    fydb_status status = fydb_retain(world->writer.db, age_ns);
    allow_age(world, age_ns);
    if (settle(world, &changed, status) && age_ns != FYDB_FOREVER)
        expect_released(world, now - age_ns);
}

void sim_step_retention(sim *world)
{
    if (sim_one_in(world, 2)) {
        fydb_time before = sim_one_in(world, 4)
                               ? world->map.settings.horizon
                               : sim_pick_time(world, model_last_commit(&world->map));
        SIM_TRACE(world, "release before %" PRId64, before);
        allow_horizon(world, before);
        if (settle(world, &world->map.settings, fydb_release(world->writer.db, before)))
            expect_released(world, before);
        return;
    }
    static const int64_t ages_ns[] = {0, 3000, 20000, 100000, FYDB_FOREVER, FYDB_FOREVER};
    retain(world, ages_ns[sim_below(world, FY_COUNT(ages_ns))]);
    /* Background threads would move the horizon between a check and its call. */
    if (world->disk == NULL) {
        int64_t age_ns = world->map.settings.retention_ns;
        retain(world, FYDB_FOREVER);
        allow_age(world, age_ns);
    }
}

void sim_step_sequence(sim *world)
{
    model_settings changed = world->map.settings;
    size_t chosen = sim_below(world, MODEL_SEQUENCES);
    uint64_t expected = changed.sequences[chosen] + 1;
    uint64_t count = 1 + sim_below(world, 1000);
    uint64_t first = 0;
    changed.sequences[chosen] += count;
    SIM_TRACE(world, "reserve %" PRIu64 " of sequence %zu", count, chosen);
    if (settle(world, &changed,
               fydb_sequence_reserve(world->writer.db, sequence_names[chosen], count, &first))) {
        SIM_CHECK(world, first == expected, "a sequence gave %" PRIu64 ", not %" PRIu64, first,
                  expected);
        sim_note_synced(world);
    }
}
