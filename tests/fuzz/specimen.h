/* tests/fuzz/specimen.h: a small database for the targets to edit, so that they need no corpus, and
 * what must hold of it whatever they did. */
#pragma once
#include "tests/files/forge.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A fresh copy: a backup with two journals, and plain, packed and bulk segments. */
sim_disk *specimen_take(void);

/* Reads edits to the end of the input: a two-byte place within the range, a byte that says how many
 * bytes follow and whether they replace or are added to those there, and the bytes. */
void specimen_edit(fy_reader *input, uint8_t *bytes, size_t size);

/* Reads, verifies, salvages and merges the database, and destroys the disk. Aborts unless reading
 * works whenever verifying does, and what is salvaged verifies. */
void specimen_examine(sim_disk *disk);
