/* Any bytes as a dump to load. Whatever they leave in the database can be dumped again. */
#include "session/session.h"

#include <ftw.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static fydb_status ignore_bytes(fy_sink *sink, fydb_slice bytes, bool stored)
{
    return FYDB_OK;
}

static void ignore_line(fy_sink *sink, const char *line)
{
}

static void ignore_progress(fy_sink *sink, const char *doing, uint64_t done, uint64_t total)
{
}

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *walk)
{
    return remove(path);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char folder[] = P_tmpdir "/fydb-fuzz-XXXXXX", path[32];
    int file = memfd_create("dump", 0);
    FY_ASSERT(file >= 0 && write(file, data, size) == (ssize_t)size && mkdtemp(folder) != NULL);
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    fy_sink sink = {.bytes = ignore_bytes, .say = ignore_line, .progress = ignore_progress};
    fy_request load = {FY_LOAD, .operands = {(const char *[]){path}, 1, 1}};
    fydb *db;
    FY_ASSERT(fydb_open(folder, &(fydb_options){.journal_bytes = FY_MIB}, &db) == FYDB_OK);
    if (fy_request_run(folder, db, &load, &sink) == FYDB_OK)
        FY_ASSERT(fy_request_run(folder, db, &(fy_request){.verb = FY_DUMP}, &sink) == FYDB_OK);
    FY_ASSERT(fydb_close(db) == FYDB_OK);
    FY_ASSERT(nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS) == 0);
    close(file);
    return 0;
}
