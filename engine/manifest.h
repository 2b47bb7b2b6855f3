/* engine/manifest.h: the file that says which other files make up the database. It is replaced
 * whole, and holds no keys. Specified in docs/formats.md.
 */
#pragma once
#include "engine/state.h"

#define FY_MANIFEST_NAME "manifest"

typedef struct {
    uint64_t database;
    uint64_t attested; /* the journal is known to be synced up to this record */
    uint64_t first_journal, sequence;
    fydb_time time;
    fydb_slice admin; /* ops */
    fydb_slice runs;  /* for fy_manifest_open_runs */
} fy_manifest;

/* FYDB_NOT_FOUND if the file is absent. */
FY_MUST_USE fydb_status fy_manifest_read(const fy_dir *dir, fy_buffer *bytes);
/* The manifest borrows from bytes. The file holds two copies, and both must be whole. */
FY_MUST_USE fydb_status fy_manifest_decode(const fy_dir *dir, fydb_slice bytes,
                                           fy_manifest *manifest);
/* The same from whichever copy is whole. */
FY_MUST_USE fydb_status fy_manifest_decode_either(const fy_dir *dir, fydb_slice bytes,
                                                  fy_manifest *manifest);

/* Borrows from the manifest. */
typedef struct {
    bool of_history;
    fy_key_place start;
    size_t count;
    const uint8_t *labels;
} fy_listed_run;

FY_INLINE fy_segment_label fy_listed_label(const fy_listed_run *run, size_t file)
{
    fy_segment_label label;
    memcpy(&label, run->labels + file * sizeof label, sizeof label);
    return label;
}

/* The current runs, then the history runs. Stops at and returns any status but FYDB_OK. */
FY_MUST_USE fydb_status fy_manifest_visit_runs(const fy_dir *dir, const fy_manifest *manifest,
                                               fydb_status (*visit)(void *context,
                                                                    const fy_listed_run *run),
                                               void *context);
FY_MUST_USE fydb_status fy_manifest_open_file(const fy_dir *dir, uint64_t database,
                                              const fy_listed_run *run, size_t file,
                                              fy_segment **segment);
/* Opens every segment. Runs take their ids from the counter. The caller frees the layout. */
FY_MUST_USE fydb_status fy_manifest_open_runs(const fy_dir *dir, const fy_manifest *manifest,
                                              fy_cache *cache, _Atomic uint64_t *run_ids,
                                              fy_layout *layout);

/* Makes the directory's new files durable, and then a manifest of them. After FYDB_IO either
 * manifest may be the one that lasts; after any other failure it is the old one. */
FY_MUST_USE fydb_status fy_manifest_write(const fy_dir *dir, uint64_t database, uint64_t attested,
                                          const fy_checkpoint *checkpoint, const fy_layout *layout);
