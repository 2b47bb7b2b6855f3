/* fydb_files.h: checking, copying and rescuing a database's directory.
 *
 * Each call reads a snapshot of its own, changes nothing in dir, and may run beside a writer in
 * this process or another.
 *
 * Ownership: what a callback is given is borrowed until it returns. Callbacks and totals may be
 *            NULL.
 * Threading: any thread. Callbacks run in the caller's.
 * Failure:   as in fydb.h. A file of an unknown format version is FYDB_UNSUPPORTED, never damage.
 */
#ifndef FYDB_FILES_H
#define FYDB_FILES_H

#include <fydb.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Verifying ---- */

typedef struct {
    const char *file;    /* its name within the directory */
    const char *message; /* one line with the path, the offset where there is one, and the fault */
} fydb_damage;

typedef struct {
    fydb_time last_commit;
    uint64_t files, bytes, versions; /* that were read */
    uint64_t damaged_files;
    uint64_t reserved[4];
} fydb_verify_totals;

/* Checks every checksum and structural invariant, and reports each fault of each file. Returns
 * FYDB_CORRUPT if there was any; totals is set then too. */
FYDB_API fydb_status fydb_verify(const char *dir,
                                 void (*report)(void *context, const fydb_damage *damage),
                                 void *context, fydb_verify_totals *totals);

/* ---- Backing up ---- */

typedef struct {
    fydb_time last_commit;
    uint64_t copied_files, copied_bytes;
    uint64_t kept_files, kept_bytes; /* that an earlier backup had copied */
    uint64_t removed_files;
    uint64_t reserved[4];
} fydb_backup_totals;

/* Makes destination a database with every commit that dir had written when the call began. It is
 * absent, empty, or an earlier backup, which then gets only the files that it lacks. After a crash
 * or a failure it is the earlier backup or the new one.
 *
 * FYDB_INVALID if destination holds anything else, or commits that dir does not have. FYDB_BUSY if
 * it is open for writing. FYDB_CORRUPT if something that had to be copied is damaged. */
FYDB_API fydb_status fydb_backup(const char *dir, const char *destination,
                                 fydb_backup_totals *totals);

/* ---- Salvaging ---- */

typedef enum {
    FYDB_LOST_VERSIONS, /* some versions of a range of keys in one index */
    FYDB_LOST_NOTES,    /* some authors and notes of commits */
    FYDB_LOST_RECORDS,  /* whole journal records: commits, or changes of indices, tags and so on */
    FYDB_LOST_NAME,     /* an index's name; its keys are kept under the one given here */
} fydb_loss_kind;

typedef struct {
    fydb_loss_kind kind;
    const char *file;
    const char *message; /* one line that tells all of this but the keys */
    /* What was lost was committed within these times, both included. Reads of earlier times are
     * not affected; later ones may miss a key, or find an older version of it. */
    fydb_time from, to;
    const char *index;              /* versions and names */
    fydb_slice first_key, last_key; /* versions; both included, and unbounded if data is NULL */
    uint64_t records;               /* how many records */
} fydb_loss;

typedef struct {
    fydb_time last_commit;
    uint64_t versions; /* that were readable */
    uint64_t losses;   /* zero if the new database lacks nothing */
    uint64_t reserved[4];
} fydb_salvage_totals;

/* Copies what is readable into a new database at destination, which is absent or empty, with its
 * history, times, notes, tags and indices. Returns FYDB_OK once that database is complete, whatever
 * was lost, and FYDB_CORRUPT if not even the manifest can be recovered. */
FYDB_API fydb_status fydb_salvage(const char *dir, const char *destination,
                                  void (*report)(void *context, const fydb_loss *loss),
                                  void *context, fydb_salvage_totals *totals);

#ifdef __cplusplus
}
#endif
#endif
