/* cli/parse.h: from words to a request, and help. */
#pragma once
#include "cli/command.h"

const fy_command *fy_find_command(const char *name);
/* Reads the words after the command, which arguments names. FYDB_END asks for help, and
 * FYDB_INVALID is wrong usage. */
FY_MUST_USE fydb_status fy_parse_arguments(fy_arguments *arguments, char **words);
void fy_arguments_free(fy_arguments *arguments);

/* About one command, or about all for NULL. */
void fy_print_help(const fy_command *command, FILE *stream);
void fy_print_usage(const fy_command *command, FILE *stream);
