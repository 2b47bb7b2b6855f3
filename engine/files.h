/* engine/files.h: the calls of fydb_files.h on any environments. */
#pragma once
#include "base/env.h"

#include <fydb_files.h>

typedef struct {
    const fy_env *env;
    const char *path;
} fy_location;

FY_MUST_USE fydb_status fy_verify(fy_location dir,
                                  void (*report)(void *context, const fydb_damage *damage),
                                  void *context, fydb_verify_totals *totals);
FY_MUST_USE fydb_status fy_backup(fy_location dir, fy_location destination,
                                  fydb_backup_totals *totals);
FY_MUST_USE fydb_status fy_salvage(fy_location dir, fy_location destination,
                                   void (*report)(void *context, const fydb_loss *loss),
                                   void *context, fydb_salvage_totals *totals);
