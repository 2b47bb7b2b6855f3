/* engine/backup_mark.h: the file by which a backup is known, and which shows whether it has had
 * commits of its own. The engine ignores it. Specified in docs/formats.md.
 */
#pragma once
#include "base/file.h"

#define FY_BACKUP_MARK_NAME "backup"

typedef struct {
    /* Differs between a database and a backup of it that has gone its own way. */
    uint64_t lineage;
    uint64_t sequence;
    uint64_t digest; /* of the last commit's time and the administrative state; 0 for no database */
} fy_backup_point;

/* The directory is at one of the two points. They are the same once a backup is complete. */
typedef struct {
    uint64_t database;
    fy_backup_point before, after;
} fy_backup_mark;

/* FYDB_NOT_FOUND if the file is absent. */
FY_MUST_USE fydb_status fy_backup_mark_read(const fy_dir *dir, fy_backup_mark *mark);
/* Syncs the directory before and after. */
FY_MUST_USE fydb_status fy_backup_mark_write(const fy_dir *dir, const fy_backup_mark *mark);
