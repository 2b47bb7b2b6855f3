#include "tests/sim/content.h"

#include <stdio.h>

typedef enum {
    SHAPE_TINY,     /* empty, trailing zeros, prefixes of one another */
    SHAPE_COUNTER,  /* eight bytes, big-endian */
    SHAPE_TEXT,     /* decimal numbers behind a word */
    SHAPE_RANDOM,   /* up to 40 bytes */
    SHAPE_PREFIXED, /* tiny ones behind a long shared prefix */
    SHAPE_EXTENDED, /* an earlier key and a few more bytes */
    SHAPE_LONG,     /* up to the limit */
    SHAPE_COUNT,
} key_shape;

static size_t append_tiny(uint64_t *random, uint8_t *key, size_t size)
{
    static const uint8_t alphabet[] = {0, 0, 0, 1, 'a', 0x7f, 0x80, 0xff, 0xff};
    for (size_t left = test_random_below(random, 11); left > 0; left--)
        key[size++] = alphabet[test_random_below(random, sizeof alphabet)];
    return size;
}

static size_t make_key(uint64_t *random, key_shape shape, size_t prefix, const sim_keys *keys,
                       uint8_t *key)
{
    size_t size = 0;
    switch (shape) {
    case SHAPE_COUNTER:
        fy_store64_big(key, test_random_below(random, 5000));
        return 8;
    case SHAPE_TEXT:
        return (size_t)snprintf((char *)key, 32, "user:%zu", test_random_below(random, 100000));
    case SHAPE_RANDOM:
        for (size_t left = 1 + test_random_below(random, 40); left > 0; left--)
            key[size++] = (uint8_t)test_random(random);
        return size;
    case SHAPE_EXTENDED:
        if (keys->count > 0) {
            fydb_slice earlier = keys->items[test_random_below(random, keys->count)];
            size = FY_MIN(earlier.size, 500);
            fy_store_bytes(key, earlier.data, size);
        }
        break;
    case SHAPE_LONG:
        size = test_random_below(random, 30) == 0 ? FYDB_MAX_KEY_BYTES - 10
                                                  : test_random_below(random, 700);
        memset(key, 'p', size);
        break;
    case SHAPE_PREFIXED:
        size = prefix;
        memset(key, 'p', size);
        break;
    default:
        break;
    }
    return append_tiny(random, key, size);
}

/* By memcmp, so as not to trust the library's own order. */
static int compare_keys(const void *left, const void *right)
{
    const fydb_slice *a = left;
    const fydb_slice *b = right;
    int order = memcmp(a->data, b->data, FY_MIN(a->size, b->size));
    return order != 0 ? order : (a->size > b->size) - (a->size < b->size);
}

sim_keys sim_keys_create(uint64_t *random, size_t count)
{
    static uint8_t key[FYDB_MAX_KEY_BYTES];
    key_shape shapes[3];
    size_t shape_count = 1 + test_random_below(random, FY_COUNT(shapes));
    for (size_t i = 0; i < shape_count; i++)
        shapes[i] = (key_shape)test_random_below(random, count > 300 ? SHAPE_LONG : SHAPE_COUNT);
    size_t prefix = 1 + test_random_below(random, test_random_below(random, 4) == 0 ? 300 : 24);

    sim_keys keys = {0};
    do {
        size_t size =
            make_key(random, shapes[test_random_below(random, shape_count)], prefix, &keys, key);
        TEST_PUSH(&keys, (fydb_slice){test_copy(key, size), size});
    } while (keys.count < count);
    qsort(keys.items, keys.count, sizeof *keys.items, compare_keys);
    size_t distinct = 1;
    for (size_t i = 1; i < keys.count; i++) {
        if (compare_keys(&keys.items[distinct - 1], &keys.items[i]) != 0)
            keys.items[distinct++] = keys.items[i];
        else
            free((void *)keys.items[i].data);
    }
    keys.count = distinct;
    return keys;
}

void sim_keys_free(sim_keys *keys)
{
    for (size_t i = 0; i < keys->count; i++)
        free((void *)keys->items[i].data);
    free(keys->items);
}

bool sim_value_is_stamped(sim_value value)
{
    return value.size >= SIM_STAMP_BYTES && value.stamp % 8 != 0;
}

fydb_slice sim_value_bytes(sim_value value, size_t key)
{
    static uint8_t bytes[SIM_MAX_VALUE_BYTES + 8];
    unsigned style = value.stamp % 8;
    uint64_t random = style < 6 ? key : value.stamp;
    if (style == 1)
        memset(bytes, 0, value.size);
    else
        for (size_t at = 0; at < value.size; at += 8)
            fy_store64(bytes + at, test_random(&random));
    if (sim_value_is_stamped(value))
        fy_store64(bytes + (value.stamp >> 8) % (value.size - SIM_STAMP_BYTES + 1), value.stamp);
    return (fydb_slice){bytes, value.size};
}
