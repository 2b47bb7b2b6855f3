/* base/buffer.h: owned, growable bytes. Zeroed means empty. */
#pragma once
#include "base/memory.h"
#include "base/slice.h"

typedef struct {
    uint8_t *data;
    size_t size, capacity;
} fy_buffer;

/* Makes room for extra more bytes; afterwards data is not NULL. */
FY_MUST_USE FY_INLINE fydb_status fy_buffer_reserve(fy_buffer *buffer, size_t extra)
{
    if (FY_LIKELY(buffer->size + extra < buffer->capacity))
        return FYDB_OK;
    return fy_array_grow(&buffer->data, &buffer->capacity, buffer->size + extra + 1, 1);
}

/* With fy_buffer_end_at, lets the codec's writers fill reserved room. */
FY_INLINE uint8_t *fy_buffer_end(const fy_buffer *buffer)
{
    return buffer->data + buffer->size;
}

FY_INLINE void fy_buffer_end_at(fy_buffer *buffer, const uint8_t *end)
{
    buffer->size = (size_t)(end - buffer->data);
}

/* bytes must not point into the buffer. */
FY_MUST_USE FY_INLINE fydb_status fy_buffer_append(fy_buffer *buffer, fydb_slice bytes)
{
    if (fy_buffer_reserve(buffer, bytes.size) != FYDB_OK)
        return FYDB_NO_MEMORY;
    fy_buffer_end_at(buffer, fy_store_bytes(fy_buffer_end(buffer), bytes.data, bytes.size));
    return FYDB_OK;
}

FY_MUST_USE FY_INLINE fydb_status fy_buffer_set(fy_buffer *buffer, fydb_slice bytes)
{
    buffer->size = 0;
    return fy_buffer_append(buffer, bytes);
}

FY_INLINE fydb_slice fy_buffer_slice(const fy_buffer *buffer)
{
    return (fydb_slice){buffer->data, buffer->size};
}

FY_INLINE void fy_buffer_swap(fy_buffer *a, fy_buffer *b)
{
    fy_buffer held = *a;
    *a = *b;
    *b = held;
}

FY_INLINE void fy_buffer_free(fy_buffer *buffer)
{
    fy_free(buffer->data);
    *buffer = (fy_buffer){0};
}
