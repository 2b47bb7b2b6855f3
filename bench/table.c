#include "bench/report.h"
#include "bench/system.h"

#include <stdlib.h>
#include <string.h>

#define NAME_WIDTH 20
#define FIGURE_WIDTH 11

typedef struct {
    char text[32];
} figure_text;

typedef struct {
    double size;
    const char *suffix;
} unit_step;

static figure_text format_figure(bench_unit unit, double value)
{
    static const unit_step steps[][4] = {
        [BENCH_PER_SECOND] = {{1, "/s"}, {1e3, "k/s"}, {1e6, "M/s"}, {1e9, "G/s"}},
        [BENCH_FRACTION] = {{0.01, "%"}},
        [BENCH_SECONDS] = {{1e-9, " ns"}, {1e-6, " us"}, {1e-3, " ms"}, {1, " s"}},
        [BENCH_BYTES] = {{1, " B"}, {0x1p10, " KiB"}, {0x1p20, " MiB"}, {0x1p30, " GiB"}},
    };
    unit = unit == BENCH_WORST_SECONDS ? BENCH_SECONDS : unit;
    const unit_step *step = steps[unit];
    while (step < &steps[unit][3] && step[1].suffix != NULL && value >= step[1].size)
        step++;
    value /= step->size;
    figure_text figure;
    snprintf(figure.text, sizeof figure.text, "%.*f%s", (value < 10) + (value < 100), value,
             step->suffix);
    return figure;
}

void bench_table_heading(const bench_options *options)
{
    char *processor = bench_processor();
    printf("%s, %u cores, %s of memory; rounds: %u\n", processor, bench_processor_count(),
           format_figure(BENCH_BYTES, (double)bench_memory_allowed_bytes()).text, options->rounds);
    free(processor);
}

static void print_verdict(const bench_row *row, bench_target target, bench_verdict verdict,
                          bench_tally *tally)
{
    if (target.peer == NULL)
        printf("  target %s", format_figure(row->unit, target.value).text);
    else if (verdict.measured)
        printf("  %.2fx %s, target %gx", verdict.ratio, verdict.peer, target.value);
    else
        printf("  target %gx %s", target.value, target.peer);

    if (!verdict.measured) {
        fputs(": not run", stdout);
        tally->not_run++;
    } else if (verdict.met) {
        fputs(": met", stdout);
        tally->met++;
    } else {
        fputs(": MISSED", stdout);
        tally->missed++;
    }
}

static void print_figures(const bench_outcome *outcome, const bench_result *result,
                          const char *name, bench_unit unit, bench_figure figure)
{
    printf("  %-*s", NAME_WIDTH, name);
    for (size_t i = 0; i < BENCH_MAX_ENGINES; i++) {
        const bench_cell *cell = &result->cells[i];
        figure_text shown = {"-"};
        if (cell->count > 0)
            shown = format_figure(unit, bench_cell_figure(cell, result->row, figure));
        if (outcome->versions[i] != NULL)
            printf("%*s", FIGURE_WIDTH, shown.text);
    }
}

static void print_row(const bench_outcome *outcome, const bench_result *result, bench_tally *tally)
{
    const bench_row *row = result->row;
    print_figures(outcome, result, row->name, row->unit, BENCH_VALUE);
    for (size_t i = 0; i < BENCH_MAX_TARGETS && row->targets[i].value != 0; i++)
        print_verdict(row, row->targets[i], bench_judge(outcome->group, result, row->targets[i]),
                      tally);
    putchar('\n');
}

/* A line for each row with latencies, which has three figures for each engine. */
static void print_latencies(const bench_outcome *outcome)
{
    const char *heading = "  Latency: p50, p99, p99.9\n";
    for (size_t r = 0; r < outcome->group->row_count; r++) {
        const bench_result *result = &outcome->results[r];
        bool started = false;
        for (size_t i = 0; i < BENCH_MAX_ENGINES; i++) {
            const bench_cell *cell = &result->cells[i];
            if (cell->count == 0 || cell->samples[BENCH_SLOWEST][0] == 0)
                continue;
            if (!started)
                printf("%s    %-*s", heading, NAME_WIDTH - 4, result->row->name);
            started = true;
            heading = "";
            printf("  %s", outcome->group->engines[i]->name);
            for (bench_figure figure = BENCH_P50; figure <= BENCH_P999; figure++) {
                double seconds = bench_cell_figure(cell, result->row, figure);
                printf(" %7s", format_figure(BENCH_SECONDS, seconds).text);
            }
        }
        if (started)
            putchar('\n');
    }
}

static void print_reasons(const bench_outcome *outcome)
{
    for (size_t i = 0; i < bench_group_engine_count(outcome->group); i++) {
        const char *last = "";
        for (size_t r = 0; r < outcome->group->row_count; r++) {
            const char *reason = outcome->results[r].cells[i].reason;
            if (!outcome->results[r].wanted || *reason == '\0' || strcmp(reason, last) == 0)
                continue;
            printf("  Not run for %s: %s\n", outcome->group->engines[i]->name, reason);
            last = reason;
        }
    }
}

void bench_table_print(const bench_outcome *outcome, bench_tally *tally)
{
    const bench_group *group = outcome->group;
    printf("\n%s: %s\n", group->name, group->title);
    if (*outcome->description != '\0')
        printf("  %s\n", outcome->description);
    for (int line = 0; line < 2; line++) {
        printf("  %*s", NAME_WIDTH, "");
        for (size_t i = 0; i < BENCH_MAX_ENGINES; i++)
            if (outcome->versions[i] != NULL)
                printf(" %*s", FIGURE_WIDTH - 1,
                       line == 0 ? group->engines[i]->name : outcome->versions[i]);
        putchar('\n');
    }
    for (size_t i = 0; i < group->row_count; i++)
        if (outcome->results[i].wanted)
            print_row(outcome, &outcome->results[i], tally);
    print_latencies(outcome);
    print_reasons(outcome);
}
