/* session/dump.h: what dump and load agree on. Format: docs/datasets.md. */
#pragma once

#define FY_DUMP_HEADER "fydb-dump\t1\n"
#define FY_DUMP_TRAILER "\nend\n"
#define FY_DUMP_NULL "\\N"
