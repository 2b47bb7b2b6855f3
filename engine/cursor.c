/* Cursors, over views and transactions. */
#include "engine/txn.h"

typedef enum { UNPLACED, FORWARD, BACKWARD } heading;

struct fydb_cursor {
    /* While one plain file supplies key after key, next reads it without the fusion. */
    fy_source *streak;
    fydb_slice streak_limit;
    uint64_t streak_limit_head;
    const uint8_t *streak_record; /* given last, if the source's entry has not caught up */
    fydb_time floor;
    size_t prefix_bytes;

    fy_fusion fusion;
    heading heading;     /* unless UNPLACED, the fusion's first entry is the one given last */
    fydb_slice position; /* when UNPLACED, and always in a transaction: next gives keys from here */
    fydb_status failure; /* that lost the position */
    fydb_view *view;
    const fydb_index *index;
    fy_buffer position_bytes, lower_bytes, upper_bytes;

    fydb_txn *txn;
    bool follows_writes;
    uint64_t generation;
    size_t log_bytes;
    fy_tree *own_tree;
    fy_run_list own_runs;
    fy_buffer read_start; /* where it was placed: what lies between there and position was read */
};

static void drop_sources(fydb_cursor *cursor)
{
    fy_fusion_close(&cursor->fusion);
    fy_tree_release(cursor->own_tree);
    cursor->own_tree = NULL;
    fy_run_list_free(&cursor->own_runs);
}

static fydb_status take_txn_sources(fydb_cursor *cursor)
{
    fydb_txn *txn = cursor->txn;
    drop_sources(cursor);
    if (fy_run_list_copy(&cursor->own_runs, &txn->spills) != FYDB_OK ||
        fy_state_open_fusion(txn->view->state, 1 + txn->spills.count, &cursor->fusion) != FYDB_OK)
        return FYDB_NO_MEMORY;
    cursor->generation = txn->generation;
    cursor->floor = fy_txn_floor(txn, cursor->index);
    if (txn->tree != NULL) {
        cursor->own_tree = fy_tree_share(txn->tree);
        fy_fusion_add_tree(&cursor->fusion, txn->tree, true);
    }
    for (size_t i = txn->spills.count; i-- > 0;)
        fy_fusion_add_runs(&cursor->fusion, &cursor->own_runs.items[i], 1, true);
    if (cursor->floor == FYDB_LATEST)
        return FYDB_OK;
    fy_state_add_sources(txn->view->state, &cursor->fusion);
    return fy_txn_will_read(txn, cursor->index);
}

static fydb_status create(fydb_view *view, fydb_index *index, fydb_cursor **cursor)
{
    *cursor = NULL;
    fydb_status status = fy_check_key(view->db, index, (fydb_slice){0});
    if (status != FYDB_OK || (*cursor = fy_alloc(sizeof **cursor)) == NULL)
        return status == FYDB_OK ? FYDB_NO_MEMORY : status;
    **cursor = (fydb_cursor){.floor = fy_index_floor(index, view->at),
                             .prefix_bytes = index->prefix.size,
                             .fusion.scan = fy_view_scan(view),
                             .position = fy_prefix_slice(&index->prefix),
                             .view = fy_view_share(view),
                             .index = index};
    (*cursor)->fusion.scan.lower = fy_prefix_slice(&index->prefix);
    (*cursor)->fusion.scan.upper = fy_prefix_slice(&index->end);
    return FYDB_OK;
}

static fydb_status close_unless_ok(fydb_cursor **cursor, fydb_status status)
{
    if (status != FYDB_OK) {
        fydb_cursor_close(*cursor);
        *cursor = NULL;
    }
    return status;
}

fydb_status fydb_cursor_open(fydb_view *view, fydb_index *index, fydb_cursor **cursor)
{
    fydb_status status = create(view, index, cursor);
    if (status != FYDB_OK)
        return status;
    /* Whole files from before a clearing are passed by. */
    (*cursor)->fusion.scan.from = (*cursor)->floor;
    status = fy_state_open_fusion(view->state, 0, &(*cursor)->fusion);
    if (status == FYDB_OK)
        fy_state_add_sources(view->state, &(*cursor)->fusion);
    return close_unless_ok(cursor, status);
}

fydb_status fydb_txn_cursor_open(fydb_txn *txn, fydb_index *index, fydb_cursor **cursor)
{
    fydb_status status = create(txn->view, index, cursor);
    if (status == FYDB_OK) {
        (*cursor)->txn = txn;
        (*cursor)->follows_writes = true;
        txn->cursors++;
    }
    return status;
}

fydb_status fy_txn_cursor_open_fixed(fydb_txn *txn, fydb_index *index, fydb_range range,
                                     fydb_cursor **cursor)
{
    fydb_status status = fydb_txn_cursor_open(txn, index, cursor);
    if (status != FYDB_OK)
        return status;
    (*cursor)->follows_writes = false;
    return close_unless_ok(cursor, fydb_cursor_bound(*cursor, range));
}

/* Tells the transaction what has been read, up to reached, and forgets where the sources stand. */
static void unplace(fydb_cursor *cursor, fydb_slice reached)
{
    if (cursor->txn != NULL && cursor->heading != UNPLACED && cursor->floor != FYDB_LATEST) {
        fydb_slice start = fy_buffer_slice(&cursor->read_start);
        if (cursor->heading == FORWARD)
            fy_txn_note_read(cursor->txn, start, reached);
        else
            fy_txn_note_read(cursor->txn, reached, start);
    }
    cursor->heading = UNPLACED;
    cursor->streak = NULL;
    cursor->streak_record = NULL;
    cursor->failure = FYDB_OK;
}

void fydb_cursor_close(fydb_cursor *cursor)
{
    if (cursor == NULL)
        return;
    unplace(cursor, cursor->position);
    drop_sources(cursor);
    if (cursor->txn != NULL)
        fy_txn_drop_cursor(cursor->txn);
    fydb_view_close(cursor->view);
    fy_buffer_free(&cursor->position_bytes);
    fy_buffer_free(&cursor->lower_bytes);
    fy_buffer_free(&cursor->upper_bytes);
    fy_buffer_free(&cursor->read_start);
    fy_free(cursor);
}

/* A bound may be longer than any key, and then only its start matters. */
static fydb_slice clipped(fydb_slice key)
{
    return (fydb_slice){key.data, FY_MIN(key.size, FYDB_MAX_KEY_BYTES + 1)};
}

fydb_status fydb_cursor_bound(fydb_cursor *cursor, fydb_range range)
{
    fy_buffer lower = {0};
    fy_buffer upper = {0};
    fydb_status status = fy_key_set(&lower, cursor->index, clipped(range.start));
    if (status == FYDB_OK)
        status = range.end.data != NULL
                     ? fy_key_set(&upper, cursor->index, clipped(range.end))
                     : fy_buffer_set(&upper, fy_prefix_slice(&cursor->index->end));
    if (status == FYDB_OK) {
        unplace(cursor, cursor->position);
        fy_buffer_swap(&cursor->lower_bytes, &lower);
        fy_buffer_swap(&cursor->upper_bytes, &upper);
        cursor->position = cursor->fusion.scan.lower = fy_buffer_slice(&cursor->lower_bytes);
        cursor->fusion.scan.upper = fy_buffer_slice(&cursor->upper_bytes);
    }
    fy_buffer_free(&lower);
    fy_buffer_free(&upper);
    return status;
}

/* Makes room for a position, which a failure leaves as it was. */
static fydb_status reserve_position(fydb_cursor *cursor, size_t size)
{
    fy_buffer *bytes = &cursor->position_bytes;
    bool in_use = cursor->position.data == bytes->data;
    bytes->size = 0;
    fydb_status status = fy_buffer_reserve(bytes, size + FY_PREFIX_MAX_BYTES);
    if (in_use)
        cursor->position.data = bytes->data;
    return status;
}

fydb_status fydb_cursor_seek(fydb_cursor *cursor, fydb_slice key)
{
    const fy_scan *scan = &cursor->fusion.scan;
    if (reserve_position(cursor, clipped(key).size) != FYDB_OK)
        return FYDB_NO_MEMORY;
    unplace(cursor, cursor->position);
    uint8_t *bytes = cursor->position_bytes.data;
    cursor->position =
        (fydb_slice){bytes, (size_t)(fy_store_key(bytes, cursor->index, clipped(key)) - bytes)};
    if (fy_slice_compare(cursor->position, scan->upper) > 0)
        cursor->position = scan->upper;
    if (fy_slice_compare(cursor->position, scan->lower) < 0)
        cursor->position = scan->lower;
    return FYDB_OK;
}

fydb_status fydb_cursor_seek_end(fydb_cursor *cursor)
{
    unplace(cursor, cursor->position);
    cursor->position = cursor->fusion.scan.upper;
    return FYDB_OK;
}

/* Sets the position to just past the fusion's first entry. */
static fydb_status save_position(fydb_cursor *cursor)
{
    fydb_slice key = fy_fusion_first(&cursor->fusion)->key;
    if (reserve_position(cursor, key.size) != FYDB_OK)
        return FYDB_NO_MEMORY;
    *fy_store_bytes(cursor->position_bytes.data, key.data, key.size) = 0;
    cursor->position =
        (fydb_slice){cursor->position_bytes.data, key.size + (cursor->heading == FORWARD)};
    return FYDB_OK;
}

static fydb_status place(fydb_cursor *cursor, heading towards)
{
    if (cursor->txn != NULL && fy_buffer_set(&cursor->read_start, cursor->position) != FYDB_OK)
        return FYDB_NO_MEMORY;
    fy_db_note_read(cursor->view->db);
    cursor->heading = towards;
    cursor->fusion.scan.backward = towards == BACKWARD;
    fydb_status status = fy_fusion_seek(&cursor->fusion, cursor->position);
    if (status == FYDB_OK && towards == FORWARD)
        fy_fusion_prefetch(&cursor->fusion);
    return status;
}

/* Moves the sources to the first entry beyond the cursor. */
static fydb_status advance_in_txn(fydb_cursor *cursor, heading towards)
{
    fydb_txn *txn = cursor->txn;
    if (txn->ended)
        return FY_FAIL(FYDB_INVALID, "the cursor's transaction has ended");
    bool looks = cursor->follows_writes || cursor->fusion.sources == NULL;
    fydb_status status = looks ? fy_txn_index_log(txn) : FYDB_OK;
    bool stale = looks && (cursor->fusion.sources == NULL || cursor->generation != txn->generation);
    bool was_written = looks && cursor->log_bytes != txn->log.size;
    cursor->log_bytes = txn->log.size;
    if (stale || cursor->heading != towards)
        unplace(cursor, cursor->position);
    if (status == FYDB_OK && stale && (status = take_txn_sources(cursor)) != FYDB_OK)
        drop_sources(cursor);
    if (status != FYDB_OK || cursor->heading == UNPLACED)
        return status == FYDB_OK ? place(cursor, towards) : status;
    status = fy_fusion_step(&cursor->fusion, 0);
    if (status == FYDB_OK && was_written && cursor->own_tree != NULL)
        status = fy_fusion_seek_first_source(&cursor->fusion, cursor->position);
    return status;
}

static fydb_status advance_in_view(fydb_cursor *cursor, heading towards)
{
    if (FY_LIKELY(cursor->heading == towards))
        return fy_fusion_step(&cursor->fusion, 0);
    if (cursor->failure != FYDB_OK)
        return FY_FAIL(cursor->failure, "the cursor failed earlier, and must be placed again");
    if (cursor->heading != UNPLACED && save_position(cursor) != FYDB_OK)
        return FYDB_NO_MEMORY;
    return place(cursor, towards);
}

static void start_streak(fydb_cursor *cursor)
{
    const fy_fusion *fusion = &cursor->fusion;
    fy_source *first = fusion->order[0];
    cursor->streak = NULL;
    if (first->is_tree || cursor->txn != NULL || cursor->heading != FORWARD)
        return;
    const fy_segment_facts *facts = &first->of_run.segment->facts;
    if (facts->max_time > fusion->scan.at || facts->min_time < cursor->floor)
        return;
    cursor->streak = first;
    cursor->streak_limit = fusion->live > 1 ? fusion->order[1]->entry.key : fusion->scan.upper;
    cursor->streak_limit_head =
        fusion->live > 1 ? fusion->order[1]->head : fy_slice_head(fusion->scan.upper, 0);
}

static fydb_status move(fydb_cursor *cursor, heading towards, fydb_slice *key, fydb_slice *value)
{
    fy_fusion *fusion = &cursor->fusion;
    const fy_entry *entry = NULL;
    if (cursor->streak_record != NULL)
        fy_segment_entry(cursor->streak->of_run.segment, cursor->streak_record,
                         &cursor->streak->entry);
    cursor->streak_record = NULL;
    fydb_status status =
        cursor->txn != NULL ? advance_in_txn(cursor, towards) : advance_in_view(cursor, towards);
    while (status == FYDB_OK && (entry = fy_fusion_first(fusion)) != NULL) {
        status = fy_fusion_drop_older(fusion);
        if (status != FYDB_OK || (fy_kind_has_value(entry->kind) && entry->time >= cursor->floor))
            break;
        status = fy_fusion_step(fusion, 0);
    }
    if (FY_UNLIKELY(status == FYDB_OK && entry != NULL && entry->key.size < cursor->prefix_bytes))
        status = FY_FAIL(FYDB_CORRUPT, "%s holds a key out of order", cursor->view->db->dir.path);
    if (FY_UNLIKELY(cursor->txn != NULL) && status == FYDB_OK && entry != NULL)
        status = save_position(cursor);
    if (FY_UNLIKELY(status != FYDB_OK || entry == NULL)) {
        fydb_slice end = towards == FORWARD ? fusion->scan.upper : fusion->scan.lower;
        unplace(cursor, status == FYDB_OK ? end : cursor->position);
        /* Only a transaction's cursor keeps its position as it goes. */
        if (cursor->txn == NULL) {
            cursor->position = end;
            cursor->failure = status;
        }
        *key = *value = (fydb_slice){0};
        return status == FYDB_OK ? FYDB_END : status;
    }
    start_streak(cursor);
    *key = fy_slice_after(entry->key, cursor->prefix_bytes);
    *value = fy_slice_after(entry->value, entry->kind == FY_ATTRIBUTED ? FY_ATTRIBUTE_BYTES : 0);
    return FYDB_OK;
}

FY_INLINE void take_from_streak(fydb_cursor *cursor, const uint8_t *record, fydb_slice *key,
                                fydb_slice *value)
{
    fydb_slice user_key = fy_slice_after(fy_record_key(record), cursor->prefix_bytes);
    fydb_slice user_value = fy_record_value(record);
    fy_run_source_take(&cursor->streak->of_run, record);
    cursor->streak->of_run.record++;
    cursor->streak_record = record;
    *key = user_key;
    *value = user_value;
}

/* Apart from fydb_cursor_next, which then needs no stack frame. */
__attribute__((noinline)) static fydb_status
next_comparing(fydb_cursor *cursor, const uint8_t *record, fydb_slice *key, fydb_slice *value)
{
    if (record == NULL || fy_record_key(record).size < cursor->prefix_bytes ||
        fy_slice_compare(fy_record_key(record), cursor->streak_limit) >= 0)
        return move(cursor, FORWARD, key, value);
    take_from_streak(cursor, record, key, value);
    return FYDB_OK;
}

fydb_status fydb_cursor_next(fydb_cursor *cursor, fydb_slice *key, fydb_slice *value)
{
    const uint8_t *record =
        cursor->streak != NULL ? fy_run_source_peek(&cursor->streak->of_run) : NULL;
    /* A short key's head takes in bytes after it, which can only make it seem greater. */
    if (record == NULL || fy_record_key(record).size < cursor->prefix_bytes ||
        fy_load64_big(fy_record_key(record).data) >= cursor->streak_limit_head)
        return next_comparing(cursor, record, key, value);
    take_from_streak(cursor, record, key, value);
    return FYDB_OK;
}

fydb_status fydb_cursor_previous(fydb_cursor *cursor, fydb_slice *key, fydb_slice *value)
{
    return move(cursor, BACKWARD, key, value);
}

void fydb_cursor_version(const fydb_cursor *cursor, fydb_version *version)
{
    *version = (fydb_version){.time = FYDB_ABSENT, .deleted = true};
    if (cursor->heading == UNPLACED)
        return;
    fy_entry entry = *fy_fusion_first(&cursor->fusion);
    if (cursor->streak_record != NULL)
        fy_segment_entry(cursor->streak->of_run.segment, cursor->streak_record, &entry);
    fy_version_of(&entry, version);
}
