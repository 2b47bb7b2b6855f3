#include "tests/engine/bank.h"

#include <stdio.h>

#define ACCOUNTS 200
#define BULK_PAYEES 150

/* A receipt is a teller's count of transfers. Every account that a transfer touches counts it too,
 * with weights that add up to BULK_PAYEES + 1, so a transfer that is present in part shows. */
typedef struct {
    int64_t balance;
    uint64_t weights[BANK_TELLERS];
} account;

void bank_require_ok(fydb_status status, const char *call, const char *file, int line)
{
    if (status == FYDB_OK)
        return;
    fprintf(stderr, "%s:%d: %s gave status %d: %s\n", file, line, call, status,
            fydb_error_message());
    abort();
}

fydb_options bank_options(void)
{
    return (fydb_options){.journal_bytes = 32 * FY_KIB,
                          .segment_bytes = 16 * FY_KIB,
                          .cache_bytes = 256 * FY_KIB,
                          .transaction_bytes = 8 * FY_KIB};
}

fydb_status bank_attach(bank *b, fydb *db)
{
    b->db = db;
    fydb_status status = fydb_index_open(db, "accounts", FYDB_CREATE, &b->accounts);
    return status == FYDB_OK ? fydb_index_open(db, "receipts", FYDB_CREATE, &b->receipts) : status;
}

/* An absent key reads as zeros. */
static fydb_status load(fydb_txn *txn, fydb_index *index, uint8_t key, void *into, size_t size)
{
    fydb_slice value;
    fydb_status status = fydb_txn_get(txn, index, (fydb_slice){&key, 1}, &value);
    memset(into, 0, size);
    if (status == FYDB_OK) {
        FY_ASSERT(value.size == size);
        memcpy(into, value.data, size);
    }
    return status == FYDB_NOT_FOUND ? FYDB_OK : status;
}

static fydb_status pay(const bank *b, fydb_txn *txn, size_t teller, uint8_t key, int64_t amount,
                       uint64_t weight)
{
    account held;
    fydb_status status = load(txn, b->accounts, key, &held, sizeof held);
    held.balance += amount;
    held.weights[teller] += weight;
    if (status == FYDB_OK)
        status =
            fydb_txn_put(txn, b->accounts, (fydb_slice){&key, 1}, (fydb_slice){&held, sizeof held});
    return status;
}

static fydb_status write_transfer(const bank *b, fydb_txn *txn, size_t teller, uint64_t *random,
                                  size_t payees, uint64_t *number)
{
    uint8_t receipt = (uint8_t)teller;
    fydb_status status = load(txn, b->receipts, receipt, number, sizeof *number);
    ++*number;
    size_t first = test_random_below(random, ACCOUNTS);
    int64_t amount = (int64_t)test_random_below(random, 1000);
    for (size_t i = 0; i < payees && status == FYDB_OK; i++)
        status =
            pay(b, txn, teller, (uint8_t)((first + i) % ACCOUNTS), amount, BULK_PAYEES / payees);
    if (status == FYDB_OK)
        status = pay(b, txn, teller, (uint8_t)test_random_below(random, ACCOUNTS / 10),
                     -amount * (int64_t)payees, 1);
    if (status == FYDB_OK)
        status = fydb_txn_put(txn, b->receipts, (fydb_slice){&receipt, 1},
                              (fydb_slice){number, sizeof *number});
    return status;
}

fydb_status bank_transfer(const bank *b, size_t teller, uint64_t *random,
                          fydb_durability durability, uint64_t *number)
{
    size_t payees = test_random_below(random, 100) == 0 ? BULK_PAYEES : 1;
    fydb_status status = FYDB_CONFLICT;
    for (size_t attempt = 0; status == FYDB_CONFLICT; attempt++) {
        fydb_isolation isolation =
            attempt >= 3 ? FYDB_EXCLUSIVE : (fydb_isolation)test_random_below(random, 2);
        fydb_txn *txn;
        status = fydb_txn_begin_with(b->db, isolation, &txn);
        if (status == FYDB_OK)
            status = write_transfer(b, txn, teller, random, payees, number);
        if (status == FYDB_OK)
            status = fydb_txn_commit(txn, durability, NULL);
        else
            fydb_txn_abort(txn);
        FY_ASSERT(status != FYDB_CONFLICT || isolation != FYDB_EXCLUSIVE);
    }
    return status;
}

bank_counts bank_audit(const bank *b, fydb_view *view)
{
    account total = {0};
    fydb_cursor *cursor;
    fydb_slice key;
    fydb_slice value;
    fydb_status status;
    REQUIRE_OK(fydb_cursor_open(view, b->accounts, &cursor));
    while ((status = fydb_cursor_next(cursor, &key, &value)) != FYDB_END) {
        account held;
        REQUIRE_OK(status);
        FY_ASSERT(value.size == sizeof held);
        memcpy(&held, value.data, sizeof held);
        total.balance += held.balance;
        for (size_t teller = 0; teller < BANK_TELLERS; teller++)
            total.weights[teller] += held.weights[teller];
    }
    fydb_cursor_close(cursor);
    FY_ASSERT(total.balance == 0);

    bank_counts counts = {0};
    for (uint8_t teller = 0; teller < BANK_TELLERS; teller++) {
        status = fydb_get(view, b->receipts, (fydb_slice){&teller, 1}, &value);
        if (status != FYDB_NOT_FOUND) {
            REQUIRE_OK(status);
            counts.transfers[teller] = fy_load64(value.data);
        }
        FY_ASSERT(total.weights[teller] == counts.transfers[teller] * (BULK_PAYEES + 1));
    }
    return counts;
}

bank_counts bank_audit_at(const bank *b, fydb_time at)
{
    fydb_view *view;
    REQUIRE_OK(fydb_view_open(b->db, at, &view));
    bank_counts counts = bank_audit(b, view);
    fydb_view_close(view);
    return counts;
}
