#include "cli/parse.h"

const fy_command *fy_find_command(const char *name)
{
    for (const fy_command *command = fy_commands; command->name != NULL; command++)
        if (strcmp(command->name, name) == 0)
            return command;
    return NULL;
}

static void *field_of(fy_arguments *arguments, const fy_option *option)
{
    return (char *)arguments + option->offset;
}

static const fy_option *find_option(const fy_command *command, fydb_slice name)
{
    const char *names = command->options;
    const fy_option *option;
    bool required;
    while ((option = fy_next_option(&names, &required)) != NULL &&
           !fy_slice_equal(fy_slice_of_string(option->name), name))
        continue;
    return option;
}

static bool is_allowed(const fy_option *option, const char *value)
{
    if (option->kind == FY_OPTION_NUMBER)
        return *value != '\0' && value[strspn(value, "0123456789")] == '\0';
    if (option->kind != FY_OPTION_CHOICE)
        return true;
    for (const char *choice = option->value; *choice != '\0'; choice += *choice == '|') {
        size_t size = strcspn(choice, "|");
        if (fy_slice_equal((fydb_slice){choice, size}, fy_slice_of_string(value)))
            return true;
        choice += size;
    }
    return false;
}

/* Reads the option at **words, and moves on to its value if that is a word of its own. */
static fydb_status parse_option(fy_arguments *arguments, char ***words)
{
    const char *word = **words, *equals = strchrnul(word, '=');
    const fy_option *option =
        find_option(arguments->command, (fydb_slice){word + 2, (size_t)(equals - word) - 2});
    if (option == NULL)
        return FY_FAIL(FYDB_INVALID, "%s has no option %.80s", arguments->command->name, word);
    void *field = field_of(arguments, option);
    if (option->kind == FY_OPTION_FLAG) {
        *(bool *)field = true;
        return *equals == '\0' ? FYDB_OK
                               : FY_FAIL(FYDB_INVALID, "--%s takes no value", option->name);
    }
    const char *value = *equals == '=' ? equals + 1 : *++*words;
    if (value == NULL || !is_allowed(option, value))
        return FY_FAIL(FYDB_INVALID, "--%s takes %s", option->name,
                       option->kind == FY_OPTION_NUMBER ? "a whole number" : option->value);
    if (option->kind == FY_OPTION_LIST)
        return FY_ARRAY_PUSH((fy_words *)field, value);
    if (*(const char **)field != NULL)
        return FY_FAIL(FYDB_INVALID, "--%s is given twice", option->name);
    *(const char **)field = value;
    return FYDB_OK;
}

static fydb_status check_operands(const fy_arguments *arguments)
{
    const fy_words *operands = &arguments->request.operands;
    if (arguments->database == NULL)
        return FY_FAIL(FYDB_INVALID, "DB is missing");
    size_t count = 0;
    for (const char *word = arguments->command->operands; *word != '\0'; count++) {
        if (count == operands->count && *word != '[')
            return FY_FAIL(FYDB_INVALID, "%.*s is missing", (int)strcspn(word, ". "), word);
        word += strcspn(word, " ");
        word += *word == ' ';
    }
    if (operands->count > count && strstr(arguments->command->operands, "...") == NULL)
        return FY_FAIL(FYDB_INVALID, "\"%.80s\" is one word too many", operands->items[count]);
    return FYDB_OK;
}

static fydb_status check_options(fy_arguments *arguments)
{
    const char *names = arguments->command->options;
    bool required;
    for (const fy_option *option; (option = fy_next_option(&names, &required)) != NULL;)
        if (required && *(const char **)field_of(arguments, option) == NULL)
            return FY_FAIL(FYDB_INVALID, "--%s %s is missing", option->name, option->value);
    if (arguments->request.at != NULL && arguments->request.at_from_name)
        return FY_FAIL(FYDB_INVALID, "--at and --at-from-name exclude each other");
    return FYDB_OK;
}

/* A word with one dash is an operand, so that -5 can be a key. */
fydb_status fy_parse_arguments(fy_arguments *arguments, char **words)
{
    fydb_status status = FYDB_OK;
    arguments->request.verb = arguments->command->verb;
    for (bool options = true; status == FYDB_OK && *words != NULL; words++) {
        if (options && (strcmp(*words, "--help") == 0 ||
                        (strcmp(*words, "-h") == 0 && arguments->database == NULL)))
            return FYDB_END;
        if (options && strcmp(*words, "--") == 0)
            options = false;
        else if (options && strncmp(*words, "--", 2) == 0)
            status = parse_option(arguments, &words);
        else if (arguments->database == NULL)
            arguments->database = *words;
        else
            status = FY_ARRAY_PUSH(&arguments->request.operands, *words);
    }
    if (status == FYDB_OK)
        status = check_operands(arguments);
    return status != FYDB_OK ? status : check_options(arguments);
}

void fy_arguments_free(fy_arguments *arguments)
{
    const char *names = arguments->command->options;
    bool required;
    for (const fy_option *option; (option = fy_next_option(&names, &required)) != NULL;)
        if (option->kind == FY_OPTION_LIST)
            fy_free(((fy_words *)field_of(arguments, option))->items);
    fy_free(arguments->request.operands.items);
}
