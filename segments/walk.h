/* segments/walk.h: reads every version of one file without trusting it, and goes on after damage.
 *
 * It follows the records' own sizes, so it needs the offsets only to find its way again.
 */
#pragma once
#include "segments/run.h"

/* What the file's owner requires of each version. */
typedef struct {
    const char *(*find_fault)(const void *context, const fy_entry *entry); /* NULL if none */
    const void *context;
} fy_version_rule;

typedef struct {
    fy_version_rule rule;
    /* Given the versions in order, each with its record's number. Any status but FYDB_OK ends the
     * walk. */
    fydb_status (*visit)(void *context, const fy_entry *entry, size_t record, bool same_key);
    /* Called, with the message set, for each record that cannot be read whole. Any status but
     * FYDB_OK ends the walk. NULL ends it with FYDB_CORRUPT. */
    fydb_status (*pass_damage)(void *context);
    void *context;
} fy_walker;

FY_MUST_USE fydb_status fy_segment_walk(const fy_segment *segment, fy_key_place start,
                                        const fy_walker *walker);
