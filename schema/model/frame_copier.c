#include "schema/model/frame_copier.h"

struct frame_copier frame_copier_create(struct profile *target, const struct profile *source)
{
    return (struct frame_copier){.target = target,
                                 .source = source,
                                 .modules = id_map_create(source->modules.count),
                                 .files = id_map_create(source->files.count),
                                 .functions = id_map_create(source->functions.count),
                                 .frames = id_map_create(source->frames.count)};
}

void frame_copier_release(struct frame_copier *copier)
{
    free(copier->modules);
    free(copier->files);
    free(copier->functions);
    free(copier->frames);
    free(copier->chain.items);
}

static uint32_t copy_file(struct frame_copier *copier, uint32_t id)
{
    if (id != NO_ID && copier->files[id] == NO_ID)
        copier->files[id] =
            profile_add_file(copier->target, copier->source->files.rows[id].path, copier->source->files.rows[id].md5);
    return id == NO_ID ? NO_ID : copier->files[id];
}

static uint32_t copy_function(struct frame_copier *copier, uint32_t id, uint32_t module)
{
    if (copier->functions[id] == NO_ID) {
        struct function function = copier->source->functions.rows[id];
        function.module = module;
        function.start_address = UINT64_MAX; // Its frames lower it.
        function.file = copy_file(copier, function.file);
        copier->functions[id] = profile_add_function(copier->target, function);
    }
    return copier->functions[id];
}

uint32_t frame_copier_copy_frame(struct frame_copier *copier, uint32_t id, uint32_t module)
{
    for (; id != NO_ID && copier->frames[id] == NO_ID; id = copier->source->frames.rows[id].inlined_into)
        ARRAY_PUSH(&copier->chain, id);
    uint32_t copy = id == NO_ID ? NO_ID : copier->frames[id];
    while (copier->chain.count) {
        id = copier->chain.items[--copier->chain.count];
        const struct frame *frame = &copier->source->frames.rows[id];
        struct frame row = {copy, copy_function(copier, frame->function, module), copy_file(copier, frame->file),
                            frame->line, frame->copy_start};
        uint64_t *start = &copier->target->functions.rows[row.function].start_address;
        *start = MIN(*start, frame->copy_start ? frame->copy_start
                                               : copier->source->functions.rows[frame->function].start_address);
        copy = copier->frames[id] = ID_INTERN(&copier->target->frames, &row);
    }
    return copy;
}

void frame_copier_upgrade_location(struct frame_copier *copier, uint32_t id, const struct location *candidate)
{
    struct location *location = &copier->target->locations.rows[id];
    if (candidate->level > location->level) {
        location->level = candidate->level;
        location->address = candidate->address;
        location->frame = frame_copier_copy_frame(copier, candidate->frame, location->module);
        location->loop_frame = NO_ID;
    }
    if (candidate->level == location->level && location->loop_frame == NO_ID && candidate->loop_frame != NO_ID)
        location->loop_frame = frame_copier_copy_frame(copier, candidate->loop_frame, location->module);
}
