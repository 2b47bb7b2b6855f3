/* Replays a dump into an empty database, commit by commit. */
#include "datasets/batch.h"
#include "datasets/name.h"
#include "session/call.h"
#include "session/dump.h"
#include "session/when.h"
#include "sources/escape.h"
#include "sources/input.h"

#include <inttypes.h>

#define RELEASE_BYTES (4 * FY_MIB)

/* Reading a field that is missing or wrong sets malformed and gives something harmless. */
typedef struct {
    fy_call *call;
    FY_ARRAY(fydb_slice) fields; /* each ends with a zero; NULL has no data */
    FY_ARRAY(fydb_value) values;
    fy_scratch scratch;
    bool malformed;
    fy_update commit;
    fydb_batch *batch;
    fydb_index *index;
    uint64_t commits;
} loading;

static fydb_status split_line(loading *work, fydb_slice line)
{
    const char *at = line.data, *end = at + line.size;
    work->fields.count = 0;
    fy_scratch_reset(&work->scratch);
    for (const char *stop = at; stop < end || work->fields.count == 0; at = stop + 1) {
        stop = memchr(at, '\t', (size_t)(end - at));
        stop = stop != NULL ? stop : end;
        fydb_slice text = {at, (size_t)(stop - at)}, field = {0};
        if (!fy_slice_equal(text, fy_slice_of_string(FY_DUMP_NULL))) {
            uint8_t *bytes = fy_scratch_take(&work->scratch, text.size + 1);
            if (bytes == NULL)
                return FYDB_NO_MEMORY;
            work->malformed |= !fy_unescape(text, bytes, &field.size);
            bytes[field.size] = '\0';
            field.data = bytes;
        }
        if (FY_ARRAY_PUSH(&work->fields, field) != FYDB_OK)
            return FYDB_NO_MEMORY;
    }
    return FYDB_OK;
}

static const char *text_at(loading *work, size_t field)
{
    bool given = field < work->fields.count && work->fields.items[field].data != NULL;
    work->malformed |= !given;
    return given ? work->fields.items[field].data : "";
}

static int64_t number_at(loading *work, size_t field, int64_t least, int64_t most)
{
    fydb_value value;
    bool valid = fy_value_parse(FYDB_INTEGER, fy_slice_of_string(text_at(work, field)), &value) &&
                 value.integer >= least && value.integer <= most;
    work->malformed |= !valid;
    return valid ? value.integer : least;
}

static fydb_time time_at(loading *work, size_t field)
{
    fydb_time time = FYDB_EARLIEST;
    if (work->fields.items[field].data != NULL)
        work->malformed |= !fy_is_digit(*text_at(work, field)) ||
                           fy_when_parse(text_at(work, field), &time) != FYDB_OK;
    return time;
}

static fydb_column_list list_at(loading *work, size_t field)
{
    fydb_column_list list = {FY_MIN(work->fields.count - field, FYDB_MAX_KEY_COLUMNS), {0}};
    for (size_t i = 0; i < list.count; i++)
        list.columns[i] = (size_t)number_at(work, field + i, 1, FYDB_MAX_COLUMNS) - 1;
    return list;
}

static fydb_status end_batch(loading *work)
{
    fydb_status status = work->batch != NULL ? fy_batch_apply(work->batch) : FYDB_OK;
    fy_batch_close(work->batch);
    work->batch = NULL;
    return status;
}

static fydb_status end_commit(loading *work)
{
    fydb_status status = end_batch(work);
    work->commit.summary.changed_anything = work->commit.txn != NULL;
    work->index = NULL;
    return fy_update_end(&work->commit, status, NULL);
}

static fydb_status load_commit(loading *work)
{
    fydb_time time = time_at(work, 1);
    const char *author = text_at(work, 2), *note = text_at(work, 3);
    fydb_write_options options = {*author != '\0' ? author : NULL, *note != '\0' ? note : NULL,
                                  &time, .durability = FYDB_MEMORY};
    work->commits++;
    return fy_update_begin(&work->commit, work->call->db, &options);
}

static fydb_status load_dataset(loading *work)
{
    return fy_batch_open(&work->commit, text_at(work, 1), &work->batch);
}

static fydb_status load_drop(loading *work)
{
    return fy_dataset_drop(&work->commit, text_at(work, 1));
}

/* The first column line starts a new schema, which all of the rows follow. */
static fydb_status load_column(loading *work)
{
    fydb_batch *batch = work->batch;
    fydb_column column = {text_at(work, 2), FYDB_NULL, (unsigned)number_at(work, 4, 0, 3),
                          work->fields.items[5].data, (uint32_t)number_at(work, 1, 1, INT32_MAX)};
    work->malformed |= !fy_type_parse(fy_slice_of_string(text_at(work, 3)), &column.type) ||
                       ((column.flags & FYDB_GENERATED) != 0 && column.type != FYDB_INTEGER);
    fydb_status status =
        batch->sync || batch->schema->frozen ? FYDB_OK : fy_batch_set_schema(batch, NULL);
    batch->sync = true;
    return status != FYDB_OK ? status : fy_schema_adopt(batch->schema, &column);
}

static fydb_status load_key(loading *work)
{
    fydb_column_list key = list_at(work, 1);
    return fydb_schema_set_key(work->batch->schema, &key);
}

static fydb_status load_secondary(loading *work)
{
    fydb_secondary index = {text_at(work, 1), list_at(work, 4), number_at(work, 2, 0, 1) != 0,
                            number_at(work, 3, 0, 1) != 0};
    return fydb_schema_add_secondary(work->batch->schema, &index);
}

/* Reads a value for each column, or for each of the key's. */
static fydb_status read_values(loading *work, bool key_only)
{
    const fydb_schema *schema = work->batch->schema;
    size_t count = key_only ? schema->key.count : schema->columns.count;
    if (work->fields.count != count + 1)
        return FY_FAIL(FYDB_INVALID, "%zu values in place of %zu", work->fields.count - 1, count);
    fydb_status status = FY_ARRAY_RESERVE(&work->values, count);
    for (size_t i = 0; status == FYDB_OK && i < count; i++) {
        fydb_slice text = work->fields.items[i + 1];
        fydb_type type = fydb_schema_column(schema, key_only ? schema->key.columns[i] : i)->type;
        work->values.items[i] = (fydb_value){0};
        if (text.data != NULL)
            status = fydb_value_parse(type, text, &work->values.items[i]);
    }
    return status;
}

static fydb_status load_row(loading *work)
{
    fydb_status status = read_values(work, false);
    return status != FYDB_OK ? status : fydb_batch_put(work->batch, work->values.items);
}

static fydb_status load_remove(loading *work)
{
    fydb_status status = read_values(work, true);
    return status != FYDB_OK ? status : fydb_batch_delete(work->batch, work->values.items);
}

/* The log keeps its counts, also where rows have been erased since. */
static fydb_status load_summary(loading *work)
{
    uint64_t counts[5];
    for (size_t i = 0; i < FY_COUNT(counts); i++)
        counts[i] = (uint64_t)number_at(work, i + 2, 0, INT64_MAX);
    fy_tally tally = {(unsigned)counts[0], counts[1], counts[2], counts[3], counts[4]};
    fydb_status status = fy_name_check("a dataset", text_at(work, 1), FYDB_MAX_NAME_BYTES);
    return status != FYDB_OK ? status : fy_update_tally(&work->commit, text_at(work, 1), &tally);
}

static fydb_status load_index(loading *work)
{
    if (fy_catalog_owns(text_at(work, 1)))
        return FY_FAIL(FYDB_INVALID, "that index name is reserved for datasets");
    return fydb_index_open(work->call->db, text_at(work, 1), FYDB_CREATE, &work->index);
}

static fydb_status load_put(loading *work)
{
    fydb_version version = {.value = work->fields.items[2]};
    if (work->fields.count > 3) {
        version.type = (uint8_t)number_at(work, 3, 0, UINT8_MAX);
        version.deadline = number_at(work, 4, INT64_MIN, INT64_MAX);
    }
    return fydb_txn_put_version(work->commit.txn, work->index, work->fields.items[1], &version);
}

static fydb_status load_delete(loading *work)
{
    return fydb_txn_delete(work->commit.txn, work->index, work->fields.items[1]);
}

static fydb_status load_clear(loading *work)
{
    return fydb_txn_clear_index(work->commit.txn, work->index);
}

static fydb_status load_discard(loading *work)
{
    return fydb_txn_drop_index(work->commit.txn, work->index);
}

static fydb_status load_ids(loading *work)
{
    fydb *db = work->call->db;
    fydb_dataset *dataset;
    uint64_t wanted = (uint64_t)number_at(work, 2, 1, INT64_MAX / 2), next;
    fydb_status status = fy_dataset_open(db, text_at(work, 1), FYDB_LATEST, &dataset);
    if (status != FYDB_OK)
        return status;
    fy_storage_name sequence = fy_catalog_sequence(dataset->id);
    fydb_dataset_close(dataset);
    status = fydb_sequence_reserve(db, sequence.text, 0, &next);
    return status != FYDB_OK || next >= wanted
               ? status
               : fydb_sequence_reserve(db, sequence.text, wanted - next, &next);
}

static fydb_status load_tag(loading *work)
{
    fydb_time tagged;
    return fydb_tag_create(work->call->db, text_at(work, 1), time_at(work, 2), &tagged);
}

static fydb_status load_retention(loading *work)
{
    fydb_time horizon = time_at(work, 1);
    int64_t age_ns = number_at(work, 2, 0, INT64_MAX);
    if (work->malformed)
        return FYDB_OK;
    fydb_status status = horizon != FYDB_EARLIEST ? fydb_release(work->call->db, horizon) : FYDB_OK;
    return status != FYDB_OK || age_ns == FYDB_FOREVER ? status
                                                       : fydb_retain(work->call->db, age_ns);
}

/* Where a line belongs. It ends whatever is open below that. */
typedef enum { AT_TOP, IN_COMMIT, IN_INDEX, IN_DATASET } scope;

static const struct {
    const char *word;
    scope scope;
    size_t least_fields;
    fydb_status (*load)(loading *work);
} lines[] = {
    {"row", IN_DATASET, 2, load_row},
    {"remove", IN_DATASET, 2, load_remove},
    {"put", IN_INDEX, 3, load_put},
    {"delete", IN_INDEX, 2, load_delete},
    {"commit", AT_TOP, 4, load_commit},
    {"dataset", IN_COMMIT, 2, load_dataset},
    {"summary", IN_COMMIT, 7, load_summary},
    {"index", IN_COMMIT, 2, load_index},
    {"column", IN_DATASET, 6, load_column},
    {"key", IN_DATASET, 2, load_key},
    {"secondary", IN_DATASET, 5, load_secondary},
    {"drop", IN_COMMIT, 2, load_drop},
    {"clear", IN_INDEX, 1, load_clear},
    {"discard", IN_INDEX, 1, load_discard},
    {"exists", AT_TOP, 2, load_index},
    {"ids", AT_TOP, 3, load_ids},
    {"tag", AT_TOP, 3, load_tag},
    {"retention", AT_TOP, 3, load_retention},
};

static fydb_status load_line(loading *work, fydb_slice line)
{
    fydb_status status = split_line(work, line);
    if (status != FYDB_OK)
        return status;
    size_t kind = 0;
    while (kind < FY_COUNT(lines) && strcmp(lines[kind].word, text_at(work, 0)) != 0)
        kind++;
    const bool open[] = {true, work->commit.txn != NULL,
                         work->commit.txn != NULL && work->index != NULL, work->batch != NULL};
    work->malformed |= kind == FY_COUNT(lines) || !open[lines[kind].scope] ||
                       work->fields.count < lines[kind].least_fields;
    if (!work->malformed && lines[kind].scope != IN_DATASET)
        status = lines[kind].scope == AT_TOP ? end_commit(work) : end_batch(work);
    if (!work->malformed && status == FYDB_OK)
        status = lines[kind].load(work);
    return work->malformed ? FY_FAIL(FYDB_INVALID, "this is not as dump writes it") : status;
}

/* A dump escapes its own line ends, so those that a transfer has changed do no harm. */
static fydb_slice take_line(fydb_slice *text)
{
    const uint8_t *bytes = text->data;
    const uint8_t *end = memchr(bytes, '\n', text->size);
    fydb_slice line = {bytes, end != NULL ? (size_t)(end - bytes) : text->size};
    *text = fy_slice_after(*text, line.size + (end != NULL));
    line.size -= line.size > 0 && bytes[line.size - 1] == '\r';
    return line;
}

static bool take_trailer(fydb_slice *text)
{
    fydb_slice trailer = fy_slice_of_string("\n" FY_DUMP_TRAILER);
    while (text->size > 0 && fy_slice_bytes(*text)[text->size - 1] <= ' ')
        text->size--;
    if (text->size < trailer.size)
        return false;
    text->size -= trailer.size;
    return memcmp(fy_slice_bytes(*text) + text->size, trailer.data, trailer.size) == 0;
}

static bool is_blank(fydb_slice line)
{
    while (line.size > 0 && fy_slice_bytes(line)[0] == ' ')
        line = fy_slice_after(line, 1);
    return line.size == 0;
}

static fydb_status load_lines(loading *work, const fy_input *input)
{
    fy_sink *sink = work->call->sink;
    fydb_slice text = input->bytes, unreleased = text;
    if (!fy_slice_equal(take_line(&text), fy_slice_of_string(FY_DUMP_HEADER)))
        return FY_FAIL(FYDB_INVALID, "line 1: this is no dump, or not of a version that is known");
    if (!take_trailer(&text))
        return FY_FAIL(FYDB_INVALID, "the dump is cut short; nothing was loaded");
    for (uint64_t number = 2; text.size > 0; number++) {
        fydb_slice line = take_line(&text);
        fydb_status status = is_blank(line) ? FYDB_OK : load_line(work, line);
        if (status != FYDB_OK) {
            fy_error_wrap("the database is incomplete: line %" PRIu64, number);
            return status;
        }
        if (unreleased.size - text.size > RELEASE_BYTES) {
            fy_input_release(input, (fydb_slice){unreleased.data, unreleased.size - text.size});
            sink->progress(sink, "loading", input->bytes.size - text.size, input->bytes.size);
            unreleased = text;
        }
    }
    return end_commit(work);
}

fydb_status fy_answer_load(fy_call *call)
{
    const char *path = fy_call_operand(call, 0);
    fydb_stats stats;
    fydb_status status = fydb_get_stats(call->db, &stats);
    if (status != FYDB_OK)
        return status;
    if (stats.last_commit != FYDB_EARLIEST)
        return FY_FAIL(FYDB_INVALID, "a dump brings its own times, so it needs an empty database");
    loading work = {.call = call};
    fy_input input;
    status = fy_input_open(&input, path != NULL ? path : "-", NULL);
    if (status == FYDB_OK)
        status = load_lines(&work, &input);
    if (status == FYDB_OK)
        status = fydb_sync(call->db);
    if (status == FYDB_OK)
        fy_say(call, "loaded %" PRIu64 " commit%s", work.commits, fy_plural(work.commits));
    fy_batch_close(work.batch);
    fy_update_end(&work.commit, FYDB_INVALID, NULL);
    fy_input_close(&input);
    fy_free(work.fields.items);
    fy_free(work.values.items);
    fy_scratch_free(&work.scratch);
    return status;
}
