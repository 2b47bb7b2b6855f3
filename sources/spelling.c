#include "sources/spelling.h"

#include <stdio.h>
#include <strings.h>

#define MAX_DIGITS 60

static bool take(fy_reader *text, const char *word)
{
    size_t size = strlen(word);
    bool found =
        fy_reader_left(text) >= size && strncasecmp((const char *)text->at, word, size) == 0;
    text->at += found ? size : 0;
    return found;
}

static bool take_last(fy_reader *text, char character)
{
    bool found = text->at < text->end && text->end[-1] == (uint8_t)character;
    text->end -= found;
    return found;
}

static fydb_slice take_digits(fy_reader *text)
{
    size_t size = 0;
    while (size < fy_reader_left(text) && fy_is_digit(text->at[size]))
        size++;
    return fy_read_bytes(text, size);
}

/* -1 unless there are from least to most digits. */
static int take_number(fy_reader *text, size_t least, size_t most)
{
    fydb_slice digits = take_digits(text);
    if (digits.size < least || digits.size > most)
        return -1;
    int number = 0;
    for (size_t i = 0; i < digits.size; i++)
        number = number * 10 + (fy_slice_bytes(digits)[i] - '0');
    return number;
}

typedef struct {
    char digits[MAX_DIGITS];
    int count, point; /* point is the number of digits before it */
} numeral;

static bool add_digits(numeral *number, fydb_slice digits)
{
    if (digits.size > (size_t)(MAX_DIGITS - number->count))
        return false;
    fy_store_bytes((uint8_t *)number->digits + number->count, digits.data, digits.size);
    number->count += (int)digits.size;
    return true;
}

static unsigned take_sign(fy_reader *text)
{
    if (take(text, "-") || take(text, "\u2212"))
        return FY_SPELLED_MINUS;
    if (take(text, "+"))
        return FY_SPELLED_PLUS;
    bool negative = text->at < text->end && *text->at == '('
                        ? take_last(text, ')') && take(text, "(")
                        : take_last(text, '-');
    return negative ? FY_SPELLED_ACCOUNTS : 0;
}

static bool take_separator(fy_reader *text, fy_style style, unsigned *features)
{
    if (take(text, " ")) {
        *features |= FY_SPELLED_SPACES;
        return true;
    }
    return take(text, style == FY_STYLE_POINT ? "," : ".") || take(text, "'") ||
           take(text, "\u2019") || take(text, "\u00a0") || take(text, "\u202f");
}

static bool take_whole_part(fy_reader *text, fy_style style, numeral *number, unsigned *features)
{
    fydb_slice first = take_digits(text);
    bool zero = first.size > 0 && fy_slice_bytes(first)[0] == '0';
    if (zero && first.size > 1)
        *features |= FY_SPELLED_ZEROS;
    bool valid = add_digits(number, first);
    while (valid && first.size >= 1 && first.size <= 3 && !zero &&
           take_separator(text, style, features)) {
        fydb_slice group = take_digits(text);
        valid = group.size == 3 && add_digits(number, group);
    }
    number->point = number->count;
    return valid;
}

static bool take_exponent(fy_reader *text, numeral *number, unsigned *features)
{
    bool negative = take(text, "-");
    if (!negative && !take(text, "+") && (*features & FY_SPELLED_FRACTION) == 0)
        *features |= FY_SPELLED_CODE;
    int exponent = take_number(text, 1, 3);
    number->point += negative ? -exponent : exponent;
    return exponent >= 0 && exponent <= FYDB_MAX_DECIMAL_DIGITS;
}

static void write_numeral(const numeral *number, fy_respelled *result)
{
    int first = 0;
    while (first < number->count && number->digits[first] == '0')
        first++;
    bool zero = first == number->count;
    char *to = result->text;
    if (!zero && (result->features & (FY_SPELLED_MINUS | FY_SPELLED_ACCOUNTS)) != 0)
        *to++ = '-';
    int start = zero ? number->point - 1 : FY_MIN(first, number->point - 1);
    for (int i = start; i < FY_MAX(number->count, number->point); i++) {
        if (i == number->point)
            *to++ = '.';
        *to++ = (char)(i >= 0 && i < number->count ? number->digits[i] : '0');
    }
    result->size = (size_t)(to - result->text);
}

bool fy_respell_number(fydb_slice spelled, fy_style style, fy_respelled *result)
{
    fy_reader text = fy_reader_of(spelled);
    numeral number = {.count = 0};
    result->features = take_sign(&text);
    if (!take_whole_part(&text, style, &number, &result->features))
        return false;
    if (take(&text, style == FY_STYLE_POINT ? "." : ",")) {
        fydb_slice fraction = take_digits(&text);
        result->features |= FY_SPELLED_FRACTION;
        if (fraction.size == 0 || !add_digits(&number, fraction))
            return false;
    }
    if (number.count == 0 ||
        (take(&text, "e") && !take_exponent(&text, &number, &result->features)))
        return false;
    write_numeral(&number, result);
    return text.at == text.end;
}

/* From 1 to 12, or 0. */
static int take_month_name(fy_reader *text)
{
    static const char *const names[] = {"january",   "february", "march",    "april",
                                        "may",       "june",     "july",     "august",
                                        "september", "october",  "november", "december"};
    for (int month = 0; month < 12; month++) {
        char short_name[4] = {0};
        memcpy(short_name, names[month], 3);
        if (take(text, names[month]) || (month == 8 && take(text, "sept")) ||
            take(text, short_name)) {
            take(text, ".");
            return month + 1;
        }
    }
    return 0;
}

static bool take_gap(fy_reader *text)
{
    return take(text, ", ") || take(text, " ") || take(text, "-") || take(text, "/");
}

/* A part that was not understood is -1. Years have four digits: two would take a guess. */
typedef struct {
    int year, month, day;
} date_parts;

static date_parts take_year(fy_reader *text, bool parted, int month, int day)
{
    return (date_parts){parted ? take_number(text, 4, 4) : -1, month, day};
}

static date_parts take_date(fy_reader *text, fy_style style)
{
    int month = take_month_name(text);
    if (month > 0) {
        int day = take_gap(text) ? take_number(text, 1, 2) : -1;
        return take_year(text, take_gap(text), month, day);
    }
    const uint8_t *start = text->at;
    int first = take_number(text, 1, 4);
    bool year_first = text->at - start == 4;
    char separator[2] = {(char)fy_read8(text)};
    if (separator[0] == '\0' || strchr(year_first ? "/-" : "/-. ", separator[0]) == NULL)
        return (date_parts){-1, -1, -1};
    month = take_month_name(text);
    int second = month > 0 ? month : take_number(text, 1, 2);
    bool parted = month > 0 ? take_gap(text) : separator[0] != ' ' && take(text, separator);
    if (year_first)
        return (date_parts){first, second, parted ? take_number(text, 1, 2) : -1};
    /* Those who write dots put the day first. */
    bool day_first = month > 0 || separator[0] == '.' || style == FY_STYLE_DAY_FIRST;
    date_parts date =
        take_year(text, parted, day_first ? second : first, day_first ? first : second);
    /* 6.1.7601 is a version. The last year of all stands for "never". */
    if (separator[0] == '.' && month <= 0 && date.year != 9999 &&
        (date.year < 1700 || date.year >= 2200))
        date.year = -1;
    return date;
}

/* Only the hour needs respelling; the rest is left to the canonical reader. */
static bool respell_clock(fy_reader *text, fy_respelled *result)
{
    int hour = take_number(text, 1, 2);
    if (hour < 0 || fy_reader_left(text) < 3 || fy_reader_left(text) > 40 || *text->at != ':')
        return false;
    fy_reader suffix = {text->end - 2, text->end, false};
    bool morning = take(&suffix, "am");
    if (morning || take(&suffix, "pm")) {
        if (hour == 0 || hour > 12)
            return false;
        hour = hour % 12 + (morning ? 0 : 12);
        text->end -= 2;
        take_last(text, ' ');
    }
    char *to = result->text + result->size;
    to += snprintf(to, 16, "%02d", hour);
    to = (char *)fy_store_bytes((uint8_t *)to, text->at, fy_reader_left(text));
    result->size = (size_t)(to - result->text);
    return true;
}

bool fy_respell_moment(fydb_slice spelled, fy_style style, fy_respelled *result)
{
    fy_reader text = fy_reader_of(spelled);
    result->size = 0;
    result->features = 0;
    if (memchr(text.at, ':', FY_MIN(spelled.size, 3)) != NULL)
        return respell_clock(&text, result);
    date_parts date = take_date(&text, style);
    if (date.year < 0 || date.month < 0 || date.day < 0)
        return false;
    result->size =
        (size_t)snprintf(result->text, 40, "%04d-%02d-%02d", date.year, date.month, date.day);
    if (text.at == text.end)
        return true;
    result->text[result->size++] = 'T';
    return (take(&text, ", ") || take(&text, " ") || take(&text, "T")) &&
           respell_clock(&text, result);
}
