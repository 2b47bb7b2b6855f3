/* engine/db.h: an open database, shared by the files of engine/.
 *
 * Locks, outermost first: writer, compacting, installing, mutex, then the journal's and the
 * admin's. Readers take none.
 */
#pragma once
#include "engine/lockfile.h"
#include "engine/merge.h"
#include "engine/stepped.h"
#include "engine/view.h"
#include "journal/journal.h"

/* Writers wait when this many sealed trees have yet to overflow. */
#define FY_MAX_SEALED 2

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): fields are grouped by cache line */
struct fydb {
    /* What every read loads, on lines that commits leave alone. */
    _Atomic(fy_state *) state; /* replaced under mutex */
    fy_cache *cache;
    fy_view_pool views;
    atomic_bool was_read; /* since the merge threads last looked */

    /* Fixed once open. */
    fydb_options options;
    fy_background_mode mode;
    atomic_bool littered; /* set if an unlisted file could not be removed */
    fy_dir dir;
    fy_lockfile lock;
    fy_build_site site;
    fy_journal *journal; /* NULL if read-only */
    uint64_t replayed_bytes;
    fy_admin admin;

    _Alignas(FY_CACHE_LINE) _Atomic fydb_time visible; /* the last commit that views may read */

    /* Orders commits. */
    _Alignas(FY_CACHE_LINE) pthread_mutex_t writer;
    fy_tree *tree; /* the live one; the state holds the reference */
    uint64_t sequence, seals;
    fydb_time last_time;
    unsigned paced_fullness;
    fy_buffer single_write;
    const fydb_txn *exclusive;
    pthread_t exclusive_thread;
    pthread_cond_t exclusive_ended;
    _Atomic uint64_t commits;

    pthread_mutex_t compacting;
    /* Orders changes of the manifest. */
    pthread_mutex_t installing;
    uint64_t attested;

    /* Guards what follows. */
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    fy_checkpoint *checkpoint; /* the manifest's; replaced under installing too */
    fy_checkpoint *sealed;     /* a list, oldest first */
    size_t sealed_count;
    fy_state *retired; /* a list of states that views may still pin */
    bool overflowing, reclaim_wanted, stopping;
    fy_merge merges[FY_MERGE_SLOTS];
    unsigned merges_held; /* while not zero, no merge step starts */
    atomic_bool interrupt_merges;

    pthread_t threads[1 + FY_FOREGROUND_MERGE];
    size_t thread_count;

    _Atomic int64_t read_lately_until;
    _Atomic uint64_t run_ids, overflows, merge_count, segment_bytes_written;
};

void fy_db_wake_merges(fydb *db);

FY_INLINE void fy_db_note_read(fydb *db)
{
    if (FY_UNLIKELY(!atomic_load_explicit(&db->was_read, memory_order_relaxed)))
        fy_db_wake_merges(db);
}

/* ---- recover.c ---- */

/* Reads the directory into a db that has only its fixed parts, creating a database if allowed.
 * FYDB_CONFLICT if a writer got in a reader's way, so that it should start afresh. */
FY_MUST_USE fydb_status fy_recover(fydb *db);

/* ---- commit.c ---- */

typedef struct {
    fydb_slice ops;
    fydb_slice admin_ops; /* those of the ops that are not versions */
    size_t versions;
    fydb_time time; /* FYDB_LATEST for now, or FY_UNTIMED; set to the time that it got */
    fydb_durability durability;
} fy_commit;

/* Takes the writer's lock, unless it fails. With timed, waits for any exclusive transaction but
 * txn. */
FY_MUST_USE fydb_status fy_writer_lock(fydb *db, bool timed, const fydb_txn *txn);
/* Unlocks, and waits until what has been ordered is visible, if status is FYDB_OK or a conflict. */
FY_MUST_USE fydb_status fy_writer_finish(fydb *db, fydb_status status);
FY_MUST_USE fydb_status fy_check_writable(const fydb *db);
FY_MUST_USE fydb_status fy_check_durability(fydb_durability durability);

/* The rest need the writer's lock. */
FY_MUST_USE fydb_status fy_check_alive(const fydb_index *index);
/* Replaces FYDB_LATEST by the next commit's time, or checks that of a back-dated one. */
FY_MUST_USE fydb_status fy_choose_time(const fydb *db, fydb_time *time);
FY_MUST_USE fydb_status fy_commit_order(fydb *db, fy_commit *commit);
/* Appends the op that moves the horizon to before, or as near as it can go, if that is forward. */
FY_MUST_USE fydb_status fy_horizon_op(const fydb *db, fydb_time before, fy_buffer *ops);
/* The horizon that a retention age asks for now. */
fydb_time fy_horizon_for(const fydb *db, int64_t age_ns);
/* Ends the live tree's part of the journal, and starts a tree that can take load. */
FY_MUST_USE fydb_status fy_seal(fydb *db, fy_tree_load load);
/* The part of sealing that recovery shares. With no live tree yet, only starts one. */
FY_MUST_USE fydb_status fy_start_tree(fydb *db, uint64_t journal, fy_tree_load load);

/* ---- install.c ---- */

/* The published state, and the manifest's checkpoint unless that is NULL. The caller releases them.
 */
fy_state *fy_db_share_state(fydb *db, fy_checkpoint **checkpoint);
/* Needs mutex. Takes the reference. */
void fy_db_publish_state(fydb *db, fy_state *state);
/* Frees the retired states that no view pins. */
void fy_db_reclaim(fydb *db);

/* What overflow, a merge step or a bulk commit does to the runs. */
typedef struct {
    /* Each input is cut down to what its source has not read. */
    const fy_fusion *inputs;
    /* Files are added to the run with this id. A new one follows the inputs, or else comes first.
     */
    const fy_segment_list *present, *past;
    uint64_t present_id, past_id;
    fydb_time forgotten;
    /* NULL keeps the manifest's. If it is the oldest sealed one, its tree is dropped. */
    fy_checkpoint *checkpoint;
    fydb_slice admin_ops; /* prepared, and applied just before the change shows */
} fy_change;

/* Writes the manifest, publishes the state, and removes the files that are no longer needed. After
 * FYDB_IO writes have stopped, and the new files must stay; after any other failure they can go. */
FY_MUST_USE fydb_status fy_install(fydb *db, const fy_change *change);

/* ---- background.c ---- */

FY_MUST_USE fydb_status fy_background_start(fydb *db);
void fy_background_stop(fydb *db);
/* Returns when at most so many trees are sealed, doing the work if nobody else is. */
FY_MUST_USE fydb_status fy_overflow_down_to(fydb *db, size_t sealed);
/* Overflows what has been committed so far. With only_erasures, a live tree without any stays. */
FY_MUST_USE fydb_status fy_flush(fydb *db, bool only_erasures);
/* Slows the writer a little if background work is behind. */
void fy_pace(fydb *db, unsigned fullness);
/* Merges in the calling thread while there are this many current or history runs. */
FY_MUST_USE fydb_status fy_merge_down_to(fydb *db, size_t runs);
/* Stops writes if status is FYDB_IO. Returns it. */
fydb_status fy_db_note_failure(fydb *db, fydb_status status);
