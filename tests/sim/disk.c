#include "tests/sim/disk.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

/* 2021-01-01 */
#define START_TIME (INT64_C(1609459200) * FY_SECOND_NS)

static sim_process *process_of(const fy_env *env)
{
    return (sim_process *)env;
}

static sim_disk *lock_disk(const fy_env *env)
{
    sim_disk *disk = process_of(env)->disk;
    pthread_mutex_lock(&disk->mutex);
    return disk;
}

static bool one_in(sim_disk *disk, size_t odds)
{
    return test_random_below(&disk->media.random, odds) == 0;
}

static sim_handle *handle_of(sim_disk *disk, int handle)
{
    FY_ASSERT(handle >= 0 && handle < SIM_MAX_HANDLES && disk->handles[handle].owner != NULL);
    return &disk->handles[handle];
}

/* The system writes a mapping's pages back when it likes. */
static void write_back_mappings(sim_disk *disk, bool synced)
{
    for (size_t i = 0; i < disk->mappings.count; i++) {
        const sim_mapping *mapping = &disk->mappings.items[i];
        if (!mapping->writable)
            continue;
        sim_file_touch(&disk->media, mapping->file);
        if (synced)
            sim_file_sync(&disk->media, mapping->file);
    }
}

static void take_stores(sim_disk *disk)
{
    const sim_window *window = &disk->window;
    if (window->file == NULL || disk->stopped ||
        memcmp(window->bytes, window->taken, window->size) == 0)
        return;
    for (size_t at = 0; at < window->size; at++) {
        size_t start = at;
        for (; at < window->size && window->bytes[at] != window->taken[at]; at++)
            window->taken[at] = window->bytes[at];
        sim_file_write(&disk->media, window->file, (fydb_slice){window->bytes + start, at - start},
                       window->offset + start);
    }
}

void sim_disk_stop(sim_disk *disk)
{
    if (disk->stopped)
        return;
    take_stores(disk);
    disk->stopped = true;
    write_back_mappings(disk, false);
    for (size_t i = 0; i < disk->mappings.count; i++)
        if (disk->mappings.items[i].writable && disk->mappings.items[i].owner == &disk->writer)
            sim_file_detach(disk->mappings.items[i].file);
}

/* ---- One call ---- */

typedef struct {
    sim_disk *disk;
    sim_file *file;
    int error;
    bool struck; /* the fault is in this very call, which may take effect in part */
} call;

static bool fault_strikes(sim_fault *fault, unsigned kind, const char *name)
{
    if ((fault->calls & kind) == 0 ||
        (fault->suffix != NULL && !sim_name_ends(name, fault->suffix)))
        return false;
    if (fault->skip > 0) {
        fault->skip--;
        return false;
    }
    fault->calls = 0;
    return true;
}

static void trace_call(const call *this, bool by_writer, unsigned kind, const char *name)
{
    static const char *const verbs[] = {
        "open directory", "list",  "sync directory", "rename",  "remove",   "open", "size",
        "read",           "write", "sync",           "reserve", "truncate", "map",  "lock"};
    const char *fate = this->disk->stopped ? ": STOPS" : ": FAILS";
    printf("        %s: %s %s%s\n", by_writer ? "disk" : "reader's disk",
           verbs[__builtin_ctz(kind)], name, this->struck ? fate : "");
}

/* Without a name, the call is on the handle's file. */
static call begin(const fy_env *env, unsigned kind, int handle, const char *name)
{
    sim_process *process = process_of(env);
    if (process->interrupt != NULL)
        process->interrupt(process->context);
    sim_disk *disk = lock_disk(env);
    take_stores(disk);
    call this = {.disk = disk};
    if (name == NULL) {
        this.file = handle_of(disk, handle)->file;
        name = this.file->name.text;
    }
    bool by_writer = process == &disk->writer;
    if (by_writer && disk->stopped) {
        this.error = EIO;
        return this;
    }
    if (by_writer) {
        disk->calls++;
        if (one_in(disk, 16))
            write_back_mappings(disk, true);
        this.struck = fault_strikes(&disk->fault, kind, name);
    }
    if (this.struck) {
        this.error = EIO;
        disk->failures++;
        if (disk->fault.stops)
            sim_disk_stop(disk);
    }
    if (disk->trace)
        trace_call(&this, by_writer, kind, name);
    return this;
}

static int end(const call *this)
{
    pthread_mutex_unlock(&this->disk->mutex);
    return this->error;
}

static int new_handle(const fy_env *env, sim_file *file, bool writable, int *handle)
{
    sim_disk *disk = process_of(env)->disk;
    for (*handle = 0; *handle < SIM_MAX_HANDLES; (*handle)++) {
        if (disk->handles[*handle].owner != NULL)
            continue;
        disk->handles[*handle] = (sim_handle){process_of(env), file, writable, {0}};
        if (file != NULL)
            file->references++;
        return 0;
    }
    return EMFILE;
}

/* How far towards wanted the file can grow. */
static size_t take_room(call *this, size_t wanted)
{
    size_t size = this->file->size;
    if (wanted <= size)
        return wanted;
    size_t granted = FY_MIN(wanted - size, this->disk->room);
    this->disk->room -= granted;
    return size + granted;
}

static void refuse(call *this)
{
    this->disk->refusals++;
    this->error = ENOSPC;
    if (this->disk->trace)
        puts("        disk: FULL");
}

static size_t shortened(sim_disk *disk, size_t size)
{
    if (size < 2 || !disk->short_transfers || !one_in(disk, 4))
        return size;
    return 1 + test_random_below(&disk->media.random, size - 1);
}

/* ---- The directory ---- */

static int disk_dir_open(const fy_env *env, const char *path, bool create, int *dir)
{
    call this = begin(env, SIM_CALL_DIR_OPEN, 0, "");
    if (this.error == 0) {
        this.disk->dir_exists |= create;
        this.error = this.disk->dir_exists ? new_handle(env, NULL, false, dir) : ENOENT;
    }
    return end(&this);
}

static int disk_dir_list(const fy_env *env, int dir, bool (*visit)(void *, const char *),
                         void *context)
{
    call this = begin(env, SIM_CALL_DIR_LIST, dir, "");
    const sim_entries *entries = &this.disk->media.entries;
    size_t count = this.error == 0 ? entries->count : 0;
    sim_entry *listed = test_copy(entries->items, count * sizeof *listed);
    size_t first = (size_t)test_random(&this.disk->media.random) >> 1;
    int error = end(&this);
    for (size_t i = 0; i < count; i++)
        if (!visit(context, listed[(first + i) % count].name.text))
            break;
    free(listed);
    return error;
}

static int disk_dir_sync(const fy_env *env, int dir)
{
    call this = begin(env, SIM_CALL_DIR_SYNC, dir, "");
    if (this.error == 0)
        sim_media_sync_entries(&this.disk->media);
    return end(&this);
}

static int move_entry(sim_disk *disk, const char *from, const char *to)
{
    if (sim_media_find(&disk->media, from) == NULL)
        return ENOENT;
    const sim_file *gone = sim_media_find(&disk->media, *to != '\0' ? to : from);
    disk->room += gone != NULL ? gone->size : 0;
    sim_media_rename(&disk->media, from, to);
    return 0;
}

static int disk_rename(const fy_env *env, int dir, const char *from, const char *to)
{
    call this = begin(env, SIM_CALL_RENAME, dir, to);
    if (this.error == 0)
        this.error = move_entry(this.disk, from, to);
    return end(&this);
}

static int disk_remove(const fy_env *env, int dir, const char *name)
{
    call this = begin(env, SIM_CALL_REMOVE, dir, name);
    FY_ASSERT(process_of(env) == &this.disk->writer);
    if (this.error == 0)
        this.error = move_entry(this.disk, name, "");
    return end(&this);
}

/* ---- Files ---- */

static int disk_open(const fy_env *env, int dir, const char *name, fy_open_mode mode, int *handle)
{
    call this = begin(env, SIM_CALL_OPEN, dir, name);
    if (this.error != 0)
        return end(&this);
    sim_file *file = sim_media_find(&this.disk->media, name);
    if (file == NULL && mode == FY_OPEN_CREATE)
        file = sim_media_create(&this.disk->media, name);
    this.error = file != NULL ? new_handle(env, file, mode != FY_OPEN_READ, handle) : ENOENT;
    return end(&this);
}

static void disk_close(const fy_env *env, int handle)
{
    sim_disk *disk = lock_disk(env);
    sim_handle *closed = handle_of(disk, handle);
    if (closed->file != NULL)
        sim_file_release(closed->file);
    *closed = (sim_handle){0};
    pthread_mutex_unlock(&disk->mutex);
}

static int disk_size(const fy_env *env, int handle, uint64_t *size)
{
    call this = begin(env, SIM_CALL_SIZE, handle, NULL);
    if (this.error == 0)
        *size = this.file->size;
    return end(&this);
}

static int disk_read(const fy_env *env, int handle, void *data, size_t size, uint64_t offset,
                     size_t *done)
{
    call this = begin(env, SIM_CALL_READ, handle, NULL);
    *done = 0;
    if (this.error == 0 && offset < this.file->size) {
        *done = shortened(this.disk, FY_MIN(size, this.file->size - offset));
        fy_store_bytes(data, this.file->cache + offset, *done);
    }
    return end(&this);
}

static int disk_write(const fy_env *env, int handle, fydb_slice bytes, uint64_t offset,
                      size_t *done)
{
    call this = begin(env, SIM_CALL_WRITE, handle, NULL);
    FY_ASSERT(handle_of(this.disk, handle)->writable);
    size_t size = this.error == 0 ? shortened(this.disk, bytes.size) : 0;
    if (this.struck)
        size = test_random_below(&this.disk->media.random, bytes.size + 1);
    if (size > 0) {
        size_t reached = take_room(&this, offset + size);
        size = reached > offset ? reached - offset : 0;
        if (size == 0 && this.error == 0)
            refuse(&this);
    }
    if (this.disk->trace && size > 0)
        printf("              %zu of %zu bytes at %" PRIu64 "\n", size, bytes.size, offset);
    sim_file_write(&this.disk->media, this.file, (fydb_slice){bytes.data, size}, offset);
    *done = this.error == 0 ? size : 0;
    return end(&this);
}

static int disk_sync(const fy_env *env, int handle)
{
    call this = begin(env, SIM_CALL_SYNC, handle, NULL);
    if (this.error == 0)
        sim_file_sync(&this.disk->media, this.file);
    else if (!this.disk->stopped)
        sim_file_fail_sync(&this.disk->media, this.file);
    return end(&this);
}

static int disk_write_synced(const fy_env *env, int handle, fydb_slice bytes, uint64_t offset,
                             size_t *done)
{
    *done = 0;
    if (!process_of(env)->disk->linked_syncs)
        return ENOSYS;
    int error = disk_write(env, handle, bytes, offset, done);
    return error == 0 && *done == bytes.size ? disk_sync(env, handle) : error;
}

static void disk_start_sync(const fy_env *env, int handle, uint64_t offset, uint64_t size)
{
}

static int disk_reserve(const fy_env *env, int handle, uint64_t offset, uint64_t size)
{
    call this = begin(env, SIM_CALL_RESERVE, handle, NULL);
    FY_ASSERT(handle_of(this.disk, handle)->writable);
    if (this.error == 0 && size == 0)
        this.error = EINVAL;
    if (this.error == 0) {
        size_t reached = take_room(&this, offset + size);
        sim_file_resize(&this.disk->media, this.file, FY_MAX(this.file->size, reached));
        if (reached < offset + size)
            refuse(&this);
    }
    return end(&this);
}

static int disk_truncate(const fy_env *env, int handle, uint64_t size)
{
    call this = begin(env, SIM_CALL_TRUNCATE, handle, NULL);
    FY_ASSERT(handle_of(this.disk, handle)->writable);
    if (this.error == 0) {
        this.disk->room += this.file->size - FY_MIN(this.file->size, size);
        sim_file_resize(&this.disk->media, this.file, size);
    }
    return end(&this);
}

static int disk_map(const fy_env *env, int handle, size_t size, fy_map_mode mode, void **address)
{
    call this = begin(env, SIM_CALL_MAP, handle, NULL);
    if (this.error == 0 && size == 0)
        this.error = EINVAL;
    if (this.error != 0)
        return end(&this);
    /* Touching a page beyond the end would raise SIGBUS. */
    FY_ASSERT(size <= fy_round_up(this.file->size, 4096));
    FY_ASSERT(mode == FY_MAP_READ || handle_of(this.disk, handle)->writable);
    sim_file_grow(&this.disk->media, this.file, size);
    this.file->references++;
    this.file->mapped++;
    *address = this.file->cache;
    TEST_PUSH(&this.disk->mappings,
              (sim_mapping){process_of(env), this.file, *address, mode == FY_MAP_WRITE});
    return end(&this);
}

static int disk_map_to_write(const fy_env *env, int handle, uint64_t offset, size_t size,
                             void **address)
{
    if (!process_of(env)->disk->maps_writes)
        return ENOSYS;
    call this = begin(env, SIM_CALL_MAP, handle, NULL);
    sim_window *window = &this.disk->window;
    FY_ASSERT(window->file == NULL && offset % 4096 == 0 && offset + size <= this.file->size);
    if (this.error == 0) {
        const uint8_t *bytes = this.file->cache + offset;
        *window =
            (sim_window){this.file, offset, size, test_copy(bytes, size), test_copy(bytes, size)};
        *address = window->bytes;
        this.file->references++;
        this.disk->windows++;
    }
    return end(&this);
}

static void close_window(sim_disk *disk)
{
    take_stores(disk);
    sim_file_release(disk->window.file);
    free(disk->window.bytes);
    free(disk->window.taken);
    disk->window = (sim_window){0};
}

static void close_mapping(sim_disk *disk, const fy_env *env, const void *address)
{
    sim_mapping *mapping = disk->mappings.items;
    const sim_mapping *last = mapping + disk->mappings.count - 1;
    for (; mapping->address != address || mapping->owner != process_of(env); mapping++)
        FY_ASSERT(mapping < last);
    if (mapping->writable)
        sim_file_touch(&disk->media, mapping->file);
    mapping->file->mapped--;
    sim_file_release(mapping->file);
    *mapping = *last;
    disk->mappings.count--;
}

static void disk_unmap(const fy_env *env, void *address, size_t size)
{
    sim_disk *disk = lock_disk(env);
    if (address == disk->window.bytes)
        close_window(disk);
    else
        close_mapping(disk, env, address);
    pthread_mutex_unlock(&disk->mutex);
}

/* The strongest lock that another handle holds on the byte. A stopped writer holds none. */
static unsigned lock_of_others(sim_disk *disk, int handle, unsigned byte)
{
    const sim_handle *own = handle_of(disk, handle);
    FY_ASSERT(byte < sizeof own->locks);
    unsigned strongest = 0;
    for (const sim_handle *other = disk->handles; other < disk->handles + SIM_MAX_HANDLES; other++)
        if (other != own && other->file == own->file &&
            !(disk->stopped && other->owner == &disk->writer))
            strongest = FY_MAX(strongest, other->locks[byte]);
    return strongest;
}

static int disk_lock(const fy_env *env, int handle, unsigned byte, fy_lock_mode mode)
{
    call this = begin(env, SIM_CALL_LOCK, handle, NULL);
    FY_ASSERT(mode == FY_LOCK_SHARED || handle_of(this.disk, handle)->writable);
    unsigned tolerated = mode == FY_LOCK_SHARED ? 1 + FY_LOCK_SHARED : 0;
    if (this.error == 0 && lock_of_others(this.disk, handle, byte) > tolerated)
        this.error = EAGAIN;
    if (this.error == 0)
        handle_of(this.disk, handle)->locks[byte] = (uint8_t)(1 + mode);
    return end(&this);
}

static bool disk_is_locked(const fy_env *env, int handle, unsigned byte)
{
    sim_disk *disk = lock_disk(env);
    bool locked = lock_of_others(disk, handle, byte) > 0;
    pthread_mutex_unlock(&disk->mutex);
    return locked;
}

static fydb_time disk_now(const fy_env *env)
{
    return process_of(env)->disk->now;
}

static uint64_t disk_random(const fy_env *env)
{
    sim_disk *disk = lock_disk(env);
    uint64_t value = test_random(&disk->media.random);
    pthread_mutex_unlock(&disk->mutex);
    return value;
}

/* ---- The machine ---- */

sim_disk *sim_disk_create(uint64_t seed, size_t sector_bytes)
{
    static const fy_env calls = {
        .dir_open = disk_dir_open,
        .dir_list = disk_dir_list,
        .dir_sync = disk_dir_sync,
        .rename = disk_rename,
        .remove = disk_remove,
        .open = disk_open,
        .close = disk_close,
        .size = disk_size,
        .read = disk_read,
        .write = disk_write,
        .write_synced = disk_write_synced,
        .sync = disk_sync,
        .start_sync = disk_start_sync,
        .reserve = disk_reserve,
        .truncate = disk_truncate,
        .map = disk_map,
        .map_to_write = disk_map_to_write,
        .unmap = disk_unmap,
        .lock = disk_lock,
        .is_locked = disk_is_locked,
        .now = disk_now,
        .random = disk_random,
    };
    sim_disk *disk = test_zeroed(1, sizeof *disk);
    disk->writer = disk->readers = (sim_process){.env = calls, .disk = disk};
    disk->media =
        (sim_media){.random = seed, .sector_bytes = sector_bytes, .survival = SIM_ANY_SURVIVAL};
    disk->now = START_TIME;
    disk->room = SIM_AMPLE_ROOM;
    pthread_mutex_init(&disk->mutex, NULL);
    return disk;
}

size_t sim_disk_held(const sim_disk *disk, const sim_process *process)
{
    size_t held = process == &disk->writer && disk->window.file != NULL;
    for (size_t i = 0; i < SIM_MAX_HANDLES; i++)
        held += disk->handles[i].owner == process;
    for (size_t i = 0; i < disk->mappings.count; i++)
        held += disk->mappings.items[i].owner == process;
    return held;
}

void sim_disk_destroy(sim_disk *disk)
{
    FY_ASSERT(sim_disk_held(disk, &disk->writer) + sim_disk_held(disk, &disk->readers) == 0);
    sim_media_free(&disk->media);
    pthread_mutex_destroy(&disk->mutex);
    free(disk->mappings.items);
    free(disk);
}

void sim_disk_restart(sim_disk *disk, sim_crash crash)
{
    FY_ASSERT(sim_disk_held(disk, &disk->writer) == 0);
    if (crash == SIM_POWER_CUT) {
        FY_ASSERT(sim_disk_held(disk, &disk->readers) == 0);
        sim_media_cut_power(&disk->media);
    }
    disk->stopped = false;
}
