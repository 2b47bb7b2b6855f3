/* Edits of a journal's header, frames and records, with or without their checksums made right. */
#include "journal/format.h"
#include "tests/fuzz/specimen.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fy_reader input = fy_reader_of((fydb_slice){data, size});
    uint8_t choice = fy_read8(&input);
    sim_disk *disk = specimen_take();
    sim_file *file = forge_find(disk, FY_JOURNAL_SUFFIX, choice & 1);
    if (choice & 2)
        sim_file_resize(&disk->media, file, fy_read8(&input) * 2);
    specimen_edit(&input, file->cache, file->size);
    if (choice & 12)
        forge_journal(file);
    specimen_examine(disk);
    return 0;
}
