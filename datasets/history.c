/* A row's history. Eras follow one another, so it is their histories joined end to end. */
#include "datasets/diff.h"
#include "datasets/trail.h"

typedef struct {
    fydb_time time;
    fy_buffer stored; /* empty for a delete */
} held_version;

typedef struct {
    fydb_dataset *dataset;
    fydb_row_change_fn *visit;
    void *context;
    bool holding, visited;
    held_version newer; /* waits for the version before it */
    fy_decoder before, after;
} walk;

static fydb_status decode(const walk *work, fy_decoder *decoder, const fydb_schema *schema,
                          fydb_slice stored, fydb_row *row)
{
    fydb_status status = FYDB_OK;
    if (decoder->schema != schema) {
        fy_decoder_close(decoder);
        status = fy_decoder_open(decoder, &work->dataset->lineage, schema);
    }
    *row = (fydb_row){schema, decoder->values};
    return status != FYDB_OK ? status : fy_decoder_read(decoder, stored);
}

static fydb_status describe(walk *work, fydb_slice before, fydb_row_change *change)
{
    const fy_lineage *lineage = &work->dataset->lineage;
    fydb_slice after = fy_buffer_slice(&work->newer.stored);
    const fydb_schema *writer = NULL, *earlier = NULL;
    fydb_status status = FYDB_OK;
    if (after.size > 0) {
        status = fy_row_writer(lineage, after, &writer);
        if (status == FYDB_OK)
            status = decode(work, &work->after, writer, after, &change->after);
    }
    if (status == FYDB_OK && before.size > 0) {
        status = fy_row_writer(lineage, before, &earlier);
        /* Just before it was replaced, a row had the defaults of the columns added since. */
        if (status == FYDB_OK)
            status =
                decode(work, &work->before,
                       writer != NULL && fy_schema_continues(earlier, writer) ? writer : earlier,
                       before, &change->before);
    }
    return status;
}

/* Visits the held version, now that the one before it is known. */
static fydb_status release(walk *work, fydb_slice before)
{
    fydb_row_change change = {.time = work->newer.time};
    fydb_status status = describe(work, before, &change);
    const fydb_schema *schema = change.after.schema;
    bool differs = (change.before.values == NULL) != (schema == NULL);
    for (size_t i = 0; status == FYDB_OK && !differs && schema != NULL && i < schema->columns.count;
         i++)
        differs = fy_row_cell_differs(&change.before, &change.after, schema, i);
    if (status != FYDB_OK || !differs)
        return status;
    fydb_note note;
    status = fy_trail_note(work->dataset->view, change.time, &note);
    change.author = note.author;
    change.note = note.note;
    work->visited = true;
    return status != FYDB_OK ? status : work->visit(work->context, &change);
}

static fydb_status take(walk *work, const fydb_version *version)
{
    /* A row that moves is deleted from one era by the commit that puts it in the next. */
    if (work->holding && version->time == work->newer.time)
        return FYDB_OK;
    fydb_slice stored = version->deleted ? (fydb_slice){0} : version->value;
    fydb_status status = work->holding ? release(work, stored) : FYDB_OK;
    work->holding = true;
    work->newer.time = version->time;
    return status != FYDB_OK ? status : fy_buffer_set(&work->newer.stored, stored);
}

static fydb_status walk_era(walk *work, const fy_era *era)
{
    fydb_history *history;
    fydb_version version;
    fydb_status status =
        fydb_history_open(work->dataset->view, era->rows, fy_buffer_slice(&era->key), &history);
    while (status == FYDB_OK && fy_more(fydb_history_next(history, &version), &status))
        status = take(work, &version);
    fydb_history_close(history);
    return status;
}

fydb_status fydb_row_history(fydb *db, const fydb_row_name *row, fydb_row_change_fn *visit,
                             void *context)
{
    fy_trail trail;
    fydb_status status = fy_trail_open(&trail, db, row, row->at);
    walk work = {.dataset = trail.dataset, .visit = visit, .context = context};
    for (size_t i = trail.eras.count; status == FYDB_OK && i-- > 0;)
        if (trail.eras.items[i].key.size > 0)
            status = walk_era(&work, &trail.eras.items[i]);
    if (status == FYDB_OK && work.holding)
        status = release(&work, (fydb_slice){0});
    if (status == FYDB_OK && !work.visited)
        status = fy_trail_missing(row);
    fy_decoder_close(&work.before);
    fy_decoder_close(&work.after);
    fy_buffer_free(&work.newer.stored);
    fy_trail_close(&trail);
    return status;
}
