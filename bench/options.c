#include "bench/options.h"

#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *const bench_keys_names[] = {"", "hex", "binary", "integer", "uuid", "url", NULL};
const char *const bench_order_names[] = {"", "uniform", "sequential", "skewed", NULL};
const char *const bench_values_names[] = {"", "text", "random", "fresh", NULL};

static const char usage[] =
    "Usage: fydb-bench [OPTION]...\n"
    "Measures FyDB beside its peers, and checks the answers that it times.\n"
    "\n"
    "What to run\n"
    "  --list             show the suites, groups and rows\n"
    "  --only LIST        suites, groups or GROUP/ROW, with commas; * matches anything\n"
    "  --engines LIST     these engines only, such as fydb,lmdb\n"
    "  --rounds N         run everything N times, the engines taking turns to start (1)\n"
    "  --seconds S        length of each row that runs for a time (1)\n"
    "  --sustain S        keep up the load of the group 'put' for at least this long (0)\n"
    "\n"
    "The data (counts take k or M, sizes KiB or MiB)\n"
    "  --entries N        entries or, with history, versions in all (4M)\n"
    "  --keys KIND        hex, binary, integer, uuid or url (hex)\n"
    "  --key-bytes N      up to 200 (20; integer 8, uuid 36, url 100)\n"
    "  --values KIND      text, random or fresh (text)\n"
    "  --value-bytes N    8 to 1MiB (120)\n"
    "  --order ORDER      uniform, sequential or skewed (uniform)\n"
    "  --versions N       versions a key in the group 'history' (20)\n"
    "  --threads N        threads that load and read (1)\n"
    "  --seed N           (1)\n"
    "\n"
    "Files and processes\n"
    "  --json FILE        also write the results as JSON\n"
    "  --dir DIR          make the databases in a new folder under DIR (.)\n"
    "  --keep             leave the databases behind\n"
    "  --in-process       do not fork, for a profiler or debugger\n";

void bench_usage_error(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("fydb-bench: ", stderr);
    vfprintf(stderr, format, arguments);
    fputs("\nSee fydb-bench --help.\n", stderr);
    va_end(arguments);
    exit(2);
}

static double parse_number(const char *option, double least, double most)
{
    static const struct {
        const char *text;
        double factor;
    } suffixes[] = {{"", 1}, {"k", 1e3}, {"M", 1e6}, {"KiB", FY_KIB}, {"MiB", FY_MIB}};
    char *end = NULL;
    double number = strtod(optarg, &end);
    for (size_t i = 0; i < FY_COUNT(suffixes) && end != optarg; i++) {
        double scaled = number * suffixes[i].factor;
        if (strcmp(end, suffixes[i].text) == 0 && scaled >= least && scaled <= most)
            return scaled;
    }
    bench_usage_error("--%s takes a number from %.10g to %.10g, not '%s'", option, least, most,
                      optarg);
}

static uint32_t parse_count(const char *option, uint32_t least, uint32_t most)
{
    double number = parse_number(option, least, most);
    uint32_t count = (uint32_t)number;
    if (count != number)
        bench_usage_error("--%s takes a whole number, not '%s'", option, optarg);
    return count;
}

static unsigned parse_choice(const char *option, const char *const *names)
{
    for (unsigned i = 1; names[i] != NULL; i++)
        if (strcmp(names[i], optarg) == 0)
            return i;
    bench_usage_error("--%s has no choice '%s'", option, optarg);
}

static const struct option known[] = {
    {"help", no_argument, NULL, 'h'},
    {"list", no_argument, NULL, 'l'},
    {"only", required_argument, NULL, 'o'},
    {"engines", required_argument, NULL, 'e'},
    {"rounds", required_argument, NULL, 'r'},
    {"seconds", required_argument, NULL, 's'},
    {"sustain", required_argument, NULL, 'S'},
    {"entries", required_argument, NULL, 'n'},
    {"keys", required_argument, NULL, 'k'},
    {"key-bytes", required_argument, NULL, 'K'},
    {"values", required_argument, NULL, 'v'},
    {"value-bytes", required_argument, NULL, 'V'},
    {"order", required_argument, NULL, 'O'},
    {"versions", required_argument, NULL, 'H'},
    {"threads", required_argument, NULL, 't'},
    {"seed", required_argument, NULL, 'x'},
    {"json", required_argument, NULL, 'j'},
    {"dir", required_argument, NULL, 'd'},
    {"keep", no_argument, NULL, 'p'},
    {"in-process", no_argument, NULL, 'i'},
    {0},
};

static void apply_to_shape(bench_shape *shape, int code, const char *name)
{
    if (code == 'n')
        shape->entries = parse_count(name, 1, 4000000000U);
    else if (code == 'k')
        shape->keys = parse_choice(name, bench_keys_names);
    else if (code == 'K')
        shape->key_bytes = parse_count(name, 8, 200);
    else if (code == 'v')
        shape->values = parse_choice(name, bench_values_names);
    else if (code == 'V')
        shape->value_bytes = parse_count(name, 8, FY_MIB);
    else if (code == 'O')
        shape->order = parse_choice(name, bench_order_names);
    else if (code == 'H')
        shape->versions = parse_count(name, 1, 1000000);
    else if (code == 't')
        shape->threads = parse_count(name, 1, BENCH_MAX_THREADS);
}

static void apply(bench_options *options, int code, const char *name)
{
    if (code == 'l')
        options->list = true;
    else if (code == 'o')
        options->only = optarg;
    else if (code == 'e')
        options->engines = optarg;
    else if (code == 'r')
        options->rounds = parse_count(name, 1, BENCH_MAX_ROUNDS);
    else if (code == 's')
        options->seconds = parse_number(name, 0.001, 86400);
    else if (code == 'S')
        options->sustain_seconds = parse_number(name, 0, 86400);
    else if (code == 'x')
        options->seed = parse_count(name, 0, UINT32_MAX);
    else if (code == 'j')
        options->json = optarg;
    else if (code == 'd')
        options->dir = optarg;
    else if (code == 'p')
        options->keep = true;
    else if (code == 'i')
        options->in_process = true;
    else
        apply_to_shape(&options->shape, code, name);
}

bench_options bench_options_parse(int count, char **arguments)
{
    bench_options options = {
        .shape = {.entries = 4000000,
                  .keys = BENCH_KEYS_HEX,
                  .order = BENCH_UNIFORM,
                  .values = BENCH_VALUES_TEXT,
                  .value_bytes = 120,
                  .versions = 20,
                  .threads = 1},
        .dir = ".",
        .seconds = 1,
        .rounds = 1,
        .seed = 1,
    };
    for (int code, index = 0; (code = getopt_long(count, arguments, "", known, &index)) != -1;) {
        if (code == '?')
            exit(2);
        if (code == 'h') {
            fputs(usage, stdout);
            exit(0);
        }
        apply(&options, code, known[index].name);
    }
    if (optind < count)
        bench_usage_error("unexpected argument '%s'", arguments[optind]);
    bench_shape_key_bytes(&options.shape);
    return options;
}

bench_shape bench_shape_override(bench_shape shape, const bench_shape *with)
{
    if (with->keys != 0) {
        shape.keys = with->keys;
        shape.key_bytes = with->key_bytes;
    }
    if (with->value_bytes != 0) {
        /* Larger values keep the volume of data, not the number of entries. */
        if (with->value_bytes > shape.value_bytes)
            shape.entries = FY_MAX(1, shape.entries * shape.value_bytes / with->value_bytes);
        shape.value_bytes = with->value_bytes;
    }
    shape.entries = with->entries != 0 ? with->entries : shape.entries;
    shape.order = with->order != 0 ? with->order : shape.order;
    shape.values = with->values != 0 ? with->values : shape.values;
    shape.versions = with->versions != 0 ? with->versions : shape.versions;
    shape.threads = with->threads != 0 ? with->threads : shape.threads;
    return shape;
}

size_t bench_shape_key_bytes(const bench_shape *shape)
{
    static const struct {
        size_t least, usual, most;
    } sizes[] = {
        [BENCH_KEYS_HEX] = {16, 20, 200},   [BENCH_KEYS_BINARY] = {8, 20, 200},
        [BENCH_KEYS_INTEGER] = {8, 8, 200}, [BENCH_KEYS_UUID] = {36, 36, 36},
        [BENCH_KEYS_URL] = {48, 100, 200},
    };
    size_t least = sizes[shape->keys].least;
    size_t most = sizes[shape->keys].most;
    size_t bytes = shape->key_bytes != 0 ? shape->key_bytes : sizes[shape->keys].usual;
    if (bytes < least || bytes > most)
        bench_usage_error("%s keys have %zu to %zu bytes, not %zu", bench_keys_names[shape->keys],
                          least, most, bytes);
    return bytes;
}
