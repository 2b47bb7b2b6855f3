#include "tests/sim/world.h"

#include <unistd.h>

const char *const sim_index_names[MODEL_INDICES] = {"a", "ab", "b", "c"};

void sim_fail(const sim *world, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    printf("seed %" PRIu64 ", step %zu", world->options->seed, world->step);
    if (world->options->faults >= SIM_CRASH_AT)
        printf(", fault at %" PRIu64, world->options->at);
    printf(": ");
    vprintf(format, arguments);
    va_end(arguments);
    printf("\n");
    fflush(stdout);
    _exit(EXIT_FAILURE);
}

static bool is_explained(const sim *world, fydb_status status, bool writes)
{
    const sim_disk *disk = world->disk;
    if (status == FYDB_NO_MEMORY)
        return world->starved;
    if (!writes || disk == NULL)
        return false;
    if (status == FYDB_FULL)
        return disk->refusals > world->refusals_before;
    return status == FYDB_IO && (disk->stopped || disk->failures > world->failures_before);
}

bool sim_judge(sim *world, fydb_status expected, fydb_status actual, bool writes, const char *call)
{
    if (actual == expected)
        return true;
    SIM_CHECK(world, is_explained(world, actual, writes), "%s gave status %d, not %d (%s)", call,
              actual, expected, fydb_error_message());
    SIM_TRACE(world, "  failed: %s", fydb_error_message());
    world->saw_io_error |= actual == FYDB_IO;
    return false;
}

size_t sim_below(sim *world, size_t limit)
{
    return test_random_below(&world->random, limit);
}

bool sim_one_in(sim *world, size_t odds)
{
    return sim_below(world, odds) == 0;
}

size_t sim_pick_key(sim *world)
{
    if (sim_one_in(world, 2))
        return sim_below(world, world->keys.count);
    /* The hot keys drift, so that merges find ranges that were left alone. */
    size_t first = (world->options->seed + world->step / 100) * 7919;
    return (first % world->keys.count + sim_below(world, world->hot_keys)) % world->keys.count;
}

bool sim_pick_index(sim *world, const sim_db *db, size_t *index)
{
    *index = sim_below(world, world->index_count);
    while (*index > 0 && db->indices[*index] == NULL)
        --*index;
    return db->indices[*index] != NULL;
}

fydb_range sim_pick_range(sim *world, size_t longest, size_t *low, size_t *high)
{
    fydb_range range = {0};
    bool from_start = sim_one_in(world, 6);
    *low = from_start ? 0 : sim_pick_key(world);
    *high = *low + sim_below(world, longest + 1);
    *high = FY_MIN(*high, world->keys.count);
    if (!from_start)
        range.start = world->keys.items[*low];
    if (*high < world->keys.count)
        range.end = world->keys.items[*high];
    return range;
}

static fydb_time pick_landmark(sim *world)
{
    const model *map = &world->map;
    const model_tag *tag = &map->settings.tags[sim_below(world, MODEL_TAGS)];
    if (tag->exists && sim_one_in(world, 3))
        return tag->time;
    if (map->commits.count == 0 || sim_one_in(world, 6))
        return map->settings.horizon;
    size_t reach = sim_one_in(world, 2) ? map->commits.count : FY_MIN(map->commits.count, 20);
    return map->commits.items[map->commits.count - 1 - sim_below(world, reach)].time;
}

fydb_time sim_pick_time(sim *world, fydb_time last_commit)
{
    fydb_time time = pick_landmark(world);
    if (time != FYDB_EARLIEST && sim_one_in(world, 3))
        time += sim_one_in(world, 2) ? 1 : -1;
    return FY_MIN(time, last_commit);
}

fydb_time sim_now(const sim *world)
{
    const fy_env *env = world->disk != NULL ? &world->disk->writer.env : fy_env_system(false);
    return env->now(env);
}

model_point sim_present(const sim *world)
{
    fydb_time last = model_last_commit(&world->map);
    return (model_point){last, last, world->map.settings.horizon};
}

void sim_check_version(const sim *world, const model_version *expected, size_t index, size_t key,
                       const fydb_version *actual)
{
    bool deleted = expected->action == MODEL_DELETE;
    SIM_CHECK(world, actual->time == expected->time && actual->deleted == deleted,
              "index %zu, key %zu: a %s at %" PRId64 ", not a %s at %" PRId64, index, key,
              actual->deleted ? "delete" : "put", actual->time, deleted ? "delete" : "put",
              expected->time);
    SIM_CHECK(world,
              fy_slice_equal(actual->value, sim_value_bytes(expected->value, key)) &&
                  actual->type == expected->type && actual->deadline == expected->deadline,
              "index %zu, key %zu at %" PRId64 ": wrong value, type or deadline (%zu bytes for %u)",
              index, key, actual->time, actual->value.size, expected->value.size);
}
