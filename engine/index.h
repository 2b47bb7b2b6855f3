/* engine/index.h: a named index: its part of the one key space, and the events of its life.
 *
 * Threading: events are added under the writer's lock; any thread reads them without one.
 */
#pragma once
#include "base/buffer.h"
#include "base/entry.h"
#include "base/threads.h"

#define FY_PREFIX_MAX_BYTES 5
#define FY_LONG_PREFIX 0xf0
/* Index 0 has one key, whose versions are the commits' notes. */
#define FY_NOTES_KEY ((fydb_slice){"\0", 1})
#define FY_USER_KEYS_START ((fydb_slice){"\1", 1})

typedef struct {
    uint8_t bytes[FY_PREFIX_MAX_BYTES];
    uint8_t size;
} fy_prefix;

typedef enum { FY_CLEARED, FY_DROPPED, FY_CREATED } fy_event_kind;

typedef struct {
    fydb_time time; /* a creation has the first time that a commit could still take */
    fy_event_kind kind;
    uint32_t creation; /* counts the creations that this handle has seen */
} fy_event;

typedef struct fy_events {
    struct fy_events *outgrown; /* kept for readers that may still be in it */
    size_t capacity;
    atomic_size_t count;
    fy_event items[];
} fy_events;

struct fydb_index {
    fydb *db;
    fy_prefix prefix, end;
    bool dropped; /* the writer's */
    uint32_t id;
    _Atomic fydb_time last_clearing;
    _Atomic(fy_events *) events;
    char name[FYDB_MAX_NAME_BYTES + 1];
};

/* Prefixes sort as their ids do. */
FY_INLINE fy_prefix fy_prefix_of(uint32_t id)
{
    if (id < FY_LONG_PREFIX)
        return (fy_prefix){{(uint8_t)id}, 1};
    fy_prefix prefix = {{FY_LONG_PREFIX}, FY_PREFIX_MAX_BYTES};
    fy_store32(prefix.bytes + 1, __builtin_bswap32(id));
    return prefix;
}

FY_INLINE fydb_slice fy_prefix_slice(const fy_prefix *prefix)
{
    return (fydb_slice){prefix->bytes, prefix->size};
}

/* UINT32_MAX if the key has no well-formed prefix. */
FY_INLINE uint32_t fy_key_index_id(fydb_slice key)
{
    const uint8_t *bytes = key.data;
    if (key.size > 0 && bytes[0] < FY_LONG_PREFIX)
        return bytes[0];
    if (key.size < FY_PREFIX_MAX_BYTES || bytes[0] != FY_LONG_PREFIX)
        return UINT32_MAX;
    return __builtin_bswap32(fy_load32(bytes + 1));
}

FY_INLINE uint8_t *fy_store_key(uint8_t *to, const fydb_index *index, fydb_slice key)
{
    *to = index->prefix.bytes[0];
    if (FY_UNLIKELY(index->prefix.size > 1))
        memcpy(to, index->prefix.bytes, FY_PREFIX_MAX_BYTES);
    return fy_store_bytes(to + index->prefix.size, key.data, key.size);
}

/* Sets buffer to the stored form of a key, which does not point into it. */
FY_MUST_USE FY_INLINE fydb_status fy_key_set(fy_buffer *buffer, const fydb_index *index,
                                             fydb_slice key)
{
    buffer->size = 0;
    if (fy_buffer_reserve(buffer, FY_PREFIX_MAX_BYTES + key.size) != FYDB_OK)
        return FYDB_NO_MEMORY;
    fy_buffer_end_at(buffer, fy_store_key(buffer->data, index, key));
    return FYDB_OK;
}

/* The least key above the buffer's, using the spare byte that a buffer always has. */
FY_INLINE fydb_slice fy_key_successor(const fy_buffer *key)
{
    key->data[key->size] = 0;
    return (fydb_slice){key->data, key->size + 1};
}

FY_MUST_USE FY_INLINE fydb_status fy_check_key(const fydb *db, const fydb_index *index,
                                               fydb_slice key)
{
    if (FY_UNLIKELY(index == NULL || index->db != db))
        return FY_FAIL(FYDB_INVALID, "the index is not one of this database");
    if (FY_UNLIKELY(key.size > FYDB_MAX_KEY_BYTES))
        return FY_FAIL(FYDB_TOO_LARGE, "a key of %zu bytes for index '%s' is over the limit of %zu",
                       key.size, index->name, FYDB_MAX_KEY_BYTES);
    return FYDB_OK;
}

/* So many of the handle's creations count even if they came after the commit at at. */
bool fy_index_exists(const fydb_index *index, fydb_time at, uint32_t creations);
/* The last time up to at at which it was emptied or dropped, or FYDB_EARLIEST. */
fydb_time fy_index_cleared_by(const fydb_index *index, fydb_time at);
/* The first time after time at which it was emptied or dropped, or FYDB_LATEST. */
fydb_time fy_index_cleared_after(const fydb_index *index, fydb_time time);

/* At at, the index's versions older than this are gone. */
FY_INLINE fydb_time fy_index_floor(const fydb_index *index, fydb_time at)
{
    fydb_time last = FY_LOAD(&index->last_clearing);
    return FY_LIKELY(last <= at) ? last : fy_index_cleared_by(index, at);
}

/* Makes room for two more events. */
FY_MUST_USE fydb_status fy_index_reserve_events(fydb_index *index);
void fy_index_add_event(fydb_index *index, fy_event event);
/* Accepts NULL. */
void fy_index_free(fydb_index *index);
