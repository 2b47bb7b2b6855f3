/* Picks a run's sizes and its mix of steps from the seed, and takes the steps. */
#include "tests/sim/world.h"

typedef struct {
    void (*take)(sim *world);
    unsigned weight;
    bool optional; /* some runs leave it out, so that the others reach deeper states */
} step_kind;

static const step_kind kinds[] = {
    {sim_step_write, 200, false},      {sim_step_write_if, 20, true},
    {sim_step_delete_range, 10, true}, {sim_step_txn, 120, true},
    {sim_step_whole_txn, 80, true},    {sim_step_bulk_txn, 10, true},
    {sim_step_read, 150, false},       {sim_step_open_view, 20, true},
    {sim_step_check_all, 10, false},   {sim_step_work, 120, true},
    {sim_step_compact, 4, true},       {sim_step_sync, 8, true},
    {sim_step_reopen, 4, true},        {sim_step_reader, 10, true},
    {sim_step_clock, 5, true},         {sim_step_create_index, 30, false},
    {sim_step_tag, 10, true},          {sim_step_retention, 6, true},
    {sim_step_sequence, 5, true},      {sim_step_erase, 5, true},
    {sim_step_fault, 50, false},       {sim_step_streak, 10, false},
    {sim_step_verify, 2, true},
};

static sim *running;

static bool should_starve(void)
{
    return sim_should_starve(running);
}

#define PICK(world, ...)                                                                           \
    ((size_t[]){__VA_ARGS__}[sim_below(world, FY_COUNT(((size_t[]){__VA_ARGS__})))])

static void choose_sizes(sim *world)
{
    world->keys =
        sim_keys_create(&world->random, PICK(world, 3, 8, 20, 20, 50, 50, 50, 120, 120, 300, 1200));
    world->index_count = 1 + sim_below(world, MODEL_INDICES);
    world->value_bytes = PICK(world, 0, 8, 16, 16, 40, 40, 100, 400);
    world->hot_keys = PICK(world, 1, 4, 16);
    world->sync_percent = (unsigned)PICK(world, 0, 10, 50, 100);
    world->clears = sim_one_in(world, 2);
    world->erases = sim_one_in(world, 2);
    fydb_options *options = &world->db_options;
    options->flags = sim_one_in(world, 4) ? FYDB_COMPRESS : 0;
    options->flags |= sim_one_in(world, 2) ? FYDB_NO_IO_URING : 0;
    options->journal_bytes = PICK(world, 1, 1, 4, 4, 4, 16, 16, 64, 200) * FY_KIB;
    if (world->options->faults < SIM_CRASH_AT && sim_one_in(world, 40)) {
        world->streaks_left = 2;
        options->journal_bytes = 512 * FY_KIB;
    }
    options->segment_bytes = PICK(world, 1, 4, 4, 16, 256) * FY_KIB;
    options->cache_bytes = PICK(world, 1, 64, 1024) * FY_KIB;
    options->transaction_bytes = PICK(world, 1, 2, 8, 64, 200) * FY_KIB;
    SIM_TRACE(
        world,
        "%zu keys, %zu indices; journals of %zu, segments of %zu, transactions of %zu; flags %u",
        world->keys.count, world->index_count, options->journal_bytes, options->segment_bytes,
        options->transaction_bytes, options->flags);
}

static void create_disk(sim *world)
{
    const sim_options *options = world->options;
    size_t sector_bytes = PICK(world, 64, 512, 512, 4096);
    sim_disk *disk = world->disk = sim_disk_create(test_random(&world->random), sector_bytes);
    disk->writer.context = disk->readers.context = world;
    disk->short_transfers = sim_one_in(world, 3);
    disk->linked_syncs = (world->db_options.flags & FYDB_NO_IO_URING) == 0;
    disk->maps_writes = world->streaks_left > 0;
    disk->trace = options->trace;
    if (options->faults == SIM_CRASH_AT || options->faults == SIM_FAIL_AT)
        disk->fault = (sim_fault){
            .calls = SIM_CALL_ANY, .skip = options->at, .stops = options->faults == SIM_CRASH_AT};
    if (options->faults == SIM_STARVE_AT) {
        world->starve_in = options->at;
        world->starve_for = 1;
    }
    running = world;
    fy_memory_should_fail = should_starve;
}

static void take_steps(sim *world)
{
    size_t limits[FY_COUNT(kinds)];
    size_t total = 0;
    for (size_t i = 0; i < FY_COUNT(kinds); i++) {
        total += kinds[i].weight * (kinds[i].optional ? PICK(world, 0, 0, 1, 1, 2, 2, 2, 6, 20)
                                                      : PICK(world, 1, 2, 4));
        limits[i] = total;
    }
    sim_step_create_index(world);
    sim_after_step(world);
    while (world->step++ < world->options->steps) {
        size_t drawn = sim_below(world, total);
        size_t kind = 0;
        while (drawn >= limits[kind])
            kind++;
        kinds[kind].take(world);
        sim_after_step(world);
    }
}

static void check_no_leftovers(sim *world)
{
    fydb_stats stats;
    if (world->disk != NULL &&
        SIM_READ_GIVES(world, FYDB_OK, fydb_get_stats(world->writer.db, &stats)))
        SIM_CHECK(world,
                  sim_media_count(&world->disk->media, ".segment") ==
                      stats.current_files + stats.history_files,
                  "reopening left a segment that is not in use");
}

/* Once the faults are over, the database works and has all of its past. */
static void check_end(sim *world)
{
    sim_options options = *world->options;
    const sim_options *given = world->options;
    options.faults = SIM_NO_FAULTS;
    world->options = &options;
    world->starve_for = 0;
    if (world->disk != NULL) {
        world->counts->calls += world->disk->calls;
        world->disk->fault.calls = 0;
        world->disk->room = SIM_AMPLE_ROOM;
    }
    sim_step_reopen(world);
    check_no_leftovers(world);
    sim_step_write(world);
    sim_step_erase(world);
    if (sim_one_in(world, 2))
        sim_step_compact(world);
    sim_observe(world);
    sim_source view;
    world->checking = true;
    if (sim_view_open(world, &world->writer, FYDB_LATEST, &view)) {
        sim_check_changes(world, &view, FYDB_EARLIEST);
        sim_check_notes(world, &view);
        sim_view_close(&view);
    }
    for (size_t i = 0; i < MODEL_TAGS; i++)
        if (world->map.settings.tags[i].exists)
            sim_check_all(world, &world->writer, world->map.settings.tags[i].time);
    sim_close_reader(world);
    sim_close_writer(world);
    sim_step_verify(world);
    world->options = given;
}

void sim_run(const sim_options *options, sim_counts *counts)
{
    sim world = {.options = options, .counts = counts, .random = options->seed};
    world.synced = world.written = world.erased = FYDB_EARLIEST;
    world.least_horizon = world.greatest_horizon = FYDB_EARLIEST;
    choose_sizes(&world);
    model_init(&world.map, world.keys.count);
    if (options->dir == NULL)
        create_disk(&world);
    sim_recover(&world);
    take_steps(&world);
    check_end(&world);

    fy_memory_should_fail = NULL;
    running = NULL;
    counts->runs++;
    counts->steps += options->steps;
    if (world.disk != NULL) {
        counts->failed_calls += world.disk->failures;
        counts->windows += world.disk->windows;
        counts->full_refusals += world.disk->refusals;
        sim_disk_destroy(world.disk);
    }
    model_free(&world.map);
    sim_keys_free(&world.keys);
}
