/* sources/infer.h: choosing a column's type from its fields, without losing information.
 *
 * Evidence is the set of readings that every field so far has fitted, so it can be gathered in any
 * order and by several threads.
 */
#pragma once
#include "sources/source.h"
#include "sources/spelling.h"

/* How the fields of one column become values. */
typedef struct {
    fydb_type type;
    fy_style style;
    bool declared;
    bool guessed; /* the column had no type, so only what would suggest this one fits */
} fy_reading;

/* FYDB_INVALID, without a message, if the field does not fit. */
FY_MUST_USE fydb_status fy_reading_apply(const fy_reading *reading, const fy_field *field,
                                         fy_scratch *scratch, fydb_value *value);

/* What the user and the file say about all columns. */
typedef struct {
    fy_style numbers, dates; /* FY_STYLE_PLAIN unless chosen */
    char delimiter;
} fy_conventions;

typedef struct {
    uint64_t line; /* 0 if there is none */
    char text[40];
} fy_example;

typedef struct {
    /* Given: */
    const char *name;
    fydb_type least; /* the column's type so far, which may only widen unless it is declared */
    bool declared;
    bool is_key;
    /* Gathered: */
    unsigned fits[FY_STYLE_COUNT]; /* a bit for each type */
    unsigned features;
    bool any_value, any_empty;
    bool any_section;   /* a bare field such as 1.10 */
    bool any_respelled; /* a field read in the plain style, whose value prints otherwise */
    fy_example two_ways, comma;
} fy_evidence;

/* Forgets what was gathered. */
void fy_evidence_reset(fy_evidence *evidence, const fy_conventions *conventions);
FY_MUST_USE fydb_status fy_evidence_observe(fy_evidence *evidence, const fy_field *field,
                                            uint64_t line, fy_scratch *scratch);
void fy_evidence_join(fy_evidence *evidence, const fy_evidence *other);

/* Chooses a reading for each column, or names a value that is ambiguous. settled tells whether the
 * same choice would follow from any further fields that fit it. */
FY_MUST_USE fydb_status fy_evidence_decide(const fy_evidence *columns, size_t count,
                                           const fy_conventions *conventions, fy_reading *readings,
                                           bool *settled);
