#include "session/import.h"

#include "session/when.h"

#include <sched.h>
#include <stdlib.h>

#define MAX_LANES 8
#define LANE_BYTES FY_MIB

typedef struct {
    const char *path;
    fydb_time time;
    size_t position;
} listed_file;

static bool is(const char *option, const char *word)
{
    return option != NULL && strcmp(option, word) == 0;
}

static fy_doubt read_doubt(const char *option)
{
    if (option == NULL)
        return FY_DOUBT_REFUSE;
    return is(option, "keep") ? FY_DOUBT_KEEP : FY_DOUBT_SKIP;
}

static fydb_status read_dialect(const fy_request *request, fy_dialect *dialect)
{
    *dialect = (fy_dialect){.format = fy_format_named(request->input_format),
                            .no_quotes = request->no_quotes,
                            .keep_spaces = request->keep_spaces,
                            .header_known = request->skip_lines != NULL};
    dialect->units = read_doubt(request->units);
    dialect->totals = read_doubt(request->totals);
    const char *delimiter = request->delimiter;
    if (is(delimiter, "tab") || is(delimiter, "\\t"))
        delimiter = "\t";
    if (delimiter != NULL && (strlen(delimiter) != 1 || strchr("\"\r\n", *delimiter) != NULL ||
                              (*delimiter & 0x80) != 0))
        return FY_FAIL(FYDB_INVALID, "--delimiter takes one ASCII character, or tab");
    if (delimiter != NULL)
        dialect->delimiter = *delimiter;
    return fy_parse_count("--skip-lines", request->skip_lines, &dialect->skip_lines);
}

static fy_conventions read_conventions(const fy_request *request, const fy_row_source *source)
{
    fy_conventions conventions = {.delimiter = source->dialect.delimiter};
    if (request->decimal != NULL)
        conventions.numbers = is(request->decimal, "comma") ? FY_STYLE_COMMA : FY_STYLE_POINT;
    if (request->date_order != NULL)
        conventions.dates =
            is(request->date_order, "mdy") ? FY_STYLE_MONTH_FIRST : FY_STYLE_DAY_FIRST;
    return conventions;
}

static size_t count_lanes(const fy_row_source *source)
{
    cpu_set_t allowed;
    size_t cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    return FY_MIN(FY_MIN(cores, MAX_LANES), source->body.bytes.size / LANE_BYTES + 1);
}

static void show_storing(void *context, uint64_t done, uint64_t total)
{
    fy_sink *sink = context;
    sink->progress(sink, "storing", done, total);
}

static fydb_status fill_commit(fy_import *import)
{
    const fy_request *request = import->call->request;
    fydb_status status =
        fy_batch_open(&import->commit, fy_call_operand(import->call, 0), &import->batch);
    if (status == FYDB_OK)
        status = fy_import_shape(import);
    if (status == FYDB_OK)
        status = fy_import_infer(import);
    if (status != FYDB_OK)
        return status;
    fydb_batch *batch = import->batch;
    batch->sync = request->sync;
    batch->skip_repeats = request->skip_bad_rows && !import->guessed_key;
    batch->tag_noun = "line";
    batch->progress = show_storing;
    batch->progress_context = import->call->sink;
    status = fy_batch_freeze(batch, import->lanes);
    if (status == FYDB_OK)
        status = fy_import_stage(import);
    if (status == FYDB_OK && import->rows == 0 && request->sync && !request->allow_empty)
        return FY_FAIL(FYDB_INVALID, "the file has no rows, so --sync would leave none; if that is "
                                     "meant, add --allow-empty");
    return status != FYDB_OK ? status : fy_batch_apply(batch);
}

/* Sets again if the failure has shown how another attempt can succeed. */
static fydb_status attempt(fy_import *import, const char *subject,
                           const fydb_write_options *options, bool *again)
{
    fydb_summary summary;
    import->batch = NULL;
    import->misfit = import->guessed_key = false;
    import->rows = import->bad_rows = import->trimmed = 0;
    fydb_status status = fy_update_begin(&import->commit, import->call->db, options);
    if (status == FYDB_OK)
        status = fill_commit(import);
    status = fy_update_end(&import->commit, status, &summary);
    bool no_key = import->guessed_key && import->batch->key_at_fault;
    *again = status == FYDB_INVALID && (import->misfit || no_key);
    import->whole |= import->misfit;
    import->generate |= no_key;
    if (status == FYDB_OK) {
        fy_say_summary(import->call, subject, &summary);
        fy_import_report(import);
    }
    fy_batch_close(import->batch);
    return status;
}

static fydb_status import_source(fy_call *call, const fy_row_source *source, const char *subject,
                                 const fydb_write_options *options)
{
    size_t width = source->names.count;
    fy_import import = {.call = call,
                        .source = source,
                        .conventions = read_conventions(call->request, source),
                        .lanes = count_lanes(source),
                        .places = fy_alloc_zeroed(width, sizeof *import.places),
                        .evidence = fy_alloc_zeroed(width, sizeof *import.evidence),
                        .readings = fy_alloc_zeroed(width, sizeof *import.readings)};
    fydb_status status = FYDB_NO_MEMORY;
    for (bool again = import.places != NULL && import.evidence != NULL && import.readings != NULL;
         again;)
        status = attempt(&import, subject, options, &again);
    fy_free(import.places);
    fy_free(import.evidence);
    fy_free(import.readings);
    return status;
}

static fydb_status import_file(fy_call *call, const listed_file *file, const fy_dialect *dialect,
                               fydb_write_options options)
{
    bool piped = strcmp(file->path, "-") == 0;
    const char *subject = piped ? "standard input" : file->path;
    const char *slash = strrchr(subject, '/');
    if (call->request->at_from_name)
        options.at = &file->time;
    if (options.note == NULL && !piped)
        options.note = slash != NULL ? slash + 1 : subject;
    fy_input input;
    fy_row_source source = {0};
    fydb_status status = fy_input_open(&input, file->path, call->request->encoding);
    if (status == FYDB_OK)
        status = fy_row_source_open(&source, &input, file->path, dialect);
    if (status == FYDB_OK)
        status = import_source(call, &source, subject, &options);
    fy_row_source_close(&source);
    fy_input_close(&input);
    if (status != FYDB_OK)
        fy_error_wrap("%s", subject);
    return status;
}

static int compare_files(const void *left, const void *right)
{
    const listed_file *a = left, *b = right;
    if (a->time != b->time)
        return a->time < b->time ? -1 : 1;
    return a->position < b->position ? -1 : 1;
}

/* In the order given, or oldest first if their names date them. */
static fydb_status list_files(const fy_call *call, listed_file *files, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const char *path = fy_call_operand(call, i + 1);
        files[i] = (listed_file){path != NULL ? path : "-", 0, i};
        if (call->request->at_from_name &&
            fy_when_from_name(files[i].path, &files[i].time) != FYDB_OK) {
            fy_error_wrap("%s", files[i].path);
            return FYDB_INVALID;
        }
    }
    qsort(files, count, sizeof *files, compare_files);
    return FYDB_OK;
}

/* A refused file does not stop the others, but a failure of the database does. */
static fydb_status import_files(fy_call *call, const listed_file *files, size_t count)
{
    fy_dialect dialect;
    fydb_write_options options;
    size_t refused = 0;
    fydb_status status = read_dialect(call->request, &dialect);
    if (status == FYDB_OK)
        status = fy_call_write_options(call, &options);
    if (status == FYDB_OK && options.at != NULL && count > 1)
        return FY_FAIL(FYDB_INVALID, "each file is a commit with a time of its own, so --at takes "
                                     "one file; --at-from-name takes several");
    for (size_t i = 0; status == FYDB_OK && i < count; i++) {
        status = import_file(call, &files[i], &dialect, options);
        if (count > 1 && (status == FYDB_INVALID || status == FYDB_TOO_LARGE)) {
            fy_say(call, "%s", fydb_error_message());
            refused++;
            status = FYDB_OK;
        }
    }
    if (status == FYDB_OK && refused > 0)
        return FY_FAIL(FYDB_INVALID, "refused %zu of the %zu files", refused, count);
    return status;
}

fydb_status fy_answer_import(fy_call *call)
{
    size_t count = FY_MAX(call->request->operands.count - 1, 1);
    listed_file *files = fy_alloc_zeroed(count, sizeof *files);
    if (files == NULL)
        return FYDB_NO_MEMORY;
    fydb_status status = list_files(call, files, count);
    if (status == FYDB_OK)
        status = import_files(call, files, count);
    fy_free(files);
    return status;
}
