/* segments/remains.h: a segment whose footer is lost, opened by its page checksums alone. */
#pragma once
#include "segments/segment.h"

/* The segment serves only fy_segment_walk: it has its last key and the facts of its records,
 * and no others. FYDB_CORRUPT unless every record can be found. */
FY_MUST_USE fydb_status fy_segment_open_remains(const fy_dir *dir, fy_segment_label label,
                                                fy_segment **segment);
