/* engine/admin.h: what a database holds besides versions: indices, tags, sequences and retention.
 * It changes only by ops, so the journal and the manifest need no other format for it.
 *
 * Threading: ops are prepared and applied under the writer's lock. Any thread may make the other
 *            calls; mutex is the innermost lock.
 */
#pragma once
#include "engine/ops.h"
#include "segments/rewrite.h"

typedef struct {
    char name[FYDB_MAX_NAME_BYTES + 1];
    int64_t number;
} fy_named;

/* Sorted by name. */
typedef FY_ARRAY(fy_named *) fy_names;
typedef FY_ARRAY(fydb_index *) fy_index_list;

typedef struct {
    fydb *db;
    pthread_mutex_t mutex;
    fy_index_list indices; /* index n is at n - 1 */
    fy_names index_ids, tags, sequences;
    uint64_t tag_generation;
    _Atomic fydb_time horizon;
    _Atomic int64_t retention_ns;
    _Atomic uint32_t creations;
    fy_named *spare_name;
    fydb_index *spare_index;
} fy_admin;

void fy_admin_init(fy_admin *admin, fydb *db);
void fy_admin_free(fy_admin *admin);

/* Finds the memory that applying the ops needs; of those that add a name there is at most one.
 * Passes versions by. FYDB_CORRUPT, without a message, if one is malformed. */
FY_MUST_USE fydb_status fy_admin_prepare(fy_admin *admin, fydb_slice ops);
void fy_admin_apply(fy_admin *admin, fydb_slice ops, fydb_time commit_time);
/* Prepares and applies any number of ops, one by one. */
FY_MUST_USE fydb_status fy_admin_load(fy_admin *admin, fydb_slice ops, fydb_time commit_time);
/* Appends ops that rebuild the whole state, and describes its retention. */
FY_MUST_USE fydb_status fy_admin_save(fy_admin *admin, fy_buffer *ops, fy_retention *retention);

bool fy_admin_find(fy_admin *admin, const fy_names *names, const char *name, int64_t *number);
/* Copies the entry that follows the one in named, which starts zeroed. False at the end. */
bool fy_admin_next(fy_admin *admin, const fy_names *names, fy_named *named);
bool fy_admin_is_tagged(fy_admin *admin, fydb_time time);
/* NULL if there is no such index. */
fydb_index *fy_admin_index(fy_admin *admin, uint32_t id);
/* The indices that were ever emptied or dropped, by id. The caller frees the items. */
FY_MUST_USE fydb_status fy_admin_list_cleared(fy_admin *admin, fy_index_list *cleared);
