/* base/threads.h: reference counts and waiting. */
#pragma once
#include "base/common.h"

#include <pthread.h>
#include <stdatomic.h>

typedef atomic_size_t fy_references;

FY_INLINE void fy_reference_add(fy_references *references)
{
    atomic_fetch_add_explicit(references, 1, memory_order_relaxed);
}

/* True for the last one, whose holder frees the object. */
FY_INLINE bool fy_reference_drop(fy_references *references)
{
    return atomic_fetch_sub_explicit(references, 1, memory_order_acq_rel) == 1;
}

#define FY_LOAD(atomic) atomic_load_explicit(atomic, memory_order_acquire)
#define FY_STORE(atomic, value) atomic_store_explicit(atomic, value, memory_order_release)

/* Sleeps while *word is seen, or less. Unlike a condition, it wakes many without queueing them on a
 * mutex. */
void fy_sleep_on(atomic_uint *word, unsigned seen);
void fy_wake_all(atomic_uint *word);

/* A clock for intervals. It decides only when work happens, never its result. */
int64_t fy_monotonic_ns(void);
void fy_condition_wait_for(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t wait_ns);

/* Is greater in a forked child than it was in the parent, once fy_forks_watch has succeeded. */
extern unsigned fy_forks;
FY_MUST_USE fydb_status fy_forks_watch(void);

/* The thread blocks every signal that is not a fault, leaving them to the program's own threads. */
FY_MUST_USE fydb_status fy_thread_start(pthread_t *thread, const char *name, void *(*run)(void *),
                                        void *argument);
/* Lets the calling thread give way to others. */
void fy_thread_lower_priority(void);
