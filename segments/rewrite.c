#include "segments/rewrite.h"

/* The sixteenths of a file's limits below which it is small. */
#define SMALL_SIXTEENTHS 4

bool fy_retention_has_tag(const fy_retention *retention, fydb_time from, fydb_time until)
{
    size_t low = 0;
    for (size_t high = retention->tags.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (retention->tags.items[middle] < from)
            low = middle + 1;
        else
            high = middle;
    }
    return low < retention->tags.count && retention->tags.items[low] < until;
}

fydb_status fy_rewrite_open(fy_rewrite *rewrite, const fy_build_site *site, fy_cache *cache,
                            size_t inputs)
{
    *rewrite = (fy_rewrite){.inputs.scan = {.upper = FY_KEYS_END,
                                            .all_versions = true,
                                            .from = FYDB_EARLIEST,
                                            .at = FYDB_LATEST,
                                            .now = FYDB_LATEST,
                                            .cache = cache},
                            .present.builder = {.site = site},
                            .past.builder = {.site = site, .packed = FY_QUICK},
                            .forgotten = FYDB_EARLIEST};
    return fy_fusion_open(&rewrite->inputs, inputs);
}

void fy_rewrite_close(fy_rewrite *rewrite, bool keep)
{
    fy_fusion_close(&rewrite->inputs);
    fy_run_writer_close(&rewrite->present, keep);
    fy_run_writer_close(&rewrite->past, keep);
    fy_buffer_free(&rewrite->key);
    fy_buffer_free(&rewrite->scratch);
}

static fydb_time cleared_after(const fy_rewrite *rewrite, const fy_entry *entry)
{
    return rewrite->cleared_after != NULL
               ? rewrite->cleared_after(rewrite->context, entry->key, entry->time)
               : FYDB_LATEST;
}

/* Keeps a superseded version if some readable time needs it. has_past says whether the key already
 * has one in the output. */
static fydb_status add_past(fy_rewrite *rewrite, const fy_entry *entry, fydb_time until,
                            bool *has_past)
{
    /* A version at the horizon itself is still listed among the changes. */
    fydb_time release = FY_MAX(until, entry->time + 1);
    bool released = release <= rewrite->retention->horizon;
    if (released && !fy_retention_has_tag(rewrite->retention, entry->time, until)) {
        if (until == entry->time)
            rewrite->forgotten = FY_MAX(rewrite->forgotten, entry->time);
        return FYDB_OK;
    }
    fy_entry past = *entry;
    past.until = until;
    bool same_key = *has_past;
    *has_past = true;
    return fy_run_writer_add(&rewrite->past, &past, same_key, released,
                             released ? FYDB_LATEST : release);
}

FY_INLINE fydb_status add_newest(fy_rewrite *rewrite, const fy_entry *entry, bool *has_past)
{
    /* A sweep may have moved an older value to the past as lasting until the clearing. A delete
     * has to last as long, to hide it. */
    fydb_time until = cleared_after(rewrite, entry);
    if (entry->kind == FY_DELETED && until == FYDB_LATEST)
        until = entry->time;
    bool dead = entry->kind == FY_DELETED || until != FYDB_LATEST;
    if (dead && !rewrite->keep_deletes) {
        fy_entry older;
        fy_lookup lookup = {entry->key, fy_hash(entry->key), rewrite->inputs.scan.cache,
                            &rewrite->scratch};
        fydb_status status = fy_runs_find(rewrite->older, rewrite->older_count, &lookup, &older);
        if (status != FYDB_OK)
            return status == FYDB_NOT_FOUND ? add_past(rewrite, entry, until, has_past) : status;
    }
    return fy_run_writer_add(&rewrite->present, entry, false, dead, FYDB_LATEST);
}

static bool is_erased(const fy_tree *erasures, fydb_slice key)
{
    const fy_tree_key *found = fy_tree_find(erasures, key, fy_hash(key));
    return found != NULL && fy_tree_erases(erasures, found);
}

/* Takes every version of the first key. */
static fydb_status rewrite_key(fy_rewrite *rewrite)
{
    const fy_entry *entry = fy_fusion_first(&rewrite->inputs);
    uint64_t head = rewrite->inputs.order[0]->head;
    /* Only a block's keys go away when the inputs move. */
    fydb_slice key = entry->key;
    if (!rewrite->inputs.order[0]->is_tree && rewrite->inputs.order[0]->of_run.block != NULL) {
        if (fy_buffer_set(&rewrite->key, key) != FYDB_OK)
            return FYDB_NO_MEMORY;
        key = fy_buffer_slice(&rewrite->key);
    }
    bool erased = rewrite->erasures != NULL && is_erased(rewrite->erasures, key);
    /* Salvage fuses both kinds of run, and may have lost the version that ended this one. */
    bool is_newest = !rewrite->of_history && entry->until == FYDB_LATEST;
    bool has_past = false;
    fydb_time newer = FYDB_LATEST;
    fydb_status status = FYDB_OK;
    do {
        erased = erased || entry->kind == FY_ERASED;
        if (erased)
            rewrite->forgotten = FY_MAX(rewrite->forgotten, entry->time);
        else if (is_newest)
            status = add_newest(rewrite, entry, &has_past);
        else if (entry->time < newer) /* else a transaction wrote the key again */
            status = add_past(rewrite, entry,
                              FY_MIN(FY_MIN(entry->until, newer), cleared_after(rewrite, entry)),
                              &has_past);
        is_newest = false;
        newer = entry->time;
        if (status == FYDB_OK)
            status = fy_fusion_step(&rewrite->inputs, 0);
        entry = fy_fusion_first(&rewrite->inputs);
    } while (status == FYDB_OK && entry != NULL && rewrite->inputs.order[0]->head == head &&
             fy_slice_equal(entry->key, key));
    return status;
}

/* The file that the first input is about to read, if no other input has a key within it. */
FY_INLINE fy_segment *whole_file_ahead(const fy_fusion *inputs)
{
    const fy_run_source *from = &inputs->order[0]->of_run;
    if (inputs->order[0]->is_tree || from->record > 0 || fy_run_source_place(from).slot > 0)
        return NULL;
    fy_segment *segment = from->run->files[from->file];
    if (inputs->live > 1 && fy_slice_compare(segment->last_key, inputs->order[1]->entry.key) >= 0)
        return NULL;
    return segment;
}

static bool is_small(const fy_segment *segment, const fy_build_site *site)
{
    return segment->label.bytes * 16 < site->file_bytes * SMALL_SIXTEENTHS &&
           segment->facts.versions * 16 < FY_SEGMENT_MAX_VERSIONS * SMALL_SIXTEENTHS;
}

/* FYDB_NOT_FOUND if the file has to be read after all. */
static fydb_status pass_file(fy_rewrite *rewrite, fy_run_writer *output, fy_segment *segment)
{
    fy_file_fate fate;
    fydb_status status = rewrite->judge(rewrite->context, segment, &fate);
    if (status != FYDB_OK)
        return status;
    if (fate == FY_FILE_REWRITE ||
        (fate == FY_FILE_ADOPT_IF_LARGE && is_small(segment, output->builder.site)))
        return FYDB_NOT_FOUND;
    if (fate == FY_FILE_DROP)
        rewrite->forgotten = FY_MAX(rewrite->forgotten, segment->facts.max_time);
    else
        status = fy_run_writer_adopt(output, segment);
    if (status != FYDB_OK)
        return status;
    return fy_fusion_reorder(&rewrite->inputs, 0,
                             fy_run_source_pass_file(rewrite->inputs.order[0]));
}

fydb_status fy_rewrite_run(fy_rewrite *rewrite, bool whole)
{
    fy_run_writer *output = rewrite->of_history ? &rewrite->past : &rewrite->present;
    fydb_status status = fy_fusion_seek(&rewrite->inputs, (fydb_slice){"", 0});
    while (status == FYDB_OK && rewrite->inputs.live > 0) {
        if (!whole && (fy_builder_has_reached(&output->builder, FY_CUT_SIXTEENTHS) ||
                       output->written.count > 0))
            break;
        if (rewrite->interrupt != NULL && FY_LOAD(rewrite->interrupt))
            return FYDB_END;
        fy_segment *segment = whole_file_ahead(&rewrite->inputs);
        status = segment != NULL ? pass_file(rewrite, output, segment) : FYDB_NOT_FOUND;
        if (status == FYDB_NOT_FOUND)
            status = rewrite_key(rewrite);
    }
    if (status == FYDB_OK)
        status = fy_run_writer_cut(&rewrite->present);
    return status == FYDB_OK ? fy_run_writer_cut(&rewrite->past) : status;
}
