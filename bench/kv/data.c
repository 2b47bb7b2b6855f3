#include "bench/kv/data.h"

#include <math.h>

#define URL_SITE "https://www.example.com/"
#define URL_PATH "/catalog/products/household/kitchen/reviews"

static void repeat_text(uint8_t *to, size_t size, const char *text)
{
    for (size_t i = 0; i < size; i++)
        to[i] = (uint8_t)text[i % strlen(text)];
}

static void init_key_pattern(bench_data *data)
{
    uint8_t *pattern = data->key_pattern;
    if (data->shape.keys == BENCH_KEYS_HEX) {
        repeat_text(pattern, BENCH_KEY_ROOM, "user");
    } else if (data->shape.keys == BENCH_KEYS_UUID) {
        repeat_text(pattern, BENCH_KEY_ROOM, "-");
    } else if (data->shape.keys == BENCH_KEYS_URL) {
        size_t section_end = strlen(URL_SITE) + 2;
        repeat_text(pattern, strlen(URL_SITE), URL_SITE);
        repeat_text(pattern + section_end, BENCH_KEY_ROOM - section_end, URL_PATH);
    }
}

/* Cuts the distribution into equally likely ranges. The sum of k^-0.99 is taken as its integral
 * from k - 1/2 to k + 1/2, which can be inverted. */
static void init_skew(bench_data *data)
{
    double first = pow(0.5, 0.01);
    double last = pow((double)data->shape.entries + 0.5, 0.01);
    size_t ranges = FY_COUNT(data->skew_limits) - 1;
    for (size_t i = 1; i < ranges; i++) {
        double limit = pow(first + (last - first) * (double)i / (double)ranges, 100) - 0.5;
        data->skew_limits[i] = (uint32_t)limit;
    }
    data->skew_limits[ranges] = (uint32_t)data->shape.entries;
}

void bench_data_init(bench_data *data, const bench_shape *shape, uint64_t seed)
{
    FY_ASSERT(shape->entries > 0 && shape->entries <= UINT32_MAX);
    *data = (bench_data){
        .shape = *shape,
        .seed = bench_random(&seed),
        .slot_width = UINT64_MAX / (2 * shape->entries),
        .entry_bits = 64 - (unsigned)__builtin_clzll((shape->entries - 1) | 1),
    };
    data->shape.key_bytes = bench_shape_key_bytes(shape);
    init_key_pattern(data);
    init_skew(data);
}

/* Eight hexadecimal digits, in the order of memory. */
static uint64_t hex_digits(uint32_t number)
{
    uint64_t nibbles = number;
    nibbles = (nibbles | nibbles << 16) & UINT64_C(0x0000ffff0000ffff);
    nibbles = (nibbles | nibbles << 8) & UINT64_C(0x00ff00ff00ff00ff);
    nibbles = (nibbles | nibbles << 4) & UINT64_C(0x0f0f0f0f0f0f0f0f);
    uint64_t ones = UINT64_C(0x0101010101010101);
    uint64_t letters = (nibbles + 6 * ones) >> 4 & ones;
    return __builtin_bswap64(nibbles + '0' * ones + ('a' - '0' - 10) * letters);
}

static void store_hex(uint8_t *to, uint64_t number)
{
    fy_store64(fy_store64(to, hex_digits((uint32_t)(number >> 32))), hex_digits((uint32_t)number));
}

static void store_uuid(uint8_t *to, uint64_t number)
{
    uint8_t digits[32];
    store_hex(digits, number);
    store_hex(digits + 16, bench_mix(number));
    memcpy(to, digits, 8);
    memcpy(to + 9, digits + 8, 4);
    memcpy(to + 14, digits + 12, 4);
    memcpy(to + 19, digits + 16, 4);
    memcpy(to + 24, digits + 20, 12);
}

static void store_random(uint8_t *to, const uint8_t *end, uint64_t state)
{
    while (to < end)
        to = fy_store64(to, bench_random(&state));
}

fydb_slice bench_key(const bench_data *data, uint64_t slot, uint8_t *room)
{
    size_t size = data->shape.key_bytes;
    uint64_t state = data->seed ^ slot * BENCH_STAMP_FACTOR;
    uint64_t number = slot * data->slot_width + bench_below(bench_random(&state), data->slot_width);
    for (size_t at = 0; at < size; at += 16)
        memcpy(room + at, data->key_pattern + at, 16);
    switch (data->shape.keys) {
    case BENCH_KEYS_HEX:
        store_hex(room + size - 16, number);
        break;
    case BENCH_KEYS_BINARY:
        store_random(fy_store64_big(room, number), room + size, state);
        break;
    case BENCH_KEYS_INTEGER:
        fy_store64_big(room + size - 8, slot);
        break;
    case BENCH_KEYS_UUID:
        store_uuid(room, number);
        break;
    case BENCH_KEYS_URL: /* the first two digits name a section, ahead of the long path */
        store_hex(room + size - 16, number);
        memcpy(room + strlen(URL_SITE), room + size - 16, 2);
        room[size - 16] = '/';
        room[size - 15] = 'p';
        break;
    }
    return (fydb_slice){room, size};
}

static void store_text(uint8_t *to, const uint8_t *end, uint64_t state)
{
    static const char words[4][9] = {"account ", "invoice ", "pending ", "shipped "};
    while (to < end) {
        uint64_t choices = bench_random(&state);
        for (int i = 0; i < 32 && to < end; i++, choices >>= 2)
            to = fy_store_bytes(to, words[choices & 3], 8);
    }
}

fydb_slice bench_value(const bench_data *data, uint64_t slot, uint32_t version, size_t size,
                       uint8_t *room)
{
    uint64_t stamp = bench_scramble(~(slot << BENCH_VERSION_BITS | (version & BENCH_VERSION_MASK)),
                                    BENCH_STAMP_FACTOR);
    uint8_t *rest = fy_store64(room, stamp);
    uint64_t of_version = bench_mix(stamp ^ data->seed);
    uint64_t of_key = data->seed + slot * BENCH_STAMP_INVERSE;
    if (data->shape.values == BENCH_VALUES_TEXT)
        store_text(fy_store64(rest, hex_digits((uint32_t)of_version)), room + size, of_key);
    else
        store_random(fy_store64(rest, of_version), room + size,
                     data->shape.values == BENCH_VALUES_FRESH ? stamp : of_key);
    return (fydb_slice){room, size};
}

/* Each step permutes the numbers of entry_bits bits; those beyond the entries are walked past. */
uint64_t bench_shuffle(const bench_data *data, uint64_t position, uint64_t pass)
{
    uint64_t mask = (UINT64_C(1) << data->entry_bits) - 1;
    unsigned half = (data->entry_bits + 1) / 2;
    uint64_t offset = bench_mix(data->seed + pass);
    do {
        position = (position + offset) * BENCH_STAMP_FACTOR & mask;
        position = (position ^ position >> half) * BENCH_STAMP_INVERSE & mask;
        position = (position ^ position >> half) * BENCH_STAMP_FACTOR & mask;
        position ^= position >> half;
    } while (position >= data->shape.entries);
    return position;
}

uint64_t bench_write_order(const bench_data *data, uint64_t position, uint64_t pass)
{
    return data->shape.order == BENCH_SEQUENTIAL ? position : bench_shuffle(data, position, pass);
}

uint64_t bench_skewed(const bench_data *data, uint64_t random)
{
    const uint32_t *range = &data->skew_limits[random & ((1 << BENCH_SKEW_BITS) - 1)];
    return range[0] + bench_below(random, range[1] - range[0]);
}
