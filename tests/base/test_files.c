/* base/file.h on the real file system. */
#include "base/file.h"
#include "tests/support/support.h"

#include <errno.h>

static void assert_holds(const fy_dir *dir, const char *name, fydb_slice expected)
{
    fy_file file;
    fy_buffer contents = {0};
    assert_ok(fy_file_open(dir, name, FY_OPEN_READ, &file));
    assert_ok(fy_file_read_all(&file, &contents));
    assert_slice(expected, fy_buffer_slice(&contents));
    fy_buffer_free(&contents);
    fy_file_close(&file);
}

static void synced_writes_work_with_and_without_io_uring(void **state)
{
    for (int ring = 0; ring < 2; ring++) {
        fy_dir dir;
        fy_file file;
        assert_ok(fy_dir_open(fy_env_system(ring), *state, false, &dir));
        assert_ok(fy_file_open(&dir, "file", FY_OPEN_CREATE, &file));
        assert_ok(fy_file_reserve(&file, 0, 8));
        assert_ok(fy_file_write_synced(&file, TEXT("abc"), 2));
        assert_holds(&dir, "file", (fydb_slice){"\0\0abc\0\0\0", 8});
        assert_ok(fy_file_truncate(&file, 0));
        fy_file_close(&file);

        assert_ok(fy_file_open(&dir, "file", FY_OPEN_READ, &file));
        assert_status(FYDB_IO, fy_file_write_synced(&file, TEXT("abc"), 0));
        assert_message_has("/file");
        fy_file_close(&file);
        fy_dir_close(&dir);
    }
}

static bool count_name(void *context, const char *name)
{
    ++*(size_t *)context;
    return true;
}

static void replacing_leaves_one_whole_file(void **state)
{
    fy_dir dir;
    fy_file file;
    size_t count = 0;
    assert_ok(fy_dir_open(fy_env_system(false), *state, true, &dir));
    assert_ok(fy_dir_replace(&dir, "file", TEXT("the first, longer contents")));
    assert_ok(fy_dir_replace(&dir, "file", TEXT("the second")));
    assert_holds(&dir, "file", TEXT("the second"));
    assert_ok(fy_dir_list(&dir, count_name, &count));
    assert_int_equal(count, 1);
    assert_ok(fy_dir_remove(&dir, "file"));
    assert_ok(fy_dir_remove(&dir, "file"));
    assert_status(FYDB_NOT_FOUND, fy_file_open(&dir, "file", FY_OPEN_WRITE, &file));
    assert_message_has(*state);
    fy_dir_close(&dir);
}

static void locks_belong_to_open_files_and_not_to_processes(void **state)
{
    const fy_env *env = fy_env_system(false);
    fy_dir dir;
    fy_file first;
    fy_file second;
    assert_ok(fy_dir_open(env, *state, false, &dir));
    assert_ok(fy_file_open(&dir, "lock", FY_OPEN_CREATE, &first));
    assert_ok(fy_file_open(&dir, "lock", FY_OPEN_WRITE, &second));
    assert_int_equal(env->lock(env, first.handle, 0, FY_LOCK_EXCLUSIVE), 0);
    assert_int_equal(env->lock(env, second.handle, 0, FY_LOCK_SHARED), EAGAIN);
    assert_int_equal(env->lock(env, second.handle, 1, FY_LOCK_SHARED), 0);
    assert_true(env->is_locked(env, first.handle, 1));
    assert_false(env->is_locked(env, first.handle, 0));
    fy_file_close(&first);
    assert_false(env->is_locked(env, second.handle, 0));
    fy_file_close(&second);
    fy_dir_close(&dir);
}

static void only_exact_names_parse(void **state)
{
    uint64_t number;
    assert_string_equal(fy_file_name_of(0xab, ".journal").text, "00000000000000ab.journal");
    assert_true(fy_file_name_parse("ffffffffffffffff.journal", ".journal", &number));
    assert_int_equal(number, UINT64_MAX);
    assert_false(fy_file_name_parse("ab.journal", ".journal", &number));
    assert_false(fy_file_name_parse("00000000000000AB.journal", ".journal", &number));
    assert_false(fy_file_name_parse("00000000000000ab.journal~", ".journal", &number));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_folder(synced_writes_work_with_and_without_io_uring),
        test_in_folder(replacing_leaves_one_whole_file),
        test_in_folder(locks_belong_to_open_files_and_not_to_processes),
        cmocka_unit_test(only_exact_names_parse),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
