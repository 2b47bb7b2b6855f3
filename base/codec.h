/* base/codec.h: fixed-width integers and varints. Little-endian unless the name says otherwise. */
#pragma once
#include "base/common.h"

#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "FyDB runs on little-endian machines");

#define FY_VARINT_MAX_BYTES ((size_t)10)

FY_INLINE uint16_t fy_load16(const void *from)
{
    uint16_t value;
    memcpy(&value, from, sizeof value);
    return value;
}

FY_INLINE uint32_t fy_load32(const void *from)
{
    uint32_t value;
    memcpy(&value, from, sizeof value);
    return value;
}

FY_INLINE uint64_t fy_load64(const void *from)
{
    uint64_t value;
    memcpy(&value, from, sizeof value);
    return value;
}

FY_INLINE uint64_t fy_load64_big(const void *from)
{
    return __builtin_bswap64(fy_load64(from));
}

/* Each writer returns the position after what it wrote. */

FY_INLINE uint8_t *fy_store_bytes(uint8_t *to, const void *from, size_t size)
{
    if (size > 0)
        memcpy(to, from, size);
    return to + size;
}

FY_INLINE uint8_t *fy_store16(uint8_t *to, uint16_t value)
{
    return fy_store_bytes(to, &value, sizeof value);
}

FY_INLINE uint8_t *fy_store32(uint8_t *to, uint32_t value)
{
    return fy_store_bytes(to, &value, sizeof value);
}

FY_INLINE uint8_t *fy_store64(uint8_t *to, uint64_t value)
{
    return fy_store_bytes(to, &value, sizeof value);
}

FY_INLINE uint8_t *fy_store64_big(uint8_t *to, uint64_t value)
{
    return fy_store64(to, __builtin_bswap64(value));
}

FY_INLINE uint8_t *fy_store_varint(uint8_t *to, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *to++ = (uint8_t)(value | 0x80);
    *to++ = (uint8_t)value;
    return to;
}

/* A varint length, then the bytes. */
FY_INLINE uint8_t *fy_store_sized(uint8_t *to, fydb_slice bytes)
{
    return fy_store_bytes(fy_store_varint(to, bytes.size), bytes.data, bytes.size);
}

/* Reads untrusted bytes. Past the end it gives zeros and empty slices and sets failed, so a decoder
 * checks once, after its reads. */
typedef struct {
    const uint8_t *at, *end;
    bool failed;
} fy_reader;

FY_INLINE fy_reader fy_reader_of(fydb_slice bytes)
{
    const uint8_t *start = bytes.size > 0 ? bytes.data : (const uint8_t *)"";
    return (fy_reader){start, start + bytes.size, false};
}

FY_INLINE size_t fy_reader_left(const fy_reader *reader)
{
    return (size_t)(reader->end - reader->at);
}

FY_INLINE void fy_reader_fail(fy_reader *reader)
{
    reader->at = reader->end;
    reader->failed = true;
}

FY_INLINE fydb_slice fy_read_bytes(fy_reader *reader, uint64_t size)
{
    if (FY_UNLIKELY(size > fy_reader_left(reader))) {
        fy_reader_fail(reader);
        size = 0;
    }
    fydb_slice bytes = {reader->at, size};
    reader->at += size;
    return bytes;
}

FY_INLINE uint8_t fy_read8(fy_reader *reader)
{
    fydb_slice bytes = fy_read_bytes(reader, 1);
    return bytes.size > 0 ? *(const uint8_t *)bytes.data : 0;
}

FY_INLINE uint32_t fy_read32(fy_reader *reader)
{
    fydb_slice bytes = fy_read_bytes(reader, sizeof(uint32_t));
    return bytes.size > 0 ? fy_load32(bytes.data) : 0;
}

FY_INLINE uint64_t fy_read64(fy_reader *reader)
{
    fydb_slice bytes = fy_read_bytes(reader, sizeof(uint64_t));
    return bytes.size > 0 ? fy_load64(bytes.data) : 0;
}

FY_INLINE uint64_t fy_read_varint(fy_reader *reader)
{
    if (FY_LIKELY(reader->at < reader->end && *reader->at < 0x80))
        return *reader->at++;
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && reader->at < reader->end; shift += 7) {
        uint8_t byte = *reader->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    fy_reader_fail(reader);
    return 0;
}

FY_INLINE fydb_slice fy_read_sized(fy_reader *reader)
{
    return fy_read_bytes(reader, fy_read_varint(reader));
}
