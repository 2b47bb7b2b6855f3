/* engine/recover.h: the steps of opening a directory that snapshots of its files share. */
#pragma once
#include "btree/tree.h"
#include "engine/lockfile.h"
#include "journal/format.h"

#define FY_FIRST_JOURNAL 1
#define FY_READER_ATTEMPTS 200

/* Reads the manifest. FYDB_NOT_FOUND only if the directory holds no more than an unfinished
 * creation leaves. */
FY_MUST_USE fydb_status fy_recover_manifest(const fy_dir *dir, fy_buffer *bytes);

/* Whether the record is well formed and may follow the commit at last_time. Leaves what
 * administrative ops say to fy_admin_load. */
bool fy_record_is_sound(const fy_record *record, fydb_time last_time, fy_tree_load *load,
                        bool *has_admin_ops);

/* For a reader that began with this manifest, with or without a serving writer, and came to status.
 * Returns status, or FYDB_CONFLICT if it should start afresh. */
FY_MUST_USE fydb_status fy_recover_confirm(const fy_dir *dir, const fy_lockfile *lock,
                                           fydb_slice manifest, bool served, fydb_status status);
