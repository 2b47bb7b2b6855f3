/* Datasets beside the sqlite3 and duckdb programs. Each figure covers a whole command: opening the
 * database, the work, a durable commit and closing. The peers are told the column types. */
#include "bench/suite.h"
#include "bench/datasets/orders.h"
#include "bench/system.h"
#include "session/session.h"

#include <inttypes.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define REPEATS 7
#define QUANTITY_COLUMN 4

/* Runs a program found on PATH. False if there is none or it fails. */
static bool run_program(const char *const *words, char *output, size_t room)
{
    int ends[2], outcome = 1;
    pid_t child;
    posix_spawn_file_actions_t actions;
    if (pipe(ends) != 0 || posix_spawn_file_actions_init(&actions) != 0 ||
        posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO) != 0)
        bench_fail("cannot make a pipe");
    bool started =
        posix_spawnp(&child, words[0], &actions, NULL, (char *const *)words, environ) == 0;
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    size_t size = 0;
    for (ssize_t got; (got = read(ends[0], output + size, room - 1 - size)) > 0;)
        size += (size_t)got;
    output[size] = '\0';
    close(ends[0]);
    return started && waitpid(child, &outcome, 0) == child && outcome == 0;
}

static const char *version_of(const char *program, char *text, size_t room)
{
    if (!run_program((const char *const[]){program, "--version", NULL}, text, room))
        return NULL;
    text[strcspn(text, " \n")] = '\0';
    return text + (text[0] == 'v');
}

static const char *sqlite_version(void)
{
    static char text[256];
    return version_of("sqlite3", text, sizeof text);
}

static const char *duckdb_version(void)
{
    static char text[256];
    return version_of("duckdb", text, sizeof text);
}

static const bench_engine fydb_engine = {BENCH_SUBJECT, fydb_library_version, NULL};
static const bench_engine sqlite_engine = {"sqlite", sqlite_version, "sqlite3"};
static const bench_engine duckdb_engine = {"duckdb", duckdb_version, "duckdb"};

/* Counts the rows of an answer, and sums the quantities of an export. */
typedef struct {
    fy_sink sink;
    uint64_t rows, quantities;
    bool summing;
} tally;

static fydb_status start_rows(fy_sink *sink, const char *const *names, size_t count)
{
    ((tally *)sink)->summing = strcmp(names[0], "id") == 0;
    return FYDB_OK;
}

static fydb_status count_row(fy_sink *sink, const fydb_value *values, const fy_cell_mark *marks)
{
    tally *answer = (tally *)sink;
    answer->rows++;
    answer->quantities += answer->summing ? (uint64_t)values[QUANTITY_COLUMN].integer : 0;
    return FYDB_OK;
}

static fydb_status end_rows(fy_sink *sink)
{
    return FYDB_OK;
}

static void ignore_line(fy_sink *sink, const char *line)
{
}

static void ignore_progress(fy_sink *sink, const char *doing, uint64_t done, uint64_t total)
{
}

typedef struct {
    bench_job *job;
    char *file, *database;
    uint64_t rows, changed, quantities;
} workload;

/* Returns the seconds that it took. */
static double ask(const workload *work, fy_request request, const char *operand, tally *answer)
{
    const char *operands[] = {"orders", operand};
    request.operands = (fy_words){operands, operand != NULL ? 2 : 1, 2};
    *answer =
        (tally){.sink = {start_rows, count_row, end_rows, NULL, ignore_line, ignore_progress}};
    fy_session *session;
    uint64_t start = bench_now_ns();
    if (fy_session_open(work->database, &session) != FYDB_OK ||
        session->run(session, &request, &answer->sink) != FYDB_OK)
        bench_fail("%s", fydb_error_message());
    session->close(session);
    return bench_seconds_since(start);
}

static void write_file(workload *work, uint64_t changed)
{
    work->changed = changed;
    work->quantities = bench_orders_write(work->file, work->rows, changed);
    bench_dir_settle(work->job->dir);
}

static double import_file(const workload *work, const char *at)
{
    tally answer;
    double seconds = ask(work, (fy_request){FY_IMPORT, .key = "id", .sync = true, .at = at},
                         work->file, &answer);
    ask(work, (fy_request){.verb = FY_EXPORT}, NULL, &answer);
    if (answer.rows != work->rows || answer.quantities != work->quantities)
        bench_fail("the dataset differs from the file");
    return seconds;
}

static void time_reads(const workload *work, const char *diff_row, const char *history_row)
{
    char *key = bench_format("%" PRIu64, bench_order_id(0, work->rows));
    for (int i = 0; i < REPEATS; i++) {
        tally diff, history;
        bench_record(work->job, diff_row,
                     ask(work, (fy_request){FY_DIFF, .from = "2020-01-01"}, NULL, &diff), NULL);
        bench_record(work->job, history_row,
                     ask(work, (fy_request){.verb = FY_HISTORY}, key, &history), NULL);
        if (diff.rows != work->changed || history.rows != 2)
            bench_fail("a diff of %" PRIu64 " rows, a history of %" PRIu64, diff.rows,
                       history.rows);
    }
    free(key);
}

static void run_fydb(workload *work)
{
    bench_job *job = work->job;
    uint64_t changed = FY_MAX(FY_MIN(work->rows / 10, 1000), 1);
    double import_seconds = import_file(work, "2020-01-01");
    uint64_t bytes = bench_dir_bytes(work->database);
    bench_record(job, "import", import_seconds, NULL);
    bench_record(job, "disk", (double)bytes, NULL);
    if (!bench_wants(job, "!(import|disk)"))
        return;
    write_file(work, changed);
    double sync_seconds = import_file(work, "2020-01-02");
    bench_record(job, "sync", sync_seconds, NULL);
    bench_record(job, "sync-speed", import_seconds / sync_seconds, NULL);
    bench_record(job, "sync-growth", (double)bench_dir_bytes(work->database) - (double)bytes, NULL);
    time_reads(work, "diff", "history");

    bench_dir_remove(work->database);
    work->rows = FY_MAX(work->rows / 10, 1);
    write_file(work, 0);
    import_file(work, "2020-01-01");
    write_file(work, changed);
    import_file(work, "2020-01-02");
    time_reads(work, "diff-tenth", "history-tenth");
}

static void run_peer(const workload *work)
{
    bench_job *job = work->job;
    const char *program = job->engine->context;
    bool sqlite = job->engine == &sqlite_engine;
    char *load = sqlite ? bench_format(".import --csv --skip 1 '%s' orders", work->file)
                        : bench_format("COPY orders FROM '%s' (HEADER)", work->file);
    char *path = bench_format("%s/orders.db", work->database), output[256];
    const char *create =
        "CREATE TABLE orders (id INTEGER PRIMARY KEY, customer TEXT, product TEXT, "
        "city TEXT, quantity INTEGER, price DECIMAL(9, 2), day DATE, status TEXT)";
    /* With its default cache of 2 MB, SQLite takes several times as long. */
    const char *setting =
        sqlite ? "PRAGMA cache_size = -262144" : "SET enable_progress_bar = false";
    bench_dir_create(work->database);
    uint64_t start = bench_now_ns();
    bool done = run_program((const char *const[]){program, path, setting, create, load, NULL},
                            output, sizeof output);
    bench_record(job, "import", bench_seconds_since(start), NULL);
    bench_record(job, "disk", (double)bench_dir_bytes(work->database), NULL);
    const char *const check[] = {
        program, "-list", "-noheader", path, "SELECT sum(quantity) FROM orders", NULL};
    if (!done || !run_program(check, output, sizeof output) ||
        strtoull(output, NULL, 10) != work->quantities)
        bench_fail("%s did not import the file", program);
    bench_skip(job, "!(import|disk)", "keeps no history");
    free(load);
    free(path);
}

static workload start_workload(bench_job *job, uint64_t rows)
{
    workload work = {job, bench_format("%s/orders.csv", job->dir),
                     bench_format("%s/database", job->dir), .rows = FY_MAX(rows, 1)};
    write_file(&work, 0);
    bench_describe(job, "%" PRIu64 " unsorted rows, %.0f MB of CSV", work.rows,
                   (double)bench_dir_bytes(job->dir) / 1e6);
    return work;
}

static void run_orders(bench_job *job)
{
    workload work = start_workload(job, job->shape.entries / 2);
    if (job->engine == &fydb_engine)
        run_fydb(&work);
    else
        run_peer(&work);
    free(work.file);
    free(work.database);
}

static void run_large(bench_job *job)
{
    workload work = start_workload(job, 4 * job->shape.entries);
    tally log;
    bench_memory_watch();
    bench_record(job, "large-import", import_file(&work, NULL), NULL);
    bench_memory_unwatch();
    bench_record(job, "large-memory", (double)bench_memory_peak_bytes(), NULL);
    ask(&work, (fy_request){.verb = FY_LOG}, NULL, &log);
    if (log.rows != 1)
        bench_fail("the import made %" PRIu64 " commits", log.rows);
    free(work.file);
    free(work.database);
}

static const bench_row order_rows[] = {
    {"import", "Import with a key", BENCH_SECONDS, {{"sqlite", 3}, {"duckdb", 2}}},
    {"disk", "Bytes on disk", BENCH_BYTES, {{0}}},
    {"sync", "Sync with 1,000 rows changed", BENCH_SECONDS, {{0}}},
    {"sync-speed", "Its speed, to the import's", BENCH_FRACTION, {{NULL, 1}}},
    {"sync-growth", "Bytes that it adds", BENCH_BYTES, {{0}}},
    {"diff", "Diff of those rows", BENCH_SECONDS, {{NULL, 0.020}}},
    {"diff-tenth", "The same in a tenth of the rows", BENCH_SECONDS, {{NULL, 0.020}}},
    {"history", "One row's history", BENCH_SECONDS, {{NULL, 0.005}}},
    {"history-tenth", "The same in a tenth of the rows", BENCH_SECONDS, {{NULL, 0.005}}},
};

static const bench_row large_rows[] = {
    {"large-import", "Import as one commit", BENCH_SECONDS, {{0}}},
    {"large-memory", "Peak anonymous memory", BENCH_BYTES, {{NULL, 512.0 * FY_MIB}}},
};

static const bench_group groups[] = {
    {"orders", "A table of orders", order_rows, FY_COUNT(order_rows), run_orders,
     .engines = {&fydb_engine, &sqlite_engine, &duckdb_engine}},
    {"large", "A file larger than the memory budget", large_rows, FY_COUNT(large_rows), run_large,
     .engines = {&fydb_engine}},
};

const bench_suite bench_datasets_suite = {"datasets", groups, FY_COUNT(groups), false};
