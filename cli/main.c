/* fydbctl: parses a command, has a session run it, and prints the answer. */
#include "cli/bus_error.h"
#include "cli/parse.h"
#include "cli/printer.h"

#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

enum { DONE, FAILED, WRONG_USAGE };

static const char *usual_author(void)
{
    const char *chosen = getenv("FYDB_AUTHOR");
    if (chosen != NULL)
        return chosen;
    const struct passwd *user = getpwuid(getuid());
    return user != NULL ? user->pw_name : NULL;
}

static int run(fy_arguments *arguments)
{
    fy_printer printer;
    fy_printer_open(&printer, arguments->format, arguments->quiet);
    fy_request *request = &arguments->request;
    request->for_people = printer.output.format == FY_FORMAT_TABLE;
    request->as_row = arguments->format != NULL;
    if (request->author == NULL && strstr(arguments->command->options, "author") != NULL)
        request->author = usual_author();
    fy_session *session;
    fydb_status status = fy_session_open(arguments->database, &session);
    if (status == FYDB_OK) {
        status = session->run(session, request, &printer.sink);
        session->close(session);
    }
    fy_printer_close(&printer);
    if (status != FYDB_OK)
        fy_print_message("fydbctl: ", fydb_error_message());
    return status == FYDB_OK ? DONE : FAILED;
}

static int run_command(const fy_command *command, char **words)
{
    fy_arguments arguments = {.command = command};
    fydb_status status = fy_parse_arguments(&arguments, words);
    int outcome = DONE;
    if (status == FYDB_OK) {
        outcome = run(&arguments);
    } else if (status == FYDB_END) {
        fy_print_help(command, stdout);
    } else {
        fy_print_message("fydbctl: ", fydb_error_message());
        fy_print_usage(command, stderr);
        outcome = WRONG_USAGE;
    }
    fy_arguments_free(&arguments);
    return outcome;
}

int main(int argc, char **argv)
{
    fy_catch_bus_errors();
    if (argc < 2) {
        fy_print_help(NULL, stderr);
        return WRONG_USAGE;
    }
    const char *name = argv[1];
    const fy_command *command = fy_find_command(name);
    if (command != NULL)
        return run_command(command, argv + 2);
    if (strcmp(name, "--version") == 0) {
        printf("fydbctl %s\n", fydb_library_version());
    } else if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 ||
               strcmp(name, "help") == 0) {
        fy_print_help(argc > 2 ? fy_find_command(argv[2]) : NULL, stdout);
    } else {
        fy_error_set("there is no command \"%.80s\"; fydbctl --help lists them", name);
        fy_print_message("fydbctl: ", fydb_error_message());
        return WRONG_USAGE;
    }
    return DONE;
}
