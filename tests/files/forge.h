/* tests/files/forge.h: makes the checksums of edited files right again, so that tests reach the
 * checks behind them. Each works in place, and takes any bytes. */
#pragma once
#include "segments/format.h"
#include "tests/sim/disk.h"

/* Where the footer's facts stand in a sound segment. */
size_t forge_footer_start(const sim_file *segment);
fy_segment_facts forge_facts(const sim_file *segment);

/* footer_start is that of the file before it was edited. */
void forge_segment(sim_file *segment, size_t footer_start);
/* Seals the first copy, and makes the second the same. */
void forge_manifest(sim_file *manifest);
void forge_backup_mark(sim_file *mark);
/* The header, and the frames as far as their lengths lead. */
void forge_journal(sim_file *journal);

/* The files whose names end in suffix, in order of name. NULL beyond the last. */
sim_file *forge_find(const sim_disk *disk, const char *suffix, size_t position);
