#include "tests/sim/media.h"

#include <stdio.h>
#include <zstd.h>

/* ---- Files ---- */

static size_t sectors_in(const sim_media *media, size_t bytes)
{
    return (bytes + media->sector_bytes - 1) / media->sector_bytes;
}

static void forget_earlier(sim_file *file)
{
    for (size_t i = 0; i < file->earlier.count; i++)
        free(file->earlier.items[i].bytes);
    file->earlier.count = 0;
}

void sim_file_release(sim_file *file)
{
    if (--file->references > 0)
        return;
    forget_earlier(file);
    for (size_t i = 0; i < file->retired.count; i++)
        free(file->retired.items[i]);
    free(file->retired.items);
    free(file->earlier.items);
    free(file->cache);
    free(file->stored);
    free(file->dirty);
    free(file);
}

static void *widened(void *memory, size_t size, size_t new_size)
{
    uint8_t *wider = test_resize(memory, new_size);
    memset(wider + size, 0, new_size - size);
    return wider;
}

void sim_file_detach(sim_file *file)
{
    TEST_PUSH(&file->retired, file->cache);
    file->cache = test_copy(file->cache, file->capacity);
}

void sim_file_grow(const sim_media *media, sim_file *file, size_t capacity)
{
    if (capacity <= file->capacity)
        return;
    capacity = fy_round_up(FY_MAX(capacity, file->capacity * 3 / 2), media->sector_bytes);
    if (file->mapped > 0)
        sim_file_detach(file);
    file->cache = widened(file->cache, file->capacity, capacity);
    file->stored = widened(file->stored, file->capacity, capacity);
    file->dirty =
        widened(file->dirty, sectors_in(media, file->capacity), sectors_in(media, capacity));
    file->capacity = capacity;
}

void sim_file_resize(const sim_media *media, sim_file *file, size_t size)
{
    sim_file_grow(media, file, size);
    if (size < file->size) {
        memset(file->cache + size, 0, file->size - size);
        forget_earlier(file);
    }
    file->size = size;
    file->least_size = FY_MIN(file->least_size, size);
}

void sim_file_write(const sim_media *media, sim_file *file, fydb_slice bytes, size_t offset)
{
    if (bytes.size == 0)
        return;
    size_t end = offset + bytes.size;
    size_t unit = media->sector_bytes;
    sim_file_resize(media, file, FY_MAX(file->size, end));
    for (size_t sector = offset / unit; sector < sectors_in(media, end); sector++) {
        if (file->dirty[sector])
            TEST_PUSH(&file->earlier,
                      (sim_sector_image){sector, test_copy(file->cache + sector * unit, unit)});
        file->dirty[sector] = true;
    }
    memcpy(file->cache + offset, bytes.data, bytes.size);
}

void sim_file_touch(const sim_media *media, sim_file *file)
{
    memset(file->dirty, true, sectors_in(media, file->size));
}

static void store_truncation(sim_file *file)
{
    if (file->least_size < file->stored_size) {
        memset(file->stored + file->least_size, 0, file->stored_size - file->least_size);
        file->stored_size = file->least_size;
    }
}

void sim_file_sync(const sim_media *media, sim_file *file)
{
    size_t unit = media->sector_bytes;
    store_truncation(file);
    for (size_t sector = 0; sector < sectors_in(media, file->capacity); sector++) {
        if (file->dirty[sector])
            memcpy(file->stored + sector * unit, file->cache + sector * unit, unit);
        file->dirty[sector] = false;
    }
    forget_earlier(file);
    if (file->size < file->capacity)
        memset(file->stored + file->size, 0, file->capacity - file->size);
    file->stored_size = file->least_size = file->size;
}

static int choose_survival(sim_media *media)
{
    static const int percentages[] = {0, 10, 50, 50, 90, 98, 100};
    if (media->survival != SIM_ANY_SURVIVAL)
        return media->survival;
    return percentages[test_random_below(&media->random, FY_COUNT(percentages))];
}

static bool survives(sim_media *media, int survival)
{
    return (int)test_random_below(&media->random, 100) < survival;
}

/* A torn sector is new up to some byte. After it, the bytes that differ are old or noise. */
static void store_by_chance(sim_media *media, int survival, uint8_t *stored, const uint8_t *image)
{
    if (!survives(media, survival))
        return;
    size_t whole = media->sector_bytes;
    bool torn = survival < 100 && test_random_below(&media->random, 8) == 0;
    size_t cut = torn ? test_random_below(&media->random, whole) : whole;
    memcpy(stored, image, cut);
    if (torn && test_random_below(&media->random, 2) == 0)
        for (size_t i = cut; i < whole; i++)
            if (stored[i] != image[i])
                stored[i] = (uint8_t)test_random(&media->random);
}

static void store_dirty_by_chance(sim_media *media, sim_file *file, int survival)
{
    size_t unit = media->sector_bytes;
    for (size_t i = 0; i < file->earlier.count; i++) {
        const sim_sector_image *image = &file->earlier.items[i];
        store_by_chance(media, survival, file->stored + image->sector * unit, image->bytes);
    }
    forget_earlier(file);
    for (size_t sector = 0; sector < sectors_in(media, file->capacity); sector++) {
        if (file->dirty[sector] && sector * unit < file->size)
            store_by_chance(media, survival, file->stored + sector * unit,
                            file->cache + sector * unit);
        file->dirty[sector] = false;
    }
}

void sim_file_fail_sync(sim_media *media, sim_file *file)
{
    store_truncation(file);
    store_dirty_by_chance(media, file, choose_survival(media));
    file->diverged = media->dropped = true;
}

static void evict_file(const sim_media *media, sim_file *file)
{
    size_t unit = media->sector_bytes;
    for (size_t at = 0; file->diverged && at < file->size; at += unit) {
        bool truncated = file->least_size < file->stored_size && at >= file->least_size;
        if (!file->dirty[at / unit] && !truncated)
            memcpy(file->cache + at, file->stored + at, FY_MIN(unit, file->size - at));
    }
    file->diverged = false;
}

static void cut_file(sim_media *media, sim_file *file)
{
    if (file->capacity == 0)
        return;
    int survival = choose_survival(media);
    if (survives(media, survival))
        store_truncation(file);
    store_dirty_by_chance(media, file, survival);
    size_t size = file->stored_size;
    if (file->size > size && survives(media, survival))
        size = survives(media, survival)
                   ? file->size
                   : size + test_random_below(&media->random, file->size - size);
    memset(file->stored + size, 0, file->capacity - size);
    memcpy(file->cache, file->stored, file->capacity);
    file->size = file->stored_size = file->least_size = size;
    file->diverged = false;
}

/* ---- The directory ---- */

static fy_file_name name_of(const char *text)
{
    fy_file_name name;
    snprintf(name.text, sizeof name.text, "%s", text);
    return name;
}

static sim_entry *find_entry(const sim_entries *entries, const char *name)
{
    for (size_t i = 0; i < entries->count; i++)
        if (strcmp(entries->items[i].name.text, name) == 0)
            return &entries->items[i];
    return NULL;
}

static void unlink_entry(sim_entries *entries, sim_entry *entry)
{
    sim_file_release(entry->file);
    *entry = entries->items[--entries->count];
}

static void apply(sim_entries *entries, const sim_entry_change *change)
{
    bool links = change->to.text[0] != '\0';
    change->file->references += links;
    sim_entry *entry = find_entry(entries, change->from.text);
    if (entry != NULL && entry->file == change->file)
        unlink_entry(entries, entry);
    if (!links)
        return;
    entry = find_entry(entries, change->to.text);
    if (entry != NULL)
        unlink_entry(entries, entry);
    TEST_PUSH(entries, (sim_entry){change->to, change->file});
}

static void change_entry(sim_media *media, const char *from, const char *to, sim_file *file)
{
    sim_entry_change change = {name_of(from), name_of(to), file};
    file->references++;
    if (*to != '\0')
        file->name = change.to;
    TEST_PUSH(&media->unsynced, change);
    apply(&media->entries, &change);
}

static void store_entries(sim_media *media, int survival)
{
    for (size_t i = 0; i < media->unsynced.count; i++) {
        if (survives(media, survival))
            apply(&media->stored_entries, &media->unsynced.items[i]);
        sim_file_release(media->unsynced.items[i].file);
    }
    media->unsynced.count = 0;
}

static void clear_entries(sim_entries *entries)
{
    for (size_t i = 0; i < entries->count; i++)
        sim_file_release(entries->items[i].file);
    entries->count = 0;
}

void sim_media_free(sim_media *media)
{
    store_entries(media, 0);
    clear_entries(&media->entries);
    clear_entries(&media->stored_entries);
    free(media->unsynced.items);
    free(media->entries.items);
    free(media->stored_entries.items);
}

sim_file *sim_media_find(const sim_media *media, const char *name)
{
    const sim_entry *entry = find_entry(&media->entries, name);
    return entry != NULL ? entry->file : NULL;
}

sim_file *sim_media_create(sim_media *media, const char *name)
{
    sim_file *file = test_zeroed(1, sizeof *file);
    change_entry(media, "", name, file);
    return file;
}

void sim_media_rename(sim_media *media, const char *from, const char *to)
{
    change_entry(media, from, to, sim_media_find(media, from));
}

void sim_media_sync_entries(sim_media *media)
{
    store_entries(media, 100);
}

void sim_media_evict(sim_media *media)
{
    for (size_t i = 0; i < media->entries.count; i++)
        evict_file(media, media->entries.items[i].file);
}

void sim_media_cut_power(sim_media *media)
{
    store_entries(media, choose_survival(media));
    clear_entries(&media->entries);
    for (size_t i = 0; i < media->stored_entries.count; i++) {
        sim_entry entry = media->stored_entries.items[i];
        entry.file->references++;
        entry.file->name = entry.name;
        TEST_PUSH(&media->entries, entry);
        cut_file(media, entry.file);
    }
}

bool sim_name_ends(const char *name, const char *suffix)
{
    size_t length = strlen(name);
    return length >= strlen(suffix) && strcmp(name + length - strlen(suffix), suffix) == 0;
}

size_t sim_media_count(const sim_media *media, const char *suffix)
{
    size_t count = 0;
    for (size_t i = 0; i < media->entries.count; i++)
        count += sim_name_ends(media->entries.items[i].name.text, suffix);
    return count;
}

static bool holds_compressed(const uint8_t *at, const uint8_t *end, fydb_slice bytes)
{
    static const uint32_t magic = ZSTD_MAGICNUMBER;
    static uint8_t raw[FY_MIB];
    for (; (at = memmem(at, (size_t)(end - at), &magic, sizeof magic)) != NULL; at++) {
        size_t size = ZSTD_findFrameCompressedSize(at, (size_t)(end - at));
        if (!ZSTD_isError(size))
            size = ZSTD_decompress(raw, sizeof raw, at, size);
        if (!ZSTD_isError(size) && memmem(raw, size, bytes.data, bytes.size) != NULL)
            return true;
    }
    return false;
}

const char *sim_media_search(const sim_media *media, fydb_slice bytes)
{
    for (size_t i = 0; i < media->entries.count; i++) {
        const sim_file *file = media->entries.items[i].file;
        if (file->size > 0 && (memmem(file->cache, file->size, bytes.data, bytes.size) != NULL ||
                               holds_compressed(file->cache, file->cache + file->size, bytes)))
            return file->name.text;
    }
    return NULL;
}
