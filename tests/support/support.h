/* tests/support/support.h: cmocka, scratch folders and seeded randomness for every suite. */
#pragma once
#include "base/slice.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#define TEXT(text) fy_slice_of_string(text)

/* These print the library's message when they fail. */
#define assert_status(expected, call) test_check_status(expected, call, #call, __FILE__, __LINE__)
#define assert_ok(call) test_check_status(FYDB_OK, call, #call, __FILE__, __LINE__)
#define assert_message_has(part) test_check_message(part, __FILE__, __LINE__)
#define assert_slice(expected, actual) test_check_slice(expected, actual, __FILE__, __LINE__)

void test_check_status(fydb_status expected, fydb_status actual, const char *call, const char *file,
                       int line);
void test_check_message(const char *part, const char *file, int line);
void test_check_slice(fydb_slice expected, fydb_slice actual, const char *file, int line);

/* A cmocka setup and teardown: the state is the path of a new, empty folder. */
int test_folder_create(void **state);
int test_folder_remove(void **state);
#define test_in_folder(test)                                                                       \
    cmocka_unit_test_setup_teardown(test, test_folder_create, test_folder_remove)

/* The next number of the sequence that the seed started. */
uint64_t test_random(uint64_t *seed);
/* From 0 to limit - 1. */
size_t test_random_below(uint64_t *seed, size_t limit);

/* The tests' own memory, which injected faults never touch. These abort if there is none. */
void *test_zeroed(size_t count, size_t size) __attribute__((returns_nonnull));
void *test_resize(void *memory, size_t size) __attribute__((returns_nonnull));
void *test_copy(const void *bytes, size_t size) __attribute__((returns_nonnull));

/* A growable array. Zeroed means empty; free items with free. */
#define TEST_LIST(type)                                                                            \
    struct {                                                                                       \
        type *items; /* NOLINT(bugprone-macro-parentheses) */                                      \
        size_t count, capacity;                                                                    \
    }

#define TEST_PUSH(list, ...)                                                                       \
    ((list)->items = test_make_room((list)->items, (list)->count, &(list)->capacity,               \
                                    sizeof(__typeof__(*(list)->items))),                           \
     (list)->items[(list)->count++] = (__VA_ARGS__))

void *test_make_room(void *items, size_t count, size_t *capacity, size_t item_size)
    __attribute__((returns_nonnull));

/* For command lines. False unless the text is all decimal digits. */
bool test_parse_number(const char *text, uint64_t *number);
