#include "tests/sim/model.h"

void model_init(model *map, size_t key_count)
{
    *map = (model){.key_count = key_count,
                   .settings = {.retention_ns = FYDB_FOREVER, .horizon = FYDB_EARLIEST}};
    for (size_t index = 0; index < MODEL_INDICES; index++)
        map->versions[index] = test_zeroed(key_count, sizeof(model_versions));
}

void model_free(model *map)
{
    model_rewind(map, FYDB_EARLIEST);
    for (size_t index = 0; index < MODEL_INDICES; index++) {
        for (size_t key = 0; key < map->key_count; key++)
            free(map->versions[index][key].items);
        free(map->versions[index]);
        free(map->clearings[index].items);
    }
    free(map->commits.items);
}

static model_versions *list_of(model *map, const model_write *write)
{
    if (write->version.action == MODEL_CLEAR || write->version.action == MODEL_DROP)
        return &map->clearings[write->index];
    return &map->versions[write->index][write->key];
}

void model_apply(model *map, model_commit *commit, fydb_time time)
{
    commit->time = time;
    for (size_t i = 0; i < commit->writes.count; i++) {
        model_write *write = &commit->writes.items[i];
        model_versions *list = list_of(map, write);
        write->version.time = time;
        commit->erased_keys += write->version.action == MODEL_ERASE;
        TEST_PUSH(list, write->version);
    }
    TEST_PUSH(&map->commits, *commit);
    *commit = (model_commit){0};
}

void model_rewind(model *map, fydb_time time)
{
    while (map->commits.count > 0 && model_last_commit(map) > time) {
        model_commit *commit = &map->commits.items[--map->commits.count];
        for (size_t i = 0; i < commit->writes.count; i++)
            list_of(map, &commit->writes.items[i])->count--;
        free(commit->writes.items);
    }
}

fydb_time model_last_commit(const model *map)
{
    return map->commits.count > 0 ? map->commits.items[map->commits.count - 1].time : FYDB_EARLIEST;
}

const model_commit *model_commit_at(const model *map, fydb_time time)
{
    for (size_t i = map->commits.count; i-- > 0 && map->commits.items[i].time >= time;)
        if (map->commits.items[i].time == time)
            return &map->commits.items[i];
    return NULL;
}

model_versions model_key_versions(const model *map, model_point point, size_t index, size_t key)
{
    const model_versions *all = &map->versions[index][key];
    size_t first = 0;
    size_t end = 0;
    for (size_t i = 0; i < all->count && all->items[i].time <= point.last_commit; i++) {
        if (all->items[i].action == MODEL_ERASE)
            first = i + 1;
        if (all->items[i].time <= point.time)
            end = i + 1;
    }
    if (end <= first)
        return (model_versions){0};
    return (model_versions){.items = all->items + first, .count = end - first};
}

const model_version *model_last_clearing(const model *map, size_t index, fydb_time time)
{
    const model_versions *clearings = &map->clearings[index];
    for (size_t i = clearings->count; i-- > 0;)
        if (clearings->items[i].time <= time)
            return &clearings->items[i];
    return NULL;
}

const model_version *model_get(const model *map, model_point point, size_t index, size_t key)
{
    model_versions versions = model_key_versions(map, point, index, key);
    if (versions.count == 0)
        return NULL;
    const model_version *newest = &versions.items[versions.count - 1];
    const model_version *clearing = model_last_clearing(map, index, point.time);
    bool cleared = clearing != NULL && clearing->time > newest->time;
    return newest->action == MODEL_PUT && !cleared ? newest : NULL;
}

void model_history(const model *map, model_point point, size_t index, size_t key,
                   model_versions *history)
{
    model_versions versions = model_key_versions(map, point, index, key);
    const model_versions *clearings = &map->clearings[index];
    history->count = 0;
    size_t next = 0;
    for (size_t i = 0; i < versions.count; i++) {
        TEST_PUSH(history, versions.items[i]);
        while (next < clearings->count && clearings->items[next].time <= versions.items[i].time)
            next++;
        fydb_time until = i + 1 < versions.count ? versions.items[i + 1].time - 1 : point.time;
        if (versions.items[i].action == MODEL_PUT && next < clearings->count &&
            clearings->items[next].time <= until)
            TEST_PUSH(history,
                      (model_version){.action = MODEL_DELETE, .time = clearings->items[next].time});
    }
}

bool model_is_dropped(const model *map, size_t index)
{
    const model_version *clearing = model_last_clearing(map, index, FYDB_LATEST);
    return clearing != NULL && clearing->action == MODEL_DROP &&
           clearing->time > map->settings.created_after[index];
}
