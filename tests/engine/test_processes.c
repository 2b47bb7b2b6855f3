/* Real processes: kills under load, readers beside a writer, and a kernel that denies io_uring.
 *
 * Usage: test-processes [KILLS [SEED]]
 */
#include "tests/engine/bank.h"
#include "tests/engine/rig.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define WRITING_TELLERS 4
#define KILLS_PER_DATABASE 25

static uint64_t kills = 25;
static uint64_t first_seed = 1;

/* Shared between the test and its child. */
typedef struct {
    bank bank;
    uint64_t seed;
    atomic_size_t next_teller;
    /* The last transfer that each teller was told of, and the last that must survive a kill. */
    _Atomic uint64_t committed[WRITING_TELLERS], promised[WRITING_TELLERS];
} board;

static board *board_create(void)
{
    board *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    FY_ASSERT(shared != MAP_FAILED);
    return shared;
}

static void *tell_forever(void *context)
{
    board *shared = context;
    size_t teller = shared->next_teller++;
    uint64_t random = shared->seed * WRITING_TELLERS + teller;
    for (;;) {
        uint64_t number;
        fydb_durability durability = (fydb_durability)test_random_below(&random, 3);
        REQUIRE_OK(bank_transfer(&shared->bank, teller, &random, durability, &number));
        shared->committed[teller] = number;
        if (durability != FYDB_MEMORY)
            shared->promised[teller] = number;
        if (test_random_below(&random, 300) == 0)
            REQUIRE_OK(fydb_compact(shared->bank.db));
    }
    return NULL;
}

static void deny_io_uring(void)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_io_uring_setup, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {FY_COUNT(steps), steps};
    FY_ASSERT(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    FY_ASSERT(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
    FY_ASSERT(syscall(SYS_io_uring_setup, 1, NULL) == -1 && errno == EPERM);
}

static pid_t start_writer(const char *dir, board *shared, uint64_t seed, bool denied)
{
    shared->seed = seed;
    shared->next_teller = 0;
    pid_t child = fork();
    assert_true(child >= 0);
    if (child > 0)
        return child;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGSEGV, SIG_DFL); /* cmocka's handler would go on with the tests in here */
    if (denied)
        deny_io_uring();
    fydb_options options = bank_options();
    fydb *db;
    REQUIRE_OK(fydb_open(dir, &options, &db));
    REQUIRE_OK(bank_attach(&shared->bank, db));
    for (size_t i = 1; i < WRITING_TELLERS; i++) {
        pthread_t thread;
        FY_ASSERT(pthread_create(&thread, NULL, tell_forever, shared) == 0);
    }
    tell_forever(shared);
    abort();
}

static void await_transfers(pid_t child, const board *shared, uint64_t count)
{
    for (uint64_t goal = shared->committed[0] + count; shared->committed[0] < goal; usleep(200))
        assert_int_equal(waitpid(child, NULL, WNOHANG), 0);
}

static void kill_writer(pid_t child)
{
    int outcome;
    assert_int_equal(kill(child, SIGKILL), 0);
    assert_int_equal(waitpid(child, &outcome, 0), child);
    assert_true(WIFSIGNALED(outcome) && WTERMSIG(outcome) == SIGKILL);
}

/* This process never uses io_uring, since its children could then not. */
static fydb_status open_bank(const char *dir, unsigned flags, bank *b)
{
    fydb_options options = bank_options();
    options.flags = flags | FYDB_NO_IO_URING;
    fydb_status status = fydb_open(dir, &options, &b->db);
    return status == FYDB_OK ? bank_attach(b, b->db) : status;
}

/* What an earlier check found, which the past must go on showing. */
typedef struct {
    fydb_time time;
    bank_counts counts;
} sighting;

static sighting check_after_kill(const char *dir, board *shared, const sighting *earlier)
{
    bank b;
    fydb_stats stats;
    assert_ok(open_bank(dir, 0, &b));
    assert_ok(fydb_get_stats(b.db, &stats));
    sighting seen = {stats.last_commit, bank_audit_at(&b, FYDB_LATEST)};
    for (size_t teller = 0; teller < WRITING_TELLERS; teller++) {
        uint64_t found = seen.counts.transfers[teller];
        /* Each of the two writers may have made a transfer without being told. */
        assert_in_range(found, shared->promised[teller], shared->committed[teller] + 2);
        shared->promised[teller] = shared->committed[teller] = found;
    }
    bank_counts past = bank_audit_at(&b, earlier->time);
    assert_memory_equal(&past, &earlier->counts, sizeof past);
    assert_ok(fydb_close(b.db));
    return seen;
}

/* Returns the number of transfers that the database ends with. */
static uint64_t kill_repeatedly(const char *dir, uint64_t seed, uint64_t count)
{
    board *shared = board_create();
    sighting seen[KILLS_PER_DATABASE + 1] = {{.time = FYDB_EARLIEST}};
    for (uint64_t i = 0; i < count; i++) {
        pid_t child = start_writer(dir, shared, test_random(&seed), i % 4 == 3);
        await_transfers(child, shared, 1);
        usleep((useconds_t)test_random_below(&seed, 30000));
        kill_writer(child);
        /* Some rounds have a second kill, aimed at the recovery. */
        if (i % 3 == 2) {
            child = start_writer(dir, shared, test_random(&seed), false);
            usleep((useconds_t)test_random_below(&seed, 3000));
            kill_writer(child);
        }
        seen[i + 1] = check_after_kill(dir, shared, &seen[test_random_below(&seed, i + 1)]);
    }
    uint64_t transfers = 0;
    for (size_t teller = 0; teller < WRITING_TELLERS; teller++)
        transfers += shared->committed[teller];
    munmap(shared, sizeof *shared);
    return transfers;
}

static void kills_lose_no_acknowledged_commit_and_show_no_partial_one(void **state)
{
    uint64_t transfers = 0;
    for (uint64_t done = 0; done < kills; done += KILLS_PER_DATABASE) {
        void *folder;
        assert_int_equal(test_folder_create(&folder), 0);
        transfers +=
            kill_repeatedly(folder, first_seed + done, FY_MIN(kills - done, KILLS_PER_DATABASE));
        assert_int_equal(test_folder_remove(&folder), 0);
    }
    print_message("%" PRIu64 " kills under load, %" PRIu64 " transfers kept\n", kills, transfers);
}

static void a_writer_works_where_io_uring_is_denied(void **state)
{
    board *shared = board_create();
    pid_t child = start_writer(*state, shared, 1, true);
    await_transfers(child, shared, 100);
    kill_writer(child);
    sighting seen = check_after_kill(*state, shared, &(sighting){.time = FYDB_EARLIEST});
    assert_true(seen.counts.transfers[0] > 50);
}

static void a_second_writer_is_told_who_holds_the_directory(void **state)
{
    board *shared = board_create();
    pid_t child = start_writer(*state, shared, 1, false);
    await_transfers(child, shared, 1);
    bank b;
    char holder[32];
    snprintf(holder, sizeof holder, "%d", child);
    assert_status(FYDB_BUSY, open_bank(*state, 0, &b));
    assert_message_has(holder);
    assert_message_has(*state);
    kill_writer(child);

    fydb *second;
    assert_ok(open_bank(*state, 0, &b));
    assert_status(FYDB_BUSY, fydb_open(*state, NULL, &second));
    assert_ok(fydb_close(b.db));
}

static void read_only_handles_see_whole_commits_beside_a_writer(void **state)
{
    board *shared = board_create();
    pid_t child = start_writer(*state, shared, 1, false);
    await_transfers(child, shared, 20);
    bank first;
    assert_ok(open_bank(*state, FYDB_READ_ONLY, &first));
    bank_counts snapshot = bank_audit_at(&first, FYDB_LATEST);
    for (size_t round = 0; round < 150; round++) {
        uint64_t promised = shared->promised[0];
        bank b;
        assert_ok(open_bank(*state, FYDB_READ_ONLY, &b));
        assert_true(bank_audit_at(&b, FYDB_LATEST).transfers[0] >= promised);
        assert_ok(fydb_close(b.db));
        await_transfers(child, shared, 2);
    }
    kill_writer(child);
    bank_counts again = bank_audit_at(&first, FYDB_LATEST);
    assert_memory_equal(&snapshot, &again, sizeof again);
    assert_ok(fydb_close(first.db));
}

int main(int count, char **arguments)
{
    if ((count > 1 && !test_parse_number(arguments[1], &kills)) ||
        (count > 2 && !test_parse_number(arguments[2], &first_seed))) {
        fputs("Usage: test-processes [KILLS [SEED]]\n", stderr);
        return 2;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kills_lose_no_acknowledged_commit_and_show_no_partial_one),
        test_in_folder(a_writer_works_where_io_uring_is_denied),
        test_in_folder(a_second_writer_is_told_who_holds_the_directory),
        test_in_folder(read_only_handles_see_whole_commits_beside_a_writer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
