#include "sources/format.h"

#include <strings.h>

fy_format fy_format_named(const char *name)
{
    static const struct {
        const char *name;
        fy_format format;
    } names[] = {
        {"csv", FY_FORMAT_CSV},     {"tsv", FY_FORMAT_TSV},           {"tab", FY_FORMAT_TSV},
        {"json", FY_FORMAT_JSON},   {"jsonl", FY_FORMAT_JSONL},       {"ndjson", FY_FORMAT_JSONL},
        {"table", FY_FORMAT_TABLE}, {"safe-csv", FY_FORMAT_SAFE_CSV},
    };
    for (size_t i = 0; name != NULL && i < FY_COUNT(names); i++)
        if (strcasecmp(name, names[i].name) == 0)
            return names[i].format;
    return FY_FORMAT_UNKNOWN;
}
