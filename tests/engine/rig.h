/* tests/engine/rig.h: a database with one index, on the simulated disk or in a real folder, and
 * shorthand for tests whose keys and values are text. */
#pragma once
#include "engine/stepped.h"
#include "tests/sim/disk.h"

#include <stdio.h>

#define RIG_SECTOR_BYTES ((size_t)512)

typedef struct {
    sim_disk *disk; /* if NULL, the database is real, threaded, and in dir */
    const char *dir;
    fydb_options options;
    fydb *db;
    fydb_index *index;
} rig;

/* Both create and open a database. */
void rig_start(rig *r, uint64_t seed);
void rig_start_in(rig *r, const char *dir, fydb_options options);
void rig_finish(rig *r);

/* A cmocka test whose state is a started rig on the simulated disk. */
int rig_set_up(void **state);
int rig_tear_down(void **state);
#define test_on_rig(test) cmocka_unit_test_setup_teardown(test, rig_set_up, rig_tear_down)

/* As the writer, or as another process if flags has FYDB_READ_ONLY. */
fydb_status rig_try_open(const rig *r, unsigned flags, fydb **db);
void rig_open(rig *r);
void rig_close(rig *r);
void rig_reopen(rig *r);
/* Leaves the database closed. */
void rig_crash(rig *r, sim_crash crash);
/* Seals the journal, and turns it into segments. */
void rig_overflow(rig *r);
/* The file with that suffix whose name is greatest. */
sim_file *rig_last_file(const rig *r, const char *suffix);
fydb_stats rig_stats(const rig *r);

/* Synced commits. */
fydb_time rig_put(const rig *r, const char *key, const char *value);
fydb_time rig_delete(const rig *r, const char *key);
fydb_time rig_commit(fydb_txn *txn);
fydb_txn *rig_begin(const rig *r, fydb_isolation isolation);
fydb_view *rig_view(const rig *r, fydb_time at);

/* These describe what they read, in a buffer that the thread's next such call reuses. */

/* "a=1 b=2". Closes the cursor. */
const char *rig_rest_of(fydb_cursor *cursor);
const char *rig_seen_by(fydb_view *view, fydb_index *index);
const char *rig_seen_in(fydb_txn *txn, fydb_index *index);
const char *rig_contents(const rig *r, fydb_time at);
/* "3 - 1", newest first, with "-" for a delete. */
const char *rig_history(const rig *r, const char *key);
/* "a=1 -a cleared", oldest first. */
const char *rig_changes(const rig *r, fydb_time from);

#define assert_contents(r, at, expected) assert_string_equal(rig_contents(r, at), expected)
