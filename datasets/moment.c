#include "datasets/moment.h"

#define DAYS_BEFORE_1970 719528
#define DAYS_BEFORE_10000 3652425

static const uint32_t nanoseconds_per_digit[10] = {
    1000000000, 100000000, 10000000, 1000000, 100000, 10000, 1000, 100, 10, 1,
};

static bool is_leap(int year)
{
    return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
}

static int days_before_year(int year)
{
    return year * 365 + (year + 3) / 4 - (year + 99) / 100 + (year + 399) / 400;
}

static int days_before_month(int year, int month)
{
    static const int days[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    FY_ASSERT(month >= 1 && month <= 13);
    return days[month - 1] + (month > 2 && is_leap(year));
}

FY_INLINE bool skip(fy_reader *text, char character)
{
    bool found = text->at < text->end && *text->at == (uint8_t)character;
    text->at += found;
    return found;
}

/* Reads a number of exactly that many digits, after a separator unless that is zero. */
FY_INLINE int read_field(fy_reader *text, char separator, size_t digits, int limit)
{
    bool valid = (separator == 0 || skip(text, separator)) && fy_reader_left(text) >= digits;
    int number = 0;
    for (size_t i = 0; valid && i < digits; i++) {
        valid = fy_is_digit(*text->at);
        number = number * 10 + (*text->at++ - '0');
    }
    if (valid && number <= limit)
        return number;
    fy_reader_fail(text);
    return 0;
}

static int64_t read_date(fy_reader *text)
{
    int year = read_field(text, 0, 4, 9999);
    int month = read_field(text, '-', 2, 12);
    int day = read_field(text, '-', 2, 31);
    if (month == 0 || day == 0 ||
        days_before_month(year, month) + day > days_before_month(year, month + 1)) {
        fy_reader_fail(text);
        return 0;
    }
    int days = days_before_year(year) + days_before_month(year, month) + day - 1;
    return (int64_t)(days - DAYS_BEFORE_1970) * FY_DAY_SECONDS;
}

static void read_clock(fy_reader *text, fydb_value *value)
{
    value->moment.seconds += read_field(text, 0, 2, 23) * 3600;
    value->moment.seconds += read_field(text, ':', 2, 59) * 60;
    if (!skip(text, ':'))
        return;
    value->moment.seconds += read_field(text, 0, 2, 59);
    if (!skip(text, '.'))
        return;
    do {
        uint32_t digit = (uint32_t)read_field(text, 0, 1, 9);
        value->moment.nanoseconds += digit * nanoseconds_per_digit[++value->scale];
    } while (value->scale < 9 && text->at < text->end && fy_is_digit(*text->at));
}

static void read_zone(fy_reader *text, fydb_value *value)
{
    value->form = FYDB_UTC;
    skip(text, ' ');
    if (skip(text, 'Z') || skip(text, 'z'))
        return;
    if (fy_reader_left(text) == 3 && memcmp(text->at, "UTC", 3) == 0) {
        text->at = text->end;
        return;
    }
    bool west = skip(text, '-');
    int offset = read_field(text, west ? 0 : '+', 2, 23) * 3600;
    if (skip(text, ':') || text->at < text->end)
        offset += read_field(text, 0, 2, 59) * 60;
    value->moment.seconds += west ? offset : -offset;
}

bool fy_moment_parse(fydb_type type, fydb_slice text, fydb_value *value)
{
    fy_reader reader = fy_reader_of(text);
    *value = (fydb_value){.type = type, .moment = {0, 0}};
    if (type == FYDB_TIME)
        read_clock(&reader, value);
    else
        value->moment.seconds = read_date(&reader);
    if (type == FYDB_TIMESTAMP) {
        if (skip(&reader, 'T') || skip(&reader, ' ')) {
            read_clock(&reader, value);
            if (reader.at < reader.end)
                read_zone(&reader, value);
        } else {
            value->form = FYDB_WHOLE_DAY;
        }
    }
    return !reader.failed && reader.at == reader.end &&
           (value->form != FYDB_UTC || fy_moment_is_valid(value));
}

bool fy_moment_is_valid(const fydb_value *value)
{
    int64_t seconds = value->moment.seconds;
    if (value->scale > 9 || value->form > FYDB_WHOLE_DAY ||
        value->moment.nanoseconds >= FY_SECOND_NS ||
        value->moment.nanoseconds % nanoseconds_per_digit[value->scale] != 0)
        return false;
    if (value->type == FYDB_TIME)
        return seconds >= 0 && seconds < FY_DAY_SECONDS;
    if ((value->type == FYDB_DATE || value->form == FYDB_WHOLE_DAY) &&
        (seconds % FY_DAY_SECONDS != 0 || value->scale != 0))
        return false;
    return seconds >= -(int64_t)DAYS_BEFORE_1970 * FY_DAY_SECONDS &&
           seconds < (int64_t)(DAYS_BEFORE_10000 - DAYS_BEFORE_1970) * FY_DAY_SECONDS;
}

static char *write_field(char *to, char separator, int digits, int number)
{
    if (separator != 0)
        *to++ = separator;
    for (int i = digits - 1; i >= 0; i--, number /= 10)
        to[i] = (char)('0' + number % 10);
    return to + digits;
}

static char *write_date(char *to, int days)
{
    int year = (int)((int64_t)days * 400 / 146097) + 1;
    while (days_before_year(year) > days)
        year--;
    days -= days_before_year(year);
    int month = days / 31 + 1;
    month += days >= days_before_month(year, month + 1);
    to = write_field(write_field(to, 0, 4, year), '-', 2, month);
    return write_field(to, '-', 2, days - days_before_month(year, month) + 1);
}

fydb_slice fy_moment_text(const fydb_value *value, fy_short_text *room)
{
    int64_t seconds = value->moment.seconds + (int64_t)DAYS_BEFORE_1970 * FY_DAY_SECONDS;
    int clock = (int)(seconds % FY_DAY_SECONDS);
    bool stamp = value->type == FYDB_TIMESTAMP;
    char *to = room->text;
    if (value->type != FYDB_TIME)
        to = write_date(to, (int)(seconds / FY_DAY_SECONDS));
    if (value->type == FYDB_TIME || (stamp && value->form != FYDB_WHOLE_DAY)) {
        to = write_field(to, stamp ? 'T' : 0, 2, clock / 3600);
        to = write_field(write_field(to, ':', 2, clock / 60 % 60), ':', 2, clock % 60);
        uint32_t fraction = value->moment.nanoseconds / nanoseconds_per_digit[value->scale];
        if (value->scale > 0)
            to = write_field(to, '.', value->scale, (int)fraction);
        if (stamp && value->form == FYDB_UTC)
            *to++ = 'Z';
    }
    return (fydb_slice){room->text, (size_t)(to - room->text)};
}
