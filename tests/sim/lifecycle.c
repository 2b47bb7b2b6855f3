/* Opening, closing, background work, faults, crashes and what must survive them. */
#include "engine/files.h"
#include "tests/sim/world.h"

static fydb_status open_db(sim *world, sim_db *db, unsigned flags)
{
    fydb_options options = world->db_options;
    options.flags |= flags;
    *db = (sim_db){0};
    if (world->disk == NULL)
        return fydb_open(world->options->dir, &options, &db->db);
    const sim_process *process =
        db == &world->writer ? &world->disk->writer : &world->disk->readers;
    return fy_db_open(&process->env, SIM_DIR, &options, FY_STEPPED, &db->db);
}

static void close_views(sim *world, const sim_db *db)
{
    for (size_t i = 0; i < SIM_VIEWS; i++)
        if (world->views[i].db == db)
            sim_view_close(&world->views[i]);
}

bool sim_should_starve(sim *world)
{
    if (world->checking)
        return false;
    world->counts->allocations++;
    if (world->starve_for == 0)
        return false;
    if (world->starve_in > 0) {
        world->starve_in--;
        return false;
    }
    world->starve_for--;
    world->counts->failed_allocations++;
    SIM_TRACE(world, "        an allocation FAILS");
    return world->starved = true;
}

/* ---- Read-only handles ---- */

void sim_close_reader(sim *world)
{
    if (world->reader.db == NULL)
        return;
    close_views(world, &world->reader);
    SIM_READ_GIVES(world, FYDB_OK, fydb_close(world->reader.db));
    world->reader.db = NULL;
    SIM_CHECK(world, world->disk == NULL || sim_disk_held(world->disk, &world->disk->readers) == 0,
              "a closed read-only handle still holds files");
}

static void check_last_commit(sim *world, fydb_time last_commit, fydb_time least)
{
    SIM_CHECK(world, last_commit >= least,
              "the acknowledged commit at %" PRId64 " is lost: the last is at %" PRId64, least,
              last_commit);
    SIM_CHECK(world,
              last_commit == FYDB_EARLIEST || model_commit_at(&world->map, last_commit) != NULL,
              "the last commit is at %" PRId64 ", when none was made", last_commit);
}

static fydb_time least_survivor(const sim *world)
{
    return world->disk != NULL && world->disk->media.dropped ? world->synced : world->written;
}

static void open_reader(sim *world)
{
    SIM_TRACE(world, "open a read-only handle");
    fydb_time least = world->written;
    world->reader_is_opening = true;
    fydb_status status = open_db(world, &world->reader, FYDB_READ_ONLY);
    world->reader_is_opening = false;
    if (!sim_judge(world, FYDB_OK, status, false, "opening a read-only handle"))
        return;
    world->counts->readers++;
    world->checking = true;
    fydb_stats stats;
    SIM_READ_GIVES(world, FYDB_OK, fydb_get_stats(world->reader.db, &stats));
    SIM_TRACE(world, "  it reads %" PRId64, stats.last_commit);
    /* Whether the commit in doubt happened is for the writer's recovery to say. */
    if (world->commit_in_doubt && stats.last_commit > model_last_commit(&world->map)) {
        sim_close_reader(world);
    } else {
        check_last_commit(world, stats.last_commit, FY_MIN(least, least_survivor(world)));
        sim_check_settings(world, &world->reader);
    }
    world->checking = false;
}

static void work_meanwhile(void *context)
{
    sim *world = context;
    static void (*const steps[])(sim *) = {sim_step_work,     sim_step_work,  sim_step_work,
                                           sim_step_work,     sim_step_write, sim_step_write,
                                           sim_step_bulk_txn, sim_step_reopen};
    bool starved = world->starved;
    for (; world->interruptions > 0 && sim_one_in(world, 6); world->interruptions--) {
        steps[sim_below(world, FY_COUNT(steps))](world);
        sim_observe(world);
    }
    world->starved |= starved;
}

static void open_reader_meanwhile(void *context)
{
    sim *world = context;
    if (world->reader.db == NULL && !world->reader_is_opening && !world->disk->stopped &&
        sim_one_in(world, 6))
        open_reader(world);
}

/* The reader opens while the writer works, or the writer works while the reader opens. */
void sim_step_reader(sim *world)
{
    sim_close_reader(world);
    sim_disk *disk = world->disk;
    if (sim_one_in(world, 4))
        return;
    if (disk == NULL) {
        open_reader(world);
    } else if (sim_one_in(world, 2)) {
        disk->readers.interrupt = work_meanwhile;
        world->interruptions = 8;
        open_reader(world);
        disk->readers.interrupt = NULL;
    } else {
        disk->writer.interrupt = open_reader_meanwhile;
        sim_step_work(world);
        disk->writer.interrupt = NULL;
    }
    if (world->reader.db != NULL)
        sim_check_all(world, &world->reader, FYDB_LATEST);
}

/* ---- The writer ---- */

void sim_close_writer(sim *world)
{
    close_views(world, &world->writer);
    for (size_t i = 0; i < SIM_TXNS; i++)
        sim_txn_abort(&world->txns[i]);
    fydb_stats stats;
    if (SIM_READ_GIVES(world, FYDB_OK, fydb_get_stats(world->writer.db, &stats))) {
        world->counts->overflows += stats.overflows;
        world->counts->merges += stats.merges;
    }
    SIM_TRACE(world, "close");
    if (SIM_WRITE_GIVES(world, FYDB_OK, fydb_close(world->writer.db)))
        sim_note_synced(world);
    world->writer.db = NULL;
    SIM_CHECK(world, world->disk == NULL || sim_disk_held(world->disk, &world->disk->writer) == 0,
              "a closed database still holds files");
}

/* The writer is closed. */
static void restart(sim *world)
{
    sim_disk *disk = world->disk;
    bool crashed = disk->stopped;
    if (!world->reader_is_opening && sim_one_in(world, crashed ? 2 : 4)) {
        SIM_TRACE(world, "POWER CUT");
        sim_close_reader(world);
        sim_disk_restart(disk, SIM_POWER_CUT);
        world->written = world->synced;
        world->counts->power_cuts += crashed;
        if (world->erased != FYDB_EARLIEST)
            sim_check_erased(world);
        world->erased = FYDB_EARLIEST;
    } else {
        SIM_TRACE(world, "%s", crashed ? "KILLED" : "restart");
        sim_disk_restart(disk, SIM_KILL);
        world->counts->kills += crashed;
        if (disk->media.dropped && !world->reader_is_opening && sim_one_in(world, 2)) {
            SIM_TRACE(world, "the cache is evicted");
            sim_close_reader(world);
            sim_media_evict(&disk->media);
        }
    }
    if (sim_one_in(world, 10))
        sim_step_clock(world);
}

static void forget_faults(sim *world)
{
    world->starved = world->saw_io_error = false;
    if (world->disk != NULL) {
        world->refusals_before = world->disk->refusals;
        world->failures_before = world->disk->failures;
    }
}

static void arm_for_recovery(sim *world, size_t attempt)
{
    sim_disk *disk = world->disk;
    if (world->options->faults == SIM_CRASH_AT && disk->failures > 0)
        disk->fault = (sim_fault){.calls = SIM_CALL_ANY, .skip = attempt, .stops = true};
    if (world->options->faults != SIM_RANDOM_FAULTS)
        return;
    if (attempt > 0)
        disk->room = SIM_AMPLE_ROOM;
    /* A run creates its database only once, so that gets more than its share. */
    if (sim_below(world, 8) < (world->step == 0 ? 7 : 2))
        disk->fault = (sim_fault){
            .calls = SIM_CALL_ANY, .skip = sim_below(world, 40), .stops = !sim_one_in(world, 3)};
    if (sim_one_in(world, 20)) {
        world->starve_in = sim_below(world, 60);
        world->starve_for = 1;
    }
}

static void check_recovered(sim *world)
{
    model *map = &world->map;
    fydb_stats stats;
    SIM_READ_GIVES(world, FYDB_OK, fydb_get_stats(world->writer.db, &stats));
    SIM_TRACE(world, "recovered up to %" PRId64, stats.last_commit);
    sim_resolve_commit(world, stats.last_commit);
    check_last_commit(world, stats.last_commit, least_survivor(world));
    if (world->reader.db != NULL && world->reader.last_commit > stats.last_commit)
        sim_close_reader(world);
    size_t commits = map->commits.count;
    model_rewind(map, stats.last_commit);
    world->counts->lost_unsynced_commits += commits - map->commits.count;
    sim_check_settings(world, &world->writer);
    map->settings = world->writer.settings;

    if (world->commit_in_doubt)
        free(world->doubtful_commit.writes.items);
    world->commit_in_doubt = world->settings_in_doubt = world->must_refuse_commits = false;
    /* What a recovery serves, it has made durable. */
    sim_note_synced(world);

    sim_check_all(world, &world->writer, FYDB_LATEST);
    sim_check_all(world, &world->writer, sim_pick_time(world, stats.last_commit));
    sim_source view;
    if (sim_view_open(world, &world->writer, FYDB_LATEST, &view)) {
        fydb_time from = sim_pick_time(world, stats.last_commit);
        sim_check_changes(world, &view, FY_MAX(from, map->settings.horizon));
        sim_check_history(world, &view);
        sim_view_close(&view);
    }
}

/* Once the database exists, a reader may open in the middle of its recovery. */
static bool open_writer(sim *world)
{
    SIM_TRACE(world, "open");
    sim_disk *disk = world->disk;
    if (disk != NULL && world->step > 0 && sim_one_in(world, 10))
        disk->writer.interrupt = open_reader_meanwhile;
    bool opened = SIM_WRITE_GIVES(world, FYDB_OK, open_db(world, &world->writer, 0));
    if (disk != NULL)
        disk->writer.interrupt = NULL;
    return opened;
}

void sim_recover(sim *world)
{
    sim_disk *disk = world->disk;
    for (size_t attempt = 0;; attempt++) {
        forget_faults(world);
        if (disk != NULL)
            arm_for_recovery(world, attempt);

        bool opened = open_writer(world);
        if (opened && (disk == NULL || !disk->stopped))
            break;
        (void)fydb_close(world->writer.db);
        world->writer.db = NULL;
        world->counts->crashes_in_recovery += disk->stopped;
        restart(world);
    }
    if (world->options->faults == SIM_CRASH_AT && disk->failures > 0)
        disk->fault.calls = 0;
    world->starved = false;
    world->checking = true;
    check_recovered(world);
    world->checking = false;
    if (disk != NULL)
        disk->media.dropped = false;
}

/* It makes what it serves durable, unless that takes writing what a failed sync dropped. */
static void read_without_writer(sim *world)
{
    sim_close_reader(world);
    open_reader(world);
    if (world->reader.db == NULL)
        return;
    sim_check_all(world, &world->reader, FYDB_LATEST);
    if (world->disk != NULL && !world->disk->media.dropped) {
        world->synced = world->written = world->reader.last_commit;
        restart(world);
    }
}

void sim_step_reopen(sim *world)
{
    sim_close_writer(world);
    if (world->disk != NULL)
        restart(world);
    if (!world->reader_is_opening && sim_one_in(world, 6))
        read_without_writer(world);
    if (!world->reader_is_opening && sim_one_in(world, 20))
        sim_step_verify(world);
    if (sim_one_in(world, 10))
        world->db_options.flags ^= FYDB_COMPRESS;
    sim_recover(world);
}

void sim_after_step(sim *world)
{
    sim_disk *disk = world->disk;
    if (disk != NULL) {
        if (!disk->stopped && world->saw_io_error && sim_one_in(world, 8))
            sim_disk_stop(disk);
        if (world->full_steps > 0 && --world->full_steps == 0)
            disk->room = SIM_AMPLE_ROOM;
        if (disk->stopped || world->settings_in_doubt ||
            (world->saw_io_error && sim_one_in(world, 8)))
            sim_step_reopen(world);
    }
    sim_observe(world);
    world->starved = false;
    if (disk != NULL) {
        world->refusals_before = disk->refusals;
        disk->now += (fydb_time)(sim_one_in(world, 4) ? 0 : sim_below(world, 1000));
        sim_allow_retention(world);
    }
}

/* ---- Steps ---- */

void sim_step_work(sim *world)
{
    static const char *const names[] = {"overflow", "merge", "idle merge", "seal"};
    static const fy_work mix[] = {FY_WORK_OVERFLOW, FY_WORK_OVERFLOW,   FY_WORK_MERGE,
                                  FY_WORK_MERGE,    FY_WORK_IDLE_MERGE, FY_WORK_SEAL};
    if (world->disk == NULL)
        return;
    fy_work work = mix[sim_below(world, FY_COUNT(mix))];
    SIM_TRACE(world, "%s", names[work]);
    fydb_status status = fy_db_step(world->writer.db, work);
    if (status != FYDB_END)
        sim_judge(world, FYDB_OK, status, true, names[work]);
}

void sim_step_compact(sim *world)
{
    SIM_TRACE(world, "compact");
    fydb_stats stats;
    if (SIM_WRITE_GIVES(world, FYDB_OK, fydb_compact(world->writer.db)) &&
        SIM_READ_GIVES(world, FYDB_OK, fydb_get_stats(world->writer.db, &stats)))
        SIM_CHECK(world, stats.journal_versions == 0 && stats.current_runs <= 1,
                  "compacting left %" PRIu64 " versions in journals, and %" PRIu64 " current runs",
                  stats.journal_versions, stats.current_runs);
}

/* The files are sound at any moment, by every invariant that verifying knows. */
void sim_step_verify(sim *world)
{
    SIM_TRACE(world, "verify");
    fy_location dir = {fy_env_system(false), world->options->dir};
    if (world->disk != NULL)
        dir = (fy_location){&world->disk->readers.env, SIM_DIR};
    SIM_READ_GIVES(world, FYDB_OK, fy_verify(dir, NULL, NULL, NULL));
}

void sim_step_sync(sim *world)
{
    SIM_TRACE(world, "sync");
    if (SIM_WRITE_GIVES(world, FYDB_OK, fydb_sync(world->writer.db)))
        sim_note_synced(world);
}

void sim_step_clock(sim *world)
{
    if (world->disk == NULL)
        return;
    fydb_time jump = (fydb_time)sim_below(world, sim_one_in(world, 10) ? FY_SECOND_NS : 20000);
    world->disk->now += sim_one_in(world, 2) ? jump : -jump;
    SIM_TRACE(world, "the clock jumps to %" PRId64, world->disk->now);
    sim_allow_retention(world);
}

void sim_step_fault(sim *world)
{
    static const unsigned calls[] = {SIM_CALL_ANY,
                                     SIM_CALL_ANY,
                                     SIM_CALL_ANY,
                                     SIM_CALL_SYNC,
                                     SIM_CALL_DIR_SYNC,
                                     SIM_CALL_RENAME | SIM_CALL_REMOVE,
                                     SIM_CALL_ANY & ~(SIM_CALL_WRITE | SIM_CALL_SYNC)};
    if (world->options->faults != SIM_RANDOM_FAULTS)
        return;
    sim_disk *disk = world->disk;
    size_t kind = sim_below(world, 20);
    if (kind < 3) {
        sim_disk_stop(disk);
    } else if (kind < 15) {
        if (disk->fault.calls != 0 && !sim_one_in(world, 4))
            return;
        disk->fault =
            (sim_fault){.calls = calls[sim_below(world, FY_COUNT(calls))], .stops = kind < 11};
        disk->fault.skip = sim_below(world, disk->fault.calls == SIM_CALL_ANY ? 30 : 4);
    } else if (kind < 18) {
        world->starve_in = sim_below(world, 100);
        world->starve_for = sim_one_in(world, 4) ? 30 : 1;
    } else {
        disk->room =
            sim_below(world, sim_one_in(world, 2) ? 300 : 3 * world->db_options.journal_bytes);
        world->full_steps = 1 + sim_below(world, 30);
        SIM_TRACE(world, "the disk has room for %" PRIu64 " bytes", disk->room);
    }
}
