#include "engine/index.h"

static size_t events_up_to(const fy_events *events, size_t count, fydb_time time)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = (low + count) / 2;
        if (events->items[middle].time <= time)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

bool fy_index_exists(const fydb_index *index, fydb_time at, uint32_t creations)
{
    const fy_events *events = FY_LOAD(&index->events);
    size_t count = FY_LOAD(&events->count);
    size_t next = events_up_to(events, count, at);
    if (next < count && events->items[next].kind == FY_CREATED &&
        events->items[next].creation <= creations)
        return true;
    return next > 0 && events->items[next - 1].kind != FY_DROPPED;
}

fydb_time fy_index_cleared_by(const fydb_index *index, fydb_time at)
{
    const fy_events *events = FY_LOAD(&index->events);
    for (size_t i = events_up_to(events, FY_LOAD(&events->count), at); i-- > 0;)
        if (events->items[i].kind != FY_CREATED)
            return events->items[i].time;
    return FYDB_EARLIEST;
}

fydb_time fy_index_cleared_after(const fydb_index *index, fydb_time time)
{
    if (FY_LOAD(&index->last_clearing) <= time)
        return FYDB_LATEST;
    const fy_events *events = FY_LOAD(&index->events);
    size_t count = FY_LOAD(&events->count);
    for (size_t i = events_up_to(events, count, time); i < count; i++)
        if (events->items[i].kind != FY_CREATED)
            return events->items[i].time;
    return FYDB_LATEST;
}

fydb_status fy_index_reserve_events(fydb_index *index)
{
    fy_events *events = FY_LOAD(&index->events);
    size_t count = events != NULL ? FY_LOAD(&events->count) : 0;
    if (events != NULL && count + 2 <= events->capacity)
        return FYDB_OK;
    size_t capacity = 2 * count + 4;
    fy_events *grown = fy_alloc(sizeof *grown + capacity * sizeof(fy_event));
    if (grown == NULL)
        return FYDB_NO_MEMORY;
    *grown = (fy_events){events, capacity, count};
    if (events != NULL)
        memcpy(grown->items, events->items, count * sizeof(fy_event));
    FY_STORE(&index->events, grown);
    return FYDB_OK;
}

void fy_index_add_event(fydb_index *index, fy_event event)
{
    fy_events *events = FY_LOAD(&index->events);
    size_t count = FY_LOAD(&events->count);
    FY_ASSERT(count < events->capacity);
    events->items[count] = event;
    FY_STORE(&events->count, count + 1);
    if (event.kind != FY_CREATED)
        FY_STORE(&index->last_clearing, event.time);
    if (event.kind != FY_CLEARED)
        index->dropped = event.kind == FY_DROPPED;
}

void fy_index_free(fydb_index *index)
{
    if (index == NULL)
        return;
    for (fy_events *events = FY_LOAD(&index->events), *next; events != NULL; events = next) {
        next = events->outgrown;
        fy_free(events);
    }
    fy_free(index);
}
