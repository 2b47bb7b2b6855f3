#include "sources/infer.h"

#include "sources/json.h"

#include <inttypes.h>
#include <stdio.h>

#define BIT(type) (1U << (type))
#define NUMBERS (BIT(FYDB_INTEGER) | BIT(FYDB_UNSIGNED) | BIT(FYDB_DECIMAL))
#define MOMENTS (BIT(FYDB_DATE) | BIT(FYDB_TIME) | BIT(FYDB_TIMESTAMP))
#define GUESSED (BIT(FYDB_BOOLEAN) | NUMBERS | MOMENTS | BIT(FYDB_JSON))

static bool is_number(fydb_type type)
{
    return (BIT(type) & (NUMBERS | BIT(FYDB_DOUBLE))) != 0;
}

static bool read_respelled(const fy_reading *reading, const fy_field *field, unsigned *features,
                           fydb_value *value)
{
    fy_respelled plain;
    bool literal = field->kind == FY_FIELD_LITERAL;
    if (is_number(reading->type)) {
        unsigned doubtful = literal || reading->declared ? 0 : FY_SPELLED_ZEROS | FY_SPELLED_CODE;
        if (!fy_respell_number(field->text, literal ? FY_STYLE_POINT : reading->style, &plain) ||
            (plain.features & doubtful) != 0)
            return false;
    } else if ((BIT(reading->type) & MOMENTS) == 0 ||
               !fy_respell_moment(field->text, reading->style, &plain)) {
        return false;
    }
    *features |= plain.features;
    return fy_value_parse(reading->type, (fydb_slice){plain.text, plain.size}, value);
}

FY_INLINE fydb_status read_field(const fy_reading *reading, const fy_field *field,
                                 fy_scratch *scratch, unsigned *features, fydb_value *value)
{
    fydb_type type = reading->type;
    if (field->kind == FY_FIELD_NULL || (field->text.size == 0 && type != FYDB_TEXT)) {
        *value = (fydb_value){0};
        return FYDB_OK;
    }
    if (type == FYDB_TEXT) {
        *value = fy_value_of_text(field->text);
        return FYDB_OK;
    }
    if (type == FYDB_JSON && field->kind != FY_FIELD_NESTED && !fy_json_is_nested(field->text))
        return FYDB_INVALID;
    /* Canonical text means the same in every style, but for a point among decimal commas. */
    fydb_status status = FYDB_INVALID;
    if (reading->style != FY_STYLE_COMMA || !is_number(type) || field->kind == FY_FIELD_LITERAL ||
        memchr(field->text.data, '.', field->text.size) == NULL)
        status = fy_value_read(type, field->text, scratch, value);
    if (status == FYDB_INVALID && reading->style != FY_STYLE_PLAIN &&
        read_respelled(reading, field, features, value))
        return FYDB_OK;
    return status;
}

/* The types that a field may take on, apart from the one that its column already has. */
static unsigned plausible_types(const fy_field *field)
{
    /* 12:30 may as well be minutes and seconds, or a chapter and verse. */
    unsigned moments = field->text.size >= 7 ? MOMENTS : MOMENTS & ~BIT(FYDB_TIME);
    switch (field->kind) {
    case FY_FIELD_BARE:
        return BIT(FYDB_BOOLEAN) | NUMBERS | moments;
    case FY_FIELD_LITERAL:
        return BIT(FYDB_BOOLEAN) | NUMBERS;
    default:
        return field->kind == FY_FIELD_STRING ? moments : BIT(FYDB_JSON);
    }
}

fydb_status fy_reading_apply(const fy_reading *reading, const fy_field *field, fy_scratch *scratch,
                             fydb_value *value)
{
    unsigned features = 0;
    if (reading->guessed && reading->type != FYDB_TEXT && field->kind != FY_FIELD_NULL &&
        (field->text.size == 0 || (plausible_types(field) & BIT(reading->type)) == 0))
        return FYDB_INVALID;
    return read_field(reading, field, scratch, &features, value);
}

void fy_evidence_reset(fy_evidence *evidence, const fy_conventions *conventions)
{
    *evidence = (fy_evidence){.name = evidence->name,
                              .least = evidence->least,
                              .declared = evidence->declared,
                              .is_key = evidence->is_key};
    unsigned types = BIT(evidence->least);
    for (fydb_type type = FYDB_NULL; type < FY_TYPE_COUNT && !evidence->declared; type++)
        types |= fydb_type_widens(evidence->least, type) ? BIT(type) & GUESSED : 0;
    types &= ~(BIT(FYDB_NULL) | BIT(FYDB_TEXT));
    for (fy_style style = FY_STYLE_PLAIN; style < FY_STYLE_COUNT; style++) {
        bool numbers = conventions->numbers == FY_STYLE_PLAIN || conventions->numbers == style ||
                       (conventions->numbers == FY_STYLE_POINT && style == FY_STYLE_PLAIN);
        bool dates = conventions->dates == FY_STYLE_PLAIN || conventions->dates == style ||
                     style == FY_STYLE_PLAIN;
        evidence->fits[style] =
            types & ~(numbers ? 0 : NUMBERS | BIT(FYDB_DOUBLE)) & ~(dates ? 0 : MOMENTS);
    }
}

static void keep_example(fy_example *example, fydb_slice text, uint64_t line)
{
    if (example->line == 0 || (line > 0 && line < example->line)) {
        example->line = line;
        snprintf(example->text, sizeof example->text, "%.*s", FY_EXCERPT(text));
    }
}

/* Sets the type's bit in fits for each style that reads the field. */
static fydb_status try_type(fy_evidence *evidence, const fy_field *field, fydb_type type,
                            uint64_t line, fy_scratch *scratch, unsigned *fits)
{
    fydb_value values[FY_STYLE_COUNT];
    for (fy_style style = FY_STYLE_PLAIN; style < FY_STYLE_COUNT; style++) {
        if ((evidence->fits[style] & BIT(type)) == 0)
            continue;
        fydb_status status = read_field(&(fy_reading){type, style, evidence->declared, false},
                                        field, scratch, &evidence->features, &values[style]);
        if (status == FYDB_NO_MEMORY)
            return status;
        if (status != FYDB_OK)
            continue;
        fits[style] |= BIT(type);
        bool fraction = is_number(type) && memchr(field->text.data, '.', field->text.size) != NULL;
        if (style == FY_STYLE_PLAIN && is_number(type))
            evidence->features |= (fraction ? FY_SPELLED_FRACTION : 0) |
                                  (fy_slice_bytes(field->text)[0] == '-' ? FY_SPELLED_MINUS : 0);
        if (style == FY_STYLE_PLAIN && !fraction) {
            fits[FY_STYLE_POINT] |= BIT(type);
            fits[FY_STYLE_COMMA] |= BIT(type);
            return FYDB_OK;
        }
    }
    if ((fits[FY_STYLE_COMMA] & BIT(type)) != 0 && is_number(type) &&
        memchr(field->text.data, ',', field->text.size) != NULL)
        keep_example(&evidence->comma, field->text, line);
    if ((fits[FY_STYLE_POINT] & fits[FY_STYLE_COMMA] & BIT(type)) != 0 &&
        !fydb_value_same(&values[FY_STYLE_POINT], &values[FY_STYLE_COMMA]))
        keep_example(&evidence->two_ways, field->text, line);
    return FYDB_OK;
}

/* Stored keys have lost the spelling that their files had, so as text they would no longer match
 * the same rows of a later file. Only the user may make such a column text. */
static bool never_becomes_text(const fy_evidence *column)
{
    return column->declared ||
           (column->is_key && (BIT(column->least) & (BIT(FYDB_BOOLEAN) | MOMENTS)) != 0);
}

/* Whether a point is followed by anything but one zero, which some programs add to any integer. */
static bool has_decimals(fydb_slice text)
{
    const char *point = memchr(text.data, '.', text.size);
    return point != NULL && !(point == (const char *)text.data + text.size - 2 && point[1] == '0');
}

fydb_status fy_evidence_observe(fy_evidence *evidence, const fy_field *field, uint64_t line,
                                fy_scratch *scratch)
{
    evidence->any_empty |= field->kind != FY_FIELD_NULL && field->text.size == 0;
    if (field->text.size == 0)
        return FYDB_OK;
    evidence->any_value = true;
    evidence->any_section |=
        evidence->is_key && field->kind == FY_FIELD_BARE && has_decimals(field->text);
    unsigned types = evidence->fits[0] | evidence->fits[1] | evidence->fits[2];
    if (evidence->least == FYDB_NULL)
        types &= plausible_types(field);
    unsigned fits[FY_STYLE_COUNT] = {0};
    for (; types != 0; types &= types - 1)
        if (try_type(evidence, field, (fydb_type)__builtin_ctz(types), line, scratch, fits) !=
            FYDB_OK)
            return FYDB_NO_MEMORY;
    /* What fits no reading of such a column is a bad row, and no evidence. */
    bool bad = never_becomes_text(evidence) && (fits[0] | fits[1] | fits[2]) == 0;
    for (size_t style = 0; !bad && style < FY_STYLE_COUNT; style++)
        evidence->fits[style] &= fits[style];
    return FYDB_OK;
}

void fy_evidence_join(fy_evidence *evidence, const fy_evidence *other)
{
    for (size_t style = 0; style < FY_STYLE_COUNT; style++)
        evidence->fits[style] &= other->fits[style];
    evidence->features |= other->features;
    evidence->any_value |= other->any_value;
    evidence->any_empty |= other->any_empty;
    evidence->any_section |= other->any_section;
    evidence->any_respelled |= other->any_respelled;
    keep_example(&evidence->two_ways, fy_slice_of_string(other->two_ways.text),
                 other->two_ways.line);
    keep_example(&evidence->comma, fy_slice_of_string(other->comma.text), other->comma.line);
}

/* A bit for each of the two styles that reads the column as one of the types. */
static unsigned styles_of(const fy_evidence *column, unsigned types)
{
    return ((column->fits[FY_STYLE_POINT] & types) != 0 ? BIT(FY_STYLE_POINT) : 0) |
           ((column->fits[FY_STYLE_COMMA] & types) != 0 ? BIT(FY_STYLE_COMMA) : 0);
}

typedef struct {
    const fy_conventions *conventions;
    unsigned number_styles, date_styles; /* that some column can be read in, and in no other */
} file_habits;

static file_habits find_habits(const fy_evidence *columns, size_t count,
                               const fy_conventions *conventions)
{
    file_habits habits = {conventions, 0, 0};
    for (const fy_evidence *column = columns; column < columns + count; column++) {
        unsigned numbers = styles_of(column, NUMBERS | BIT(FYDB_DOUBLE));
        unsigned dates = styles_of(column, MOMENTS);
        if (numbers == BIT(FY_STYLE_POINT) ||
            (numbers == BIT(FY_STYLE_COMMA) && column->comma.line))
            habits.number_styles |= numbers;
        if (dates == BIT(FY_STYLE_DAY_FIRST) || dates == BIT(FY_STYLE_MONTH_FIRST))
            habits.date_styles |= dates;
    }
    return habits;
}

static fydb_status ask(const fy_evidence *column, const fy_example *example, const char *question)
{
    return FY_FAIL(FYDB_INVALID,
                   "line %" PRIu64 ": \"%s\" in the column %s %s, or --type '%s=text'",
                   example->line, example->text, column->name, question, column->name);
}

/* Whether signs and spaces, which codes and telephone numbers also have, belong to numbers here. */
static bool signs_are_credible(const fy_evidence *column)
{
    unsigned features = column->features;
    return column->least != FYDB_NULL || (features & FY_SPELLED_FRACTION) != 0 ||
           ((features & (FY_SPELLED_ACCOUNTS | FY_SPELLED_SPACES)) == 0 &&
            ((features & FY_SPELLED_PLUS) == 0 || (features & FY_SPELLED_MINUS) != 0));
}

/* Leaves one style, or none if the column is not of numbers after all. */
static fydb_status narrow_number_styles(const fy_evidence *column, const file_habits *habits,
                                        unsigned *styles)
{
    const unsigned point = BIT(FY_STYLE_POINT), comma = BIT(FY_STYLE_COMMA);
    char delimiter = habits->conventions->delimiter;
    if (!signs_are_credible(column))
        *styles = 0;
    if (habits->conventions->numbers != FY_STYLE_PLAIN || *styles == 0 || *styles == point)
        return FYDB_OK;
    if (*styles == comma) {
        /* Dots alone, as in 192.168.100.200, show nothing. */
        if ((habits->number_styles & comma) == 0)
            *styles = 0;
        if (column->comma.line > 0 && delimiter == ',')
            return ask(column, &column->comma,
                       "may be a list or have a decimal comma; use --decimal comma");
        return FYDB_OK;
    }
    bool usual = column->comma.line == 0 && delimiter != ';' && habits->number_styles == 0;
    *styles = column->two_ways.line == 0 || usual ? point : habits->number_styles;
    if (*styles == point || *styles == comma)
        return FYDB_OK;
    return ask(column, &column->two_ways,
               "may have thousands or decimals; use --decimal point or --decimal comma");
}

static fydb_status narrow_date_styles(const fy_evidence *column, const file_habits *habits,
                                      unsigned *styles)
{
    const unsigned day = BIT(FY_STYLE_DAY_FIRST), month = BIT(FY_STYLE_MONTH_FIRST);
    if (*styles != (day | month))
        return FYDB_OK;
    *styles = column->two_ways.line == 0 ? day : habits->date_styles;
    if (*styles == day || *styles == month)
        return FYDB_OK;
    return ask(column, &column->two_ways,
               "may have the day or the month first; use --date-order dmy or --date-order mdy");
}

static fydb_status decide_column(const fy_evidence *column, const file_habits *habits,
                                 fy_reading *reading, bool *settled)
{
    *reading =
        (fy_reading){column->least, FY_STYLE_PLAIN, column->declared, column->least == FYDB_NULL};
    /* Until it has a type, a column with "" in it is of text. */
    bool empty_text = column->least == FYDB_NULL && column->any_empty;
    if (!column->any_value && !empty_text)
        return FYDB_OK;
    unsigned numbers = styles_of(column, NUMBERS | BIT(FYDB_DOUBLE));
    unsigned styles = empty_text ? 0 : styles_of(column, ~0U);
    fydb_status status = FYDB_OK;
    if (styles != 0)
        status = numbers != 0 ? narrow_number_styles(column, habits, &styles)
                              : narrow_date_styles(column, habits, &styles);
    if (status != FYDB_OK)
        return status;
    if (styles == 0) {
        reading->type = never_becomes_text(column) ? column->least : FYDB_TEXT;
        *settled &= numbers == 0 || empty_text;
        return FYDB_OK;
    }
    fy_style style = (fy_style)__builtin_ctz(styles);
    reading->type = (fydb_type)__builtin_ctz(column->fits[style]);
    bool plain = (column->fits[FY_STYLE_PLAIN] & BIT(reading->type)) != 0 &&
                 (style == FY_STYLE_POINT || numbers == 0);
    reading->style = plain && !column->declared ? FY_STYLE_PLAIN : style;
    /* As keys, 1.1 and 1.10 are two sections or versions, not one number. */
    if (reading->type == FYDB_DECIMAL && column->is_key && column->least != FYDB_DECIMAL) {
        if (column->any_section)
            *reading = (fy_reading){.type = FYDB_TEXT};
        *settled &= column->any_section;
    }
    *settled &= reading->style == FY_STYLE_PLAIN &&
                !(reading->type == FYDB_DECIMAL && habits->conventions->delimiter == ';' &&
                  numbers != BIT(FY_STYLE_POINT));
    return FYDB_OK;
}

fydb_status fy_evidence_decide(const fy_evidence *columns, size_t count,
                               const fy_conventions *conventions, fy_reading *readings,
                               bool *settled)
{
    file_habits habits = find_habits(columns, count, conventions);
    fydb_status status = FYDB_OK;
    *settled = true;
    for (size_t i = 0; status == FYDB_OK && i < count; i++)
        status = decide_column(&columns[i], &habits, &readings[i], settled);
    return status;
}
