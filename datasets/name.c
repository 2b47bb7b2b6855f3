#include "datasets/name.h"

#include "base/hash.h"

#include <utf8proc.h>

fydb_status fy_name_check(const char *what, const char *name, size_t limit)
{
    fydb_slice text = fy_slice_of_string(name);
    if (text.size == 0)
        return FY_FAIL(FYDB_INVALID, "%s needs a name", what);
    if (text.size > limit)
        return FY_FAIL(FYDB_TOO_LARGE, "the name of %s is longer than %zu bytes: \"%.*s...\"", what,
                       limit, FY_EXCERPT(text));
    if (fy_utf8_prefix(text) < text.size)
        return FY_FAIL(FYDB_INVALID, "the name of %s is not UTF-8", what);
    return FYDB_OK;
}

uint64_t fy_name_hash(fydb_slice name)
{
    utf8proc_int32_t points[FYDB_MAX_COLUMN_NAME_BYTES];
    utf8proc_ssize_t count = utf8proc_decompose(
        name.data, (utf8proc_ssize_t)name.size, points, FY_COUNT(points),
        (utf8proc_option_t)(UTF8PROC_DECOMPOSE | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE));
    if (count < 0 || (size_t)count > FY_COUNT(points))
        return fy_hash(name);
    return fy_hash((fydb_slice){points, (size_t)count * sizeof *points});
}

size_t fy_utf8_prefix(fydb_slice text)
{
    const uint8_t *bytes = text.data;
    size_t at = 0;
    while (at < text.size) {
        if (at + 16 <= text.size && ((fy_load64(bytes + at) | fy_load64(bytes + at + 8)) &
                                     UINT64_C(0x8080808080808080)) == 0) {
            at += 16;
        } else if (bytes[at] < 0x80) {
            at++;
        } else {
            utf8proc_int32_t point;
            utf8proc_ssize_t size =
                utf8proc_iterate(bytes + at, (utf8proc_ssize_t)(text.size - at), &point);
            if (size < 0)
                break;
            at += (size_t)size;
        }
    }
    return at;
}
