#include "session/when.h"

#include "base/env.h"
#include "datasets/value.h"

#include <stdio.h>
#include <strings.h>

#define DIGITS "0123456789"

fydb_time fy_when_now(void)
{
    const fy_env *env = fy_env_system(false);
    return env->now(env);
}

static bool is_unit(fydb_slice text, const char *name)
{
    size_t size = strlen(name);
    bool plural = size > 1 && text.size == size + 1 && (fy_slice_bytes(text)[size] | 0x20) == 's';
    return (text.size == size || plural) && strncasecmp(text.data, name, size) == 0;
}

bool fy_age_parse(fydb_slice text, int64_t *age_ns)
{
    static const struct {
        const char *name, *short_name;
        int64_t seconds;
    } units[] = {{"second", "s", 1},
                 {"minute", "min", 60},
                 {"hour", "h", 3600},
                 {"day", "d", FY_DAY_SECONDS},
                 {"week", "w", 7 * FY_DAY_SECONDS},
                 {"month", "mo", 30 * FY_DAY_SECONDS},
                 {"year", "y", 365 * FY_DAY_SECONDS}};
    size_t digits = 0;
    while (digits < text.size && fy_is_digit(fy_slice_bytes(text)[digits]))
        digits++;
    fydb_value count;
    if (!fy_value_parse(FYDB_INTEGER, (fydb_slice){text.data, digits}, &count))
        return false;
    *age_ns = 0;
    if (digits == text.size)
        return count.integer == 0;
    fydb_slice unit = fy_slice_after(text, digits + (fy_slice_bytes(text)[digits] == ' '));
    for (size_t i = 0; i < FY_COUNT(units); i++)
        if (is_unit(unit, units[i].name) || is_unit(unit, units[i].short_name))
            return !__builtin_mul_overflow(count.integer, units[i].seconds * FY_SECOND_NS, age_ns);
    return false;
}

static fydb_status time_of(const fydb_value *stamp, fydb_time *time)
{
    if (stamp->moment.seconds <= INT64_MIN / FY_SECOND_NS ||
        stamp->moment.seconds >= INT64_MAX / FY_SECOND_NS)
        return FY_FAIL(FYDB_INVALID, "commit times lie in the years 1678 to 2261");
    *time = stamp->moment.seconds * FY_SECOND_NS + stamp->moment.nanoseconds;
    return FYDB_OK;
}

fydb_status fy_when_parse(const char *text, fydb_time *time)
{
    size_t size = strlen(text);
    fydb_value stamp;
    int64_t age_ns;
    if (fy_value_parse(FYDB_TIMESTAMP, (fydb_slice){text, size}, &stamp))
        return time_of(&stamp, time);
    if (strcasecmp(text, "now") == 0)
        *time = FYDB_LATEST;
    else if (size > 4 && strcasecmp(text + size - 4, " ago") == 0 &&
             fy_age_parse((fydb_slice){text, size - 4}, &age_ns))
        *time = fy_when_now() - age_ns;
    else
        return FYDB_NOT_FOUND;
    return FYDB_OK;
}

/* Matches a pattern in which # is a digit, which goes to digits, and - is one of -_.: between them.
 * Returns what follows, or NULL. */
static const char *match(const char *text, const char *pattern, char *digits)
{
    for (; *pattern != '\0'; pattern++, text++) {
        if (*pattern == '#' ? !fy_is_digit(*text) : *text == '\0' || strchr("-_.:", *text) == NULL)
            return NULL;
        if (*pattern == '#')
            *digits++ = *text;
    }
    return fy_is_digit(*text) ? NULL : text;
}

/* Tries each pattern; digits keeps its zeros where the pattern has none. */
static const char *match_any(const char *text, const char *const *patterns, char *digits)
{
    for (; *patterns != NULL; patterns++) {
        char found[16] = {0};
        const char *rest = match(text, *patterns, found);
        if (rest != NULL) {
            fy_store_bytes((uint8_t *)digits, found, strlen(found));
            return rest;
        }
    }
    return NULL;
}

/* Returns what follows a date, and any time, at the start of text; NULL if there is none. */
static const char *read_name_time(const char *text, fydb_value *stamp)
{
    static const char *const dates[] = {"####-##-##", "########", "##############", NULL};
    static const char *const clocks[] = {"##-##-##", "######", "##-##", "####", NULL};
    static const char *const offsets[] = {"##-##", "####", NULL};
    char digits[] = "00000000000000", offset[] = "0000", other[15], sign = '+';
    const char *rest = match_any(text, dates, digits);
    if (rest == NULL)
        return NULL;
    const char *after = NULL;
    if (*rest != '\0' && strchr("T_- ", *rest) != NULL && match_any(rest + 1, dates, other) == NULL)
        after = match_any(rest + 1, clocks, digits + 8);
    if (after != NULL) {
        bool zoned = *after == '+' || (*after == '-' && *rest == 'T');
        const char *end = zoned ? match_any(after + 1, offsets, offset) : NULL;
        sign = end != NULL && *after == '-' ? '-' : '+';
        rest = end != NULL ? end : after;
    }
    char iso[32];
    snprintf(iso, sizeof iso, "%.4s-%.2s-%.2sT%.2s:%.2s:%.2s%c%s", digits, digits + 4, digits + 6,
             digits + 8, digits + 10, digits + 12, sign, offset);
    bool recent = digits[0] == '1' || digits[0] == '2';
    return recent && fy_value_parse(FYDB_TIMESTAMP, fy_slice_of_string(iso), stamp) ? rest : NULL;
}

fydb_status fy_when_from_name(const char *path, fydb_time *time)
{
    const char *slash = strrchr(path, '/');
    size_t found = 0;
    fydb_value stamp = {0}, candidate;
    for (const char *at = slash != NULL ? slash : path; *(at += strcspn(at, DIGITS)) != '\0';) {
        const char *rest = read_name_time(at, &candidate);
        if (rest != NULL && found++ == 0)
            stamp = candidate;
        at = rest != NULL ? rest : at + strspn(at, DIGITS);
    }
    if (found != 1)
        return FY_FAIL(FYDB_INVALID,
                       "its name has %s, such as 2021-03-04 or 2021-03-04T120000Z; use --at",
                       found == 0 ? "no date with the year first" : "more than one date");
    return time_of(&stamp, time);
}
