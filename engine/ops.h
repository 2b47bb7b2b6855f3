/* engine/ops.h: the changes that make up a journal record, a transaction's log, and the manifest's
 * copy of the administrative state. Each is a code, a key and a value.
 */
#pragma once
#include "btree/tree.h"
#include "engine/index.h"

/* These numbers are stored. The codes below FY_OP_CLEAR are the kinds of versions. */
typedef enum {
    /* The key is a name, and the value a 64-bit number or empty for the commit's time. */
    FY_OP_CLEAR = FY_ERASED + 1,
    FY_OP_DROP,
    FY_OP_CREATE,
    FY_OP_TAG,
    FY_OP_UNTAG,
    FY_OP_SEQUENCE,
    /* These have no name. */
    FY_OP_HORIZON,
    FY_OP_RETAIN,
    FY_OP_TAG_GENERATION,
    /* The id of the index that the next op creates. Ids follow from the order of creations, so only
     * salvage needs it, after a record is lost. */
    FY_OP_INDEX_ID,
} fy_op_code;

typedef struct {
    uint8_t code;
    fydb_slice key, value;
} fy_op;

#define FY_OP_OVERHEAD_BYTES                                                                       \
    (1 + 2 * FY_VARINT_MAX_BYTES + FY_PREFIX_MAX_BYTES + FY_ATTRIBUTE_BYTES)

FY_INLINE bool fy_op_is_version(const fy_op *op)
{
    return op->code < FY_OP_CLEAR;
}

FY_INLINE fy_op fy_op_read(fy_reader *reader)
{
    fy_op op = {.code = fy_read8(reader)};
    op.key = fy_read_sized(reader);
    op.value = fy_read_sized(reader);
    return op;
}

FY_MUST_USE fydb_status fy_op_append(fy_buffer *ops, fy_op op);
FY_MUST_USE fydb_status fy_op_append_number(fy_buffer *ops, fy_op_code code, const char *name,
                                            int64_t number);
/* The ops that create an index after the commit at last_time. */
FY_MUST_USE fydb_status fy_op_append_creation(fy_buffer *ops, const char *name, size_t id,
                                              fydb_time last_time);

FY_INLINE fy_kind fy_kind_of(const fydb_version *version)
{
    if (version->deleted)
        return FY_DELETED;
    return version->type != 0 || version->deadline != 0 ? FY_ATTRIBUTED : FY_VALUE;
}

/* Checks a user's write against the limits. */
FY_MUST_USE FY_INLINE fydb_status fy_check_write(const fydb *db, const fydb_index *index,
                                                 fydb_slice key, const fydb_version *version)
{
    fydb_status status = fy_check_key(db, index, key);
    if (FY_UNLIKELY(status == FYDB_OK && version->value.size > FYDB_MAX_VALUE_BYTES))
        return FY_FAIL(FYDB_TOO_LARGE,
                       "a value of %zu bytes for index '%s' is over the limit of %zu",
                       version->value.size, index->name, FYDB_MAX_VALUE_BYTES);
    return status;
}

/* Appends a user's write. A kind without a value ignores the version. */
FY_MUST_USE FY_INLINE fydb_status fy_op_append_write(fy_buffer *ops, const fydb_index *index,
                                                     fydb_slice key, fy_kind kind,
                                                     const fydb_version *version)
{
    fydb_slice value = fy_kind_has_value(kind) ? version->value : (fydb_slice){0};
    if (fy_buffer_reserve(ops, FY_OP_OVERHEAD_BYTES + key.size + value.size) != FYDB_OK)
        return FYDB_NO_MEMORY;
    uint8_t *to = fy_buffer_end(ops);
    *to++ = (uint8_t)kind;
    to = fy_store_key(fy_store_varint(to, index->prefix.size + key.size), index, key);
    to = fy_store_varint(to, value.size + (kind == FY_ATTRIBUTED ? FY_ATTRIBUTE_BYTES : 0));
    if (kind == FY_ATTRIBUTED) {
        *to++ = version->type;
        to = fy_store64(to, (uint64_t)version->deadline);
    }
    fy_buffer_end_at(ops, fy_store_bytes(to, value.data, value.size));
    return FYDB_OK;
}

FY_INLINE void fy_version_of(const fy_entry *entry, fydb_version *version)
{
    *version = (fydb_version){
        .time = entry->time, .value = entry->value, .deleted = !fy_kind_has_value(entry->kind)};
    if (FY_UNLIKELY(entry->kind == FY_ATTRIBUTED)) {
        version->type = fy_slice_bytes(entry->value)[0];
        version->deadline = (fydb_time)fy_load64(fy_slice_bytes(entry->value) + 1);
        version->value = fy_slice_after(entry->value, FY_ATTRIBUTE_BYTES);
    }
}

/* Writes the versions among well-formed ops, which fit, and passes the others by. */
void fy_ops_write(fydb_slice ops, fydb_time time, fy_tree *tree);

FY_MUST_USE fydb_status fy_op_append_note(fy_buffer *ops, const fydb_note *note);
FY_MUST_USE fydb_status fy_note_of(const fy_entry *entry, fydb_note *note);
