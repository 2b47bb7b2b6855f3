/* Crashes and failing disks, one named case at a time. fydb-sim mixes them at random. */
#include "tests/engine/rig.h"

static fydb_status try_put(const rig *r, const char *key, const char *value,
                           fydb_durability durability)
{
    return fydb_put(r->index, TEXT(key), TEXT(value), durability, NULL);
}

static void each_durability_survives_what_it_promises(void **state)
{
    rig *r = *state;
    r->disk->media.survival = 0;
    rig_put(r, "synced", "1");
    assert_ok(try_put(r, "written", "2", FYDB_WRITE));
    assert_ok(try_put(r, "memory", "3", FYDB_MEMORY));
    assert_contents(r, FYDB_LATEST, "memory=3 synced=1 written=2");
    rig_crash(r, SIM_KILL);
    rig_open(r);
    assert_contents(r, FYDB_LATEST, "synced=1 written=2");
    assert_ok(try_put(r, "carried", "4", FYDB_MEMORY));
    assert_ok(fydb_sync(r->db));
    assert_ok(try_put(r, "lost", "5", FYDB_WRITE));
    rig_crash(r, SIM_POWER_CUT);
    rig_open(r);
    assert_contents(r, FYDB_LATEST, "carried=4 synced=1 written=2");
}

/* Cuts the power when only the first kept bytes of an unsynced commit are on the disk. False once
 * they are all of it. */
static bool cut_last_write(size_t kept)
{
    rig r;
    rig_start(&r, kept);
    r.disk->media.survival = 100;
    rig_put(&r, "a", "acknowledged");
    assert_ok(try_put(&r, "b", "torn", FYDB_WRITE));
    sim_file *journal = rig_last_file(&r, ".journal");
    rig_crash(&r, SIM_KILL);
    size_t start = 0;
    while (journal->cache[start] == journal->stored[start])
        start++;
    size_t rest = journal->size - start - kept;
    bool torn = memcmp(journal->cache + start + kept, journal->stored + start + kept, rest) != 0;
    memcpy(journal->cache + start + kept, journal->stored + start + kept, rest);
    sim_disk_restart(r.disk, SIM_POWER_CUT);
    rig_open(&r);
    rig_put(&r, "c", "later");
    rig_crash(&r, SIM_POWER_CUT);
    rig_open(&r);
    assert_contents(&r, FYDB_LATEST,
                    torn ? "a=acknowledged c=later" : "a=acknowledged b=torn c=later");
    rig_finish(&r);
    return torn;
}

static void a_write_cut_at_any_byte_spares_the_data_in_its_sector(void **state)
{
    size_t kept = 0;
    while (cut_last_write(kept))
        kept++;
    assert_true(kept > 10);
}

static void records_after_a_gap_never_reappear(void **state)
{
    char filler[RIG_SECTOR_BYTES + 1] = {0};
    memset(filler, 'x', RIG_SECTOR_BYTES);
    unsigned gaps = 0;
    for (uint64_t seed = 0; seed < 200; seed++) {
        rig r;
        rig_start(&r, seed);
        r.disk->media.survival = 70;
        fydb_time times[6];
        for (size_t i = 0; i < FY_COUNT(times); i++)
            assert_ok(fydb_put(r.index, TEXT("key"), TEXT(filler), FYDB_WRITE, &times[i]));
        rig_crash(&r, SIM_POWER_CUT);
        rig_open(&r);
        gaps += rig_stats(&r).last_commit < times[4];
        /* The same bytes at the same time fill the gap exactly, and line up with what follows. */
        fydb_time refilled = rig_put(&r, "key", filler);
        rig_crash(&r, SIM_POWER_CUT);
        rig_open(&r);
        assert_int_equal(rig_stats(&r).last_commit, refilled);
        rig_finish(&r);
    }
    assert_true(gaps > 50);
}

static void a_failed_sync_stops_writes_until_reopening(void **state)
{
    rig *r = *state;
    r->disk->media.survival = 0;
    rig_put(r, "a", "1");
    r->disk->fault = (sim_fault){.calls = SIM_CALL_SYNC};
    assert_status(FYDB_IO, try_put(r, "b", "2", FYDB_SYNC));
    assert_message_has(".journal");
    assert_status(FYDB_IO, try_put(r, "c", "3", FYDB_SYNC));
    assert_status(FYDB_IO, try_put(r, "c", "3", FYDB_MEMORY));
    assert_status(FYDB_IO, fydb_sync(r->db));
    assert_contents(r, FYDB_LATEST, "a=1");
    assert_status(FYDB_IO, fydb_close(r->db));
    sim_media_evict(&r->disk->media);
    rig_open(r);
    rig_put(r, "d", "4");
    assert_contents(r, FYDB_LATEST, "a=1 d=4");
}

static void a_tail_that_only_the_cache_holds_is_made_durable_before_it_is_served(void **state)
{
    rig *r = *state;
    r->disk->media.survival = 0;
    assert_ok(try_put(r, "killed", "1", FYDB_WRITE));
    rig_crash(r, SIM_KILL);
    rig_open(r);
    rig_crash(r, SIM_POWER_CUT);
    rig_open(r);
    assert_contents(r, FYDB_LATEST, "killed=1");

    r->disk->fault = (sim_fault){.calls = SIM_CALL_SYNC};
    assert_status(FYDB_IO, try_put(r, "unsynced", "2", FYDB_SYNC));
    rig_crash(r, SIM_KILL);
    rig_open(r);
    char *served = strdup(rig_contents(r, FYDB_LATEST));
    rig_crash(r, SIM_POWER_CUT);
    rig_open(r);
    assert_contents(r, FYDB_LATEST, served);
    free(served);
}

static void short_writes_with_cancelled_syncs_are_completed(void **state)
{
    rig *r = *state;
    r->disk->media.survival = 0;
    r->disk->short_transfers = r->disk->linked_syncs = true;
    for (size_t round = 0; round < 100; round++) {
        fydb_time time = rig_put(r, "key", "a value that takes several short writes");
        rig_crash(r, SIM_POWER_CUT);
        rig_open(r);
        assert_int_equal(rig_stats(r).last_commit, time);
    }
}

/* False if the overflow has no such call. */
static bool fail_manifest(sim_fault fault, int survival)
{
    rig r;
    rig_start(&r, 1);
    r.disk->media.survival = survival;
    fydb_time first = rig_put(&r, "a", "1");
    rig_put(&r, "a", "2");
    assert_ok(fy_db_step(r.db, FY_WORK_SEAL));
    size_t journals = sim_media_count(&r.disk->media, ".journal");
    r.disk->fault = fault;
    fydb_status status = fy_db_step(r.db, FY_WORK_OVERFLOW);
    bool struck = r.disk->failures > 0;
    r.disk->fault.calls = 0;
    assert_status(struck ? FYDB_IO : FYDB_OK, status);
    assert_true(!struck || sim_media_count(&r.disk->media, ".journal") == journals);
    (void)fydb_close(r.db);
    sim_disk_restart(r.disk, SIM_POWER_CUT);
    rig_open(&r);
    assert_contents(&r, first, "a=1");
    assert_contents(&r, FYDB_LATEST, "a=2");
    rig_finish(&r);
    return struck;
}

static void when_the_manifest_cannot_be_synced_either_version_opens(void **state)
{
    for (int survival = 0; survival <= 100; survival += 100) {
        assert_true(
            fail_manifest((sim_fault){SIM_CALL_SYNC, FY_TEMPORARY_NAME, 0, false}, survival));
        sim_fault fault = {.calls = SIM_CALL_DIR_SYNC};
        while (fail_manifest(fault, survival))
            fault.skip++;
        assert_true(fault.skip > 0);
    }
}

static void a_full_disk_refuses_writes_until_there_is_room(void **state)
{
    rig *r = *state;
    fydb_time first = rig_put(r, "a", "1");
    rig_overflow(r);
    rig_put(r, "a", "2");
    r->disk->room = 0;
    fydb_status status = FYDB_OK;
    fydb_time last = 0;
    for (size_t i = 0; i < 100000 && status == FYDB_OK; i++) {
        last = rig_stats(r).last_commit;
        status = try_put(r, "b", "filler", FYDB_SYNC);
    }
    assert_status(FYDB_FULL, status);
    assert_message_has(SIM_DIR);
    assert_int_equal(rig_stats(r).last_commit, last);
    assert_status(FYDB_FULL, fydb_compact(r->db));
    assert_contents(r, first, "a=1");

    r->disk->room = SIM_AMPLE_ROOM;
    rig_put(r, "b", "3");
    rig_overflow(r);
    r->disk->room = 10;
    assert_status(FYDB_FULL, fydb_compact(r->db));
    assert_contents(r, FYDB_LATEST, "a=2 b=3");
    r->disk->room = SIM_AMPLE_ROOM;
    assert_ok(fydb_compact(r->db));
    fydb_stats stats = rig_stats(r);
    assert_int_equal(sim_media_count(&r->disk->media, ".segment"),
                     stats.current_files + stats.history_files);
    rig_crash(r, SIM_POWER_CUT);
    rig_open(r);
    assert_contents(r, first, "a=1");
    assert_contents(r, FYDB_LATEST, "a=2 b=3");
}

static void a_key_stays_deleted_through_partial_merges(void **state)
{
    rig *r = *state;
    r->options.segment_bytes = 4 * FY_KIB;
    rig_reopen(r);
    char key[16];
    for (int i = 0; i < 2000; i++) {
        snprintf(key, sizeof key, "key%d", i);
        assert_ok(try_put(r, key, "part of a large old run", FYDB_MEMORY));
    }
    assert_ok(fydb_compact(r->db));
    rig_delete(r, "key1000");
    assert_ok(fydb_retain(r->db, 0));
    uint64_t merges = 0;
    for (int round = 0; round < 40; round++) {
        rig_put(r, "other", "value");
        rig_overflow(r);
        merges += fy_db_step(r->db, round < 20 ? FY_WORK_MERGE : FY_WORK_IDLE_MERGE) == FYDB_OK;
        rig_crash(r, SIM_KILL);
        rig_open(r);
        fydb_view *view = rig_view(r, FYDB_LATEST);
        fydb_slice value;
        assert_status(FYDB_NOT_FOUND, fydb_get(view, r->index, TEXT("key1000"), &value));
        assert_ok(fydb_get(view, r->index, TEXT("key1001"), &value));
        fydb_view_close(view);
    }
    assert_true(merges > 0);
}

static void commit_times_increase_when_the_clock_steps_back(void **state)
{
    rig *r = *state;
    fydb_time first = rig_put(r, "a", "1");
    rig_close(r);
    r->disk->now -= 3600 * FY_SECOND_NS;
    rig_open(r);
    assert_contents(r, first, "a=1");
    fydb_time second = rig_put(r, "a", "2");
    assert_true(second > first);
    assert_true(rig_put(r, "a", "3") > second);
    assert_contents(r, second, "a=2");
}

static void the_last_time_outlives_every_version_of_it(void **state)
{
    bool crashed = true;
    for (uint64_t skip = 0; crashed; skip++) {
        rig r;
        rig_start(&r, skip);
        rig_put(&r, "a", "1");
        rig_overflow(&r);
        fydb_time deleted = rig_delete(&r, "a");
        assert_ok(fydb_retain(r.db, 0));
        r.disk->fault = (sim_fault){.calls = SIM_CALL_ANY, .skip = skip, .stops = true};
        (void)fydb_compact(r.db);
        crashed = r.disk->stopped;
        r.disk->fault.calls = 0;
        rig_crash(&r, SIM_POWER_CUT);
        r.disk->now -= FY_SECOND_NS;
        rig_open(&r);
        assert_contents(&r, FYDB_LATEST, "");
        assert_true(rig_put(&r, "b", "2") > deleted);
        rig_finish(&r);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_on_rig(each_durability_survives_what_it_promises),
        cmocka_unit_test(a_write_cut_at_any_byte_spares_the_data_in_its_sector),
        cmocka_unit_test(records_after_a_gap_never_reappear),
        test_on_rig(a_failed_sync_stops_writes_until_reopening),
        test_on_rig(a_tail_that_only_the_cache_holds_is_made_durable_before_it_is_served),
        test_on_rig(short_writes_with_cancelled_syncs_are_completed),
        cmocka_unit_test(when_the_manifest_cannot_be_synced_either_version_opens),
        test_on_rig(a_full_disk_refuses_writes_until_there_is_room),
        test_on_rig(a_key_stays_deleted_through_partial_merges),
        test_on_rig(commit_times_increase_when_the_clock_steps_back),
        cmocka_unit_test(the_last_time_outlives_every_version_of_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
