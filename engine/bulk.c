/* Transactions larger than memory. Their writes are sorted into segments as they come, and one
 * change of the manifest commits them, so they never pass through the journal.
 */
#include "engine/txn.h"

static fy_op op_at(const fy_buffer *log, uint64_t offset)
{
    fy_reader reader = fy_reader_of(fy_slice_after(fy_buffer_slice(log), offset));
    return fy_op_read(&reader);
}

static fydb_slice key_at(const void *log, uint64_t offset)
{
    return op_at(log, offset).key;
}

static fydb_status add_spill(fydb_txn *txn, const fy_segment_list *files)
{
    fy_run_list *spills = &txn->spills;
    fydb_status status = FY_ARRAY_RESERVE(spills, 1);
    if (status == FYDB_OK)
        status = fy_run_create(0, files->items, files->count, (fy_key_place){0}, txn->db->cache,
                               &spills->items[spills->count]);
    spills->count += status == FYDB_OK;
    return status;
}

/* Makes a run of the log's ops from start to end. pairs has room for twice as many. */
static fydb_status spill_part(fydb_txn *txn, size_t start, size_t end, fy_sort_pair *pairs)
{
    const size_t ahead = 8;
    const fy_buffer *log = &txn->log;
    size_t count = 0;
    bool ascending = true;
    fydb_slice last = {0};
    for (fy_reader reader = {log->data + start, log->data + end, false};
         fy_reader_left(&reader) > 0;) {
        pairs[count++].item = (uint64_t)(reader.at - log->data);
        fydb_slice key = fy_op_read(&reader).key;
        ascending = ascending && fy_slice_compare(last, key) < 0;
        last = key;
    }
    if (!ascending)
        fy_sort_by_key(pairs, pairs + count, count, key_at, log);

    fy_run_writer writer = {.builder.site = &txn->db->site, .swept = FYDB_EARLIEST};
    fydb_status status = FYDB_OK;
    for (size_t i = 0; status == FYDB_OK && i < count; i++) {
        const uint8_t *soon = log->data + pairs[FY_MIN(i + ahead, count - 1)].item;
        __builtin_prefetch(soon);
        __builtin_prefetch(soon + FY_CACHE_LINE);
        fy_op op = op_at(log, pairs[i].item);
        if (!ascending && i + 1 < count && fy_slice_equal(op.key, key_at(log, pairs[i + 1].item)))
            continue;
        fy_entry entry = {op.key, op.value, FYDB_LATEST, FYDB_LATEST, (fy_kind)op.code};
        status = fy_run_writer_add(&writer, &entry, false, entry.kind == FY_DELETED, FYDB_LATEST);
    }
    if (status == FYDB_OK)
        status = fy_run_writer_cut(&writer);
    if (status == FYDB_OK)
        status = add_spill(txn, &writer.files);
    fy_run_writer_close(&writer, status == FYDB_OK);
    return status;
}

fydb_status fy_txn_spill(fydb_txn *txn)
{
    if (fy_check_writable(txn->db) != FYDB_OK)
        return FYDB_INVALID;
    size_t spills = txn->spills.count;
    size_t pair_bytes = 2 * txn->versions * sizeof(fy_sort_pair);
    fy_sort_pair *pairs = fy_region_alloc(pair_bytes);
    fydb_status status = pairs != NULL ? FYDB_OK : FYDB_NO_MEMORY;
    /* A run ends at each savepoint, so that rolling back only ever drops whole runs. */
    fy_txn_position *savepoints = txn->savepoints.items;
    size_t start = 0;
    for (size_t i = 0; status == FYDB_OK && i <= txn->savepoints.count; i++) {
        size_t end = i < txn->savepoints.count ? savepoints[i].log_bytes : txn->log.size;
        if (end > start)
            status = spill_part(txn, start, end, pairs);
        start = end;
    }
    fy_region_free(pairs, pair_bytes);
    if (status != FYDB_OK) {
        fy_txn_discard_spills(txn, spills);
        return fy_db_note_failure(txn->db, status);
    }

    start = 0;
    for (size_t i = 0; i < txn->savepoints.count; i++) {
        spills += savepoints[i].log_bytes > start;
        start = savepoints[i].log_bytes;
        if (start > 0)
            savepoints[i].spills = spills;
        savepoints[i].log_bytes = savepoints[i].versions = 0;
    }
    txn->log.size = txn->versions = 0;
    fy_txn_drop_tree(txn);
    return FYDB_OK;
}

static void discard_files(const fy_run *run, const fy_run *kept)
{
    for (size_t i = 0; i < run->count; i++) {
        const fy_segment *file = run->files[i];
        size_t position = kept != NULL ? fy_run_file_for(kept, file->last_key) : 0;
        if (kept == NULL || position == kept->count || kept->files[position] != file)
            fy_dir_discard(file->dir, fy_segment_name(file->label.id).text);
    }
}

void fy_txn_discard_spills(fydb_txn *txn, size_t count)
{
    while (txn->spills.count > count) {
        fy_run *run = txn->spills.items[--txn->spills.count];
        if (!fy_lockfile_is_inherited(&txn->db->lock))
            discard_files(run, NULL);
        fy_run_release(run);
    }
}

/* Keys that came in order are not written again. */
static fydb_status judge(void *context, const fy_segment *segment, fy_file_fate *fate)
{
    const fydb *db = context;
    *fate = segment->label.bytes >= db->options.transaction_bytes / 8 ? FY_FILE_ADOPT
                                                                      : FY_FILE_ADOPT_IF_LARGE;
    return FYDB_OK;
}

fydb_status fy_txn_gather(fydb_txn *txn)
{
    fydb *db = txn->db;
    txn->savepoints.count = 0;
    fydb_status status = txn->log.size > 0 ? fy_txn_spill(txn) : FYDB_OK;
    size_t count = txn->spills.count;
    if (status != FYDB_OK || count == 1)
        return status;

    fy_rewrite rewrite;
    status = fy_rewrite_open(&rewrite, &db->site, db->cache, count);
    rewrite.keep_deletes = true;
    rewrite.judge = judge;
    rewrite.context = db;
    rewrite.present.swept = FYDB_EARLIEST;
    for (size_t i = count; status == FYDB_OK && i-- > 0;)
        fy_fusion_add_runs(&rewrite.inputs, &txn->spills.items[i], 1, true);
    if (status == FYDB_OK)
        status = fy_rewrite_run(&rewrite, true);
    if (status == FYDB_OK)
        status = add_spill(txn, &rewrite.present.files);
    fy_rewrite_close(&rewrite, status == FYDB_OK);
    if (status != FYDB_OK)
        return fy_db_note_failure(db, status);

    fy_run **runs = txn->spills.items;
    for (size_t i = 0; i < count; i++) {
        discard_files(runs[i], runs[count]);
        fy_run_release(runs[i]);
    }
    runs[0] = runs[count];
    txn->spills.count = 1;
    return FYDB_OK;
}

fydb_status fy_txn_encode_marks(const fydb_txn *txn, fydb_time time, fy_buffer *ops)
{
    fydb_status status = FYDB_OK;
    for (size_t i = 0; status == FYDB_OK && i < txn->marks.count; i++) {
        const fy_mark *mark = &txn->marks.items[i];
        status = fy_op_append(ops, (fy_op){mark->code,
                                           fy_slice_of_string(mark->index->name),
                                           {&time, time != FYDB_LATEST ? sizeof time : 0}});
    }
    return status;
}

static fydb_status install_run(fydb_txn *txn, fy_checkpoint *checkpoint)
{
    fydb *db = txn->db;
    fy_run *run = txn->spills.items[0];
    size_t saved_bytes = checkpoint->admin.size;
    fydb_status status = fy_txn_encode_marks(txn, checkpoint->time, &checkpoint->admin);
    fydb_slice marks = fy_slice_after(fy_buffer_slice(&checkpoint->admin), saved_bytes);
    if (status == FYDB_OK)
        status = fy_admin_prepare(&db->admin, marks);
    if (status != FYDB_OK)
        return status;

    for (size_t i = 0; i < run->count; i++)
        fy_segment_stamp(run->files[i], checkpoint->time);
    status = fy_install(db, &(fy_change){.present = &(fy_segment_list){run->files, run->count, 0},
                                         .present_id = ++db->run_ids,
                                         .forgotten = FYDB_EARLIEST,
                                         .checkpoint = checkpoint,
                                         .admin_ops = marks});
    if (status == FYDB_OK || status == FYDB_IO) {
        txn->spills.count = 0;
        fy_run_release(run);
    }
    return status;
}

fydb_status fy_txn_attach(fydb_txn *txn, fydb_time *time)
{
    fydb *db = txn->db;
    fy_checkpoint *checkpoint = NULL;
    fydb_status status = fy_choose_time(db, time);
    /* Runs are older than trees, so the trees go first. */
    if (status == FYDB_OK)
        status = fy_seal(db, (fy_tree_load){0});
    if (status == FYDB_OK)
        status = fy_overflow_down_to(db, 0);
    if (status == FYDB_OK)
        status = fy_checkpoint_create(&db->admin, fy_journal_get_stats(db->journal).number,
                                      db->sequence + 1, *time, &checkpoint);
    if (status == FYDB_OK)
        status = install_run(txn, checkpoint);
    fy_checkpoint_release(checkpoint);
    if (status != FYDB_OK)
        return status;
    db->last_time = *time;
    db->commits++;
    fy_journal_skip(db->journal, ++db->sequence, *time);
    return FYDB_OK;
}
