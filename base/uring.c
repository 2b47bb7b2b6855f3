#include "base/uring.h"

#include <errno.h>
#include <liburing.h>
#include <pthread.h>

enum { WRITE_STEP, SYNC_STEP, STEPS };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static enum { UNTRIED, READY, UNUSABLE } condition;
static struct io_uring ring;

/* A child shares the ring's memory with its parent, and must leave it alone. */
static void forget_ring(void)
{
    condition = UNUSABLE;
}

static bool set_up(void)
{
    if (pthread_atfork(NULL, NULL, forget_ring) != 0 || io_uring_queue_init(STEPS, &ring, 0) != 0)
        return false;
    /* Kernels without this feature lack the plain write operation too. */
    if ((ring.features & IORING_FEAT_RW_CUR_POS) != 0)
        return true;
    io_uring_queue_exit(&ring);
    return false;
}

static int submit_and_reap(int file, fydb_slice bytes, uint64_t offset, size_t *done)
{
    struct io_uring_sqe *entry = io_uring_get_sqe(&ring);
    io_uring_prep_write(entry, file, bytes.data, (unsigned)FY_MIN(bytes.size, 1U << 30), offset);
    io_uring_sqe_set_flags(entry, IOSQE_IO_LINK);
    entry->user_data = WRITE_STEP;
    entry = io_uring_get_sqe(&ring);
    io_uring_prep_fsync(entry, file, IORING_FSYNC_DATASYNC);
    entry->user_data = SYNC_STEP;

    int submitted = io_uring_submit_and_wait(&ring, STEPS);
    int results[STEPS] = {-ECANCELED, -ECANCELED};
    /* The kernel reads bytes until the write completes, so every submitted step is waited for. */
    for (int reaped = 0; reaped < submitted;) {
        struct io_uring_cqe *completion;
        int error = io_uring_wait_cqe(&ring, &completion);
        FY_ASSERT(error == 0 || error == -EINTR || error == -EAGAIN);
        if (error != 0)
            continue;
        results[completion->user_data] = completion->res;
        io_uring_cqe_seen(&ring, completion);
        reaped++;
    }
    if (submitted != STEPS) {
        io_uring_queue_exit(&ring);
        condition = UNUSABLE;
    }
    if (results[WRITE_STEP] < 0)
        return results[WRITE_STEP] == -ECANCELED ? ENOSYS : -results[WRITE_STEP];
    /* A sync cancelled behind a whole write never ran. Writing the same bytes again is harmless. */
    if ((size_t)results[WRITE_STEP] == bytes.size && results[SYNC_STEP] == -ECANCELED)
        return ENOSYS;
    *done = (size_t)results[WRITE_STEP];
    return results[SYNC_STEP] == -ECANCELED ? 0 : -results[SYNC_STEP];
}

int fy_uring_write_synced(int file, fydb_slice bytes, uint64_t offset, size_t *done)
{
    *done = 0;
    if (pthread_mutex_trylock(&mutex) != 0)
        return ENOSYS;
    if (condition == UNTRIED)
        condition = set_up() ? READY : UNUSABLE;
    int error = condition == READY ? submit_and_reap(file, bytes, offset, done) : ENOSYS;
    pthread_mutex_unlock(&mutex);
    return error;
}
