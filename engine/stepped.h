/* engine/stepped.h: a database on any environment, with its background work under the caller's
 * control, so that a simulation is repeatable from its seed.
 */
#pragma once
#include "base/env.h"

typedef enum {
    FY_THREADED, /* as fydb_open */
    FY_STEPPED,  /* no threads: a call that must wait for background work does that work itself */
} fy_background_mode;

FY_MUST_USE fydb_status fy_db_open(const fy_env *env, const char *dir, const fydb_options *options,
                                   fy_background_mode mode, fydb **db);

typedef enum {
    FY_WORK_OVERFLOW,   /* builds segments from the oldest sealed journal */
    FY_WORK_MERGE,      /* carries a merge forward by one file, starting one if any is due */
    FY_WORK_IDLE_MERGE, /* the same in a second merge, which also takes what is due only when idle
                         */
    FY_WORK_SEAL,       /* seals the live journal, and applies the retention age */
} fy_work;

/* For a stepped database. FYDB_END if there was no such work. */
FY_MUST_USE fydb_status fy_db_step(fydb *db, fy_work work);
