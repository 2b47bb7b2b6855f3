/* tests/engine/bank.h: a workload that can be audited from the database alone, whichever threads
 * and processes ran it. Tellers move money between accounts, and count their own transfers.
 *
 * Threading: any thread. Failure: a wrong answer prints its cause and aborts.
 */
#pragma once
#include "tests/support/support.h"

#define BANK_TELLERS 8

/* cmocka's assertions work only on the thread that runs the test. */
#define REQUIRE_OK(call) bank_require_ok(call, #call, __FILE__, __LINE__)
void bank_require_ok(fydb_status status, const char *call, const char *file, int line);

typedef struct {
    fydb *db;
    fydb_index *accounts, *receipts;
} bank;

/* Small sizes, so that overflows and merges never stop. */
fydb_options bank_options(void);
/* Creates the indices if they are absent. */
fydb_status bank_attach(bank *b, fydb *db);
/* Retries conflicts. Sets number to the teller's count of transfers, this one included. One in a
 * hundred is a bulk commit. */
fydb_status bank_transfer(const bank *b, size_t teller, uint64_t *random,
                          fydb_durability durability, uint64_t *number);

typedef struct {
    uint64_t transfers[BANK_TELLERS];
} bank_counts;

/* Checks that the view shows whole transfers only. */
bank_counts bank_audit(const bank *b, fydb_view *view);
bank_counts bank_audit_at(const bank *b, fydb_time at);
