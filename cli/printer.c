#include "cli/printer.h"

#include "sources/escape.h"

#include <stdlib.h>
#include <unistd.h>

#define BAR_WIDTH 40

void fy_print_message(const char *prefix, const char *line)
{
    fy_buffer visible = {0};
    if (fy_escape_visible(&visible, fy_slice_of_string(line)) == FYDB_OK && visible.size > 0)
        fprintf(stderr, "%s%.*s\n", prefix, (int)visible.size, (const char *)visible.data);
    else
        fprintf(stderr, "%sout of memory\n", prefix);
    fy_buffer_free(&visible);
}

static void clear_bar(fy_printer *printer)
{
    if (printer->shown_percent >= 0)
        fputs("\r\033[K", stderr);
    printer->shown_percent = -1;
}

static void show_progress(fy_sink *sink, const char *doing, uint64_t done, uint64_t total)
{
    fy_printer *printer = (fy_printer *)sink;
    int percent = (int)(100 * (double)done / (double)FY_MAX(total, done + 1));
    if (!printer->shows_progress || percent == printer->shown_percent)
        return;
    char bar[BAR_WIDTH + 1] = {0};
    memset(bar, '#', (size_t)percent * BAR_WIDTH / 100);
    fprintf(stderr, "\r%-14s[%-*s] %2d%%", doing, BAR_WIDTH, bar, percent);
    printer->shown_percent = percent;
}

static void say(fy_sink *sink, const char *line)
{
    clear_bar((fy_printer *)sink);
    fy_print_message("", line);
}

static fydb_status start_rows(fy_sink *sink, const char *const *names, size_t count)
{
    fy_printer *printer = (fy_printer *)sink;
    return fy_exporter_open(&printer->output, names, count, &printer->exporter);
}

static fydb_status print_row(fy_sink *sink, const fydb_value *values, const fy_cell_mark *marks)
{
    return fy_exporter_row(((fy_printer *)sink)->exporter, values, marks);
}

static fydb_status end_rows(fy_sink *sink)
{
    return fy_exporter_finish(((fy_printer *)sink)->exporter);
}

static fydb_status print_bytes(fy_sink *sink, fydb_slice bytes, bool stored)
{
    const fy_output *output = &((fy_printer *)sink)->output;
    if (!stored || !output->terminal)
        return fy_output_write(output, bytes);
    fy_buffer visible = {0};
    fydb_status status = fy_escape_visible(&visible, bytes);
    if (status == FYDB_OK)
        status = fy_output_write(output, fy_buffer_slice(&visible));
    fy_buffer_free(&visible);
    return status;
}

void fy_printer_open(fy_printer *printer, const char *format, bool quiet)
{
    const char *terminal_kind = getenv("TERM"), *no_colour = getenv("NO_COLOR");
    bool capable = terminal_kind == NULL || strcmp(terminal_kind, "dumb") != 0;
    bool terminal = isatty(STDOUT_FILENO);
    fy_format usual = terminal ? FY_FORMAT_TABLE : FY_FORMAT_CSV;
    *printer =
        (fy_printer){.sink = {start_rows, print_row, end_rows, print_bytes, say, show_progress},
                     .output = {stdout, format != NULL ? fy_format_named(format) : usual, terminal,
                                terminal && capable && (no_colour == NULL || *no_colour == '\0')},
                     .shows_progress = !quiet && capable && isatty(STDERR_FILENO),
                     .shown_percent = -1};
}

void fy_printer_close(fy_printer *printer)
{
    clear_bar(printer);
    fy_exporter_close(printer->exporter);
}
