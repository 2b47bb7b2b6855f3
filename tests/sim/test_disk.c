/* The simulated disk must be as harsh as it claims, and no harsher. */
#include "tests/sim/disk.h"

#define SECTOR ((size_t)64)
#define SEEDS 300

typedef struct {
    sim_disk *disk;
    fy_dir dir;
    fy_file file;
} bench;

static void attach(bench *b)
{
    assert_ok(fy_dir_open(&b->disk->writer.env, SIM_DIR, true, &b->dir));
    assert_ok(fy_file_open(&b->dir, "file", FY_OPEN_CREATE, &b->file));
}

static void detach(bench *b)
{
    fy_file_close(&b->file);
    fy_dir_close(&b->dir);
}

static void fill(bench *b, char letter, size_t offset, size_t size)
{
    char bytes[4 * SECTOR];
    memset(bytes, letter, size);
    assert_ok(fy_file_write(&b->file, (fydb_slice){bytes, size}, offset));
}

/* A durable file of four sectors of 'a'. */
static void start(bench *b, uint64_t seed)
{
    b->disk = sim_disk_create(seed, SECTOR);
    b->disk->short_transfers = true;
    attach(b);
    fill(b, 'a', 0, 4 * SECTOR);
    assert_ok(fy_file_sync(&b->file));
    assert_ok(fy_dir_sync(&b->dir));
}

static const uint8_t *crash(bench *b, sim_crash kind)
{
    detach(b);
    sim_disk_restart(b->disk, kind);
    return sim_media_find(&b->disk->media, "file")->cache;
}

static void unsynced_sectors_are_lost_torn_and_reordered(void **state)
{
    unsigned lost = 0, torn = 0, reordered = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        bench b;
        start(&b, seed);
        fill(&b, 'b', SECTOR / 2, 3 * SECTOR);
        const uint8_t *bytes = crash(&b, SIM_POWER_CUT);
        for (size_t i = 0; i < SECTOR / 2; i++)
            assert_true(bytes[i] == 'a' && bytes[4 * SECTOR - 1 - i] == 'a');
        lost += bytes[SECTOR] == 'a';
        torn += bytes[SECTOR] != bytes[2 * SECTOR - 1];
        reordered += bytes[SECTOR] == 'a' && bytes[2 * SECTOR] == 'b';
        sim_disk_destroy(b.disk);
    }
    assert_true(lost > 0 && lost < SEEDS && torn > 0 && reordered > 0);
}

static void a_kill_keeps_what_was_written(void **state)
{
    bench b;
    start(&b, 1);
    b.disk->media.survival = 0;
    fill(&b, 'b', 0, SECTOR);
    sim_disk_stop(b.disk);
    assert_status(FYDB_IO, fy_file_sync(&b.file));
    assert_int_equal(crash(&b, SIM_KILL)[0], 'b');
    assert_int_equal(crash(&b, SIM_POWER_CUT)[0], 'a');
    sim_disk_destroy(b.disk);
}

static void a_retried_sync_succeeds_with_the_data_gone(void **state)
{
    bench b;
    start(&b, 1);
    b.disk->media.survival = 0;
    fill(&b, 'b', 0, SECTOR);
    b.disk->fault = (sim_fault){.calls = SIM_CALL_SYNC};
    assert_status(FYDB_IO, fy_file_sync(&b.file));
    assert_ok(fy_file_sync(&b.file));
    const uint8_t *bytes = crash(&b, SIM_KILL);
    assert_int_equal(bytes[0], 'b');
    sim_media_evict(&b.disk->media);
    assert_int_equal(bytes[0], 'a');
    sim_disk_destroy(b.disk);
}

static void unsynced_names_persist_in_any_order(void **state)
{
    unsigned outcomes = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        bench b;
        start(&b, seed);
        assert_ok(fy_dir_replace(&b.dir, "new", TEXT("contents")));
        assert_ok(fy_dir_remove(&b.dir, "file"));
        detach(&b);
        sim_disk_restart(b.disk, SIM_POWER_CUT);
        const sim_file *made = sim_media_find(&b.disk->media, "new");
        if (made != NULL)
            assert_slice(TEXT("contents"), ((fydb_slice){made->cache, made->size}));
        outcomes |= 1U << (2 * (made != NULL) + (sim_media_find(&b.disk->media, "file") != NULL));
        sim_disk_destroy(b.disk);
    }
    assert_int_equal(outcomes, 0xf);
}

static void a_full_disk_takes_only_overwrites(void **state)
{
    bench b;
    start(&b, 1);
    b.disk->room = 2;
    assert_status(FYDB_FULL, fy_file_write(&b.file, TEXT("more"), 4 * SECTOR));
    assert_message_has(SIM_DIR "/file");
    assert_status(FYDB_FULL, fy_file_reserve(&b.file, 0, 5 * SECTOR));
    fill(&b, 'b', 0, 4 * SECTOR);
    detach(&b);
    sim_disk_destroy(b.disk);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(unsynced_sectors_are_lost_torn_and_reordered),
        cmocka_unit_test(a_kill_keeps_what_was_written),
        cmocka_unit_test(a_retried_sync_succeeds_with_the_data_gone),
        cmocka_unit_test(unsynced_names_persist_in_any_order),
        cmocka_unit_test(a_full_disk_takes_only_overwrites),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
