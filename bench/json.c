#include "bench/report.h"
#include "bench/system.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <yajl/yajl_gen.h>

static void put_text(yajl_gen json, const char *text)
{
    if (text == NULL)
        yajl_gen_null(json);
    else
        yajl_gen_string(json, (const unsigned char *)text, strlen(text));
}

static void put_number(yajl_gen json, double number)
{
    char text[32];
    if (isfinite(number))
        yajl_gen_number(json, text, (size_t)snprintf(text, sizeof text, "%.12g", number));
    else
        yajl_gen_null(json);
}

static void text_field(yajl_gen json, const char *name, const char *text)
{
    put_text(json, name);
    put_text(json, text);
}

static void number_field(yajl_gen json, const char *name, double number)
{
    put_text(json, name);
    put_number(json, number);
}

static void open_array(yajl_gen json, const char *name)
{
    put_text(json, name);
    yajl_gen_array_open(json);
}

static void open_map(yajl_gen json, const char *name)
{
    put_text(json, name);
    yajl_gen_map_open(json);
}

static void put_cell(yajl_gen json, const bench_cell *cell, const bench_row *row)
{
    static const char *const names[BENCH_FIGURES] = {
        "value", "p50_seconds", "p99_seconds", "p999_seconds", "slowest_seconds", "memory_bytes",
    };
    if (cell->count == 0) {
        text_field(json, "not_run", cell->reason);
        return;
    }
    for (bench_figure figure = BENCH_VALUE; figure < BENCH_FIGURES; figure++)
        if (figure == BENCH_VALUE || cell->samples[figure][0] != 0)
            number_field(json, names[figure], bench_cell_figure(cell, row, figure));
    open_array(json, "samples");
    for (unsigned i = 0; i < cell->count; i++)
        put_number(json, cell->samples[BENCH_VALUE][i]);
    yajl_gen_array_close(json);
}

static void put_target(yajl_gen json, bench_target target, bench_verdict verdict)
{
    yajl_gen_map_open(json);
    text_field(json, "peer", verdict.peer);
    number_field(json, target.peer != NULL ? "factor" : "bound", target.value);
    if (verdict.measured) {
        number_field(json, "ratio", verdict.ratio);
        text_field(json, "verdict", verdict.met ? "met" : "missed");
    } else {
        text_field(json, "verdict", "not run");
    }
    yajl_gen_map_close(json);
}

static void put_row(yajl_gen json, const bench_outcome *outcome, const bench_result *result)
{
    static const char *const units[] = {
        [BENCH_PER_SECOND] = "per second", [BENCH_FRACTION] = "fraction",
        [BENCH_SECONDS] = "seconds",       [BENCH_WORST_SECONDS] = "seconds",
        [BENCH_BYTES] = "bytes",
    };
    const bench_row *row = result->row;
    yajl_gen_map_open(json);
    text_field(json, "name", row->name);
    text_field(json, "title", row->title);
    text_field(json, "unit", units[row->unit]);
    open_map(json, "engines");
    for (size_t i = 0; i < BENCH_MAX_ENGINES; i++) {
        if (result->cells[i].count == 0 && *result->cells[i].reason == '\0')
            continue;
        open_map(json, outcome->group->engines[i]->name);
        put_cell(json, &result->cells[i], row);
        yajl_gen_map_close(json);
    }
    yajl_gen_map_close(json);
    open_array(json, "targets");
    for (size_t i = 0; i < BENCH_MAX_TARGETS && row->targets[i].value != 0; i++)
        put_target(json, row->targets[i], bench_judge(outcome->group, result, row->targets[i]));
    yajl_gen_array_close(json);
    yajl_gen_map_close(json);
}

static void put_group(yajl_gen json, const bench_outcome *outcome)
{
    const bench_group *group = outcome->group;
    yajl_gen_map_open(json);
    text_field(json, "suite", outcome->suite->name);
    text_field(json, "name", group->name);
    text_field(json, "title", group->title);
    text_field(json, "data", outcome->description);
    open_map(json, "versions");
    for (size_t i = 0; i < BENCH_MAX_ENGINES; i++)
        if (outcome->versions[i] != NULL)
            text_field(json, group->engines[i]->name, outcome->versions[i]);
    yajl_gen_map_close(json);
    open_array(json, "rows");
    for (size_t i = 0; i < group->row_count; i++)
        if (outcome->results[i].wanted)
            put_row(json, outcome, &outcome->results[i]);
    yajl_gen_array_close(json);
    yajl_gen_map_close(json);
}

static void print(void *file, const char *text, size_t size)
{
    fwrite(text, 1, size, file);
}

void bench_json_write(FILE *file, const bench_options *options, bench_outcome *const *outcomes,
                      size_t count)
{
    yajl_gen json = yajl_gen_alloc(NULL);
    if (json == NULL)
        bench_fail("out of memory");
    yajl_gen_config(json, yajl_gen_beautify, 1);
    yajl_gen_config(json, yajl_gen_print_callback, print, file);

    char *processor = bench_processor();
    yajl_gen_map_open(json);
    text_field(json, "processor", processor);
    number_field(json, "cores", bench_processor_count());
    number_field(json, "memory_bytes", (double)bench_memory_allowed_bytes());
    number_field(json, "rounds", options->rounds);
    number_field(json, "seconds", options->seconds);
    number_field(json, "sustain_seconds", options->sustain_seconds);
    number_field(json, "seed", (double)options->seed);
    open_array(json, "groups");
    for (size_t i = 0; i < count; i++)
        put_group(json, outcomes[i]);
    yajl_gen_array_close(json);
    yajl_gen_map_close(json);
    free(processor);
    yajl_gen_free(json);
}
