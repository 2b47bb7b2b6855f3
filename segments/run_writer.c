#include "segments/run_writer.h"

fydb_status fy_run_writer_cut(fy_run_writer *writer)
{
    fy_builder *builder = &writer->builder;
    if (fy_builder_is_empty(builder))
        return FYDB_OK;
    if (FY_ARRAY_RESERVE(&writer->files, 1) != FYDB_OK ||
        FY_ARRAY_RESERVE(&writer->written, 1) != FYDB_OK)
        return FYDB_NO_MEMORY;
    builder->facts.swept = writer->swept;
    builder->facts.tag_generation = writer->tag_generation;
    fydb_status status = fy_builder_finish(builder, &writer->files.items[writer->files.count]);
    if (status == FYDB_OK)
        writer->written.items[writer->written.count++] =
            writer->files.items[writer->files.count++]->label.id;
    return status;
}

fydb_status fy_run_writer_add(fy_run_writer *writer, const fy_entry *entry, bool same_key,
                              bool dead, fydb_time release)
{
    fydb_status status = FYDB_OK;
    if (FY_UNLIKELY(fy_builder_has_reached(&writer->builder, same_key ? 16 : FY_CUT_SIXTEENTHS)))
        status = fy_run_writer_cut(writer);
    if (status == FYDB_OK)
        status = fy_builder_add(&writer->builder, entry, same_key);
    fy_segment_facts *facts = &writer->builder.facts;
    facts->dead += dead;
    if (release != FYDB_LATEST) {
        facts->min_release = FY_MIN(facts->min_release, release);
        facts->max_release = FY_MAX(facts->max_release, release);
    }
    return status;
}

fydb_status fy_run_writer_adopt(fy_run_writer *writer, fy_segment *segment)
{
    fydb_status status = fy_run_writer_cut(writer);
    if (status == FYDB_OK)
        status = FY_ARRAY_PUSH(&writer->files, fy_segment_share(segment));
    return status;
}

void fy_run_writer_close(fy_run_writer *writer, bool keep)
{
    for (size_t i = 0; !keep && i < writer->written.count; i++)
        fy_dir_discard(writer->builder.site->dir, fy_segment_name(writer->written.items[i]).text);
    fy_segment_list_free(&writer->files);
    fy_free(writer->written.items);
    fy_builder_free(&writer->builder);
    *writer = (fy_run_writer){0};
}
