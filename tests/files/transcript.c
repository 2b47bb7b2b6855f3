#include "base/hash.h"
#include "engine/db.h"
#include "tests/files/story.h"

#include <inttypes.h>
#include <stdio.h>

#define SHOWN(slice) (int)(slice).size, (slice).size > 0 ? (const char *)(slice).data : ""

typedef struct {
    fydb *db;
    fydb_view *view;
    transcript *facts;
} reading;

FY_PRINTF(4, 5)
static fact *add(transcript *facts, fact_kind kind, fydb_time time, const char *format, ...)
{
    TEST_PUSH(facts, (fact){.kind = kind, .time = time});
    fact *added = &facts->items[facts->count - 1];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(added->text, sizeof added->text, format, arguments);
    va_end(arguments);
    return added;
}

/* Text as it is, and anything else as its size and hash. */
static fydb_slice printable(fydb_slice value, char *room, size_t room_bytes)
{
    for (size_t i = 0; i < value.size; i++) {
        if (fy_slice_bytes(value)[i] < ' ' || fy_slice_bytes(value)[i] > '~') {
            snprintf(room, room_bytes, "(%zu bytes, %016" PRIx64 ")", value.size, fy_hash(value));
            return TEXT(room);
        }
    }
    return value;
}

static fydb_status read_changes(const reading *from)
{
    fydb_changes *changes;
    fydb_change change;
    fydb_status status = fydb_changes_open(from->view, NULL, FYDB_EARLIEST, FYDB_BY_TIME, &changes);
    while (status == FYDB_OK && (status = fydb_changes_next(changes, &change)) == FYDB_OK) {
        const fydb_version *version = &change.version;
        const char *index = fydb_index_name(change.index);
        char room[64];
        fydb_slice value = printable(version->value, room, sizeof room);
        fact *added;
        if (change.cleared || version->deleted)
            added =
                add(from->facts, FACT_CHANGE, version->time, "%" PRId64 " %s %s %.*s",
                    version->time, change.cleared ? "clear" : "delete", index, SHOWN(change.key));
        else
            added = add(from->facts, FACT_CHANGE, version->time,
                        "%" PRId64 " put %s %.*s %u %" PRId64 " %.*s", version->time, index,
                        SHOWN(change.key), version->type, version->deadline, SHOWN(value));
        snprintf(added->index, sizeof added->index, "%.31s", index);
        snprintf(added->key, sizeof added->key, "%.*s", SHOWN(change.key));
    }
    fydb_changes_close(changes);
    return status == FYDB_END ? FYDB_OK : status;
}

static fydb_status read_notes(const reading *from)
{
    fydb_log *log;
    fydb_note note;
    fydb_status status = fydb_log_open(from->view, &log);
    while (status == FYDB_OK && (status = fydb_log_next(log, &note)) == FYDB_OK)
        add(from->facts, FACT_NOTE, note.time, "%" PRId64 " note %.*s: %.*s, %" PRIu64 " erased",
            note.time, SHOWN(note.author), SHOWN(note.note), note.erased_keys);
    fydb_log_close(log);
    return status == FYDB_END ? FYDB_OK : status;
}

/* Scans the index, and looks each key up too. A lookup that disagrees counts as a conflict. */
static fydb_status read_index(void *context, fydb_index *index)
{
    const reading *from = context;
    fydb_cursor *cursor;
    fydb_slice key;
    fydb_slice value;
    uint64_t count = 0;
    uint64_t digest = 0;
    fydb_status status = fydb_cursor_open(from->view, index, &cursor);
    for (; status == FYDB_OK && (status = fydb_cursor_next(cursor, &key, &value)) == FYDB_OK;
         count++) {
        fydb_slice found;
        uint64_t before = fy_checksum(key, digest);
        digest = fy_checksum(value, before);
        status = fydb_get(from->view, index, key, &found);
        if (status == FYDB_NOT_FOUND || (status == FYDB_OK && fy_checksum(found, before) != digest))
            status = FY_FAIL(FYDB_CONFLICT, "a lookup and a scan disagree on %.*s", SHOWN(key));
    }
    fydb_cursor_close(cursor);
    fydb_time time = fydb_view_time(from->view);
    add(from->facts, FACT_READ, time, "%" PRId64 " read %s: %" PRIu64 " keys, digest %016" PRIx64,
        time, fydb_index_name(index), count, digest);
    return status == FYDB_END ? FYDB_OK : status;
}

static fydb_status read_tag(void *context, const char *name, fydb_time time)
{
    reading tagged = *(const reading *)context;
    add(tagged.facts, FACT_SETTING, time, "%" PRId64 " tag %s", time, name);
    fydb_status status = fydb_view_open(tagged.db, time, &tagged.view);
    if (status == FYDB_OK)
        status = fydb_index_list(tagged.view, read_index, &tagged);
    fydb_view_close(tagged.view);
    return status;
}

fydb_status transcript_read(fydb *db, transcript *facts)
{
    reading from = {.db = db, .facts = facts};
    *facts = (transcript){0};
    for (fy_named named = {0}; fy_admin_next(&db->admin, &db->admin.sequences, &named);)
        add(facts, FACT_SETTING, 0, "sequence %s %" PRId64, named.name, named.number);
    add(facts, FACT_SETTING, 0, "horizon %" PRId64 ", retention %" PRId64,
        FY_LOAD(&db->admin.horizon), FY_LOAD(&db->admin.retention_ns));
    fydb_status status = fydb_view_open(db, FYDB_LATEST, &from.view);
    if (status == FYDB_OK)
        status = read_changes(&from);
    if (status == FYDB_OK)
        status = read_notes(&from);
    if (status == FYDB_OK)
        status = fydb_index_list(from.view, read_index, &from);
    fydb_view_close(from.view);
    return status == FYDB_OK ? fydb_tag_list(db, read_tag, &from) : status;
}

transcript transcript_of(fy_location dir)
{
    transcript facts;
    fydb *db = story_open(dir, FYDB_READ_ONLY);
    assert_ok(transcript_read(db, &facts));
    assert_ok(fydb_close(db));
    return facts;
}

bool transcript_has(const transcript *facts, const char *text)
{
    for (size_t i = 0; i < facts->count; i++)
        if (strstr(facts->items[i].text, text) != NULL)
            return true;
    return false;
}

bool transcript_equal(const transcript *a, const transcript *b)
{
    for (size_t i = 0; a->count == b->count && i < a->count; i++)
        if (strcmp(a->items[i].text, b->items[i].text) != 0)
            return false;
    return a->count == b->count;
}

void assert_transcript(const transcript *expected, fy_location dir)
{
    transcript actual = transcript_of(dir);
    for (size_t i = 0; i < FY_MIN(expected->count, actual.count); i++)
        assert_string_equal(expected->items[i].text, actual.items[i].text);
    assert_int_equal(expected->count, actual.count);
    free(actual.items);
}
