/* segments/audit.h: checks all that readers take on trust in one file. */
#pragma once
#include "segments/walk.h"

/* Every page against its checksum, and then the offsets, the order of versions, the blocks, the key
 * tree, the hash index or filter, the time index and the footer against the records. Ends at the
 * first fault. */
FY_MUST_USE fydb_status fy_segment_audit(const fy_segment *segment, fy_version_rule rule);
