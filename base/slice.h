/* base/slice.h: borrowed bytes, ordered as unsigned bytes with a prefix first. */
#pragma once
#include "base/codec.h"

FY_INLINE fydb_slice fy_slice_of_string(const char *text)
{
    return (fydb_slice){text, text != NULL ? strlen(text) : 0};
}

FY_INLINE const uint8_t *fy_slice_bytes(fydb_slice slice)
{
    return slice.data;
}

FY_INLINE fydb_slice fy_slice_after(fydb_slice slice, size_t skipped)
{
    return (fydb_slice){fy_slice_bytes(slice) + skipped, slice.size - skipped};
}

/* The eight bytes at offset as a big-endian number, zero-padded. Of two keys that agree before
 * offset, the one with the smaller head is smaller; equal heads decide nothing. */
FY_INLINE uint64_t fy_slice_head(fydb_slice slice, size_t offset)
{
    const uint8_t *bytes = slice.data;
    if (FY_LIKELY(offset + 8 <= slice.size))
        return fy_load64_big(bytes + offset);
    if (offset >= slice.size)
        return 0;
    if (slice.size >= 8)
        return fy_load64_big(bytes + slice.size - 8) << (8 * (offset + 8 - slice.size));
    uint64_t head = 0;
    for (size_t i = offset; i < slice.size; i++)
        head |= (uint64_t)bytes[i] << (56 - 8 * (i - offset));
    return head;
}

FY_INLINE size_t fy_slice_common_prefix(fydb_slice a, fydb_slice b)
{
    const uint8_t *left = a.data;
    const uint8_t *right = b.data;
    size_t limit = FY_MIN(a.size, b.size);
    size_t at = 0;
    for (; at + 8 <= limit; at += 8) {
        uint64_t difference = fy_load64(left + at) ^ fy_load64(right + at);
        if (difference != 0)
            return at + (size_t)__builtin_ctzll(difference) / 8;
    }
    if (limit >= 8) {
        uint64_t difference = fy_load64(left + limit - 8) ^ fy_load64(right + limit - 8);
        return difference != 0 ? limit - 8 + (size_t)__builtin_ctzll(difference) / 8 : limit;
    }
    while (at < limit && left[at] == right[at])
        at++;
    return at;
}

/* Inline, because most keys differ within a word or two and a call would cost more than that. */
FY_INLINE int fy_slice_compare(fydb_slice a, fydb_slice b)
{
    size_t shared = fy_slice_common_prefix(a, b);
    if (shared < a.size && shared < b.size)
        return (int)fy_slice_bytes(a)[shared] - (int)fy_slice_bytes(b)[shared];
    return (a.size > b.size) - (a.size < b.size);
}

FY_INLINE bool fy_slice_equal(fydb_slice a, fydb_slice b)
{
    if (a.size != b.size)
        return false;
    return a.size <= 32 ? fy_slice_common_prefix(a, b) == a.size
                        : memcmp(a.data, b.data, a.size) == 0;
}

FY_INLINE bool fy_slice_starts_with(fydb_slice slice, fydb_slice prefix)
{
    return slice.size >= prefix.size &&
           fy_slice_equal((fydb_slice){slice.data, prefix.size}, prefix);
}
