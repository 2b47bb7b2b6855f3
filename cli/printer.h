/* cli/printer.h: the sink that prints rows to standard output, and the rest to standard error. */
#pragma once
#include "session/session.h"

typedef struct {
    fy_sink sink;
    fy_output output;
    fy_exporter *exporter;
    bool shows_progress;
    int shown_percent; /* -1 when there is no bar */
} fy_printer;

/* format may be NULL. */
void fy_printer_open(fy_printer *printer, const char *format, bool quiet);
void fy_printer_close(fy_printer *printer);

/* Prints a line to standard error, without its control codes. */
void fy_print_message(const char *prefix, const char *line);
