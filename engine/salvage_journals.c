/* Salvaging journals. Whole records are kept or lost. Those after a gap are numbered anew, and get
 * back the creations of indices that they depend on.
 */
#include "engine/recover.h"
#include "engine/salvage.h"
#include "journal/scavenge.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct {
    fy_salvage_job *job;
    uint64_t source_journal; /* of the last record; 0 before the first */
    bool in_new_file;
    fy_buffer body, creation;

    fy_error cause; /* the last fault */
    fy_file_name damaged;
    uint64_t lost, unexplained; /* records: not yet reported, and not yet taken for creations */
    fydb_time lost_from;
} transcript;

static void report(const transcript *copy, fydb_loss loss)
{
    loss.file = copy->damaged.text;
    loss.message = loss.message != NULL ? loss.message : copy->cause.message;
    fy_salvage_report(copy->job, loss);
}

static void close_gap(transcript *copy, fydb_time to)
{
    if (copy->lost > 0)
        report(copy, (fydb_loss){.kind = FYDB_LOST_RECORDS,
                                 .from = copy->lost_from,
                                 .to = to,
                                 .records = copy->lost});
    copy->lost = 0;
}

static fydb_status note_damage(void *context, uint64_t number)
{
    transcript *copy = context;
    fy_error cause;
    fy_error_save(&cause, FYDB_CORRUPT);
    /* No commit has come since the last gap, so nothing bounds its times. */
    close_gap(copy, FYDB_LATEST);
    copy->cause = cause;
    copy->damaged = fy_journal_name(number);
    return FYDB_OK;
}

static fydb_status note_gap(void *context, uint64_t records)
{
    transcript *copy = context;
    fydb_time last = copy->job->ledger.time;
    copy->lost += records;
    copy->unexplained += records;
    copy->lost_from = last != FYDB_EARLIEST ? last + 1 : last;
    return FYDB_OK;
}

static fydb_status write_record(transcript *copy, fy_record record)
{
    fy_salvage_job *job = copy->job;
    record.sequence = job->sequence + 1;
    fydb_status status = fy_ledger_apply(&job->ledger, 0, &record);
    if (status == FYDB_OK)
        status = fy_journal_copy_add(&job->journals, &record, copy->in_new_file);
    copy->in_new_file &= status != FYDB_OK;
    job->sequence += status == FYDB_OK;
    return status;
}

static fydb_status create_index(transcript *copy, const char *name, size_t id)
{
    copy->creation.size = 0;
    fydb_status status = fy_op_append_creation(&copy->creation, name, id, copy->job->ledger.time);
    if (status != FYDB_OK)
        return status;
    return write_record(copy,
                        (fy_record){.time = FY_UNTIMED, .body = fy_buffer_slice(&copy->creation)});
}

/* Stands in for the lost creations of the indices up to this one. */
static fydb_status create_up_to(transcript *copy, uint64_t id)
{
    fy_admin *admin = &copy->job->ledger.admin;
    if (id > admin->indices.count &&
        (id - admin->indices.count > copy->unexplained || id - admin->indices.count > UINT16_MAX))
        return FYDB_CORRUPT;
    fydb_status status = FYDB_OK;
    while (status == FYDB_OK && admin->indices.count < id) {
        char name[64];
        /* The new database's id keeps it from any name that a user, or an earlier salvage, gave. */
        snprintf(name, sizeof name, "lost-%zu-%08" PRIx32, admin->indices.count + 1,
                 (uint32_t)copy->job->site.database);
        report(copy, (fydb_loss){.kind = FYDB_LOST_NAME,
                                 .from = copy->lost_from,
                                 .to = FYDB_LATEST,
                                 .index = name});
        copy->unexplained--;
        status = create_index(copy, name, admin->indices.count + 1);
    }
    return status;
}

static fydb_status prepare_version(transcript *copy, const fy_op *op)
{
    uint32_t id = fy_key_index_id(op->key);
    fydb_status status = create_up_to(copy, id);
    const fydb_index *index = fy_admin_index(&copy->job->ledger.admin, id);
    if (status == FYDB_OK && index != NULL && index->dropped)
        status = create_index(copy, index->name, id);
    copy->job->has_erasures |= op->code == FY_ERASED;
    return status;
}

/* Whether the op empties or drops an index that is known only by a stand-in, if at all. */
static bool clears_unknown(transcript *copy, const fy_op *op)
{
    fy_admin *admin = &copy->job->ledger.admin;
    char name[FYDB_MAX_NAME_BYTES + 1] = "";
    int64_t id;
    fy_store_bytes((uint8_t *)name, op->key.data, FY_MIN(op->key.size, FYDB_MAX_NAME_BYTES));
    return (op->code == FY_OP_CLEAR || op->code == FY_OP_DROP) &&
           !fy_admin_find(admin, &admin->index_ids, name, &id);
}

static void lose_clearing(transcript *copy, fydb_slice name, fydb_time time)
{
    fy_error cause;
    fy_error_save(&cause,
                  FY_FAIL(FYDB_CORRUPT, "it empties or drops '%.*s', whose creation is lost",
                          (int)name.size, (const char *)name.data));
    report(copy, (fydb_loss){.kind = FYDB_LOST_RECORDS,
                             .message = cause.message,
                             .from = time,
                             .to = time,
                             .records = 1});
}

/* Sets body to the record's ops, as they can follow what has been kept. */
static fydb_status adapt_ops(transcript *copy, const fy_record *record)
{
    fy_ledger *ledger = &copy->job->ledger;
    const fydb_index *created = NULL;
    fydb_slice unknown = {0};
    fydb_status status = FYDB_OK;
    copy->body.size = 0;
    for (fy_reader reader = fy_reader_of(record->body);
         status == FYDB_OK && fy_reader_left(&reader) > 0;) {
        fy_op op = fy_op_read(&reader);
        int64_t number = op.value.size == sizeof number ? (int64_t)fy_load64(op.value.data) : 0;
        if (fy_op_is_version(&op)) {
            status = prepare_version(copy, &op);
        } else if (op.code == FY_OP_INDEX_ID) {
            status = create_up_to(copy, (uint64_t)number - 1);
            created = fy_admin_index(&ledger->admin, (uint32_t)number);
        } else if (op.code == FY_OP_CREATE && created != NULL) {
            op.key = fy_slice_of_string(created->name);
        } else if (op.code == FY_OP_HORIZON && number > ledger->time) {
            op.value = (fydb_slice){&ledger->time, sizeof ledger->time};
        } else if (clears_unknown(copy, &op)) {
            /* Dropping an index takes two ops. */
            if (!fy_slice_equal(op.key, unknown))
                lose_clearing(copy, op.key, record->time);
            unknown = op.key;
            continue;
        }
        if (status == FYDB_OK)
            status = fy_op_append(&copy->body, op);
    }
    return status;
}

static fydb_status keep_record(void *context, uint64_t number, const fy_record *record)
{
    transcript *copy = context;
    fy_tree_load load;
    bool has_admin_ops;
    if (!fy_record_is_sound(record, copy->job->ledger.time, &load, &has_admin_ops))
        return FYDB_CORRUPT;
    if (record->time != FY_UNTIMED)
        close_gap(copy, record->time - 1);
    copy->in_new_file |= copy->source_journal != 0 && number != copy->source_journal;
    copy->source_journal = number;
    fydb_status status = adapt_ops(copy, record);
    if (status != FYDB_OK)
        return status;
    return write_record(copy, (fy_record){.epoch = record->epoch,
                                          .time = record->time,
                                          .body = fy_buffer_slice(&copy->body)});
}

/* A journal that has lost its last records looks like one that never had them. */
static void lose_end(transcript *copy)
{
    fydb_time last = copy->job->ledger.time;
    copy->damaged = fy_journal_name(FY_MAX(copy->source_journal, FY_FIRST_JOURNAL));
    report(copy, (fydb_loss){.kind = FYDB_LOST_RECORDS,
                             .message = "no manifest or lock file says where the journal ended",
                             .from = last != FYDB_EARLIEST ? last + 1 : last,
                             .to = FYDB_LATEST});
}

fydb_status fy_salvage_journals(fy_salvage_job *job)
{
    fy_snapshot *source = job->source;
    transcript copy = {.job = job};
    fydb_status status =
        fy_journal_copy_open(&job->journals, &job->dir, job->site.database, FY_FIRST_JOURNAL);
    /* Beyond a tail that is merely torn lie commits that never happened. */
    if (status == FYDB_OK && source->journal_error.status == FYDB_OK && !source->end_is_unknown)
        status = fy_snapshot_replay(source, keep_record, &copy);
    else if (status == FYDB_OK)
        status = fy_scavenge(&source->replay, &(fy_scavenger){note_damage, note_gap, keep_record,
                                                              &copy, source->manifest.first_journal,
                                                              source->manifest.sequence});
    if (status == FYDB_OK) {
        close_gap(&copy, FYDB_LATEST);
        if (source->end_is_unknown)
            lose_end(&copy);
        status = fy_journal_copy_finish(&job->journals);
    }
    fy_buffer_free(&copy.body);
    fy_buffer_free(&copy.creation);
    return status;
}
