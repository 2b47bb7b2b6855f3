/* session/dump.h: what dump and load agree on. Format: docs/datasets.md. */
#pragma once

#define FY_DUMP_HEADER "fydb-dump\t1"
#define FY_DUMP_TRAILER "end"
#define FY_DUMP_NULL "\\N"
