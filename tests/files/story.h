/* tests/files/story.h: a seeded past that uses all that a database can hold, and a transcript of
 * all that can be read back from one. */
#pragma once
#include "engine/files.h"
#include "engine/stepped.h"
#include "tests/sim/disk.h"

#define STORY_START_NS INT64_C(1600000000000000000)

typedef struct {
    uint64_t random;
    fydb_time time; /* of the last commit */
    unsigned step;
    bool journal_only; /* tell the same story without overflows and merges */
} story;

/* Small files, small bulk commits, and a journal that overflows only when told to. */
fydb_options story_options(unsigned flags);
story story_begin(uint64_t seed);
/* Goes on for so many steps in a stepped database. */
void story_tell(story *s, fydb *db, unsigned steps);
/* A commit that is too large for the journal. */
void story_bulk(story *s, fydb *db);
/* Seals the journal, and turns every sealed one into segments. */
void story_overflow(fydb *db);
/* One commit. A NULL value erases the key. */
void story_write(story *s, fydb *db, const char *index, const char *key, const char *value);

/* A disk whose clock is past the story's times. */
sim_disk *story_disk(uint64_t seed);
fy_location story_writer(const sim_disk *disk);
fy_location story_reader(const sim_disk *disk);
fy_location story_folder(const char *path);
fydb *story_open(fy_location dir, unsigned flags);
/* A disk with a closed database after so many steps. s may be NULL. */
sim_disk *story_make(uint64_t seed, unsigned steps, story *s);
/* A disk with the same files, all synced. */
sim_disk *story_clone(const sim_disk *disk, uint64_t seed);

typedef enum { FACT_CHANGE, FACT_NOTE, FACT_SETTING, FACT_READ } fact_kind;

typedef struct {
    fact_kind kind;
    fydb_time time;
    char index[32], key[32];
    char text[256]; /* all of it, in one line */
} fact;

typedef TEST_LIST(fact) transcript;

/* Every change, note, tag, sequence and index, and what reads find now and at each tag. Stops at
 * the first failure. The caller frees the items. */
fydb_status transcript_read(fydb *db, transcript *facts);
/* The same of a directory that must be readable. */
transcript transcript_of(fy_location dir);
bool transcript_has(const transcript *facts, const char *text);
bool transcript_equal(const transcript *a, const transcript *b);
void assert_transcript(const transcript *expected, fy_location dir);
