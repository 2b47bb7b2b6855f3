#include "cli/parse.h"

#define HELP_COLUMN 28

void fy_print_usage(const fy_command *command, FILE *stream)
{
    fprintf(stream, "Usage: fydbctl %s DB%s%s", command->name,
            *command->operands != '\0' ? " " : "", command->operands);
    const char *names = command->options;
    bool required, optional = false;
    for (const fy_option *option; (option = fy_next_option(&names, &required)) != NULL;) {
        if (required)
            fprintf(stream, " --%s %s", option->name, option->value);
        optional |= !required;
    }
    fputs(optional ? " [OPTION...]\n" : "\n", stream);
}

static void print_command(const fy_command *command, FILE *stream)
{
    fy_print_usage(command, stream);
    fprintf(stream, "\n%s.\n%s", command->help, *command->options != '\0' ? "\n" : "");
    const char *names = command->options;
    bool required;
    for (const fy_option *option; (option = fy_next_option(&names, &required)) != NULL;) {
        int width =
            fprintf(stream, "  --%s %s", option->name, option->value != NULL ? option->value : "");
        bool fits = width < HELP_COLUMN;
        fprintf(stream, "%s%*s%s%s\n", fits ? "" : "\n", HELP_COLUMN - (fits ? width : 0), "",
                option->help, option->kind == FY_OPTION_LIST ? " (repeatable)" : "");
    }
}

void fy_print_help(const fy_command *command, FILE *stream)
{
    if (command != NULL) {
        print_command(command, stream);
        return;
    }
    fputs("Usage: fydbctl COMMAND DB ...\n\n"
          "FyDB keeps every commit readable as a point in time. DB is a database's directory.\n\n",
          stream);
    for (command = fy_commands; command->name != NULL; command++)
        fprintf(stream, "  %-10s%s\n", command->name, command->help);
    fputs(
        "\nA TIME is a date (its start, in UTC), an ISO 8601 time, a tag, now or \"3 days ago\".\n"
        "fydbctl COMMAND --help tells more, and fydbctl --version the version.\n",
        stream);
}
