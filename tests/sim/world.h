/* tests/sim/world.h: the state of a run, shared by the files that make its steps. */
#pragma once
#include "engine/stepped.h"
#include "tests/sim/disk.h"
#include "tests/sim/model.h"
#include "tests/sim/sim.h"

#include <inttypes.h>
#include <stdio.h>

#define SIM_VIEWS 4
#define SIM_TXNS 3

typedef struct {
    fydb *db;
    fydb_index *indices[MODEL_INDICES]; /* NULL until created */
    /* What a read-only handle found when it was opened. */
    fydb_time last_commit;
    model_settings settings;
} sim_db;

/* Positions are key numbers: the cursor stands before the key at. */
typedef struct {
    fydb_cursor *cursor;
    size_t index, low, high, at;
    bool adrift; /* its position is unspecified until it seeks */
} sim_cursor;

typedef enum { SIM_UNREAD, SIM_PERHAPS_READ, SIM_READ } sim_read;

typedef struct {
    model_version own;
    sim_read read;
    bool ever_written; /* even if rolled back */
} sim_txn_key;

typedef struct {
    fydb_savepoint savepoint;
    size_t writes;
} sim_savepoint;

typedef struct {
    fydb_txn *txn;
    fydb_isolation isolation;
    TEST_LIST(model_write) log;
    sim_txn_key *keys[MODEL_INDICES];
    model_action clearings[MODEL_INDICES];
    TEST_LIST(sim_savepoint) savepoints;
    TEST_LIST(model_write) requirements;
    const char *author, *note;
    fydb_time back_dated; /* or FYDB_LATEST */
    size_t bytes;         /* of all that it was given */
    bool erases;
    uint64_t failed_allocations; /* in all, when it began */
} sim_txn;

/* A view, or a transaction. */
typedef struct {
    sim_db *db;
    fydb_view *view;
    sim_txn *txn;
    model_point point;
    sim_cursor cursor;
} sim_source;

typedef struct {
    const sim_options *options;
    sim_counts *counts;
    uint64_t random;
    size_t step;
    size_t interruptions;   /* that the writer may still make while a reader opens */
    bool reader_is_opening; /* so the power must stay on */
    bool checking;          /* what was recovered: nothing else may happen meanwhile */

    /* Chosen by the seed. */
    sim_keys keys;
    size_t index_count, value_bytes, hot_keys, streaks_left;
    unsigned sync_percent;
    bool clears, erases;
    fydb_options db_options;

    sim_disk *disk; /* NULL on the real file system */
    sim_db writer, reader;
    sim_source views[SIM_VIEWS], txns[SIM_TXNS];

    model map;
    fydb_time synced, written; /* the commits that must survive a power cut, and a kill */
    fydb_time erased;          /* erasures up to here were finished since the last power cut */
    fydb_time least_horizon, greatest_horizon;

    /* After FYDB_IO, these may or may not have happened. */
    bool commit_in_doubt, settings_in_doubt;
    model_commit doubtful_commit;
    model_settings doubtful_settings;

    /* Which failures the injected faults explain. */
    bool starved;
    uint64_t refusals_before, failures_before;
    uint64_t starve_in, starve_for;
    bool saw_io_error, must_refuse_commits;
    size_t full_steps;
} sim;

extern const char *const sim_index_names[MODEL_INDICES];

/* ---- world.c ---- */

_Noreturn void sim_fail(const sim *world, const char *format, ...) FY_PRINTF(2, 3);
#define SIM_CHECK(world, condition, ...) ((condition) ? (void)0 : sim_fail(world, __VA_ARGS__))
#define SIM_TRACE(world, format, ...)                                                              \
    ((world)->options->trace ? (void)printf("%zu: " format "\n", (world)->step, ##__VA_ARGS__)     \
                             : (void)0)

/* True if the call gave the expected status, and false if an injected fault explains its failure.
 * Anything else fails the run. Only a lack of memory may fail a read. */
#define SIM_WRITE_GIVES(world, expected, call) sim_judge(world, expected, call, true, #call)
#define SIM_READ_GIVES(world, expected, call) sim_judge(world, expected, call, false, #call)
bool sim_judge(sim *world, fydb_status expected, fydb_status actual, bool writes, const char *call);

size_t sim_below(sim *world, size_t limit);
bool sim_one_in(sim *world, size_t odds);
size_t sim_pick_key(sim *world);
/* False if the handle has no index yet. */
bool sim_pick_index(sim *world, const sim_db *db, size_t *index);
/* Sets the key numbers of the range's ends. */
fydb_range sim_pick_range(sim *world, size_t longest, size_t *low, size_t *high);
/* Mostly at or beside a commit, a tag or the horizon. Never after last_commit. */
fydb_time sim_pick_time(sim *world, fydb_time last_commit);
fydb_time sim_now(const sim *world);
model_point sim_present(const sim *world);
void sim_check_version(const sim *world, const model_version *expected, size_t index, size_t key,
                       const fydb_version *actual);

/* ---- reads.c ---- */

bool sim_is_readable(const model_settings *settings, fydb_time time);
/* False if the time is not readable, or after an injected fault. */
bool sim_view_open(sim *world, sim_db *db, fydb_time at, sim_source *view);
void sim_view_close(sim_source *view);
/* What the source should find. A transaction's read is noted for its commit. */
const model_version *sim_expect(sim *world, sim_source *source, size_t index, size_t key);
void sim_check_get(sim *world, sim_source *source);
void sim_move_cursor(sim *world, sim_source *source);
/* Scans every index at the time. */
void sim_check_all(sim *world, sim_db *db, fydb_time at);
void sim_step_open_view(sim *world);
void sim_step_read(sim *world);
void sim_step_check_all(sim *world);

/* ---- past.c ---- */

void sim_check_history(sim *world, sim_source *view);
void sim_check_changes(sim *world, sim_source *view, fydb_time from);
void sim_check_notes(sim *world, sim_source *view);
/* Sets a bit for each index that the view lists. */
bool sim_list_indices(sim *world, fydb_view *view, unsigned *listed);
void sim_check_index_list(sim *world, sim_source *view);

/* ---- commits.c ---- */

model_version sim_pick_put(sim *world);
fydb_durability sim_pick_durability(sim *world);
/* The key's present version, or now and then another. */
fydb_time sim_pick_expected(sim *world, size_t index, size_t key);
fydb_time sim_present_version(const sim *world, size_t index, size_t key);
/* Takes over a commit that the engine had no reason but a fault to refuse. */
void sim_settle_commit(sim *world, model_commit *commit, fydb_status status,
                       fydb_durability durability, fydb_time time);
/* Enters the commit in doubt into the model, if last_commit shows that it happened. */
void sim_resolve_commit(sim *world, fydb_time last_commit);
void sim_note_synced(sim *world);
void sim_step_write(sim *world);
void sim_step_streak(sim *world);
void sim_step_write_if(sim *world);
void sim_step_delete_range(sim *world);
/* No file may hold a value whose erasure was finished. */
void sim_check_erased(sim *world);
void sim_step_erase(sim *world);

/* ---- txns.c ---- */

void sim_txn_abort(sim_source *source);
/* One move of one of the interleaved transactions. */
void sim_step_txn(sim *world);
void sim_step_whole_txn(sim *world);
void sim_step_bulk_txn(sim *world);

/* ---- settings.c ---- */

/* Opens the handle's indices, and reads back all of its settings. No fault may be armed. */
void sim_check_settings(sim *world, sim_db *db);
/* Notes how far the retention age may move the horizon by the present clock. */
void sim_allow_retention(sim *world);
/* Follows the writer's last commit and horizon. */
void sim_observe(sim *world);
void sim_step_create_index(sim *world);
void sim_step_tag(sim *world);
void sim_step_retention(sim *world);
void sim_step_sequence(sim *world);

/* ---- lifecycle.c ---- */

/* Opens the writer, crashing on the way as the options say, and checks what it recovered. */
void sim_recover(sim *world);
void sim_close_writer(sim *world);
void sim_close_reader(sim *world);
/* Recovers if the step left the writer stopped, or has to. */
void sim_after_step(sim *world);
bool sim_should_starve(sim *world);
/* Background work, which changes no answer. */
void sim_step_work(sim *world);
void sim_step_compact(sim *world);
void sim_step_verify(sim *world);
void sim_step_sync(sim *world);
void sim_step_reopen(sim *world);
void sim_step_reader(sim *world);
void sim_step_clock(sim *world);
void sim_step_fault(sim *world);
