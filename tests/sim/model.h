/* tests/sim/model.h: the versioned map that the engine must agree with. It forgets nothing. */
#pragma once
#include "tests/sim/content.h"

#define MODEL_INDICES 4
#define MODEL_TAGS 3
#define MODEL_SEQUENCES 2

typedef enum {
    MODEL_NOTHING,
    MODEL_PUT,
    MODEL_DELETE,
    MODEL_ERASE,
    MODEL_CLEAR,
    MODEL_DROP
} model_action;

typedef struct {
    model_action action;
    fydb_time time;
    sim_value value;
    fydb_time deadline;
    uint8_t type;
} model_version;

/* Oldest first. */
typedef TEST_LIST(model_version) model_versions;

/* Clearings and drops have no key. */
typedef struct {
    size_t index, key;
    model_version version;
} model_write;

/* A key is written at most once, and after any clearing of its index. */
typedef struct {
    fydb_time time;
    TEST_LIST(model_write) writes;
    const char *author, *note;
    uint64_t erased_keys;
} model_commit;

typedef struct {
    bool exists;
    fydb_time time;
} model_tag;

/* What takes no commit time. */
typedef struct {
    model_tag tags[MODEL_TAGS];
    uint64_t sequences[MODEL_SEQUENCES]; /* how many numbers each has given */
    int64_t retention_ns;
    fydb_time horizon;
    bool created[MODEL_INDICES];
    fydb_time created_after[MODEL_INDICES]; /* the last commit when each was created or revived */
} model_settings;

typedef struct {
    size_t key_count;
    model_versions *versions[MODEL_INDICES]; /* by key */
    model_versions clearings[MODEL_INDICES];
    TEST_LIST(model_commit) commits;
    model_settings settings;
} model;

/* Where a reader stands: at a time, knowing the erasures and the horizon of when it began. */
typedef struct {
    fydb_time time, last_commit, horizon;
} model_point;

void model_init(model *map, size_t key_count);
void model_free(model *map);
/* Takes over the commit, and leaves it empty. */
void model_apply(model *map, model_commit *commit, fydb_time time);
/* Undoes the commits after the time. */
void model_rewind(model *map, fydb_time time);

fydb_time model_last_commit(const model *map);
/* The commit at exactly that time, or NULL. */
const model_commit *model_commit_at(const model *map, fydb_time time);
/* The key's versions up to the point's time, without those that were erased. */
model_versions model_key_versions(const model *map, model_point point, size_t index, size_t key);
/* The last clearing or drop at or before the time, or NULL. */
const model_version *model_last_clearing(const model *map, size_t index, fydb_time time);
/* NULL if the key has no value. */
const model_version *model_get(const model *map, model_point point, size_t index, size_t key);
/* Fills history, oldest first, with the key's versions and a delete where a clearing took a value.
 */
void model_history(const model *map, model_point point, size_t index, size_t key,
                   model_versions *history);
bool model_is_dropped(const model *map, size_t index);
