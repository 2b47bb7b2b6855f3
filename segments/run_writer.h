/* segments/run_writer.h: turns versions in order into the files of a run. */
#pragma once
#include "segments/builder.h"
#include "segments/run.h"

/* A file ends a little early, so that it can end between keys. */
#define FY_CUT_SIXTEENTHS 15

/* Zeroed, with the builder's settings and the next two set, is ready. */
typedef struct {
    fy_builder builder;
    fydb_time swept;
    uint64_t tag_generation;

    fy_segment_list files;
    FY_ARRAY(uint64_t) written; /* the ids of those that were not adopted */
} fy_run_writer;

/* release is the horizon that lets the version go: FYDB_LATEST for one that is current, or dead. */
FY_MUST_USE fydb_status fy_run_writer_add(fy_run_writer *writer, const fy_entry *entry,
                                          bool same_key, bool dead, fydb_time release);
/* Takes an existing file as the next one. */
FY_MUST_USE fydb_status fy_run_writer_adopt(fy_run_writer *writer, fy_segment *segment);
/* Finishes the open file, if there is one. */
FY_MUST_USE fydb_status fy_run_writer_cut(fy_run_writer *writer);
/* Unless keep, removes the files that it wrote. */
void fy_run_writer_close(fy_run_writer *writer, bool keep);
