/* journal/copy.h: writes records into new journals, for a manifest that is yet to be written.
 *
 * They start a chain of their own, and their frames attest nothing. So until a manifest names them
 * they change nothing about a database in the same directory, whatever a crash leaves of them.
 */
#pragma once
#include "journal/format.h"

/* Zeroed means closed. */
typedef struct {
    const fy_dir *dir;
    uint64_t first_number;
    fy_journal_place place;
    fy_file file;
    fy_buffer pending;
    uint64_t bytes;
} fy_journal_copy;

/* No journal has this number or a later one. */
FY_MUST_USE fydb_status fy_journal_copy_open(fy_journal_copy *copy, const fy_dir *dir,
                                             uint64_t database, uint64_t number);
/* With in_new_file, the record starts the next journal. */
FY_MUST_USE fydb_status fy_journal_copy_add(fy_journal_copy *copy, const fy_record *record,
                                            bool in_new_file);
/* Syncs the files, but not the directory. */
FY_MUST_USE fydb_status fy_journal_copy_finish(fy_journal_copy *copy);
/* Unless keep, removes the files. */
void fy_journal_copy_close(fy_journal_copy *copy, bool keep);
