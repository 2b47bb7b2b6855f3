/* Salvaging segments. Each damaged file is replaced by a scratch file of its readable versions, and
 * then all runs are merged into one present and one past. A version known to have ended thus stays
 * in the past, even if the one that ended it is lost.
 */
#include "engine/salvage.h"
#include "segments/audit.h"
#include "segments/remains.h"

typedef struct {
    fy_salvage_job *job;
    fy_run_writer *writer;
    const fy_snapshot_file *file;
    fy_version_rule rule;
    fy_buffer kept_key; /* the last one of this run; empty before the first */
    fy_buffer last_key; /* nothing below it can be missing from here on */
    bool in_gap;
    fy_error cause;
    fydb_time from, to;
} mending;

/* The part of a bound within an index; unbounded if it lies outside. */
static fydb_slice key_within(const fydb_index *index, fydb_slice bound)
{
    return fy_slice_starts_with(bound, fy_prefix_slice(&index->prefix))
               ? fy_slice_after(bound, index->prefix.size)
               : (fydb_slice){0};
}

/* Reports what lay from the last key up to this one, index by index. */
static void close_gap(mending *mend, fydb_slice last)
{
    fy_salvage_job *job = mend->job;
    fydb_slice first = fy_buffer_slice(&mend->last_key);
    fydb_loss loss = {.kind = FYDB_LOST_NOTES,
                      .file = mend->file->name.text,
                      .message = mend->cause.message,
                      .from = mend->from,
                      .to = mend->to};
    mend->in_gap = false;
    if (fy_slice_compare(first, FY_NOTES_KEY) <= 0)
        fy_salvage_report(job, loss);
    loss.kind = FYDB_LOST_VERSIONS;
    for (size_t i = 0; i < job->ledger.admin.indices.count; i++) {
        const fydb_index *index = job->ledger.admin.indices.items[i];
        if (fy_slice_compare(first, fy_prefix_slice(&index->end)) >= 0 ||
            fy_slice_compare(last, fy_prefix_slice(&index->prefix)) < 0)
            continue;
        loss.index = index->name;
        loss.first_key = key_within(index, first);
        loss.last_key = key_within(index, last);
        fy_salvage_report(job, loss);
    }
}

static fydb_status open_gap(void *context)
{
    mending *mend = context;
    if (!mend->in_gap)
        fy_error_save(&mend->cause, FYDB_CORRUPT);
    mend->in_gap = true;
    return FYDB_OK;
}

static fydb_status keep_version(void *context, const fy_entry *entry, size_t record, bool same_key)
{
    mending *mend = context;
    if (fy_slice_compare(entry->key, fy_buffer_slice(&mend->kept_key)) < 0)
        return FY_FAIL_DAMAGED(&mend->job->source->dir, mend->file->name.text, 0,
                               "its keys overlap those of the file before it");
    if (mend->in_gap)
        close_gap(mend, entry->key);
    if (fy_buffer_set(&mend->last_key, entry->key) != FYDB_OK ||
        fy_buffer_set(&mend->kept_key, entry->key) != FYDB_OK)
        return FYDB_NO_MEMORY;
    return fy_run_writer_add(mend->writer, entry, same_key, false, FYDB_LATEST);
}

static fydb_status mend_file(mending *mend, const fy_segment *segment, fy_key_place start)
{
    mend->writer->builder.packed = (fy_packing)segment->facts.packed;
    fydb_status status =
        fy_segment_walk(segment, start, &(fy_walker){mend->rule, keep_version, open_gap, mend});
    if (status == FYDB_OK && mend->in_gap)
        close_gap(mend, segment->last_key);
    return status == FYDB_OK ? fy_run_writer_cut(mend->writer) : status;
}

static fydb_status take_file(mending *mend, fy_segment *segment, fy_key_place start)
{
    mend->from = segment->facts.min_time;
    mend->to = segment->facts.max_time;
    if (fy_buffer_set(&mend->last_key, segment->first_key) != FYDB_OK)
        return FYDB_NO_MEMORY;
    /* Copying what a merge has left of a file spares the new run a floor. */
    if (start.record > 0 || start.slot > 0 ||
        fy_slice_compare(segment->first_key, fy_buffer_slice(&mend->kept_key)) < 0)
        return mend_file(mend, segment, start);
    fydb_status status = fy_segment_audit(segment, mend->rule);
    if (status == FYDB_CORRUPT)
        return mend_file(mend, segment, start);
    if (status == FYDB_OK)
        status = fy_buffer_set(&mend->kept_key, segment->last_key);
    return status == FYDB_OK ? fy_run_writer_adopt(mend->writer, segment) : status;
}

/* Without a footer, only the manifest and the file's neighbours bound what it held. */
static fydb_status take_remains(mending *mend, const fy_snapshot_run *run, size_t position,
                                fy_key_place start)
{
    const fy_snapshot *source = mend->job->source;
    fy_segment_label label = fy_listed_label(&run->listed, position);
    mend->from = label.stamp != FYDB_LATEST ? label.stamp : FYDB_EARLIEST;
    mend->to = FY_MIN(label.stamp, source->manifest.time);
    fy_segment *remains;
    fydb_status status = fy_segment_open_remains(&source->dir, label, &remains);
    if (status == FYDB_OK)
        status = mend_file(mend, remains, start);
    fy_segment_release(remains);
    if (status != FYDB_CORRUPT)
        return status;

    fy_error_save(&mend->cause, FY_FAIL(FYDB_CORRUPT, "%s", mend->file->problem));
    while (position < run->listed.count && run->files[position].segment == NULL)
        position++;
    close_gap(mend,
              position < run->listed.count ? run->files[position].segment->first_key : FY_KEYS_END);
    return FYDB_OK;
}

static fydb_status mend_run(fy_salvage_job *job, const fy_snapshot_run *run, fy_run_writer *writer,
                            fy_run_list *runs)
{
    mending mend = {.job = job,
                    .writer = writer,
                    .rule = fy_snapshot_rule(job->source, run->listed.of_history)};
    fydb_status status = FY_ARRAY_RESERVE(runs, 1);
    for (size_t i = 0; status == FYDB_OK && i < run->listed.count; i++) {
        fy_segment *segment = run->files[i].segment;
        mend.file = &run->files[i];
        fy_key_place start = i == 0 ? run->listed.start : (fy_key_place){0};
        status =
            segment != NULL ? take_file(&mend, segment, start) : take_remains(&mend, run, i, start);
        if (status == FYDB_OK && segment != NULL)
            status = fy_buffer_set(&mend.last_key, segment->last_key);
    }
    fy_buffer_free(&mend.kept_key);
    fy_buffer_free(&mend.last_key);
    if (status != FYDB_OK || writer->files.count == 0)
        return status;
    status = fy_run_create(0, writer->files.items, writer->files.count, (fy_key_place){0},
                           job->source->cache, &runs->items[runs->count]);
    if (status == FYDB_OK)
        job->totals.versions += runs->items[runs->count++]->versions;
    return status;
}

/* A file names its database, so none can be taken over as it is. */
static fydb_status always_rewrite(void *context, const fy_segment *segment, fy_file_fate *fate)
{
    *fate = FY_FILE_REWRITE;
    return FYDB_OK;
}

static fydb_status merge_runs(fy_salvage_job *job, const fy_run_list *runs)
{
    fy_rewrite *rewrite = &job->rewrite;
    fydb_status status = fy_rewrite_open(rewrite, &job->site, job->source->cache, runs->count);
    if (status != FYDB_OK)
        return status;
    rewrite->retention = &job->checkpoint->retention;
    rewrite->judge = always_rewrite;
    rewrite->present.swept = FYDB_EARLIEST;
    rewrite->past.tag_generation = job->checkpoint->retention.tag_generation;
    fy_fusion_add_runs(&rewrite->inputs, runs->items, runs->count, false);
    status = fy_rewrite_run(rewrite, true);
    fy_fusion_close(&rewrite->inputs);
    return status;
}

fydb_status fy_salvage_segments(fy_salvage_job *job)
{
    const fy_snapshot *source = job->source;
    fy_run_list runs = {0};
    fydb_status status = FYDB_OK;
    for (size_t i = 0; status == FYDB_OK && i < source->runs.count; i++) {
        fy_run_writer writer = {.builder.site = &job->site};
        status = mend_run(job, &source->runs.items[i], &writer, &runs);
        /* The scratch files stay readable through their mappings. */
        fy_run_writer_close(&writer, false);
    }
    if (status == FYDB_OK)
        status = merge_runs(job, &runs);
    fy_run_list_free(&runs);
    return status;
}
