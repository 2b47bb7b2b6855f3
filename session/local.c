/* The session on a directory, and the table of operations. */
#include "session/call.h"

#include <errno.h>
#include <unistd.h>

typedef enum { READS, WRITES, CREATES, READS_FILES } access_kind;

static const struct {
    fy_operation *run;
    access_kind access;
} operations[FY_VERB_COUNT] = {
    [FY_IMPORT] = {fy_answer_import, CREATES},
    [FY_EXPORT] = {fy_answer_export, READS},
    [FY_LIST] = {fy_answer_list, READS},
    [FY_DESCRIBE] = {fy_answer_describe, READS},
    [FY_ALTER] = {fy_answer_alter, WRITES},
    [FY_INDEX] = {fy_answer_index, WRITES},
    [FY_DROP] = {fy_answer_drop, WRITES},
    [FY_LOG] = {fy_answer_log, READS},
    [FY_HISTORY] = {fy_answer_history, READS},
    [FY_DIFF] = {fy_answer_diff, READS},
    [FY_TAG] = {fy_answer_tag, WRITES},
    [FY_REVERT] = {fy_answer_revert, WRITES},
    [FY_RESTORE] = {fy_answer_restore, WRITES},
    [FY_ERASE] = {fy_answer_erase, WRITES},
    [FY_RETAIN] = {fy_answer_retain, WRITES},
    [FY_DUMP] = {fy_answer_dump, READS},
    [FY_LOAD] = {fy_answer_load, CREATES},
    [FY_PUT] = {fy_answer_put, CREATES},
    [FY_GET] = {fy_answer_get, READS},
    [FY_DELETE] = {fy_answer_delete, WRITES},
    [FY_SCAN] = {fy_answer_scan, READS},
    [FY_STATS] = {fy_answer_stats, READS},
    [FY_COMPACT] = {fy_answer_compact, WRITES},
    [FY_VERIFY] = {fy_answer_verify, READS_FILES},
    [FY_BACKUP] = {fy_answer_backup, READS_FILES},
    [FY_SALVAGE] = {fy_answer_salvage, READS_FILES},
};

fydb_status fy_request_run(const char *directory, fydb *db, const fy_request *request,
                           fy_sink *sink)
{
    fy_call call = {.directory = directory, .db = db, .request = request, .sink = sink};
    fydb_status status = operations[request->verb].run(&call);
    fy_call_free(&call);
    return status;
}

static unsigned open_flags(const fy_request *request)
{
    bool forever = request->keep != NULL && strcmp(request->keep, "forever") == 0;
    bool only_shows = (request->verb == FY_TAG && request->operands.count == 0) ||
                      (request->verb == FY_INDEX && request->operands.count == 1) ||
                      (request->verb == FY_ERASE && !request->yes) ||
                      (request->verb == FY_RETAIN && !request->yes && !forever);
    access_kind access = operations[request->verb].access;
    if (access == READS || only_shows)
        return FYDB_READ_ONLY | FYDB_EXISTING;
    return access == WRITES ? FYDB_EXISTING : 0;
}

/* A mistyped file name should not leave a new database, or some of the commits, behind. */
static fydb_status check_files(const fy_request *request)
{
    if (request->verb != FY_IMPORT && request->verb != FY_LOAD)
        return FYDB_OK;
    for (size_t i = request->verb == FY_IMPORT; i < request->operands.count; i++) {
        const char *path = request->operands.items[i];
        if (strcmp(path, "-") != 0 && access(path, R_OK) != 0) {
            int cause = errno;
            fy_error_set_errno(cause, "cannot read %s", path);
            return fy_status_of_errno(cause);
        }
    }
    return FYDB_OK;
}

typedef struct {
    fy_session session;
    const char *directory;
} local_session;

static fydb_status run_locally(fy_session *session, const fy_request *request, fy_sink *sink)
{
    const char *directory = ((local_session *)session)->directory;
    if (operations[request->verb].access == READS_FILES)
        return fy_request_run(directory, NULL, request, sink);
    fydb *db;
    fydb_status status = check_files(request);
    if (status == FYDB_OK)
        status = fydb_open(directory, &(fydb_options){.flags = open_flags(request)}, &db);
    if (status != FYDB_OK)
        return status;
    status = fy_request_run(directory, db, request, sink);
    if (status == FYDB_OK)
        return fydb_close(db);
    fy_error failure;
    fy_error_save(&failure, status);
    fydb_close(db);
    return fy_error_raise(&failure);
}

static void close_local(fy_session *session)
{
    fy_free(session);
}

fydb_status fy_session_open(const char *address, fy_session **session)
{
    *session = NULL;
    if (strncmp(address, "fydb://", 7) == 0 || strncmp(address, "fydbs://", 8) == 0)
        return FY_FAIL(FYDB_UNSUPPORTED, "this version works on directories, not on servers");
    local_session *local = fy_alloc(sizeof *local);
    if (local == NULL)
        return FYDB_NO_MEMORY;
    *local = (local_session){{run_locally, close_local}, address};
    *session = &local->session;
    return FYDB_OK;
}
