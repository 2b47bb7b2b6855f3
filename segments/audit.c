#include "segments/audit.h"

#include "segments/key_tree.h"
#include "segments/time_index.h"

typedef struct {
    const fy_segment *segment;
    uint64_t versions, keys, deletes;
    uint64_t unreleasable; /* history that the footer's horizons do not cover */
    fydb_time min_time, max_time, max_until;
    FY_ARRAY(fy_sort_pair) times; /* each version's time and unit */
} tally;

static fydb_status fail_footer(const fy_segment *segment, const char *what)
{
    size_t pages = fy_round_up(segment->facts.checksums_start, FY_PAGE_BYTES) / FY_PAGE_BYTES;
    return FY_FAIL_SEGMENT(segment, segment->facts.checksums_start + pages * sizeof(uint64_t),
                           what);
}

static fydb_status audit_offsets(const fy_segment *segment)
{
    size_t offset = 0;
    const uint8_t *record = NULL;
    for (size_t number = 0; number < segment->facts.records; number++) {
        size_t place = segment->facts.offsets_start + number * sizeof(uint32_t);
        if (fy_load32(segment->base + place) != offset)
            return FY_FAIL_SEGMENT(segment, place, "an offset is not that of its record");
        if ((record = fy_segment_record_at(segment, offset, true)) == NULL)
            return FYDB_CORRUPT;
        offset += fy_record_bytes(record);
    }
    if (record == NULL || offset != segment->facts.records_end ||
        !fy_slice_equal(fy_record_key(record), segment->last_key))
        return fail_footer(segment, "its footer does not describe its last record");
    return FYDB_OK;
}

static fydb_status audit_lookup(const fy_segment *segment, const fy_entry *entry)
{
    fy_entry found = *entry;
    uint64_t hash = fy_hash(entry->key);
    fydb_status status = segment->facts.packed ? fy_segment_filter(segment, hash)
                                               : fy_segment_find(segment, entry->key, hash, &found);
    if (status == FYDB_NOT_FOUND || (status == FYDB_OK && found.key.data != entry->key.data))
        return FY_FAIL_SEGMENT(segment, fy_segment_lookup_offset(segment, hash),
                               segment->facts.packed ? "its filter lacks a key"
                                                     : "its hash index lacks a key");
    return status;
}

static fydb_status count_version(void *context, const fy_entry *entry, size_t record, bool same_key)
{
    tally *seen = context;
    const fy_segment *segment = seen->segment;
    if (seen->versions == 0 && !fy_slice_equal(entry->key, segment->first_key))
        return fail_footer(segment, "its footer does not give its first key");
    if (++seen->versions > segment->facts.versions)
        return fail_footer(segment, "its footer counts too few versions");
    seen->keys += !same_key;
    seen->min_time = FY_MIN(seen->min_time, entry->time);
    seen->max_time = FY_MAX(seen->max_time, entry->time);
    seen->max_until = FY_MAX(seen->max_until, entry->until);
    fydb_time release = FY_MAX(entry->until, entry->time + 1);
    if (entry->until == FYDB_LATEST)
        seen->deletes += entry->kind == FY_DELETED;
    else if (release < segment->facts.min_release || release > segment->facts.max_release)
        seen->unreleasable++;
    fydb_status status = same_key ? FYDB_OK : audit_lookup(segment, entry);
    if (status != FYDB_OK)
        return status;
    return FY_ARRAY_PUSH(
        &seen->times, (fy_sort_pair){fy_time_rank(entry->time), record / fy_unit_records(segment)});
}

static fydb_status audit_facts(const tally *seen)
{
    const fy_segment_facts *facts = &seen->segment->facts;
    if (seen->versions != facts->versions || seen->min_time != facts->min_time ||
        seen->max_time != facts->max_time || seen->max_until != facts->max_until)
        return fail_footer(seen->segment, "its footer's count or times are not its versions'");
    if (facts->dead > facts->versions || seen->deletes + seen->unreleasable > facts->dead)
        return fail_footer(seen->segment, "its footer misstates what a merge could remove");
    return FYDB_OK;
}

/* Every key was found, so with no more entries than keys, each entry is right. */
static fydb_status audit_hash_index(const fy_segment *segment, uint64_t keys)
{
    const fy_bucket *buckets = (const fy_bucket *)(segment->base + segment->facts.lookup_start);
    uint64_t entries = 0;
    for (size_t i = 0; i < segment->lookup_count; i++)
        for (unsigned slot = 0; slot < FY_BUCKET_SLOTS; slot++)
            entries += (uint16_t)(buckets[i].tags[slot / 4] >> (slot % 4 * 16)) != 0;
    if (entries != keys)
        return FY_FAIL_SEGMENT(segment, segment->facts.lookup_start,
                               "its hash index has an entry without a key");
    return FYDB_OK;
}

static fydb_slice group_key(const void *context, size_t group)
{
    const fy_segment *segment = context;
    size_t number = group * FY_GROUP_RECORDS;
    if (group == 0 || number >= segment->facts.records)
        return group == 0 ? segment->first_key : segment->last_key;
    return fy_record_key(segment->base + fy_load32(segment->base + segment->facts.offsets_start +
                                                   number * sizeof(uint32_t)));
}

static fydb_status audit_key_tree(const fy_segment *segment)
{
    fy_buffer tree = {0};
    if (fy_buffer_reserve(&tree, fy_key_tree_bytes(segment->facts.records)) != FYDB_OK)
        return FYDB_NO_MEMORY;
    tree.size = fy_key_tree_bytes(segment->facts.records);
    fy_key_tree_build(tree.data, segment->facts.records, group_key, segment);
    size_t same = fy_slice_common_prefix(
        fy_buffer_slice(&tree), (fydb_slice){segment->base + segment->facts.tree_start, tree.size});
    bool differs = same < tree.size;
    fy_buffer_free(&tree);
    return differs ? FY_FAIL_SEGMENT(segment, segment->facts.tree_start + same,
                                     "its key tree does not fit its records")
                   : FYDB_OK;
}

static fydb_time chunk_time(const fy_segment *segment, size_t chunk)
{
    return (fydb_time)fy_load64(segment->base + segment->facts.times_start +
                                chunk * FY_TIME_CHUNK_BYTES);
}

/* The pairs are in order of time. Each must be marked by the chunk that its time falls in. */
static fydb_status audit_time_index(const fy_segment *segment, const fy_sort_pair *pairs,
                                    size_t count)
{
    size_t chunks = (segment->facts.units_start - segment->facts.times_start) / FY_TIME_CHUNK_BYTES;
    bool sound = chunks > 0 && chunk_time(segment, 0) == segment->facts.min_time;
    fy_buffer marks = {0};
    fydb_status status = FYDB_OK;
    for (size_t chunk = 0, next = 0; status == FYDB_OK && sound && chunk < chunks; chunk++) {
        fydb_time start = chunk_time(segment, chunk);
        fydb_time end = chunk + 1 < chunks ? chunk_time(segment, chunk + 1) : FYDB_LATEST;
        sound = start < end;
        status = fy_time_index_mark(segment, start, start, &marks);
        for (; status == FYDB_OK && next < count && pairs[next].rank < fy_time_rank(end); next++)
            sound = sound && marks.data[pairs[next].item] != 0;
    }
    fy_buffer_free(&marks);
    if (status == FYDB_OK && !sound)
        return FY_FAIL_SEGMENT(segment, segment->facts.times_start,
                               "its time index does not fit its records");
    return status;
}

static fydb_status audit_times(tally *seen)
{
    size_t count = seen->times.count;
    if (seen->min_time == seen->max_time)
        return FYDB_OK;
    if (FY_ARRAY_RESERVE(&seen->times, count) != FYDB_OK)
        return FYDB_NO_MEMORY;
    fy_sort_pairs(seen->times.items, seen->times.items + count, count);
    return audit_time_index(seen->segment, seen->times.items, count);
}

fydb_status fy_segment_audit(const fy_segment *segment, fy_version_rule rule)
{
    if (fy_segment_check(segment, 0, segment->facts.checksums_start) == NULL)
        return FYDB_CORRUPT;
    tally seen = {.segment = segment,
                  .min_time = FYDB_LATEST,
                  .max_time = FYDB_EARLIEST,
                  .max_until = FYDB_EARLIEST};
    fydb_status status = audit_offsets(segment);
    if (status == FYDB_OK)
        status =
            fy_segment_walk(segment, (fy_key_place){0},
                            &(fy_walker){.rule = rule, .visit = count_version, .context = &seen});
    if (status == FYDB_OK)
        status = audit_facts(&seen);
    if (status == FYDB_OK && !segment->facts.packed)
        status = audit_hash_index(segment, seen.keys);
    if (status == FYDB_OK)
        status = audit_key_tree(segment);
    if (status == FYDB_OK)
        status = audit_times(&seen);
    fy_free(seen.times.items);
    return status;
}
