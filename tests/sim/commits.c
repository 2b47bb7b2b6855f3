/* What becomes of a commit, and the writes that are commits of their own. */
#include "tests/sim/world.h"

model_version sim_pick_put(sim *world)
{
    size_t limit = world->value_bytes;
    if (sim_one_in(world, 500))
        limit = SIM_MAX_VALUE_BYTES;
    else if (sim_one_in(world, 20))
        limit *= 10;
    model_version put = {.action = MODEL_PUT, .time = FYDB_LATEST};
    put.value.stamp = test_random(&world->random);
    put.value.size = (uint32_t)(sim_one_in(world, 2) ? limit : sim_below(world, limit + 1));
    return put;
}

fydb_durability sim_pick_durability(sim *world)
{
    if (sim_below(world, 100) < world->sync_percent)
        return FYDB_SYNC;
    return sim_one_in(world, 2) ? FYDB_WRITE : FYDB_MEMORY;
}

fydb_time sim_present_version(const sim *world, size_t index, size_t key)
{
    const model_version *version = model_get(&world->map, sim_present(world), index, key);
    return version != NULL ? version->time : FYDB_ABSENT;
}

fydb_time sim_pick_expected(sim *world, size_t index, size_t key)
{
    const model_versions *versions = &world->map.versions[index][key];
    if (!sim_one_in(world, 3))
        return sim_present_version(world, index, key);
    if (versions->count == 0 || sim_one_in(world, 3))
        return FYDB_ABSENT;
    return versions->items[sim_below(world, versions->count)].time;
}

void sim_note_synced(sim *world)
{
    world->synced = world->written = model_last_commit(&world->map);
}

static void enter_commit(sim *world, model_commit *commit, fydb_time time)
{
    SIM_CHECK(world, time > model_last_commit(&world->map),
              "a commit's time %" PRId64 " is not after the last one", time);
    model_apply(&world->map, commit, time);
    world->counts->commits++;
}

void sim_settle_commit(sim *world, model_commit *commit, fydb_status status,
                       fydb_durability durability, fydb_time time)
{
    if (sim_judge(world, FYDB_OK, status, true, "a commit")) {
        SIM_TRACE(world, "  committed at %" PRId64 " with durability %d", time, durability);
        SIM_CHECK(world, !world->must_refuse_commits, "a commit succeeded after one gave FYDB_IO");
        enter_commit(world, commit, time);
        /* A stopped writer is not told that its stores to a mapping go nowhere. */
        bool unheard = world->disk != NULL && world->disk->stopped && world->disk->maps_writes;
        if (durability == FYDB_SYNC || (durability == FYDB_WRITE && !unheard))
            world->written = time;
        if (durability == FYDB_SYNC)
            world->synced = time;
    } else if (status == FYDB_IO && !world->must_refuse_commits) {
        world->must_refuse_commits = world->commit_in_doubt = true;
        world->doubtful_commit = *commit;
    } else {
        free(commit->writes.items);
    }
}

void sim_resolve_commit(sim *world, fydb_time last_commit)
{
    if (last_commit <= model_last_commit(&world->map))
        return;
    SIM_CHECK(world, world->commit_in_doubt, "there is a commit at %" PRId64 " that nobody made",
              last_commit);
    SIM_TRACE(world, "the commit in doubt happened at %" PRId64, last_commit);
    enter_commit(world, &world->doubtful_commit, last_commit);
    world->commit_in_doubt = false;
}

/* ---- Single writes ---- */

static bool pick_write(sim *world, model_write *write)
{
    write->key = sim_pick_key(world);
    write->version =
        sim_one_in(world, 4) ? (model_version){.action = MODEL_DELETE} : sim_pick_put(world);
    return sim_pick_index(world, &world->writer, &write->index);
}

static void settle_write(sim *world, const model_write *write, fydb_status status,
                         fydb_durability durability, fydb_time time)
{
    if (model_is_dropped(&world->map, write->index)) {
        sim_judge(world, FYDB_NOT_FOUND, status, true, "a write to a dropped index");
        return;
    }
    model_commit commit = {0};
    TEST_PUSH(&commit.writes, *write);
    sim_settle_commit(world, &commit, status, durability, time);
}

void sim_step_write(sim *world)
{
    model_write write;
    if (!pick_write(world, &write))
        return;
    fydb_index *index = world->writer.indices[write.index];
    fydb_slice key = world->keys.items[write.key];
    fydb_durability durability = sim_pick_durability(world);
    fydb_time time = 0;
    bool puts = write.version.action == MODEL_PUT;
    SIM_TRACE(world, "%s %zu/%zu, %u bytes", puts ? "put" : "delete", write.index, write.key,
              write.version.value.size);
    fydb_status status = puts
                             ? fydb_put(index, key, sim_value_bytes(write.version.value, write.key),
                                        durability, &time)
                             : fydb_delete(index, key, durability, &time);
    settle_write(world, &write, status, durability, time);
}

/* Enough small unsynced commits in a row for the journal to go through a mapping. */
void sim_step_streak(sim *world)
{
    model_write write = {.version.action = MODEL_PUT};
    if (world->streaks_left == 0 || !sim_pick_index(world, &world->writer, &write.index))
        return;
    world->streaks_left--;
    SIM_TRACE(world, "a streak of puts");
    fydb_status status = FYDB_OK;
    for (size_t left = 1030 + sim_below(world, 600); left > 0 && status == FYDB_OK; left--) {
        fydb_time time = 0;
        write.key = sim_pick_key(world);
        write.version.value =
            (sim_value){test_random(&world->random), sim_one_in(world, 300) ? 5000 : 8};
        status = fydb_put(world->writer.indices[write.index], world->keys.items[write.key],
                          sim_value_bytes(write.version.value, write.key), FYDB_WRITE, &time);
        settle_write(world, &write, status, FYDB_WRITE, time);
    }
    if (sim_one_in(world, 2))
        sim_step_fault(world);
}

void sim_step_write_if(sim *world)
{
    model_write write;
    if (!pick_write(world, &write) || model_is_dropped(&world->map, write.index))
        return;
    fydb_index *index = world->writer.indices[write.index];
    fydb_slice key = world->keys.items[write.key];
    fydb_time expected = sim_pick_expected(world, write.index, write.key);
    fydb_durability durability = sim_pick_durability(world);
    fydb_time time = 0;
    bool puts = write.version.action == MODEL_PUT;
    SIM_TRACE(world, "%s %zu/%zu if at %" PRId64, puts ? "put" : "delete", write.index, write.key,
              expected);
    fydb_status status =
        puts ? fydb_put_if(index, key, sim_value_bytes(write.version.value, write.key), expected,
                           durability, &time)
             : fydb_delete_if(index, key, expected, durability, &time);
    if (expected == sim_present_version(world, write.index, write.key))
        settle_write(world, &write, status, durability, time);
    else
        sim_judge(world, FYDB_CONFLICT, status, true, "a write on a false condition");
}

void sim_step_delete_range(sim *world)
{
    size_t index;
    size_t low;
    size_t high;
    if (!sim_pick_index(world, &world->writer, &index) || model_is_dropped(&world->map, index))
        return;
    fydb_range range =
        sim_pick_range(world, sim_one_in(world, 5) ? world->keys.count : 8, &low, &high);
    model_commit commit = {0};
    for (size_t key = low; key < high; key++)
        if (sim_present_version(world, index, key) != FYDB_ABSENT)
            TEST_PUSH(&commit.writes, (model_write){index, key, {.action = MODEL_DELETE}});
    SIM_TRACE(world, "delete %zu/[%zu, %zu)", index, low, high);
    fydb_durability durability = sim_pick_durability(world);
    fydb_time time = 0;
    fydb_status status = fydb_delete_range(world->writer.indices[index], range, durability, &time);
    if (commit.writes.count > 0)
        sim_settle_commit(world, &commit, status, durability, time);
    else
        sim_judge(world, FYDB_OK, status, true, "deleting an empty range");
}

/* ---- Erasure ---- */

static void check_gone(sim *world, const model_versions *versions)
{
    bool erased = false;
    for (size_t i = versions->count; i-- > 0;) {
        const model_version *version = &versions->items[i];
        erased |= version->action == MODEL_ERASE && version->time <= world->erased;
        if (!erased || version->action != MODEL_PUT || !sim_value_is_stamped(version->value))
            continue;
        const char *name = sim_media_search(&world->disk->media,
                                            (fydb_slice){&version->value.stamp, SIM_STAMP_BYTES});
        SIM_CHECK(world, name == NULL, "%s still holds the erased value of %" PRId64, name,
                  version->time);
    }
}

void sim_check_erased(sim *world)
{
    for (size_t index = 0; index < world->index_count && world->disk != NULL; index++)
        for (size_t key = 0; key < world->keys.count; key++)
            check_gone(world, &world->map.versions[index][key]);
}

void sim_step_erase(sim *world)
{
    if (!world->erases)
        return;
    SIM_TRACE(world, "finish erasing");
    fydb_holders holders;
    if (!SIM_WRITE_GIVES(world, FYDB_OK, fydb_erase_finish(world->writer.db, &holders)))
        return;
    SIM_CHECK(world, holders.read_only_processes == (world->reader.db != NULL),
              "the holders are wrong about read-only handles");
    world->erased = model_last_commit(&world->map);
    sim_check_erased(world);
    if (world->options->faults == SIM_RANDOM_FAULTS && sim_one_in(world, 4))
        sim_disk_stop(world->disk);
}
