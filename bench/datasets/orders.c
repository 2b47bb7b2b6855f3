#include "bench/datasets/orders.h"

#include "base/hash.h"
#include "bench/system.h"

#include <inttypes.h>
#include <stdio.h>

/* A permutation: each step is one on numbers of that many bits, repeated until it is in range. */
uint64_t bench_order_id(uint64_t line, uint64_t rows)
{
    int bits = 64 - __builtin_clzll(rows | 2);
    do {
        for (int round = 0; round < 3; round++) {
            line = (line * UINT64_C(0x9e3779b97f4a7c15) + 1) & ((UINT64_C(1) << bits) - 1);
            line ^= line >> bits / 2;
        }
    } while (line >= rows);
    return line + 1;
}

static unsigned draw(uint64_t *random, unsigned limit)
{
    unsigned drawn = (unsigned)(*random % limit);
    *random /= limit;
    return drawn;
}

uint64_t bench_orders_write(const char *path, uint64_t rows, uint64_t changed)
{
    static const char *const cities[] = {
        "Lisbon", "Nairobi", "S\u00e3o Paulo", "\"Portland, Oregon\"",
        "Osaka",  "Toronto", "Rotterdam",      "Hyderabad"};
    static const char *const states[] = {"ordered", "shipped", "delivered", "returned"};
    FILE *file = fopen(path, "w");
    if (file == NULL)
        bench_fail("cannot create %s", path);
    fputs(BENCH_ORDER_COLUMNS "\n", file);
    uint64_t sum = 0, stride = changed > 0 ? rows / changed : 1;
    for (uint64_t line = 0; line < rows; line++) {
        uint64_t random = fy_hash((fydb_slice){&line, sizeof line});
        unsigned customer = draw(&random, 200000), product = draw(&random, 5000);
        unsigned cents = draw(&random, 100000), day = draw(&random, 5 * 12 * 28);
        unsigned quantity = 1 + customer % 20 + (line % stride == 0 && line / stride < changed);
        sum += quantity;
        fprintf(file, "%" PRIu64 ",customer-%06u,product-%04u,%s,%u,%u.%02u,%u-%02u-%02u,%s\n",
                bench_order_id(line, rows), customer, product, cities[random % 8], quantity,
                cents / 100, cents % 100, 2020 + day / 336, 1 + day / 28 % 12, 1 + day % 28,
                states[random / 8 % 4]);
    }
    if (ferror(file) || fclose(file) != 0)
        bench_fail("cannot write %s", path);
    return sum;
}
