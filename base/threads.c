#include "base/threads.h"

#include "base/error.h"

#include <limits.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define BACKGROUND_NICENESS 10

void fy_sleep_on(atomic_uint *word, unsigned seen)
{
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, seen, NULL, NULL, 0);
}

void fy_wake_all(atomic_uint *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

int64_t fy_monotonic_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * FY_SECOND_NS + now.tv_nsec;
}

void fy_condition_wait_for(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t wait_ns)
{
    int64_t end = fy_monotonic_ns() + wait_ns;
    struct timespec deadline = {end / FY_SECOND_NS, end % FY_SECOND_NS};
    pthread_cond_clockwait(condition, mutex, CLOCK_MONOTONIC, &deadline);
}

unsigned fy_forks;

static void count_fork(void)
{
    fy_forks++;
}

fydb_status fy_forks_watch(void)
{
    /* Threads that race here only make a fork count more than once. */
    static atomic_bool watching;
    if (!FY_LOAD(&watching) && pthread_atfork(NULL, NULL, count_fork) != 0)
        return FY_FAIL_MEMORY();
    FY_STORE(&watching, true);
    return FYDB_OK;
}

fydb_status fy_thread_start(pthread_t *thread, const char *name, void *(*run)(void *),
                            void *argument)
{
    static const int faults[] = {SIGBUS, SIGSEGV, SIGFPE, SIGILL};
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    for (size_t i = 0; i < FY_COUNT(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    int error = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error != 0) {
        fy_error_set_errno(error, "cannot start a thread");
        return FYDB_NO_MEMORY;
    }
    pthread_setname_np(*thread, name);
    return FYDB_OK;
}

void fy_thread_lower_priority(void)
{
    id_t self = (id_t)gettid();
    setpriority(PRIO_PROCESS, self, getpriority(PRIO_PROCESS, self) + BACKGROUND_NICENESS);
}
