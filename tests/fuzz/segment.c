/* Edits of one section of one segment, with its checksums made right: the records, their offsets,
 * the key tree, the hash index or filter, the two parts of the time index, or the footer. */
#include "tests/fuzz/specimen.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fy_reader input = fy_reader_of((fydb_slice){data, size});
    sim_disk *disk = specimen_take();
    sim_file *file =
        forge_find(disk, FY_SEGMENT_SUFFIX,
                   fy_read8(&input) % sim_media_count(&disk->media, FY_SEGMENT_SUFFIX));
    fy_segment_facts facts = forge_facts(file);
    size_t footer = forge_footer_start(file);
    const size_t sections[][2] = {{0, facts.records_end},
                                  {facts.offsets_start, facts.offsets_start + 4 * facts.records},
                                  {facts.tree_start, facts.lookup_start},
                                  {facts.lookup_start, facts.times_start},
                                  {facts.times_start, facts.units_start},
                                  {facts.units_start, facts.checksums_start},
                                  {footer, file->size},
                                  {0, file->size}};
    const size_t *section = sections[fy_read8(&input) % FY_COUNT(sections)];
    specimen_edit(&input, file->cache + section[0], section[1] - section[0]);
    forge_segment(file, footer);
    specimen_examine(disk);
    return 0;
}
