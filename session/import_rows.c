/* The passes of an import over its file. Each lane is a thread that takes one chunk after another;
 * the first lane is the calling thread. */
#include "session/import.h"

#include "base/threads.h"

#include <inttypes.h>

#define CHUNK_BYTES (256 * FY_KIB)

typedef struct pass pass;

typedef struct {
    pass *pass;
    size_t number;
    pthread_t thread;
    bool started;
    fy_records records;
    fy_scratch scratch;
    fy_evidence *evidence;
    fydb_value *row; /* when staging */
    uint64_t rows, bad_rows, first_bad_line;
    bool misfit, key_at_fault;
    fy_error first_bad_row, failure;
} lane;

struct pass {
    fy_import *import;
    bool staging;
    pthread_mutex_t mutex; /* guards rest */
    fy_chunk rest;
    size_t total_bytes;
};

static fydb_status observe_record(lane *own)
{
    const fy_records *records = &own->records;
    fydb_status status = FYDB_OK;
    for (size_t i = 0; status == FYDB_OK && i < records->fields.count; i++)
        status = fy_evidence_observe(&own->evidence[i], &records->fields.items[i], records->line,
                                     &own->scratch);
    return status;
}

static fydb_status refuse_field(lane *own, size_t column)
{
    const fy_import *import = own->pass->import;
    const char *name = import->source->names.items[column];
    own->misfit = !import->whole;
    return FY_FAIL(FYDB_INVALID,
                   "\"%.*s\" does not fit %s, which is %s; --type '%s=text' widens it",
                   FY_EXCERPT(own->records.fields.items[column].text), name,
                   fydb_type_name(import->readings[column].type), name);
}

/* Booleans and clocks are the values that even the plain style reads in several spellings. */
FY_INLINE bool is_respelled(const fydb_value *value, fydb_slice field)
{
    const char *text = field.data;
    switch (value->type) {
    case FYDB_BOOLEAN:
        return !fy_slice_equal(field, fy_slice_of_string(value->boolean ? "true" : "false"));
    case FYDB_TIME:
        return field.size < 8;
    case FYDB_TIMESTAMP:
        return value->form != FYDB_WHOLE_DAY &&
               (field.size < 19 || text[10] != 'T' || text[16] != ':' ||
                (value->form == FYDB_UTC && text[field.size - 1] != 'Z'));
    default:
        return false;
    }
}

static fydb_status stage_record(lane *own)
{
    const fy_import *import = own->pass->import;
    fy_records *records = &own->records;
    fydb_status status = FYDB_OK;
    for (size_t i = 0; status == FYDB_OK && i < records->fields.count; i++) {
        if (import->places[i] == FYDB_NO_COLUMN)
            continue;
        const fy_field *field = &records->fields.items[i];
        fydb_value *value = &own->row[import->places[i]];
        status = fy_reading_apply(&import->readings[i], field, &own->scratch, value);
        if (status == FYDB_INVALID)
            status = refuse_field(own, i);
        else if (status == FYDB_OK && is_respelled(value, field->text))
            own->evidence[i].any_respelled = true;
    }
    if (status == FYDB_OK) {
        status = fy_batch_stage(import->batch, own->number, own->row, records->line);
        own->key_at_fault = status == FYDB_INVALID && import->guessed_key;
        own->rows += status == FYDB_OK;
    }
    if (status != FYDB_OK)
        fy_error_wrap("line %" PRIu64, records->line);
    return status;
}

/* Gathering evidence passes over bad rows, and leaves it to staging to report them. */
static bool skip_bad_row(lane *own)
{
    if (!own->records.skippable || own->misfit || own->key_at_fault)
        return false;
    if (own->pass->staging && !own->pass->import->call->request->skip_bad_rows)
        return false;
    if (own->bad_rows++ == 0) {
        own->first_bad_line = own->records.line;
        fy_error_save(&own->first_bad_row, FYDB_INVALID);
    }
    return true;
}

static fydb_status read_chunk(lane *own, fy_chunk chunk)
{
    fydb_status status = fy_records_start(&own->records, own->pass->import->source, chunk);
    while (status == FYDB_OK) {
        fy_scratch_reset(&own->scratch);
        status = fy_records_next(&own->records);
        if (status == FYDB_OK)
            status = own->pass->staging ? stage_record(own) : observe_record(own);
        if (status == FYDB_INVALID && skip_bad_row(own))
            status = FYDB_OK;
    }
    return status == FYDB_END ? FYDB_OK : status;
}

/* After a failure no lane takes another chunk, but those taken are finished, so the earliest
 * failure is always among those found. */
static fy_chunk take_chunk(lane *own, bool failed)
{
    pass *shared = own->pass;
    pthread_mutex_lock(&shared->mutex);
    if (failed)
        shared->rest.bytes.size = 0;
    size_t done = shared->total_bytes - shared->rest.bytes.size;
    fy_chunk chunk = fy_row_source_cut(shared->import->source, &shared->rest, CHUNK_BYTES);
    pthread_mutex_unlock(&shared->mutex);
    fy_sink *sink = shared->import->call->sink;
    if (own->number == 0 && done > 0 && chunk.bytes.size > 0)
        sink->progress(sink, shared->staging ? "reading" : "finding types", done,
                       shared->total_bytes);
    return chunk;
}

static void *run_lane(void *context)
{
    lane *own = context;
    const fy_import *import = own->pass->import;
    fydb_status status = FYDB_OK;
    for (fy_chunk chunk; (chunk = take_chunk(own, status != FYDB_OK)).bytes.size > 0;) {
        status = read_chunk(own, chunk);
        fy_input_release(import->source->input, chunk.bytes);
    }
    if (status != FYDB_OK)
        fy_error_save(&own->failure, status);
    else if (own->pass->staging)
        fy_batch_seal(import->batch, own->number);
    return NULL;
}

static fydb_status prepare_lane(pass *shared, lane *own, size_t number)
{
    const fy_import *import = shared->import;
    size_t width = import->source->names.count;
    own->pass = shared;
    own->number = number;
    if (shared->staging) {
        /* With room to spare, so that no two lanes write to one cache line. */
        own->row = fy_alloc_zeroed(import->batch->schema->columns.count + 4, sizeof *own->row);
        if (own->row == NULL)
            return FYDB_NO_MEMORY;
    }
    own->evidence = fy_alloc_zeroed(width + 1, sizeof *own->evidence);
    if (own->evidence == NULL)
        return FYDB_NO_MEMORY;
    memcpy(own->evidence, import->evidence, width * sizeof *own->evidence);
    return FYDB_OK;
}

static fydb_status join_lanes(fy_import *import, const lane *lanes, size_t count)
{
    const lane *failed = NULL, *first_bad = NULL;
    for (const lane *own = lanes; own < lanes + count; own++) {
        if (own->failure.status != FYDB_OK &&
            (failed == NULL || own->records.line < failed->records.line))
            failed = own;
        if (own->bad_rows > 0 &&
            (first_bad == NULL || own->first_bad_line < first_bad->first_bad_line))
            first_bad = own;
        for (size_t i = 0; i < import->source->names.count; i++)
            fy_evidence_join(&import->evidence[i], &own->evidence[i]);
        import->rows += own->rows;
        import->trimmed += own->pass->staging ? own->records.trimmed : 0;
        import->bad_rows += own->pass->staging ? own->bad_rows : 0;
    }
    if (first_bad != NULL)
        import->first_bad_row = first_bad->first_bad_row;
    if (failed == NULL)
        return FYDB_OK;
    import->misfit = failed->misfit;
    import->batch->key_at_fault = failed->key_at_fault;
    return fy_error_raise(&failed->failure);
}

static fydb_status run_pass(fy_import *import, fy_chunk part, size_t count, bool staging)
{
    pass shared = {import, staging, PTHREAD_MUTEX_INITIALIZER, part, part.bytes.size};
    lane *lanes = fy_alloc_zeroed(count, sizeof *lanes);
    if (lanes == NULL)
        return FYDB_NO_MEMORY;
    fydb_status status = FYDB_OK;
    for (size_t i = 0; status == FYDB_OK && i < count; i++)
        status = prepare_lane(&shared, &lanes[i], i);
    if (status == FYDB_OK) {
        /* A lane whose thread does not start leaves its share to the others. */
        for (size_t i = 1; i < count; i++)
            lanes[i].started =
                fy_thread_start(&lanes[i].thread, "fydb-import", run_lane, &lanes[i]) == FYDB_OK;
        run_lane(&lanes[0]);
        for (size_t i = 1; i < count; i++)
            if (lanes[i].started)
                pthread_join(lanes[i].thread, NULL);
        status = join_lanes(import, lanes, count);
    }
    for (size_t i = 0; i < count; i++) {
        fy_records_close(&lanes[i].records);
        fy_scratch_free(&lanes[i].scratch);
        fy_free(lanes[i].evidence);
        fy_free(lanes[i].row);
    }
    fy_free(lanes);
    return status;
}

static fydb_status gather_evidence(fy_import *import)
{
    const fy_row_source *source = import->source;
    const fydb_schema *schema = import->batch->schema;
    for (size_t i = 0; i < source->names.count; i++) {
        size_t place = import->places[i];
        fy_evidence *evidence = &import->evidence[i];
        *evidence = (fy_evidence){.name = source->names.items[i], .least = FYDB_TEXT};
        if (place != FYDB_NO_COLUMN) {
            evidence->least = fydb_schema_column(schema, place)->type;
            evidence->declared = (fydb_schema_column(schema, place)->flags & FYDB_DECLARED) != 0 &&
                                 evidence->least != FYDB_NULL;
            evidence->is_key = fy_column_list_has(&schema->key, place);
        }
        fy_evidence_reset(evidence, &import->conventions);
    }
    fy_chunk rest = source->body;
    fy_chunk start = fy_row_source_cut(source, &rest, CHUNK_BYTES);
    import->whole |= rest.bytes.size == 0;
    return import->whole ? run_pass(import, source->body, import->lanes, false)
                         : run_pass(import, start, 1, false);
}

fydb_status fy_import_infer(fy_import *import)
{
    size_t width = import->source->names.count;
    fydb_status status;
    for (bool settled = false;; import->whole = true) {
        status = gather_evidence(import);
        if (status != FYDB_OK)
            return status;
        status = fy_evidence_decide(import->evidence, width, &import->conventions, import->readings,
                                    &settled);
        if (import->whole || (status == FYDB_OK && settled))
            break;
    }
    fydb_schema *schema = import->batch->schema;
    for (size_t i = 0; status == FYDB_OK && i < width; i++)
        if (import->places[i] != FYDB_NO_COLUMN &&
            import->readings[i].type != import->evidence[i].least)
            status = fydb_schema_widen(schema, import->places[i], import->readings[i].type);
    return status;
}

fydb_status fy_import_stage(fy_import *import)
{
    return run_pass(import, import->source->body, import->lanes, true);
}
