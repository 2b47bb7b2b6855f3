/* What the program around the library may do: fork, close its streams, or use up descriptors. */
#include "tests/engine/rig.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define DESCRIPTOR_LIMIT 64

static void assert_exits_well(pid_t child)
{
    int outcome;
    assert_int_equal(waitpid(child, &outcome, 0), child);
    assert_int_equal(outcome, 0);
}

static void output_to_closed_streams_reaches_no_file(void **state)
{
    pid_t child = fork();
    if (child == 0) {
        fydb *db;
        fydb_index *index;
        for (int stream = 0; stream <= STDERR_FILENO; stream++)
            close(stream);
        bool well = fydb_open(*state, NULL, &db) == FYDB_OK &&
                    fydb_index_open(db, "main", FYDB_CREATE, &index) == FYDB_OK &&
                    fydb_compact(db) == FYDB_OK &&
                    fydb_put(index, TEXT("a"), TEXT("1"), FYDB_SYNC, NULL) == FYDB_OK;
        for (int stream = 0; stream <= STDERR_FILENO; stream++)
            well = well && write(stream, "a warning\n", 10) < 0;
        _exit(!well);
    }
    assert_exits_well(child);
    rig r;
    rig_start_in(&r, *state, (fydb_options){0});
    assert_contents(&r, FYDB_LATEST, "a=1");
    rig_finish(&r);
}

static void writes_resume_after_a_lack_of_descriptors(void **state)
{
    rig r;
    rig_start_in(&r, *state, (fydb_options){0});
    rig_put(&r, "a", "1");
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &usual), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){DESCRIPTOR_LIMIT, usual.rlim_max}),
                     0);
    int held[DESCRIPTOR_LIMIT];
    size_t count = 0;
    while ((held[count] = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0)) >= 0)
        count++;
    /* Each further descriptor lets the work get a step further. */
    size_t refusals = 0;
    fydb_status status;
    for (; (status = fydb_compact(r.db)) == FYDB_NO_MEMORY && count > 0; refusals++)
        close(held[--count]);
    while (count > 0)
        close(held[--count]);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &usual), 0);
    assert_ok(status);
    assert_true(refusals > 0);
    rig_put(&r, "b", "2");
    rig_reopen(&r);
    assert_contents(&r, FYDB_LATEST, "a=1 b=2");
    rig_finish(&r);
}

static void a_forked_child_leaves_the_files_alone(void **state)
{
    rig r;
    rig_start_in(&r, *state, (fydb_options){.transaction_bytes = 1});
    fydb_txn *spilled = rig_begin(&r, FYDB_SERIALIZABLE);
    assert_ok(fydb_txn_put(spilled, r.index, TEXT("a"), TEXT("1")));
    pid_t child = fork();
    if (child == 0) {
        bool refused = fydb_txn_put(spilled, r.index, TEXT("x"), TEXT("")) == FYDB_INVALID &&
                       fydb_delete(r.index, TEXT("a"), FYDB_SYNC, NULL) == FYDB_INVALID &&
                       fydb_sync(r.db) == FYDB_INVALID && fydb_compact(r.db) == FYDB_INVALID;
        fydb_txn_abort(spilled);
        _exit(!refused || fydb_close(r.db) != FYDB_OK);
    }
    assert_exits_well(child);
    fydb *second;
    assert_status(FYDB_BUSY, rig_try_open(&r, 0, &second));
    rig_commit(spilled);
    rig_reopen(&r);
    assert_contents(&r, FYDB_LATEST, "a=1");
    rig_finish(&r);
}

static void closing_frees_the_lock_while_a_child_lives(void **state)
{
    rig r;
    rig_start_in(&r, *state, (fydb_options){0});
    int ends[2];
    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    pid_t child = fork();
    if (child == 0) {
        char byte;
        close(ends[1]);
        _exit(read(ends[0], &byte, 1) != 0);
    }
    rig_close(&r);
    fydb_status status = rig_try_open(&r, 0, &r.db);
    close(ends[0]);
    close(ends[1]);
    assert_exits_well(child);
    assert_ok(status);
    rig_finish(&r);
}

static void options_of_a_later_release_are_refused(void **state)
{
    fydb *db;
    assert_status(FYDB_INVALID, fydb_open(*state, &(fydb_options){.reserved[7] = 1}, &db));
    assert_message_has("reserved");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_folder(output_to_closed_streams_reaches_no_file),
        test_in_folder(writes_resume_after_a_lack_of_descriptors),
        test_in_folder(a_forked_child_leaves_the_files_alone),
        test_in_folder(closing_frees_the_lock_while_a_child_lives),
        test_in_folder(options_of_a_later_release_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
