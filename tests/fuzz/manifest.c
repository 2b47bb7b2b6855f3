/* Edits of the manifest, the lock file or a backup's mark, mostly with their checks made right. */
#include "engine/manifest.h"

#include "engine/backup_mark.h"
#include "engine/lockfile.h"
#include "tests/files/story.h"
#include "tests/fuzz/specimen.h"

static void edit_lock(sim_disk *disk, fy_reader *input, bool forges)
{
    sim_file *file = sim_media_find(&disk->media, FY_LOCK_NAME);
    memcpy(file->cache, sim_media_find(&disk->media, FY_MANIFEST_NAME)->cache + 16, 8);
    specimen_edit(input, file->cache, file->size);
    if (forges && file->size >= sizeof(fy_lock_words))
        fy_store64(file->cache + 32,
                   fy_lock_check(fy_load64(file->cache), fy_load64(file->cache + 24)));
}

static void edit_mark(sim_disk *disk, fy_reader *input, bool forges)
{
    sim_file *file = sim_media_find(&disk->media, FY_BACKUP_MARK_NAME);
    specimen_edit(input, file->cache, file->size);
    if (forges)
        forge_backup_mark(file);
    sim_disk *source = specimen_take();
    if (fy_backup(story_reader(source), story_writer(disk), NULL) == FYDB_OK)
        assert_ok(fy_verify(story_reader(disk), NULL, NULL, NULL));
    sim_disk_destroy(source);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fy_reader input = fy_reader_of((fydb_slice){data, size});
    uint8_t choice = fy_read8(&input);
    bool forges = choice / 8 % 8 != 7;
    sim_disk *disk = specimen_take();
    sim_file *file = sim_media_find(&disk->media, FY_MANIFEST_NAME);
    if (choice % 8 == 7) {
        edit_lock(disk, &input, forges);
    } else if (choice % 8 == 6) {
        edit_mark(disk, &input, forges);
    } else {
        if (choice % 8 == 5)
            sim_file_resize(&disk->media, file, fy_read8(&input) * 6);
        specimen_edit(&input, file->cache, forges ? file->size / 2 : file->size);
        if (forges)
            forge_manifest(file);
    }
    specimen_examine(disk);
    return 0;
}
