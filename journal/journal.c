#include "journal/journal.h"

#include "base/threads.h"
#include "journal/window.h"

#include <sched.h>

#define LEAST_STEP_BYTES (64 * FY_KIB)
/* Records that ask for no durability are written when this much has gathered. */
#define BUFFERED_BYTES (256 * FY_KIB)
#define MAX_GATHER_NS (FY_SECOND_NS / 5000)
#define ZEROED_BYTES (256 * FY_KIB)
#define LEAST_SMALL_SYNCS 8 /* in a row, before zeros are written ahead */
#define KEPT_BUFFER_BYTES (4 * FY_MIB)
/* Below this, plain calls are faster than a linked write and sync. */
#define LINKED_WRITE_BYTES (64 * FY_KIB)
#define RECORD_ROOM_BYTES                                                                          \
    (FY_FRAME_HEADER_BYTES + FY_RECORD_OVERHEAD_BYTES + 2 * FY_FRAME_ALIGNMENT)

typedef struct {
    fy_file file;
    uint64_t number;
} rotated_file;

struct fy_journal {
    const fy_dir *dir;
    fy_journal_listener listener;

    /* The appending thread's. */
    size_t step_bytes;
    uint64_t appended_end;
    _Atomic uint64_t reserved_end; /* the leader reads it too */

    /* The leader's, or anybody's who holds the mutex while there is no leader. */
    fy_file file;
    fy_journal_place end;
    FY_ARRAY(rotated_file) unsynced;
    bool directory_unsynced;
    fy_buffer writing;
    fy_window window;
    uint64_t zeroed_end, small_syncs;

    pthread_mutex_t mutex;
    bool has_leader;
    size_t sleepers;
    fy_buffer pending;       /* a frame: room for its header, then records */
    uint64_t pending_offset; /* where it will go */
    size_t promised_bytes;   /* what both buffers must be able to take for the next record */
    fydb_durability wanted;  /* the most that a pending record asks for */
    uint64_t sequence;
    fydb_time time;
    fy_journal_progress progress;
    fy_journal_stats stats;
    atomic_size_t syncers; /* pending records that ask for a sync */
    size_t crowd;          /* writers that were syncing when the last sync ended */
    int64_t sync_ns;       /* what that sync took */

    _Atomic uint64_t settled;
    atomic_uint round; /* changes whenever a leader finishes */
    atomic_bool failed;
    fy_error failure;
};

fydb_status fy_journal_file_create(const fy_dir *dir, const fy_journal_place *place, fy_file *file)
{
    uint8_t header[FY_JOURNAL_HEADER_BYTES];
    fy_journal_header_encode(header, place);
    fy_file_name name = fy_journal_name(place->number);
    fydb_status status = fy_file_open(dir, name.text, FY_OPEN_CREATE, file);
    if (status == FYDB_OK)
        status = fy_file_write(file, (fydb_slice){header, sizeof header}, 0);
    if (status != FYDB_OK) {
        fy_file_close(file);
        fy_dir_discard(dir, name.text);
    }
    return status;
}

static void publish(fy_journal *journal)
{
    journal->listener.notify(journal->listener.context, &journal->progress);
    FY_STORE(&journal->settled, journal->progress.settled);
}

static void start_file(fy_journal *journal, const fy_journal_place *end)
{
    journal->end = *end;
    journal->reserved_end = journal->appended_end = journal->pending_offset = end->offset;
    journal->zeroed_end = 0;
    journal->stats.number = end->number;
}

fydb_status fy_journal_open(const fy_dir *dir, const fy_journal_place *end, uint64_t sequence,
                            fydb_time time, size_t step_bytes, fy_journal_listener listener,
                            fy_journal **journal)
{
    fy_journal *opened = *journal = fy_alloc(sizeof *opened);
    if (opened == NULL)
        return FYDB_NO_MEMORY;
    *opened = (fy_journal){.dir = dir,
                           .listener = listener,
                           .step_bytes = step_bytes,
                           .mutex = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
                           .wanted = FYDB_MEMORY};
    start_file(opened, end);
    fydb_status status =
        fy_file_open_needed(dir, fy_journal_name(end->number).text, FY_OPEN_WRITE, &opened->file);
    if (status != FYDB_OK) {
        fy_journal_close(opened);
        *journal = NULL;
        return status;
    }
    fy_journal_skip(opened, sequence, time);
    return FYDB_OK;
}

static void close_unsynced(fy_journal *journal, uint64_t before)
{
    size_t kept = 0;
    for (size_t i = 0; i < journal->unsynced.count; i++) {
        if (journal->unsynced.items[i].number < before)
            fy_file_close(&journal->unsynced.items[i].file);
        else
            journal->unsynced.items[kept++] = journal->unsynced.items[i];
    }
    journal->unsynced.count = kept;
}

void fy_journal_close(fy_journal *journal)
{
    if (journal == NULL)
        return;
    close_unsynced(journal, UINT64_MAX);
    fy_free(journal->unsynced.items);
    fy_window_close(&journal->window);
    fy_file_close(&journal->file);
    fy_buffer_free(&journal->pending);
    fy_buffer_free(&journal->writing);
    pthread_mutex_destroy(&journal->mutex);
    fy_free(journal);
}

fydb_status fy_journal_check(fy_journal *journal)
{
    return FY_LOAD(&journal->failed) ? fy_error_raise(&journal->failure) : FYDB_OK;
}

static void fail_locked(fy_journal *journal)
{
    if (FY_LOAD(&journal->failed))
        return;
    fy_error_wrap("writes have stopped until the database is reopened");
    fy_error_save(&journal->failure, FYDB_IO);
    FY_STORE(&journal->failed, true);
}

void fy_journal_fail(fy_journal *journal)
{
    pthread_mutex_lock(&journal->mutex);
    fail_locked(journal);
    pthread_mutex_unlock(&journal->mutex);
}

/* Unlocks, and sleeps until the leader has finished. */
static void await_leader(fy_journal *journal)
{
    unsigned round = FY_LOAD(&journal->round);
    journal->sleepers++;
    pthread_mutex_unlock(&journal->mutex);
    fy_sleep_on(&journal->round, round);
}

static void lock_without_leader(fy_journal *journal)
{
    for (pthread_mutex_lock(&journal->mutex); journal->has_leader;
         pthread_mutex_lock(&journal->mutex))
        await_leader(journal);
}

static fydb_status extend_file(fy_journal *journal, uint64_t needed_end)
{
    uint64_t start = journal->reserved_end;
    uint64_t end = needed_end + FY_MIN(FY_MAX(start, LEAST_STEP_BYTES), journal->step_bytes);
    fydb_status status = fy_file_reserve(&journal->file, start, end - start);
    if (status == FYDB_FULL) {
        end = needed_end;
        status = fy_file_reserve(&journal->file, start, end - start);
    }
    if (status == FYDB_OK)
        journal->reserved_end = end;
    if (status == FYDB_IO)
        fy_journal_fail(journal);
    return status;
}

fydb_status fy_journal_reserve(fy_journal *journal, size_t body_bytes)
{
    size_t room = body_bytes + RECORD_ROOM_BYTES;
    fydb_status status = fy_journal_check(journal);
    if (status == FYDB_OK && journal->appended_end + room > journal->reserved_end)
        status = extend_file(journal, journal->appended_end + room);
    if (status != FYDB_OK)
        return status;

    /* A leader may swap the buffers before the append, so the spare one needs the room too. */
    pthread_mutex_lock(&journal->mutex);
    if (journal->writing.capacity <= room) {
        pthread_mutex_unlock(&journal->mutex);
        lock_without_leader(journal);
        status = fy_buffer_reserve(&journal->writing, room);
    }
    if (status == FYDB_OK)
        status = fy_buffer_reserve(&journal->pending, room);
    journal->promised_bytes = status == FYDB_OK ? room : 0;
    pthread_mutex_unlock(&journal->mutex);
    return status;
}

/* Records that ask for nothing settle as soon as all before them have. */
static void settle_buffered(fy_journal *journal)
{
    if (journal->wanted == FYDB_MEMORY) {
        journal->progress.settled = journal->sequence;
        journal->progress.settled_time = journal->time;
    }
}

void fy_journal_append(fy_journal *journal, const fy_record *record, fydb_durability durability)
{
    fy_buffer *pending = &journal->pending;
    pthread_mutex_lock(&journal->mutex);
    FY_ASSERT(record->sequence == journal->sequence + 1);
    FY_ASSERT(pending->size + record->body.size + RECORD_ROOM_BYTES <= pending->capacity);
    pending->size = FY_MAX(pending->size, FY_FRAME_HEADER_BYTES);
    fy_buffer_end_at(pending, fy_record_encode(fy_buffer_end(pending), record));
    journal->appended_end = journal->pending_offset + pending->size;
    journal->promised_bytes = 0;
    journal->sequence = record->sequence;
    journal->time = FY_MAX(journal->time, record->time);
    if (durability == FYDB_MEMORY && pending->size >= BUFFERED_BYTES)
        durability = FYDB_WRITE;
    journal->wanted = FY_MIN(journal->wanted, durability);
    FY_STORE(&journal->syncers, FY_LOAD(&journal->syncers) + (durability == FYDB_SYNC));
    if (journal->wanted == FYDB_MEMORY && !journal->has_leader && !FY_LOAD(&journal->failed)) {
        settle_buffered(journal);
        publish(journal);
    }
    pthread_mutex_unlock(&journal->mutex);
}

/* What must be durable before anything in the live file can count as durable. */
static fydb_status sync_predecessors(fy_journal *journal)
{
    fydb_status status = FYDB_OK;
    for (size_t i = 0; status == FYDB_OK && i < journal->unsynced.count; i++)
        status = fy_file_sync(&journal->unsynced.items[i].file);
    close_unsynced(journal, UINT64_MAX);
    if (status == FYDB_OK && journal->directory_unsynced)
        status = fy_dir_sync(journal->dir);
    journal->directory_unsynced = false;
    return status;
}

/* The first sync of a reserved block also has to sync the note that it is written, which takes half
 * as long again. Zeros written ahead pay that once for many small frames. */
static fydb_status zero_ahead(fy_journal *journal)
{
    static uint8_t zeros[ZEROED_BYTES];
    uint64_t start = journal->end.offset;
    if (++journal->small_syncs < LEAST_SMALL_SYNCS || start <= journal->zeroed_end)
        return FYDB_OK;
    journal->zeroed_end = FY_MIN(start + sizeof zeros, FY_LOAD(&journal->reserved_end));
    return fy_file_write(&journal->file, (fydb_slice){zeros, journal->zeroed_end - start}, start);
}

static fydb_status write_frame(fy_journal *journal, uint64_t durable, bool sync)
{
    const fy_buffer *frame = &journal->writing;
    uint64_t offset = journal->end.offset;
    if (frame->size > 0)
        fy_frame_encode(frame->data, frame->size - FY_FRAME_HEADER_BYTES, durable, &journal->end);
    fydb_slice bytes = {frame->data, journal->end.offset - offset};
    journal->small_syncs *= sync;
    if (!sync)
        return fy_window_write(&journal->window, &journal->file, bytes, offset,
                               FY_LOAD(&journal->reserved_end));
    fy_window_close(&journal->window);
    fydb_status status = sync_predecessors(journal);
    if (status == FYDB_OK && bytes.size >= LINKED_WRITE_BYTES)
        return fy_file_write_synced(&journal->file, bytes, offset);
    if (status == FYDB_OK)
        status = fy_file_write(&journal->file, bytes, offset);
    if (status == FYDB_OK && bytes.size > 0)
        status = zero_ahead(journal);
    return status == FYDB_OK ? fy_file_sync(&journal->file) : status;
}

/* The writers that the last sync released are about to commit again. Going on without them would
 * split the crowd in two halves that take turns. Takes the mutex locked, and leaves it so. */
static void gather_crowd(fy_journal *journal)
{
    size_t crowd = journal->crowd;
    if (FY_LOAD(&journal->syncers) >= crowd)
        return;
    int64_t end = fy_monotonic_ns() + FY_MIN(journal->sync_ns, MAX_GATHER_NS);
    pthread_mutex_unlock(&journal->mutex);
    while (FY_LOAD(&journal->syncers) < crowd && fy_monotonic_ns() < end)
        sched_yield();
    pthread_mutex_lock(&journal->mutex);
}

/* Writes everything pending. Takes the mutex locked and without a leader, and unlocks it. */
static fydb_status lead(fy_journal *journal)
{
    if (FY_LOAD(&journal->failed)) {
        pthread_mutex_unlock(&journal->mutex);
        return fy_journal_check(journal);
    }
    bool sync = journal->wanted == FYDB_SYNC;
    journal->has_leader = true;
    if (FY_LOAD(&journal->syncers) > 0)
        gather_crowd(journal);
    size_t syncers = FY_LOAD(&journal->syncers);
    FY_STORE(&journal->syncers, 0);
    uint64_t durable = journal->progress.durable;
    fy_journal_progress reached = {journal->sequence, journal->time, journal->sequence,
                                   sync ? journal->sequence : durable};
    uint64_t frame_bytes = fy_round_up(journal->pending.size, FY_FRAME_ALIGNMENT);
    fy_buffer_swap(&journal->pending, &journal->writing);
    journal->pending_offset += frame_bytes;
    journal->wanted = FYDB_MEMORY;
    pthread_mutex_unlock(&journal->mutex);

    int64_t start_ns = sync ? fy_monotonic_ns() : 0;
    fydb_status status = write_frame(journal, durable, sync);

    pthread_mutex_lock(&journal->mutex);
    if (sync) {
        journal->sync_ns = fy_monotonic_ns() - start_ns;
        journal->crowd = syncers + FY_LOAD(&journal->syncers);
    }
    journal->has_leader = false;
    journal->writing.size = 0;
    if (journal->writing.capacity > KEPT_BUFFER_BYTES && journal->promised_bytes == 0)
        fy_buffer_free(&journal->writing);
    if (status == FYDB_OK) {
        journal->stats.syncs += sync;
        journal->stats.bytes_written += frame_bytes;
        journal->progress = reached;
        settle_buffered(journal);
        publish(journal);
    } else {
        fail_locked(journal);
    }
    bool wake = journal->sleepers > 0;
    journal->sleepers = 0;
    FY_STORE(&journal->round, FY_LOAD(&journal->round) + 1);
    pthread_mutex_unlock(&journal->mutex);
    if (wake)
        fy_wake_all(&journal->round);
    return status == FYDB_OK ? FYDB_OK : FYDB_IO;
}

fydb_status fy_journal_wait(fy_journal *journal, uint64_t sequence)
{
    while (FY_LOAD(&journal->settled) < sequence) {
        pthread_mutex_lock(&journal->mutex);
        if (journal->progress.settled >= sequence)
            pthread_mutex_unlock(&journal->mutex);
        else if (journal->has_leader)
            await_leader(journal);
        else
            return lead(journal);
    }
    return FYDB_OK;
}

fydb_status fy_journal_sync(fy_journal *journal)
{
    lock_without_leader(journal);
    if (journal->progress.durable == journal->sequence) {
        pthread_mutex_unlock(&journal->mutex);
        return fy_journal_check(journal);
    }
    journal->wanted = FYDB_SYNC;
    return lead(journal);
}

fydb_status fy_journal_rotate(fy_journal *journal)
{
    lock_without_leader(journal);
    fydb_status status = lead(journal);
    if (status != FYDB_OK)
        return status;

    lock_without_leader(journal);
    fy_journal_place start = journal->end;
    start.number++;
    start.offset = FY_JOURNAL_HEADER_BYTES;
    fy_file file;
    status = FY_ARRAY_RESERVE(&journal->unsynced, 1);
    if (status == FYDB_OK)
        status = fy_journal_file_create(journal->dir, &start, &file);
    if (status == FYDB_OK) {
        journal->unsynced.items[journal->unsynced.count++] =
            (rotated_file){journal->file, journal->end.number};
        fy_window_close(&journal->window);
        journal->file = file;
        journal->directory_unsynced = true;
        start_file(journal, &start);
    }
    if (status == FYDB_IO)
        fail_locked(journal);
    pthread_mutex_unlock(&journal->mutex);
    return status;
}

void fy_journal_forget(fy_journal *journal, uint64_t number)
{
    lock_without_leader(journal);
    close_unsynced(journal, number);
    pthread_mutex_unlock(&journal->mutex);
}

void fy_journal_skip(fy_journal *journal, uint64_t sequence, fydb_time time)
{
    lock_without_leader(journal);
    FY_ASSERT(journal->pending.size == 0);
    journal->sequence = sequence;
    journal->time = time;
    journal->progress = (fy_journal_progress){sequence, time, sequence, sequence};
    publish(journal);
    pthread_mutex_unlock(&journal->mutex);
}

fydb_status fy_journal_trim(fy_journal *journal)
{
    if (journal->reserved_end <= journal->end.offset)
        return FYDB_OK;
    fy_window_close(&journal->window);
    journal->reserved_end = journal->end.offset;
    return fy_file_truncate(&journal->file, journal->end.offset);
}

fy_journal_stats fy_journal_get_stats(fy_journal *journal)
{
    pthread_mutex_lock(&journal->mutex);
    fy_journal_stats stats = journal->stats;
    stats.bytes = journal->pending_offset + journal->pending.size;
    pthread_mutex_unlock(&journal->mutex);
    return stats;
}

uint64_t fy_journal_bytes(const fy_journal *journal)
{
    return journal->appended_end;
}
