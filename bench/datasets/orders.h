/* bench/datasets/orders.h: a CSV file of made-up orders, about 75 bytes each, in no order of id. */
#pragma once
#include "base/common.h"

#define BENCH_ORDER_COLUMNS "id,customer,product,city,quantity,price,day,status"

/* The id on one of the rows' lines. */
uint64_t bench_order_id(uint64_t line, uint64_t rows);
/* Writes the file, with the quantities of `changed` evenly spread rows raised by one, starting with
 * line 0. Returns the sum of the quantities. */
uint64_t bench_orders_write(const char *path, uint64_t rows, uint64_t changed);
