/* A user's program, built as C and as C++ against the installed library. */
#include <fydb.h>

#include <stdio.h>

int main(int argc, char **argv)
{
    const fydb_slice key = {"colour", 6};
    const fydb_slice red = {"red", 3};
    const fydb_slice green = {"green", 5};
    fydb *db = NULL;
    fydb_index *index = NULL;
    fydb_view *view = NULL;
    fydb_time before = 0;
    fydb_slice value;
    bool failed = argc != 2 || fydb_open(argv[1], NULL, &db) != FYDB_OK ||
                  fydb_index_open(db, "settings", FYDB_CREATE, &index) != FYDB_OK ||
                  fydb_put(index, key, red, FYDB_SYNC, &before) != FYDB_OK ||
                  fydb_put(index, key, green, FYDB_SYNC, NULL) != FYDB_OK ||
                  fydb_view_open(db, before, &view) != FYDB_OK ||
                  fydb_get(view, index, key, &value) != FYDB_OK;
    if (failed)
        fprintf(stderr, "%s\n", fydb_error_message());
    else
        printf("%.*s\n", (int)value.size, (const char *)value.data);
    fydb_view_close(view);
    return fydb_close(db) != FYDB_OK || failed;
}
