#include "engine/ops.h"

#include "base/timetext.h"

fydb_status fy_op_append(fy_buffer *ops, fy_op op)
{
    if (fy_buffer_reserve(ops, FY_OP_OVERHEAD_BYTES + op.key.size + op.value.size) != FYDB_OK)
        return FYDB_NO_MEMORY;
    ops->data[ops->size++] = op.code;
    fy_buffer_end_at(ops, fy_store_sized(fy_store_sized(fy_buffer_end(ops), op.key), op.value));
    return FYDB_OK;
}

fydb_status fy_op_append_number(fy_buffer *ops, fy_op_code code, const char *name, int64_t number)
{
    return fy_op_append(ops, (fy_op){code, fy_slice_of_string(name), {&number, sizeof number}});
}

fydb_status fy_op_append_creation(fy_buffer *ops, const char *name, size_t id, fydb_time last_time)
{
    fydb_status status = fy_op_append_number(ops, FY_OP_INDEX_ID, NULL, (int64_t)id);
    return status == FYDB_OK ? fy_op_append_number(ops, FY_OP_CREATE, name, last_time + 1) : status;
}

void fy_ops_write(fydb_slice ops, fydb_time time, fy_tree *tree)
{
    for (fy_reader reader = fy_reader_of(ops); fy_reader_left(&reader) > 0;) {
        fy_entry batch[FY_TREE_BATCH];
        size_t count = 0;
        while (count < FY_TREE_BATCH && fy_reader_left(&reader) > 0) {
            fy_op op = fy_op_read(&reader);
            if (fy_op_is_version(&op))
                batch[count++] = (fy_entry){op.key, op.value, time, FYDB_LATEST, (fy_kind)op.code};
        }
        fy_tree_write(tree, batch, count);
    }
}

fydb_status fy_op_append_note(fy_buffer *ops, const fydb_note *note)
{
    fy_buffer value = {0};
    fydb_status status =
        fy_buffer_reserve(&value, 3 * FY_VARINT_MAX_BYTES + note->author.size + note->note.size);
    if (status == FYDB_OK) {
        uint8_t *to = fy_store_varint(value.data, note->erased_keys);
        fy_buffer_end_at(&value, fy_store_sized(fy_store_sized(to, note->author), note->note));
        status = fy_op_append(ops, (fy_op){FY_VALUE, FY_NOTES_KEY, fy_buffer_slice(&value)});
    }
    fy_buffer_free(&value);
    return status;
}

fydb_status fy_note_of(const fy_entry *entry, fydb_note *note)
{
    fy_reader reader = fy_reader_of(entry->value);
    note->time = entry->time;
    note->erased_keys = fy_read_varint(&reader);
    note->author = fy_read_sized(&reader);
    note->note = fy_read_sized(&reader);
    if (reader.failed)
        return FY_FAIL(FYDB_CORRUPT, "the note of the commit at %s is malformed",
                       fy_time_format(entry->time).text);
    return FYDB_OK;
}
