/* cli/command.h: the commands and options of fydbctl. These tables drive parsing and help. */
#pragma once
#include "session/session.h"

typedef struct {
    const struct fy_command *command;
    const char *database;
    const char *format;
    bool quiet;
    fy_request request;
} fy_arguments;

typedef enum {
    FY_OPTION_FLAG,   /* sets a bool */
    FY_OPTION_TEXT,   /* sets a string */
    FY_OPTION_NUMBER, /* sets a string of digits */
    FY_OPTION_CHOICE, /* sets a string to one of the words in value, which | separates */
    FY_OPTION_LIST,   /* may be repeated; adds to an fy_words */
} fy_option_kind;

typedef struct {
    const char *name, *value;
    fy_option_kind kind;
    size_t offset; /* in fy_arguments */
    const char *help;
} fy_option;

typedef struct fy_command {
    const char *name;
    fy_verb verb;
    /* After DB. Each word is one operand: [optional], or repeatable if it has three dots. */
    const char *operands;
    const char *options; /* their names; a required one has ! after it */
    const char *help;
} fy_command;

/* Ends with an entry that has no name. */
extern const fy_command fy_commands[];

/* Steps through a command's options, starting with *names = command->options. NULL at the end. */
const fy_option *fy_next_option(const char **names, bool *required);
