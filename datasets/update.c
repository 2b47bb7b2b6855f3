#include "datasets/update.h"

#include "datasets/sorter.h"

fydb_status fy_update_begin(fy_update *commit, fydb *db, const fydb_write_options *options)
{
    *commit = (fy_update){.db = db};
    fydb_write_options *kept = &commit->options;
    if (options != NULL)
        *kept = *options;
    if (kept->memory_bytes == 0)
        kept->memory_bytes = FY_DEFAULT_SORT_BYTES;
    fydb_status status = fydb_txn_begin_with(db, FYDB_EXCLUSIVE, &commit->txn);
    if (status == FYDB_OK && kept->at != NULL)
        status = fydb_txn_set_time(commit->txn, *kept->at);
    if (status == FYDB_OK)
        status = fydb_txn_set_note(commit->txn, kept->author, kept->note);
    kept->author = kept->note = NULL;
    kept->at = NULL;
    return status;
}

fydb_status fy_update_tally(fy_update *commit, const char *name, const fy_tally *tally)
{
    fydb_index *catalog;
    fydb_status status = fy_catalog_open(commit->db, FYDB_CREATE, &catalog);
    fy_tally_add(tally, &commit->summary);
    return status != FYDB_OK ? status : fy_catalog_write_tally(commit->txn, catalog, name, tally);
}

fydb_status fy_update_end(fy_update *commit, fydb_status status, fydb_summary *summary)
{
    if (status == FYDB_OK && commit->summary.changed_anything && !commit->options.dry_run)
        status = fydb_txn_commit(commit->txn, commit->options.durability, &commit->summary.time);
    else
        fydb_txn_abort(commit->txn);
    if (summary != NULL)
        *summary = status == FYDB_OK ? commit->summary : (fydb_summary){0};
    *commit = (fy_update){0};
    return status;
}
