#include "cli/command.h"

#define AT(field) offsetof(fy_arguments, request.field)

static const fy_option options[] = {
    {"add", "COLUMN=TYPE", FY_OPTION_LIST, AT(add_columns), "add a column"},
    {"allow-empty", NULL, FY_OPTION_FLAG, AT(allow_empty), "let --sync take a file with no rows"},
    {"as-of", "TIME", FY_OPTION_TEXT, AT(as_of), "use the state at that time"},
    {"at", "TIME", FY_OPTION_TEXT, AT(at), "back-date the commit"},
    {"at-from-name", NULL, FY_OPTION_FLAG, AT(at_from_name),
     "back-date each commit to the date in its file's name"},
    {"author", "NAME", FY_OPTION_TEXT, AT(author), "who commits; else $FYDB_AUTHOR, or your login"},
    {"date-order", "dmy|mdy", FY_OPTION_CHOICE, AT(date_order), "how to read 03/04/2024"},
    {"decimal", "point|comma", FY_OPTION_CHOICE, AT(decimal), "what comes before the decimals"},
    {"default", "VALUE", FY_OPTION_TEXT, AT(default_text),
     "the added column's value where none is given"},
    {"delete", NULL, FY_OPTION_FLAG, AT(remove), "remove it"},
    {"delimiter", "CHARACTER", FY_OPTION_TEXT, AT(delimiter),
     "what separates fields, if not found by itself"},
    {"drop", "COLUMN", FY_OPTION_LIST, AT(drop_columns), "drop a column"},
    {"dry-run", NULL, FY_OPTION_FLAG, AT(dry_run), "say what would change, and commit nothing"},
    {"encoding", "NAME", FY_OPTION_TEXT, AT(encoding), "the file's encoding, if not UTF-8"},
    {"format", "table|csv|tsv|json|jsonl|safe-csv", FY_OPTION_CHOICE,
     offsetof(fy_arguments, format), "else a table on a terminal, and CSV elsewhere"},
    {"from", "TIME", FY_OPTION_TEXT, AT(from), "the state to compare with"},
    {"hash", NULL, FY_OPTION_FLAG, AT(hash), "for equality only, on values of any length"},
    {"input-format", "csv|tsv|json|jsonl", FY_OPTION_CHOICE, AT(input_format),
     "if not found by itself"},
    {"keep", "AGE|forever", FY_OPTION_TEXT, AT(keep), "how long history stays, such as 90d"},
    {"keep-spaces", NULL, FY_OPTION_FLAG, AT(keep_spaces),
     "keep the spaces around unquoted values"},
    {"key", "COLUMN,...", FY_OPTION_TEXT, AT(key), "the columns that identify a row"},
    {"limit", "N", FY_OPTION_NUMBER, AT(limit), "print at most so many rows"},
    {"memory", "MIB", FY_OPTION_NUMBER, AT(memory), "sort in this much memory; 256"},
    {"no-quotes", NULL, FY_OPTION_FLAG, AT(no_quotes), "quotation marks are ordinary characters"},
    {"note", "TEXT", FY_OPTION_TEXT, AT(note), "why the commit was made"},
    {"on", "COLUMN,...", FY_OPTION_TEXT, AT(on), "the indexed columns; else the one called NAME"},
    {"prefix", "TEXT", FY_OPTION_TEXT, AT(prefix), "only the keys that start so"},
    {"quiet", NULL, FY_OPTION_FLAG, offsetof(fy_arguments, quiet), "show no progress bar"},
    {"raw", NULL, FY_OPTION_FLAG, AT(raw), "add no line end"},
    {"rename", "OLD=NEW", FY_OPTION_LIST, AT(renames), "rename a column"},
    {"row-ids", NULL, FY_OPTION_FLAG, AT(row_ids), "include generated row ids"},
    {"skip-bad-rows", NULL, FY_OPTION_FLAG, AT(skip_bad_rows),
     "leave out and count bad rows, and import the rest"},
    {"skip-lines", "N", FY_OPTION_NUMBER, AT(skip_lines), "the header comes after so many lines"},
    {"summary", NULL, FY_OPTION_FLAG, AT(summary), "only count the rows, by change and column"},
    {"sync", NULL, FY_OPTION_FLAG, AT(sync),
     "also remove the rows and columns that the file lacks"},
    {"to", "TIME", FY_OPTION_TEXT, AT(to), "the other state; else the present"},
    {"totals", "skip|keep", FY_OPTION_CHOICE, AT(totals), "what to do with a last row of totals"},
    {"type", "COLUMN=TYPE", FY_OPTION_LIST, AT(types), "declare a column's type"},
    {"unique", NULL, FY_OPTION_FLAG, AT(unique), "refuse two rows with the same values"},
    {"units", "skip|keep", FY_OPTION_CHOICE, AT(units), "what to do with a first row of units"},
    {"where", "COLUMN=VALUE", FY_OPTION_LIST, AT(where), "only such rows; also >= and <="},
    {"yes", NULL, FY_OPTION_FLAG, AT(yes), "go ahead; without it, only say what would go"},
};

#define COMMITS "note author at"

const fy_command fy_commands[] = {
    {"import", FY_IMPORT, "DATASET [FILE...]",
     "key sync " COMMITS " at-from-name type skip-bad-rows allow-empty dry-run encoding date-order "
     "decimal delimiter input-format skip-lines units totals no-quotes keep-spaces memory quiet",
     "Add and update rows from CSV, TSV or JSON, in one commit for each file"},
    {"export", FY_EXPORT, "DATASET", "as-of where limit row-ids format", "Print a dataset's rows"},
    {"list", FY_LIST, "", "as-of format", "List the datasets"},
    {"describe", FY_DESCRIBE, "DATASET", "as-of format", "Show a dataset's columns and indexes"},
    {"alter", FY_ALTER, "DATASET", "add default drop rename type " COMMITS,
     "Add, drop, rename or widen columns"},
    {"index", FY_INDEX, "DATASET [NAME]", "on unique hash delete format " COMMITS,
     "Add, remove or list secondary indexes"},
    {"drop", FY_DROP, "DATASET", COMMITS, "Drop a dataset, keeping its past"},
    {"log", FY_LOG, "[DATASET]", "limit format", "List the commits, newest first"},
    {"history", FY_HISTORY, "DATASET KEY...", "as-of format", "Show each version of one row"},
    {"diff", FY_DIFF, "DATASET", "from! to summary format",
     "Show the rows that differ between two times"},
    {"tag", FY_TAG, "[NAME] [TIME]", "delete format",
     "Name a state and keep it readable, or list the tags"},
    {"revert", FY_REVERT, "TIME", "dry-run format " COMMITS, "Undo one commit, keeping later work"},
    {"restore", FY_RESTORE, "DATASET", "as-of! dry-run " COMMITS,
     "Bring a dataset back to an earlier state"},
    {"erase", FY_ERASE, "DATASET KEY...", "yes as-of " COMMITS,
     "Remove one row from all times, for good"},
    {"retain", FY_RETAIN, "", "keep! yes", "Set how long history is kept"},
    {"dump", FY_DUMP, "", "", "Print everything, with its history, as portable text"},
    {"load", FY_LOAD, "[FILE]", "quiet", "Make a database from a dump"},
    {"put", FY_PUT, "INDEX KEY [VALUE]", COMMITS,
     "Set a key of a plain index; else to standard input"},
    {"get", FY_GET, "INDEX KEY", "as-of raw format", "Print a key's value"},
    {"delete", FY_DELETE, "INDEX KEY", COMMITS, "Delete a key"},
    {"scan", FY_SCAN, "INDEX [KEY]", "as-of prefix limit format",
     "Print keys and values, from KEY on"},
    {"stats", FY_STATS, "", "format", "Show sizes and counts"},
    {"compact", FY_COMPACT, "", "", "Merge the files, and free what retention has released"},
    {"verify", FY_VERIFY, "", "", "Check every file for damage"},
    {"backup", FY_BACKUP, "DIR", "", "Copy the database, or bring an earlier copy up to date"},
    {"salvage", FY_SALVAGE, "DIR", "format",
     "Copy what is readable of a damaged database to a new one"},
    {0},
};

const fy_option *fy_next_option(const char **names, bool *required)
{
    const char *name = *names;
    size_t size = strcspn(name, "! ");
    *required = name[size] == '!';
    *names += size + strspn(name + size, "! ");
    for (size_t i = 0; i < FY_COUNT(options); i++)
        if (fy_slice_equal(fy_slice_of_string(options[i].name), (fydb_slice){name, size}))
            return &options[i];
    FY_ASSERT(size == 0);
    return NULL;
}
