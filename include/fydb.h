/* fydb.h: FyDB's storage engine, an ordered key-value store in which every commit stays readable.
 *
 * Ownership: close cursors, iterators, views and transactions before their database. A returned
 *            slice is borrowed until the next call on the handle that gave it, and may be an
 *            argument of that call.
 * Threading: fydb and fydb_index may be shared by threads. Any other handle belongs to one thread
 *            at a time, together with the cursors and iterators opened from it.
 *            A forked child may only close or abort the handles that it inherits, which leaves the
 *            parent's files alone.
 * Failure:   a call that fails returns a status, leaves its handle output NULL, and sets the
 *            calling thread's fydb_error_message. Every close and abort call accepts NULL.
 */
#ifndef FYDB_H
#define FYDB_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FYDB_API __attribute__((visibility("default")))

#define FYDB_MAX_KEY_BYTES ((size_t)32 * 1024)
#define FYDB_MAX_VALUE_BYTES ((size_t)512 * 1024 * 1024)
#define FYDB_MAX_NAME_BYTES ((size_t)255)       /* indices, tags, sequences and authors */
#define FYDB_MAX_NOTE_BYTES ((size_t)64 * 1024) /* a commit's note */

typedef struct fydb fydb;
typedef struct fydb_index fydb_index;
typedef struct fydb_txn fydb_txn;
typedef struct fydb_view fydb_view;
typedef struct fydb_cursor fydb_cursor;
typedef struct fydb_history fydb_history;
typedef struct fydb_changes fydb_changes;
typedef struct fydb_log fydb_log;

typedef struct {
    const void *data;
    size_t size;
} fydb_slice;

/* Keys from start, up to but not including end. An end whose data is NULL is unbounded. */
typedef struct {
    fydb_slice start;
    fydb_slice end;
} fydb_range;

/* Nanoseconds since 1970 UTC. A commit's time is also the version of all that it wrote. */
typedef int64_t fydb_time;
#define FYDB_LATEST INT64_MAX
#define FYDB_EARLIEST INT64_MIN /* before every commit */

typedef enum {
    FYDB_SYNC,  /* survives power loss */
    FYDB_WRITE, /* survives a killed process */
    FYDB_MEMORY /* survives neither, until a later commit or fydb_sync carries it along */
} fydb_durability;

typedef enum {
    FYDB_OK = 0,
    FYDB_NOT_FOUND, /* sets no message when it is the plain answer to a key lookup */
    FYDB_END,       /* an iteration is over; sets no message */
    FYDB_CONFLICT,  /* nothing was written; run the transaction again */
    FYDB_RELEASED,  /* retention has released that time */
    FYDB_CORRUPT,   /* a file is damaged, missing or foreign */
    FYDB_INVALID,   /* a wrong argument or bad input */
    FYDB_TOO_LARGE, /* beyond a stated limit */
    FYDB_BUSY,      /* another process is writing the directory */
    FYDB_FULL,      /* no room on the disk; nothing was written, and a retry may succeed */
    FYDB_IO,        /* after a failed write or sync, commits fail until the database is reopened */
    FYDB_NO_MEMORY, /* or no file descriptors; a retry may succeed */
    FYDB_UNSUPPORTED, /* a format version or feature that this build lacks */
} fydb_status;

/* The cause of the calling thread's last failure. Valid until its next one. */
FYDB_API const char *fydb_error_message(void);
FYDB_API const char *fydb_library_version(void);

/* ---- Databases ---- */

enum {
    FYDB_READ_ONLY = 1 << 0,   /* a snapshot of the directory, which may have a live writer */
    FYDB_EXISTING = 1 << 1,    /* FYDB_NOT_FOUND instead of creating the database */
    FYDB_COMPRESS = 1 << 2,    /* compress the present too: less disk, slower reads */
    FYDB_NO_IO_URING = 1 << 3, /* plain system calls, as when the kernel denies io_uring */
};

/* Zero in any field means its default. */
typedef struct {
    unsigned flags;
    size_t journal_bytes;     /* a journal overflows into segments at this size; 64 MiB */
    size_t segment_bytes;     /* segment files are split at this size; 128 MiB */
    size_t cache_bytes;       /* decompressed history; 160 MiB */
    size_t transaction_bytes; /* larger transactions are sorted straight into segments; 32 MiB */
    uint64_t reserved[8];
} fydb_options;

FYDB_API fydb_status fydb_open(const char *dir, const fydb_options *options, fydb **db);
/* Syncs, and closes the index handles. The handle is gone even after a failure. */
FYDB_API fydb_status fydb_close(fydb *db);
FYDB_API fydb_status fydb_sync(fydb *db);
/* Overflows, merges fully and frees what retention has released. Returns when done. */
FYDB_API fydb_status fydb_compact(fydb *db);

typedef struct {
    fydb_time last_commit;     /* FYDB_EARLIEST if there is none */
    fydb_time oldest_readable; /* FYDB_EARLIEST if nothing was released */
    int64_t retention_ns;
    uint64_t indices;
    uint64_t journal_versions, journal_bytes;
    uint64_t current_runs, current_files, current_versions, current_bytes;
    uint64_t history_runs, history_files, history_versions, history_bytes;
    /* Since the database was opened: */
    uint64_t commits, syncs, overflows, merges, bytes_written;
    uint64_t cache_hits, cache_misses;
    uint64_t reserved[8];
} fydb_stats;

FYDB_API fydb_status fydb_get_stats(fydb *db, fydb_stats *stats);

/* ---- Indices ---- */

enum { FYDB_CREATE = 1 << 0 };

/* The handle lives as long as db. A dropped index still opens, since its past is readable; it takes
 * writes again once it is opened with FYDB_CREATE. Creating an index takes no commit time. */
FYDB_API fydb_status fydb_index_open(fydb *db, const char *name, unsigned flags,
                                     fydb_index **index);
FYDB_API const char *fydb_index_name(const fydb_index *index);

/* Visits the indices that exist at the view's time, by name. Stops at and returns any status but
 * FYDB_OK from visit. */
FYDB_API fydb_status fydb_index_list(fydb_view *view,
                                     fydb_status (*visit)(void *context, fydb_index *index),
                                     void *context);

/* ---- Versions ---- */

/* The engine stores type and deadline beside the value and gives them no meaning. 0 is "none". */
typedef struct {
    fydb_time time;
    fydb_slice value;
    fydb_time deadline;
    uint8_t type;
    bool deleted;
} fydb_version;

/* As an expected version: the key has no value. */
#define FYDB_ABSENT FYDB_EARLIEST

/* ---- Single writes. Each is one commit; committed may be NULL. ---- */

FYDB_API fydb_status fydb_put(fydb_index *index, fydb_slice key, fydb_slice value,
                              fydb_durability durability, fydb_time *committed);
/* Recorded as a version even if the key has no value. */
FYDB_API fydb_status fydb_delete(fydb_index *index, fydb_slice key, fydb_durability durability,
                                 fydb_time *committed);
/* FYDB_CONFLICT unless the key's version is the expected one. */
FYDB_API fydb_status fydb_put_if(fydb_index *index, fydb_slice key, fydb_slice value,
                                 fydb_time expected, fydb_durability durability,
                                 fydb_time *committed);
FYDB_API fydb_status fydb_delete_if(fydb_index *index, fydb_slice key, fydb_time expected,
                                    fydb_durability durability, fydb_time *committed);
FYDB_API fydb_status fydb_delete_range(fydb_index *index, fydb_range range,
                                       fydb_durability durability, fydb_time *committed);

/* ---- Transactions ----
 * A transaction reads the database as of its beginning, with its own writes on top. It may be
 * larger than memory. One that read nothing, or wrote nothing, cannot conflict. */

typedef enum {
    FYDB_SERIALIZABLE, /* conflicts if a key or range that it read has changed */
    FYDB_SNAPSHOT,     /* conflicts if a key that it writes has changed */
    FYDB_EXCLUSIVE,    /* other threads' commits wait for its end, so it never conflicts */
} fydb_isolation;

FYDB_API fydb_status fydb_txn_begin(fydb *db, fydb_txn **txn);
FYDB_API fydb_status fydb_txn_begin_with(fydb *db, fydb_isolation isolation, fydb_txn **txn);

FYDB_API fydb_status fydb_txn_get(fydb_txn *txn, fydb_index *index, fydb_slice key,
                                  fydb_slice *value);
/* The transaction's own writes have the time FYDB_LATEST. */
FYDB_API fydb_status fydb_txn_get_version(fydb_txn *txn, fydb_index *index, fydb_slice key,
                                          fydb_version *version);
/* The cursor sees writes made after it was opened. Close it before the transaction ends. */
FYDB_API fydb_status fydb_txn_cursor_open(fydb_txn *txn, fydb_index *index, fydb_cursor **cursor);

FYDB_API fydb_status fydb_txn_put(fydb_txn *txn, fydb_index *index, fydb_slice key,
                                  fydb_slice value);
FYDB_API fydb_status fydb_txn_delete(fydb_txn *txn, fydb_index *index, fydb_slice key);
/* Puts or deletes as version says, with its type and deadline. Its time is not used. */
FYDB_API fydb_status fydb_txn_put_version(fydb_txn *txn, fydb_index *index, fydb_slice key,
                                          const fydb_version *version);
/* Reads the range and deletes each key in it. After a failure none is deleted. */
FYDB_API fydb_status fydb_txn_delete_range(fydb_txn *txn, fydb_index *index, fydb_range range);
/* Empty or drop an index in constant time. Its past stays readable. */
FYDB_API fydb_status fydb_txn_clear_index(fydb_txn *txn, fydb_index *index);
FYDB_API fydb_status fydb_txn_drop_index(fydb_txn *txn, fydb_index *index);
/* The commit conflicts unless the key's version is then the expected one. */
FYDB_API fydb_status fydb_txn_require(fydb_txn *txn, fydb_index *index, fydb_slice key,
                                      fydb_time expected);

/* Savepoints nest. Rolling back undoes the writes since the savepoint and keeps it; both calls
 * forget the savepoints made after it. */
typedef size_t fydb_savepoint;
FYDB_API fydb_status fydb_txn_savepoint(fydb_txn *txn, fydb_savepoint *savepoint);
FYDB_API fydb_status fydb_txn_rollback(fydb_txn *txn, fydb_savepoint savepoint);
FYDB_API fydb_status fydb_txn_release(fydb_txn *txn, fydb_savepoint savepoint);

/* Either may be NULL. A transaction with an author or note commits even if it wrote nothing. */
FYDB_API fydb_status fydb_txn_set_note(fydb_txn *txn, const char *author, const char *note);
/* Back-dates the commit. The time must be later than the last commit, and not in the future. */
FYDB_API fydb_status fydb_txn_set_time(fydb_txn *txn, fydb_time time);

/* Always ends txn. If it wrote nothing, committed is the time that it read. */
FYDB_API fydb_status fydb_txn_commit(fydb_txn *txn, fydb_durability durability,
                                     fydb_time *committed);
FYDB_API void fydb_txn_abort(fydb_txn *txn);

/* ---- Views ---- */

/* Cheap: one per read is fine. A time after the last commit reads that commit; a time in the
 * future is FYDB_INVALID. The view gives the same answers until it is closed. */
FYDB_API fydb_status fydb_view_open(fydb *db, fydb_time at, fydb_view **view);
/* The time asked for, or the last commit's if that is earlier. */
FYDB_API fydb_time fydb_view_time(const fydb_view *view);
FYDB_API fydb_status fydb_get(fydb_view *view, fydb_index *index, fydb_slice key,
                              fydb_slice *value);
FYDB_API fydb_status fydb_get_version(fydb_view *view, fydb_index *index, fydb_slice key,
                                      fydb_version *version);
FYDB_API void fydb_view_close(fydb_view *view);

/* ---- Cursors ----
 * A cursor stands between keys, at first before them all: next gives the key after it, previous
 * the key before it. Cursors and the iterators below keep their view alive. */

FYDB_API fydb_status fydb_cursor_open(fydb_view *view, fydb_index *index, fydb_cursor **cursor);
/* Confines the cursor to range, and moves it to the range's start. */
FYDB_API fydb_status fydb_cursor_bound(fydb_cursor *cursor, fydb_range range);
/* Next gives the first key >= key, and previous the last key < key. */
FYDB_API fydb_status fydb_cursor_seek(fydb_cursor *cursor, fydb_slice key);
FYDB_API fydb_status fydb_cursor_seek_end(fydb_cursor *cursor);
FYDB_API fydb_status fydb_cursor_next(fydb_cursor *cursor, fydb_slice *key, fydb_slice *value);
FYDB_API fydb_status fydb_cursor_previous(fydb_cursor *cursor, fydb_slice *key, fydb_slice *value);
/* Describes the entry that next or previous gave last, and leaves its slices valid. */
FYDB_API void fydb_cursor_version(const fydb_cursor *cursor, fydb_version *version);
FYDB_API void fydb_cursor_close(fydb_cursor *cursor);

/* ---- The past ---- */

/* A key's versions, newest first: from the view's time back to the version in force at the oldest
 * readable time. Emptying or dropping the index shows as a delete. */
FYDB_API fydb_status fydb_history_open(fydb_view *view, fydb_index *index, fydb_slice key,
                                       fydb_history **history);
FYDB_API fydb_status fydb_history_next(fydb_history *history, fydb_version *version);
FYDB_API void fydb_history_close(fydb_history *history);

typedef struct {
    fydb_index *index;
    bool cleared; /* the index was emptied or dropped at version.time; there is no key */
    fydb_slice key;
    fydb_version version;
} fydb_change;

typedef enum {
    FYDB_BY_TIME, /* oldest commit first; within one, clearings and then by index and key */
    FYDB_BY_KEY,  /* clearings, and then by index and key, each key's newest version first */
} fydb_order;

/* The changes from the time from up to the view's, both included, at a cost that follows their
 * number. A NULL index means all. FYDB_EARLIEST means the oldest readable time; any other released
 * time is FYDB_RELEASED. */
FYDB_API fydb_status fydb_changes_open(fydb_view *view, fydb_index *index, fydb_time from,
                                       fydb_order order, fydb_changes **changes);
FYDB_API fydb_status fydb_changes_next(fydb_changes *changes, fydb_change *change);
FYDB_API void fydb_changes_close(fydb_changes *changes);

typedef struct {
    fydb_time time;
    fydb_slice author, note;
    uint64_t erased_keys;
} fydb_note;

/* FYDB_NOT_FOUND if no commit at exactly that time has an author or note, or erased keys. */
FYDB_API fydb_status fydb_get_note(fydb_view *view, fydb_time time, fydb_note *note);
/* The commits that have an author or note, or erased keys, newest first. */
FYDB_API fydb_status fydb_log_open(fydb_view *view, fydb_log **log);
FYDB_API fydb_status fydb_log_next(fydb_log *log, fydb_note *note);
FYDB_API void fydb_log_close(fydb_log *log);

/* ---- Tags, retention and sequences. These are synced, and take no commit time. ---- */

/* Names the state at a readable time, and keeps it readable whatever retention says. Stores at, or
 * the last commit's time if that is earlier. A name that is taken is FYDB_INVALID. */
FYDB_API fydb_status fydb_tag_create(fydb *db, const char *name, fydb_time at, fydb_time *tagged);
FYDB_API fydb_status fydb_tag_get(fydb *db, const char *name, fydb_time *time);
FYDB_API fydb_status fydb_tag_delete(fydb *db, const char *name);
/* Visits the tags by name. Stops at and returns any status but FYDB_OK from visit. */
FYDB_API fydb_status fydb_tag_list(
    fydb *db, fydb_status (*visit)(void *context, const char *name, fydb_time time), void *context);

#define FYDB_FOREVER INT64_MAX
/* From now on, history is kept for at least this age: zero, an age, or FYDB_FOREVER (the default).
 * Releases what is older at once; that cannot be undone. */
FYDB_API fydb_status fydb_retain(fydb *db, int64_t age_ns);
/* Releases the times before this one, once. The last commit always stays readable. */
FYDB_API fydb_status fydb_release(fydb *db, fydb_time before);

/* Reserves count numbers, first to first + count - 1, that the named sequence never gives again.
 * A sequence starts at 1. A count of 0 only tells the next number. */
FYDB_API fydb_status fydb_sequence_reserve(fydb *db, const char *name, uint64_t count,
                                           uint64_t *first);

/* ---- Erasure: the one thing that changes the past ---- */

/* Once committed, no new view finds any version of the key, at any time. The commit is always
 * synced, and must fit in transaction_bytes. The key cannot be written again in this transaction.
 * The files are rewritten in the background, resuming after a crash. */
FYDB_API fydb_status fydb_txn_erase(fydb_txn *txn, fydb_index *index, fydb_slice key);

typedef struct {
    uint64_t open_views;      /* opened before the files were rewritten */
    bool read_only_processes; /* some handle has the directory open with FYDB_READ_ONLY */
} fydb_holders;

/* Returns once no file of the directory holds an erased key. holders, which may be NULL, tells who
 * may still have copies mapped. */
FYDB_API fydb_status fydb_erase_finish(fydb *db, fydb_holders *holders);
/* Erases one key in a commit of its own, and finishes. */
FYDB_API fydb_status fydb_erase(fydb_index *index, fydb_slice key, fydb_holders *holders);

#ifdef __cplusplus
}
#endif
#endif
