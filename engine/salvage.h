/* engine/salvage.h: one salvage, shared by the files that carry it out. */
#pragma once
#include "engine/files.h"
#include "engine/snapshot.h"
#include "journal/copy.h"

typedef struct {
    fy_snapshot *source;
    void (*report)(void *context, const fydb_loss *loss);
    void *context;
    fydb_salvage_totals totals;

    fy_dir dir;
    fy_build_site site;
    _Atomic uint64_t bytes_written;
    fy_ledger ledger;          /* of the new database */
    fy_checkpoint *checkpoint; /* where its journals start */
    fy_rewrite rewrite;
    fy_journal_copy journals;
    uint64_t sequence;
    bool has_erasures;
} fy_salvage_job;

/* Reports the loss, whose message says only what caused it so far. */
void fy_salvage_report(fy_salvage_job *job, fydb_loss loss);

/* Leaves the new files in the job's rewrite. */
FY_MUST_USE fydb_status fy_salvage_segments(fy_salvage_job *job);
FY_MUST_USE fydb_status fy_salvage_journals(fy_salvage_job *job);
