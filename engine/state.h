/* engine/state.h: everything that a view reads, at one moment. A published state never changes,
 * except that its first tree grows.
 *
 * Ownership: counted references, for states and checkpoints alike.
 */
#pragma once
#include "engine/admin.h"

typedef struct {
    fy_run_list current; /* newest first */
    fy_run_list history; /* newest first, though reads do not depend on that */
    /* A key that changed at or before this time may have left no trace of it. */
    fydb_time forgotten;
} fy_layout;

/* Into a zeroed layout, which is to be freed even after a failure. */
FY_MUST_USE fydb_status fy_layout_copy(fy_layout *to, const fy_layout *from);
void fy_layout_free(fy_layout *layout);

typedef struct fy_state {
    fy_layout layout;
    struct fy_state *next_retired;
    size_t pinning_slot; /* once retired, the view that was last seen to pin it */
    fy_references references;
    size_t tree_count;
    fy_tree *trees[]; /* the live one, then the sealed ones, newest first */
} fy_state;

/* An empty state with room for so many trees. Returns NULL when memory is short. */
FY_MUST_USE fy_state *fy_state_create(size_t trees);
/* The same with one more tree. */
FY_MUST_USE fydb_status fy_state_add_tree(const fy_state *from, fy_tree *tree, fy_state **state);
/* Accepts NULL. */
void fy_state_release(fy_state *state);

/* Opens the fusion with room for extra more sources. */
FY_MUST_USE fydb_status fy_state_open_fusion(const fy_state *state, size_t extra,
                                             fy_fusion *fusion);
void fy_state_add_sources(const fy_state *state, fy_fusion *fusion);

/* The end of a tree's part of the journal: what the manifest says once the tree has overflowed. */
typedef struct fy_checkpoint {
    uint64_t next_journal, sequence;
    fydb_time time;
    fy_buffer admin; /* ops */
    fy_retention retention;
    struct fy_checkpoint *next_sealed;
    fy_references references;
} fy_checkpoint;

/* Needs the writer's lock. */
FY_MUST_USE fydb_status fy_checkpoint_create(fy_admin *admin, uint64_t next_journal,
                                             uint64_t sequence, fydb_time time,
                                             fy_checkpoint **checkpoint);
/* Accepts NULL. */
void fy_checkpoint_release(fy_checkpoint *checkpoint);
