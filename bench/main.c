/* fydb-bench: chooses the groups and engines that the command line asks for, and runs them. */
#include "bench/report.h"
#include "bench/runner.h"
#include "bench/system.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

/* bench/meson.build defines BENCH_SUITES as a list of SUITE(name). */
#define SUITE(name) extern const bench_suite bench_##name##_suite;
BENCH_SUITES
#undef SUITE
#define SUITE(name) &bench_##name##_suite,
static const bench_suite *const suites[] = {BENCH_SUITES};

#define MAX_GROUPS 128
#define MAX_PATTERNS 64

typedef struct {
    char *text;
    const char *patterns[MAX_PATTERNS];
    bool used[MAX_PATTERNS];
    size_t count;
} filter;

static filter filter_open(const char *option, const char *list)
{
    filter result = {.text = list != NULL ? bench_format("%s", list) : NULL};
    for (char *rest = result.text; rest != NULL;) {
        if (result.count == MAX_PATTERNS)
            bench_usage_error("--%s takes at most %d names", option, MAX_PATTERNS);
        result.patterns[result.count++] = strsep(&rest, ",");
    }
    return result;
}

static bool filter_matches(filter *names, const char *name)
{
    bool matches = false;
    for (size_t i = 0; i < names->count; i++)
        if (fnmatch(names->patterns[i], name, 0) == 0)
            matches = names->used[i] = true;
    return matches;
}

static void filter_close(filter *names, const char *complaint)
{
    for (size_t i = 0; i < names->count; i++)
        if (!names->used[i])
            bench_usage_error("%s '%s'", complaint, names->patterns[i]);
    free(names->text);
}

static bool choose_rows(bench_outcome *outcome, filter *only)
{
    const bench_group *group = outcome->group;
    bool whole = only->count == 0 && !outcome->suite->on_request;
    whole |= filter_matches(only, outcome->suite->name);
    whole |= filter_matches(only, group->name);
    bool any = false;
    for (size_t i = 0; i < group->row_count; i++) {
        char *path = bench_format("%s/%s", group->name, group->rows[i].name);
        outcome->results[i].wanted = filter_matches(only, path) || whole;
        any |= outcome->results[i].wanted;
        free(path);
    }
    return any;
}

static void choose_engines(bench_outcome *outcome, filter *engines)
{
    const bench_group *group = outcome->group;
    for (size_t i = 0; i < bench_group_engine_count(group); i++) {
        const bench_engine *engine = group->engines[i];
        if (engines->count > 0 && !filter_matches(engines, engine->name))
            continue;
        outcome->versions[i] = engine->version != NULL ? engine->version() : NULL;
        for (size_t row = 0; outcome->versions[i] == NULL && row < group->row_count; row++)
            outcome->results[row].cells[i] = (bench_cell){.reason = "it was not found"};
    }
}

static size_t choose(const bench_options *options, bench_outcome **outcomes)
{
    filter only = filter_open("only", options->only);
    filter engines = filter_open("engines", options->engines);
    size_t count = 0;
    for (size_t s = 0; s < FY_COUNT(suites); s++) {
        for (size_t g = 0; g < suites[s]->group_count; g++) {
            bench_outcome *outcome = bench_outcome_open(suites[s], &suites[s]->groups[g]);
            if (!choose_rows(outcome, &only)) {
                bench_outcome_close(outcome);
                continue;
            }
            choose_engines(outcome, &engines);
            FY_ASSERT(count < MAX_GROUPS);
            outcomes[count++] = outcome;
        }
    }
    filter_close(&only, "--list shows no suite, group or GROUP/ROW");
    filter_close(&engines, "the chosen groups have no engine");
    return count;
}

static void list_suite(const bench_suite *suite)
{
    printf("%s%s\n", suite->name, suite->on_request ? " (only on request)" : "");
    for (size_t g = 0; g < suite->group_count; g++) {
        const bench_group *group = &suite->groups[g];
        printf("  %-30s%s\n", group->name, group->title);
        if (g > 0 && group->rows == suite->groups[g - 1].rows) {
            puts("    the same rows");
            continue;
        }
        for (size_t i = 0; i < group->row_count; i++)
            printf("    %-28s%s\n", group->rows[i].name, group->rows[i].title);
    }
}

static bool run(const bench_options *options, bench_outcome **outcomes, size_t count)
{
    char *scratch = bench_format("%s/fydb-bench-XXXXXX", options->dir);
    if (mkdtemp(scratch) == NULL)
        bench_fail("create a folder in %s: %s", options->dir, strerror(errno));
    bench_table_heading(options);
    bench_tally tally = {0};
    bool succeeded = true;
    for (size_t i = 0; i < count; i++) {
        succeeded &= bench_run_group(options, scratch, outcomes[i]);
        bench_table_print(outcomes[i], &tally);
        fflush(stdout);
    }
    printf("\nTargets: %u met, %u missed, %u not run\n", tally.met, tally.missed, tally.not_run);
    if (options->keep)
        printf("The databases are in %s\n", scratch);
    else
        bench_dir_remove(scratch);
    free(scratch);
    return succeeded;
}

int main(int argument_count, char **arguments)
{
    bench_options options = bench_options_parse(argument_count, arguments);
    if (options.list) {
        for (size_t i = 0; i < FY_COUNT(suites); i++)
            list_suite(suites[i]);
        return 0;
    }
    bench_outcome *outcomes[MAX_GROUPS];
    size_t count = choose(&options, outcomes);
    /* Opened first, so that a wrong path does not cost a whole run. */
    FILE *json = options.json != NULL ? fopen(options.json, "we") : NULL;
    if (options.json != NULL && json == NULL)
        bench_fail("create %s: %s", options.json, strerror(errno));

    bool succeeded = run(&options, outcomes, count);
    fflush(stdout);
    if (json != NULL) {
        bench_json_write(json, &options, outcomes, count);
        if (ferror(json) || fclose(json) != 0)
            bench_fail("write %s: %s", options.json, strerror(errno));
    }
    for (size_t i = 0; i < count; i++)
        bench_outcome_close(outcomes[i]);
    return succeeded ? 0 : 1;
}
