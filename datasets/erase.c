/* Erasing a row: its key in every era, and the entry that each of its versions may have had in each
 * index that the dataset ever had. */
#include "datasets/secondary.h"
#include "datasets/trail.h"
#include "datasets/update.h"

/* What is found goes through a sorter to lose its repeats: this, and then an engine key or, for a
 * version, its time. */
typedef struct {
    fy_storage storage;
    uint32_t is_version;
} finding;

typedef struct {
    fydb *db;
    fy_trail trail;
    fydb_time oldest_readable;
    FY_ARRAY(fydb_view *) views; /* the present, and the tags that retention has left behind */
    fy_sorter *findings;
    fy_buffer finding, entry;
    fy_scratch scratch;
} search;

static fydb_status add_view(search *work, fydb_time time)
{
    fydb_status status = FY_ARRAY_RESERVE(&work->views, 1);
    if (status == FYDB_OK)
        status = fydb_view_open(work->db, time, &work->views.items[work->views.count]);
    work->views.count += status == FYDB_OK;
    return status;
}

typedef FY_ARRAY(fydb_time) time_list;

static fydb_status list_tag(void *context, const char *name, fydb_time time)
{
    return FY_ARRAY_PUSH((time_list *)context, time);
}

static fydb_status open_views(search *work)
{
    fydb_stats stats;
    time_list tags = {0};
    fydb_status status = fydb_get_stats(work->db, &stats);
    if (status != FYDB_OK)
        return status;
    work->oldest_readable = stats.oldest_readable;
    status = add_view(work, FYDB_LATEST);
    if (status == FYDB_OK && stats.oldest_readable != FYDB_EARLIEST)
        status = add_view(work, stats.oldest_readable);
    if (status == FYDB_OK)
        status = fydb_tag_list(work->db, list_tag, &tags);
    for (size_t i = 0; status == FYDB_OK && i < tags.count; i++)
        if (tags.items[i] < stats.oldest_readable)
            status = add_view(work, tags.items[i]);
    fy_free(tags.items);
    return status;
}

static fydb_status add_finding(search *work, finding head, fydb_slice rest)
{
    if (fy_buffer_set(&work->finding, (fydb_slice){&head, sizeof head}) != FYDB_OK ||
        fy_buffer_append(&work->finding, rest) != FYDB_OK)
        return FYDB_NO_MEMORY;
    return fy_sorter_add(work->findings, 0, &(fy_item){.key = fy_buffer_slice(&work->finding)});
}

static fydb_status find_entries(search *work, const fydb_schema *schema, fydb_slice key,
                                fydb_slice stored)
{
    fy_decoder decoder;
    fydb_status status = fy_decoder_open(&decoder, &work->trail.dataset->lineage, schema);
    if (status == FYDB_OK)
        status = fy_decoder_read(&decoder, stored);
    for (size_t i = 0; status == FYDB_OK && i < schema->secondaries.count; i++) {
        const fy_schema_secondary *index = &schema->secondaries.items[i];
        status = fy_secondary_entry(&index->secondary, decoder.values, key, &work->entry);
        if (status == FYDB_OK && work->entry.size <= FYDB_MAX_KEY_BYTES)
            status = add_finding(work, (finding){index->storage, 0}, fy_buffer_slice(&work->entry));
    }
    fy_decoder_close(&decoder);
    return status;
}

static fydb_status take_version(search *work, const fy_era *era, fydb_slice key,
                                const fydb_version *version)
{
    const fy_lineage *lineage = &work->trail.dataset->lineage;
    fy_storage storage = era->schema->storage;
    fydb_status status = add_finding(work, (finding){storage, 0}, key);
    if (status != FYDB_OK || version->deleted)
        return status;
    status = add_finding(work, (finding){storage, 1}, (fydb_slice){&version->time, 8});
    for (size_t i = 0; status == FYDB_OK && i < lineage->count; i++) {
        const fydb_schema *schema = lineage->items[i];
        if (schema->storage.version == storage.version && schema->secondaries.count > 0)
            status = find_entries(work, schema, key, version->value);
    }
    return status;
}

static fydb_status take_key(search *work, const fy_era *era, fydb_slice key)
{
    fydb_history *history;
    fydb_version version;
    fydb_status status = fydb_history_open(work->views.items[0], era->rows, key, &history);
    while (status == FYDB_OK && fy_more(fydb_history_next(history, &version), &status))
        status = take_version(work, era, key, &version);
    fydb_history_close(history);
    for (size_t i = 1; status == FYDB_OK && i < work->views.count; i++)
        if (fy_found(fydb_get_version(work->views.items[i], era->rows, key, &version), &status))
            status = take_version(work, era, key, &version);
    return status;
}

/* In an era with another key, a row is this one if it ever had these values in these columns. */
static fydb_status take_if_named(search *work, const fy_era *era, fy_decoder *decoder,
                                 fydb_slice key, fydb_slice stored)
{
    const fydb_schema *writer;
    fydb_status status = fy_row_writer(&work->trail.dataset->lineage, stored, &writer);
    if (status == FYDB_OK && decoder->schema != writer) {
        fy_decoder_close(decoder);
        status = fy_decoder_open(decoder, &work->trail.dataset->lineage, writer);
    }
    if (status == FYDB_OK)
        status = fy_decoder_read(decoder, stored);
    fydb_row row = {decoder->schema, decoder->values};
    if (status == FYDB_OK &&
        fy_found(fy_dataset_rekey(work->trail.schema, &row, &work->scratch, &work->entry),
                 &status) &&
        fy_slice_equal(fy_buffer_slice(&work->entry), fy_buffer_slice(&work->trail.key)))
        status = take_key(work, era, key);
    return status;
}

static fydb_status search_era(search *work, const fy_era *era)
{
    fy_decoder decoder = {0};
    fydb_changes *changes;
    fydb_change change;
    fydb_status status =
        fydb_changes_open(work->views.items[0], era->rows, FYDB_EARLIEST, FYDB_BY_KEY, &changes);
    while (status == FYDB_OK && fy_more(fydb_changes_next(changes, &change), &status))
        if (!change.cleared && !change.version.deleted)
            status = take_if_named(work, era, &decoder, change.key, change.version.value);
    fydb_changes_close(changes);
    for (size_t i = 1; status == FYDB_OK && i < work->views.count; i++) {
        fydb_cursor *cursor;
        fydb_slice key, value;
        status = fydb_cursor_open(work->views.items[i], era->rows, &cursor);
        while (status == FYDB_OK && fy_more(fydb_cursor_next(cursor, &key, &value), &status))
            status = take_if_named(work, era, &decoder, key, value);
        fydb_cursor_close(cursor);
    }
    fy_decoder_close(&decoder);
    return status;
}

/* A version may predate an index, so not every entry that it could have had has existed. */
static fydb_status count_entry(const search *work, fydb_index *index, fydb_slice key,
                               fydb_erasure *erasure)
{
    fydb_history *history;
    fydb_version version;
    fydb_status status = fydb_history_open(work->views.items[0], index, key, &history);
    bool existed = status == FYDB_OK && fy_more(fydb_history_next(history, &version), &status);
    fydb_history_close(history);
    for (size_t i = 1; status == FYDB_OK && !existed && i < work->views.count; i++)
        existed = fy_found(fydb_get_version(work->views.items[i], index, key, &version), &status);
    erasure->secondary_entries += existed;
    return status;
}

/* txn is NULL in a dry run. */
static fydb_status erase_finding(const search *work, fydb_slice found, fydb_txn *txn,
                                 fydb_erasure *erasure)
{
    finding head;
    memcpy(&head, found.data, sizeof head);
    fydb_slice key = fy_slice_after(found, sizeof head);
    erasure->versions += head.is_version;
    fydb_index *index;
    fydb_status status = FYDB_OK;
    if (head.is_version ||
        !fy_found(fy_catalog_storage(work->db, work->trail.dataset->id, head.storage, 0, &index),
                  &status))
        return status;
    if (head.storage.number > 0)
        status = count_entry(work, index, key, erasure);
    return status != FYDB_OK || txn == NULL ? status : fydb_txn_erase(txn, index, key);
}

static fydb_status erase_row(search *work, const fydb_row_name *row, fydb_txn *txn,
                             fydb_erasure *erasure)
{
    fydb_status status = fy_trail_open(&work->trail, work->db, row, FYDB_LATEST);
    if (status == FYDB_OK)
        status = open_views(work);
    if (status == FYDB_OK)
        status = fy_sorter_open(32 * FY_MIB, 1, &work->findings);
    for (size_t i = 0; status == FYDB_OK && i < work->trail.eras.count; i++) {
        const fy_era *era = &work->trail.eras.items[i];
        if (era->other_key)
            status = search_era(work, era);
        else if (era->key.size > 0)
            status = take_key(work, era, fy_buffer_slice(&era->key));
    }
    fy_item item;
    work->finding.size = 0;
    while (status == FYDB_OK && fy_more(fy_sorter_next(work->findings, &item), &status)) {
        if (fy_slice_equal(item.key, fy_buffer_slice(&work->finding)))
            continue;
        status = fy_buffer_set(&work->finding, item.key);
        if (status == FYDB_OK)
            status = erase_finding(work, item.key, txn, erasure);
    }
    return status;
}

static void close_search(search *work)
{
    for (size_t i = 0; i < work->views.count; i++)
        fydb_view_close(work->views.items[i]);
    fy_free(work->views.items);
    fy_sorter_close(work->findings);
    fy_buffer_free(&work->finding);
    fy_buffer_free(&work->entry);
    fy_scratch_free(&work->scratch);
    fy_trail_close(&work->trail);
}

fydb_status fydb_row_erase(fydb *db, const fydb_row_name *row, const fydb_write_options *options,
                           fydb_erasure *erasure)
{
    bool dry_run = options != NULL && options->dry_run;
    fydb_erasure result = {0};
    fy_update commit = {0};
    search work = {.db = db, .oldest_readable = FYDB_EARLIEST};
    fydb_status status = dry_run ? FYDB_OK : fy_update_begin(&commit, db, options);
    if (status == FYDB_OK)
        status = erase_row(&work, row, commit.txn, &result);
    bool found = status == FYDB_OK && fy_sorter_count(work.findings) > 0;
    close_search(&work);
    if (found && !dry_run)
        status = fy_update_tally(&commit, row->dataset, &(fy_tally){.erased = 1});
    fydb_summary summary;
    status = fy_update_end(&commit, status, &summary);
    result.time = summary.time;

    /* Released versions cannot be searched, but they and their entries may still be in files. */
    if (status == FYDB_OK && !dry_run && work.oldest_readable != FYDB_EARLIEST)
        status = fydb_compact(db);
    if (status == FYDB_OK && !found)
        status = fy_trail_missing(row);
    if (status == FYDB_OK && !dry_run)
        status = fydb_erase_finish(db, &result.holders);
    if (erasure != NULL)
        *erasure = result;
    return status;
}
