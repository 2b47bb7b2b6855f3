/* Transactions: their writes, their savepoints, and when they must and may conflict. */
#include "tests/sim/world.h"

static sim_txn_key *key_of(sim_txn *txn, const model_write *write)
{
    return &txn->keys[write->index][write->key];
}

static void overlay(const sim *world, sim_txn *txn, const model_write *write)
{
    if (write->version.action < MODEL_CLEAR) {
        key_of(txn, write)->own = write->version;
        key_of(txn, write)->ever_written = true;
        return;
    }
    txn->clearings[write->index] = write->version.action;
    /* Its own earlier puts become deletes, which are listed like any other. */
    for (size_t key = 0; key < world->keys.count; key++) {
        model_version *own = &txn->keys[write->index][key].own;
        if (own->action == MODEL_PUT)
            *own = (model_version){.action = MODEL_DELETE};
    }
}

static void record(const sim *world, sim_txn *txn, model_write write)
{
    TEST_PUSH(&txn->log, write);
    overlay(world, txn, &write);
}

/* An erasing transaction is refused once it outgrows transaction_bytes, by the engine's count. */
static bool may_be_too_large(const sim *world, const sim_txn *txn)
{
    return txn->erases && txn->bytes > world->db_options.transaction_bytes / 4;
}

/* A call that fails must change nothing. */
static bool gives(sim *world, sim_txn *txn, fydb_status expected, fydb_status actual)
{
    return !(actual == FYDB_TOO_LARGE && may_be_too_large(world, txn)) &&
           sim_judge(world, expected, actual, true, "a transaction's call");
}

static bool begin(sim *world, sim_source *source, fydb_isolation isolation)
{
    fydb_txn *handle;
    SIM_TRACE(world, "begin with isolation %d", isolation);
    if (!SIM_WRITE_GIVES(world, FYDB_OK, fydb_txn_begin_with(world->writer.db, isolation, &handle)))
        return false;
    sim_txn *txn = test_zeroed(1, sizeof *txn);
    *txn = (sim_txn){.txn = handle,
                     .isolation = isolation,
                     .back_dated = FYDB_LATEST,
                     .failed_allocations = world->counts->failed_allocations};
    for (size_t index = 0; index < MODEL_INDICES; index++)
        txn->keys[index] = test_zeroed(world->keys.count, sizeof(sim_txn_key));
    *source = (sim_source){.db = &world->writer, .txn = txn, .point = sim_present(world)};
    return true;
}

void sim_txn_abort(sim_source *source)
{
    sim_txn *txn = source->txn;
    if (txn == NULL)
        return;
    fydb_cursor_close(source->cursor.cursor);
    fydb_txn_abort(txn->txn);
    for (size_t index = 0; index < MODEL_INDICES; index++)
        free(txn->keys[index]);
    free(txn->log.items);
    free(txn->savepoints.items);
    free(txn->requirements.items);
    free(txn);
    *source = (sim_source){0};
}

/* ---- Moves ---- */

static bool pick_writable(sim *world, const sim_txn *txn, size_t *index)
{
    return sim_pick_index(world, &world->writer, index) && txn->clearings[*index] != MODEL_DROP &&
           !model_is_dropped(&world->map, *index);
}

static void write_key(sim *world, sim_txn *txn, size_t index, size_t key)
{
    model_write write = {index, key, {.action = MODEL_DELETE}};
    if (!sim_one_in(world, 4))
        write.version = sim_pick_put(world);
    bool puts = write.version.action == MODEL_PUT;
    fydb_index *handle = world->writer.indices[index];
    fydb_slice name = world->keys.items[key];
    fydb_version version = {.value = sim_value_bytes(write.version.value, key), .deleted = !puts};
    SIM_TRACE(world, "  %s %zu/%zu, %zu bytes", puts ? "put" : "delete", index, key,
              version.value.size);
    txn->bytes += name.size + version.value.size + 32;
    fydb_status status;
    if (sim_one_in(world, 4)) {
        if (puts && sim_one_in(world, 2))
            version.type = write.version.type = (uint8_t)test_random(&world->random);
        if (puts && sim_one_in(world, 2))
            version.deadline = write.version.deadline = (fydb_time)test_random(&world->random);
        status = fydb_txn_put_version(txn->txn, handle, name, &version);
    } else {
        status = puts ? fydb_txn_put(txn->txn, handle, name, version.value)
                      : fydb_txn_delete(txn->txn, handle, name);
    }
    if (key_of(txn, &write)->own.action == MODEL_ERASE)
        gives(world, txn, FYDB_INVALID, status);
    else if (gives(world, txn, FYDB_OK, status))
        record(world, txn, write);
}

static void delete_range(sim *world, sim_source *source, size_t index)
{
    sim_txn *txn = source->txn;
    size_t low;
    size_t high;
    fydb_range range =
        sim_pick_range(world, sim_one_in(world, 5) ? world->keys.count : 8, &low, &high);
    SIM_TRACE(world, "  delete %zu/[%zu, %zu)", index, low, high);
    for (size_t key = low; key < high; key++) {
        txn->bytes += world->keys.items[key].size + 32;
        txn->keys[index][key].read = FY_MAX(txn->keys[index][key].read, SIM_PERHAPS_READ);
    }
    if (!gives(world, txn, FYDB_OK,
               fydb_txn_delete_range(txn->txn, world->writer.indices[index], range)))
        return;
    for (size_t key = low; key < high; key++)
        if (sim_expect(world, source, index, key) != NULL)
            record(world, txn, (model_write){index, key, {.action = MODEL_DELETE}});
}

static void clear(sim *world, sim_txn *txn, size_t index)
{
    bool drops = sim_one_in(world, 3);
    fydb_index *handle = world->writer.indices[index];
    SIM_TRACE(world, "  %s %zu", drops ? "drop" : "clear", index);
    txn->bytes *= 2;
    if (gives(world, txn, FYDB_OK,
              drops ? fydb_txn_drop_index(txn->txn, handle)
                    : fydb_txn_clear_index(txn->txn, handle)))
        record(world, txn, (model_write){index, 0, {.action = drops ? MODEL_DROP : MODEL_CLEAR}});
}

static void erase(sim *world, sim_txn *txn, size_t index)
{
    model_write write = {index, sim_pick_key(world), {.action = MODEL_ERASE}};
    fydb_slice name = world->keys.items[write.key];
    if (key_of(txn, &write)->own.action == MODEL_ERASE)
        return;
    SIM_TRACE(world, "  erase %zu/%zu", index, write.key);
    txn->erases = true;
    txn->bytes += name.size + 32;
    if (gives(world, txn, FYDB_OK, fydb_txn_erase(txn->txn, world->writer.indices[index], name)))
        record(world, txn, write);
}

static void require(sim *world, sim_txn *txn, size_t index)
{
    model_write requirement = {.index = index, .key = sim_pick_key(world)};
    requirement.version.time = sim_pick_expected(world, index, requirement.key);
    SIM_TRACE(world, "  require %zu/%zu at %" PRId64, index, requirement.key,
              requirement.version.time);
    if (gives(world, txn, FYDB_OK,
              fydb_txn_require(txn->txn, world->writer.indices[index],
                               world->keys.items[requirement.key], requirement.version.time)))
        TEST_PUSH(&txn->requirements, requirement);
}

static void roll_back(const sim *world, sim_txn *txn, size_t writes)
{
    for (size_t i = 0; i < txn->log.count; i++) {
        key_of(txn, &txn->log.items[i])->own = (model_version){0};
        txn->clearings[txn->log.items[i].index] = MODEL_NOTHING;
    }
    txn->log.count = writes;
    for (size_t i = 0; i < writes; i++)
        overlay(world, txn, &txn->log.items[i]);
}

static void use_savepoint(sim *world, sim_txn *txn)
{
    if (txn->savepoints.count == 0 || sim_one_in(world, 3)) {
        sim_savepoint made = {.writes = txn->log.count};
        SIM_TRACE(world, "  savepoint %zu", txn->savepoints.count);
        if (gives(world, txn, FYDB_OK, fydb_txn_savepoint(txn->txn, &made.savepoint)))
            TEST_PUSH(&txn->savepoints, made);
        return;
    }
    size_t chosen = sim_below(world, txn->savepoints.count);
    sim_savepoint used = txn->savepoints.items[chosen];
    bool releases = sim_one_in(world, 3);
    SIM_TRACE(world, "  %s savepoint %zu", releases ? "release" : "roll back to", chosen);
    if (!gives(world, txn, FYDB_OK,
               releases ? fydb_txn_release(txn->txn, used.savepoint)
                        : fydb_txn_rollback(txn->txn, used.savepoint)))
        return;
    txn->savepoints.count = releases ? chosen : chosen + 1;
    if (!releases)
        roll_back(world, txn, used.writes);
}

static void describe(sim *world, sim_txn *txn)
{
    static const char *const texts[] = {NULL, "ana", "a correction", "Zählung für März\n2021"};
    fydb_time now = sim_now(world);
    fydb_time last = model_last_commit(&world->map);
    fydb_time earliest = last == FYDB_EARLIEST ? -now : last + 1;
    if (sim_one_in(world, 3) && earliest <= now) {
        fydb_time time = earliest + (fydb_time)sim_below(world, (size_t)(now - earliest) + 1);
        SIM_TRACE(world, "  back-date to %" PRId64, time);
        if (gives(world, txn, FYDB_OK, fydb_txn_set_time(txn->txn, time)))
            txn->back_dated = time;
    } else if (txn->author == NULL && txn->note == NULL) {
        const char *author = texts[sim_below(world, FY_COUNT(texts))];
        const char *note = texts[sim_below(world, FY_COUNT(texts))];
        SIM_TRACE(world, "  set a note");
        if (gives(world, txn, FYDB_OK, fydb_txn_set_note(txn->txn, author, note))) {
            txn->author = author;
            txn->note = note;
        }
    }
}

static void move(sim *world, sim_source *source)
{
    sim_txn *txn = source->txn;
    size_t kind = sim_below(world, 100);
    size_t index;
    if (kind < 18)
        sim_check_get(world, source);
    else if (kind < 28)
        sim_move_cursor(world, source);
    else if (kind < 38)
        use_savepoint(world, txn);
    else if (kind < 43)
        describe(world, txn);
    else if (!pick_writable(world, txn, &index))
        return;
    else if (kind < 46)
        delete_range(world, source, index);
    else if (kind < 48 && world->clears)
        clear(world, txn, index);
    else if (kind >= 48 && kind < 51 && world->erases)
        erase(world, txn, index);
    else if (kind == 51)
        require(world, txn, index);
    else
        write_key(world, txn, index, sim_pick_key(world));
}

/* ---- Committing ---- */

typedef struct {
    bool must_conflict, may_conflict, mistimed, dropped, may_be_dropped;
    size_t bytes;
} verdict;

static bool is_newer(const model_versions *versions, model_point point)
{
    return versions->count > 0 && versions->items[versions->count - 1].time > point.time;
}

static void judge_key(const sim *world, const sim_source *source, size_t index, size_t key,
                      verdict *result)
{
    const sim_txn *txn = source->txn;
    const sim_txn_key *known = &txn->keys[index][key];
    const model *map = &world->map;
    bool snapshot = txn->isolation == FYDB_SNAPSHOT;
    bool writes = known->own.action == MODEL_PUT || known->own.action == MODEL_DELETE;
    bool surely = snapshot ? writes : known->read == SIM_READ;
    bool perhaps = snapshot ? known->ever_written || txn->clearings[index] != MODEL_NOTHING
                            : known->read != SIM_UNREAD;
    if (surely)
        result->must_conflict |= model_get(map, source->point, index, key) !=
                                 model_get(map, sim_present(world), index, key);
    if (perhaps)
        result->may_conflict |= is_newer(&map->versions[index][key], source->point);
}

/* Validation may be conservative after an erasure, a clearing or a release of later times. */
static bool is_unsettled(const model *map, model_point point)
{
    if (map->settings.horizon > point.time)
        return true;
    for (size_t index = 0; index < MODEL_INDICES; index++)
        if (is_newer(&map->clearings[index], point))
            return true;
    for (size_t c = map->commits.count; c-- > 0 && map->commits.items[c].time > point.time;)
        if (map->commits.items[c].erased_keys > 0)
            return true;
    return false;
}

/* Fills commit with the transaction's net writes. */
static verdict judge(const sim *world, const sim_source *source, model_commit *commit)
{
    const sim_txn *txn = source->txn;
    verdict result = {.may_conflict = is_unsettled(&world->map, source->point)};
    /* Without the memory to note a read, it counts the whole index as read. */
    result.may_conflict |= world->counts->failed_allocations > txn->failed_allocations;
    *commit = (model_commit){.author = txn->author, .note = txn->note};
    for (size_t index = 0; index < MODEL_INDICES; index++) {
        bool writes = txn->clearings[index] != MODEL_NOTHING;
        if (writes)
            TEST_PUSH(&commit->writes, (model_write){index, 0, {.action = txn->clearings[index]}});
        for (size_t key = 0; key < world->keys.count; key++) {
            const model_version *own = &txn->keys[index][key].own;
            judge_key(world, source, index, key, &result);
            if (own->action == MODEL_NOTHING)
                continue;
            TEST_PUSH(&commit->writes, (model_write){index, key, *own});
            result.bytes += world->keys.items[key].size + own->value.size;
            writes |= own->action != MODEL_ERASE;
        }
        result.dropped |= writes && model_is_dropped(&world->map, index);
    }
    result.must_conflict &= commit->writes.count > 0;
    for (size_t i = 0; i < txn->requirements.count; i++) {
        const model_write *required = &txn->requirements.items[i];
        bool met =
            sim_present_version(world, required->index, required->key) == required->version.time;
        result.may_conflict |= !met;
        result.must_conflict |= !met && commit->writes.count > 0;
    }
    for (size_t i = 0; i < txn->log.count; i++)
        result.may_be_dropped |= txn->log.items[i].version.action != MODEL_ERASE &&
                                 model_is_dropped(&world->map, txn->log.items[i].index);
    result.mistimed =
        txn->back_dated != FYDB_LATEST &&
        (txn->back_dated <= model_last_commit(&world->map) || txn->back_dated > sim_now(world));
    return result;
}

static bool has_erasure(const model_commit *commit)
{
    for (size_t i = 0; i < commit->writes.count; i++)
        if (commit->writes.items[i].version.action == MODEL_ERASE)
            return true;
    return false;
}

static void commit(sim *world, sim_source *source)
{
    sim_txn *txn = source->txn;
    fydb_cursor_close(source->cursor.cursor);
    source->cursor.cursor = NULL;
    model_commit made;
    verdict ruling = judge(world, source, &made);
    fydb_durability durability = sim_pick_durability(world);
    fydb_time time = 0;
    SIM_TRACE(world, "commit %zu writes begun at %" PRId64, made.writes.count, source->point.time);
    fydb_status status = fydb_txn_commit(txn->txn, durability, &time);
    txn->txn = NULL;

    bool refused = (status == FYDB_CONFLICT && (ruling.must_conflict || ruling.may_conflict)) ||
                   (status == FYDB_INVALID && ruling.mistimed) ||
                   (status == FYDB_NOT_FOUND && ruling.may_be_dropped) ||
                   (status == FYDB_TOO_LARGE && may_be_too_large(world, txn));
    if (refused) {
        SIM_TRACE(world, "  refused: %s", fydb_error_message());
        world->counts->conflicts += status == FYDB_CONFLICT;
    } else if (made.writes.count == 0 && made.author == NULL && made.note == NULL) {
        if (sim_judge(world, FYDB_OK, status, true, "committing nothing"))
            SIM_CHECK(world, time == source->point.time, "committing nothing gave another time");
    } else if (ruling.must_conflict || ruling.mistimed || ruling.dropped) {
        sim_judge(world, FYDB_CONFLICT, status, true, "a commit that had to be refused");
    } else {
        bool bulk = ruling.bytes > world->db_options.transaction_bytes;
        bool erases = has_erasure(&made);
        world->counts->bulk_commits += status == FYDB_OK && bulk;
        world->counts->erasures += status == FYDB_OK && erases;
        SIM_CHECK(world,
                  status != FYDB_OK || txn->back_dated == FYDB_LATEST || time == txn->back_dated,
                  "a back-dated commit got another time");
        sim_settle_commit(world, &made, status, bulk || erases ? FYDB_SYNC : durability, time);
        made = (model_commit){0};
    }
    free(made.writes.items);
    sim_txn_abort(source);
}

/* ---- Steps ---- */

void sim_step_txn(sim *world)
{
    size_t slot = sim_below(world, SIM_TXNS);
    sim_source *source = &world->txns[slot];
    SIM_TRACE(world, "transaction %zu", slot);
    if (source->txn == NULL &&
        !begin(world, source, sim_one_in(world, 3) ? FYDB_SNAPSHOT : FYDB_SERIALIZABLE))
        return;
    for (size_t left = sim_one_in(world, 30) ? 60 : 1 + sim_below(world, 3); left > 0; left--)
        move(world, source);
    if (sim_one_in(world, 3))
        commit(world, source);
    else if (sim_one_in(world, 20))
        sim_txn_abort(source);
}

void sim_step_whole_txn(sim *world)
{
    sim_source source;
    if (!begin(world, &source, (fydb_isolation)sim_below(world, 3)))
        return;
    for (size_t left = 1 + sim_below(world, 12); left > 0; left--)
        move(world, &source);
    commit(world, &source);
}

void sim_step_bulk_txn(sim *world)
{
    sim_source source;
    if (!begin(world, &source, (fydb_isolation)sim_below(world, 3)))
        return;
    size_t key = sim_pick_key(world);
    bool ascending = sim_one_in(world, 2);
    size_t index;
    for (size_t left = 20 + sim_below(world, 2 * world->keys.count); left > 0; left--) {
        key = ascending ? (key + 1) % world->keys.count : sim_below(world, world->keys.count);
        if (sim_one_in(world, 15))
            move(world, &source);
        else if (pick_writable(world, source.txn, &index))
            write_key(world, source.txn, index, key);
    }
    commit(world, &source);
}
