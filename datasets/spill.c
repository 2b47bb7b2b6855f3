#include "datasets/spill.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define PENDING_BYTES FY_MIB

static const char *folder(void)
{
    const char *chosen = secure_getenv("TMPDIR");
    return chosen != NULL && *chosen != '\0' ? chosen : "/var/tmp";
}

static fydb_status fail(int errno_value)
{
    fy_error_set_errno(errno_value, "a temporary file in %s (TMPDIR chooses the folder)", folder());
    return errno_value == ENOENT ? FYDB_IO : fy_status_of_errno(errno_value);
}

static fydb_status write_out(fy_spill *spill, fydb_slice bytes)
{
    if (!spill->has_file) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/fydb-XXXXXX", folder());
        spill->file = mkostemp(path, O_CLOEXEC);
        if (spill->file < 0)
            return fail(errno);
        spill->has_file = true;
        unlink(path);
    }
    while (bytes.size > 0) {
        ssize_t done = write(spill->file, bytes.data, bytes.size);
        if (done < 0 && errno != EINTR)
            return fail(errno);
        bytes = fy_slice_after(bytes, (size_t)FY_MAX(done, 0));
    }
    return FYDB_OK;
}

fydb_status fy_spill_flush(fy_spill *spill)
{
    fydb_slice pending = fy_buffer_slice(&spill->pending);
    spill->pending.size = 0;
    return write_out(spill, pending);
}

fydb_status fy_spill_append(fy_spill *spill, fydb_slice bytes)
{
    spill->size += bytes.size;
    fydb_status status = FYDB_OK;
    if (spill->pending.size + bytes.size >= PENDING_BYTES)
        status = fy_spill_flush(spill);
    if (status != FYDB_OK)
        return status;
    return bytes.size >= PENDING_BYTES ? write_out(spill, bytes)
                                       : fy_buffer_append(&spill->pending, bytes);
}

fydb_status fy_spill_read(const fy_spill *spill, uint64_t offset, void *data, size_t size)
{
    for (size_t at = 0; at < size;) {
        ssize_t done = pread(spill->file, (uint8_t *)data + at, size - at, (off_t)(offset + at));
        if (done == 0 || (done < 0 && errno != EINTR))
            return fail(done == 0 ? EIO : errno);
        at += (size_t)FY_MAX(done, 0);
    }
    return FYDB_OK;
}

void fy_spill_close(fy_spill *spill)
{
    if (spill->has_file)
        close(spill->file);
    fy_buffer_free(&spill->pending);
    *spill = (fy_spill){0};
}
