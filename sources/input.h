/* sources/input.h: a user's file as UTF-8 bytes that can be read any number of times.
 *
 * A file is mapped. A pipe, or a file in another encoding, is first copied to a temporary file.
 * Zeroed means closed.
 */
#pragma once
#include "datasets/spill.h"

typedef struct {
    fydb_slice whole;
    fydb_slice bytes; /* without a byte-order mark */
    void *mapping;
    size_t mapped_bytes;
    fy_spill copy;
} fy_input;

/* The path "-" is standard input. encoding is a name that iconv knows, or NULL for UTF-8. */
FY_MUST_USE fydb_status fy_input_open(fy_input *input, const char *path, const char *encoding);
/* Makes what was appended to input->copy the input's bytes. */
FY_MUST_USE fydb_status fy_input_from_copy(fy_input *input);
/* Lets the kernel take back the memory under a part that has been read. It stays readable. */
void fy_input_release(const fy_input *input, fydb_slice part);
void fy_input_close(fy_input *input);

/* A line ends with LF, CR LF or CR. */
uint64_t fy_count_line_ends(fydb_slice text);
/* Fails, naming the line and --encoding, unless text, which starts on that line, is UTF-8. */
FY_MUST_USE fydb_status fy_input_check_utf8(fydb_slice text, uint64_t line);
