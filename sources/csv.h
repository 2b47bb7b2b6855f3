/* sources/csv.h: delimited text, behind sources/source.h.
 *
 * RFC 4180, and also: any line end, blanks around fields, and quotation marks inside unquoted ones.
 */
#pragma once
#include "sources/source.h"

/* Finds the delimiter and the header. */
FY_MUST_USE fydb_status fy_csv_open(fy_row_source *source);
/* The size of the whole records that cover the first size bytes. */
size_t fy_csv_cut(const fy_dialect *dialect, fydb_slice text, size_t size);
FY_MUST_USE fydb_status fy_csv_next(fy_records *records);

/* Splits the next record, blank or not, into however many fields it has. */
FY_MUST_USE fydb_status fy_csv_split(fy_records *records);
/* The number of fields that are not empty. */
size_t fy_csv_filled(const fy_records *records);
/* Whether text holds any delimiter, quotation mark or line end, or has blanks around it. */
bool fy_csv_may_need_quotes(fydb_slice text);
/* Whether text is digits and a number's punctuation. */
bool fy_csv_looks_numeric(fydb_slice text);
