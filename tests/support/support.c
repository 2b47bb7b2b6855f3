#include "tests/support/support.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

void test_check_status(fydb_status expected, fydb_status actual, const char *call, const char *file,
                       int line)
{
    if (actual == expected)
        return;
    print_error("%s gave status %d, not %d; last message: %s\n", call, actual, expected,
                fydb_error_message());
    _fail(file, line);
}

void test_check_message(const char *part, const char *file, int line)
{
    if (strstr(fydb_error_message(), part) != NULL)
        return;
    print_error("\"%s\" is not in the message: %s\n", part, fydb_error_message());
    _fail(file, line);
}

void test_check_slice(fydb_slice expected, fydb_slice actual, const char *file, int line)
{
    if (fy_slice_equal(expected, actual))
        return;
    print_error("expected \"%.*s\" (%zu bytes), got \"%.*s\" (%zu bytes)\n",
                (int)FY_MIN(expected.size, 200), (const char *)expected.data, expected.size,
                (int)FY_MIN(actual.size, 200), (const char *)actual.data, actual.size);
    _fail(file, line);
}

int test_folder_create(void **state)
{
    const char *parent = getenv("TMPDIR");
    char *path = NULL;
    if (asprintf(&path, "%s/fydb-test-XXXXXX", parent != NULL ? parent : "/tmp") < 0)
        return -1;
    *state = path;
    return mkdtemp(path) != NULL ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *walk)
{
    return remove(path);
}

int test_folder_remove(void **state)
{
    int result = nftw(*state, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    free(*state);
    return result;
}

uint64_t test_random(uint64_t *seed)
{
    /* SplitMix64. */
    uint64_t mixed = *seed += UINT64_C(0x9e3779b97f4a7c15);
    mixed = (mixed ^ (mixed >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    mixed = (mixed ^ (mixed >> 27)) * UINT64_C(0x94d049bb133111eb);
    return mixed ^ (mixed >> 31);
}

size_t test_random_below(uint64_t *seed, size_t limit)
{
    return (size_t)(test_random(seed) % limit);
}

void *test_zeroed(size_t count, size_t size)
{
    void *memory = calloc(FY_MAX(count, 1), size);
    FY_ASSERT(memory != NULL);
    return memory;
}

void *test_resize(void *memory, size_t size)
{
    void *resized = realloc(memory, FY_MAX(size, 1));
    FY_ASSERT(resized != NULL);
    return resized;
}

void *test_copy(const void *bytes, size_t size)
{
    uint8_t *copy = test_resize(NULL, size);
    fy_store_bytes(copy, bytes, size);
    return copy;
}

void *test_make_room(void *items, size_t count, size_t *capacity, size_t item_size)
{
    if (count < *capacity)
        return items;
    *capacity = FY_MAX(2 * count, 4);
    return test_resize(items, *capacity * item_size);
}

bool test_parse_number(const char *text, uint64_t *number)
{
    char *end;
    *number = strtoull(text, &end, 10);
    return *text >= '0' && *text <= '9' && *end == '\0';
}
