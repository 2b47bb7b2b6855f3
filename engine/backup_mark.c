#include "engine/backup_mark.h"

#include "base/hash.h"

#define MAGIC UINT64_C(0x6b63616242447946) /* "FyDBback" */
#define FORMAT_VERSION 1
#define WORD sizeof(uint64_t)
#define MARK_BYTES (3 * WORD + sizeof(fy_backup_mark))

static fydb_status decode(const fy_dir *dir, const fy_buffer *bytes, fy_backup_mark *mark)
{
    if (bytes->size < 3 * WORD || fy_load64(bytes->data) != MAGIC ||
        fy_load64(bytes->data + bytes->size - WORD) !=
            fy_checksum((fydb_slice){bytes->data, bytes->size - WORD}, 0))
        return FY_FAIL_DAMAGED(dir, FY_BACKUP_MARK_NAME, 0, "it fails its checksum");
    uint64_t version = fy_load64(bytes->data + WORD);
    if (version != FORMAT_VERSION)
        return FY_FAIL_VERSION(dir, FY_BACKUP_MARK_NAME, version, FORMAT_VERSION);
    if (bytes->size != MARK_BYTES)
        return FY_FAIL_DAMAGED(dir, FY_BACKUP_MARK_NAME, 0, "it is malformed");
    memcpy(mark, bytes->data + 2 * WORD, sizeof *mark);
    return FYDB_OK;
}

fydb_status fy_backup_mark_read(const fy_dir *dir, fy_backup_mark *mark)
{
    fy_file file;
    fy_buffer bytes = {0};
    *mark = (fy_backup_mark){0};
    fydb_status status = fy_file_open(dir, FY_BACKUP_MARK_NAME, FY_OPEN_READ, &file);
    if (status == FYDB_OK)
        status = fy_file_read(&file, 0, FY_MIB, &bytes);
    if (status == FYDB_OK)
        status = decode(dir, &bytes, mark);
    fy_buffer_free(&bytes);
    fy_file_close(&file);
    return status;
}

fydb_status fy_backup_mark_write(const fy_dir *dir, const fy_backup_mark *mark)
{
    uint8_t bytes[MARK_BYTES];
    uint8_t *to = fy_store64(fy_store64(bytes, MAGIC), FORMAT_VERSION);
    to = fy_store_bytes(to, mark, sizeof *mark);
    fy_store64(to, fy_checksum((fydb_slice){bytes, MARK_BYTES - WORD}, 0));
    /* The manifest that the mark speaks of must not be lost after it. */
    fydb_status status = fy_dir_sync(dir);
    if (status == FYDB_OK)
        status = fy_dir_replace(dir, FY_BACKUP_MARK_NAME, (fydb_slice){bytes, sizeof bytes});
    return status == FYDB_OK ? fy_dir_sync(dir) : status;
}
