// Copies frames, with their functions and files, from one profile to another on demand.
#pragma once

#include "schema/model/profile.h"

struct frame_copier {
    struct profile *target;
    const struct profile *source;
    uint32_t *modules, *files, *functions, *frames;
    id_list chain;
};

struct frame_copier frame_copier_create(struct profile *target, const struct profile *source);
// The functions go into `module`, which is one of `target`.
uint32_t frame_copier_copy_frame(struct frame_copier *copier, uint32_t id, uint32_t module);
// Gives location `id` the name of `candidate`, whose frame is one of `source`, if that has a higher level. It also
// copies the candidate's loop frames.
void frame_copier_upgrade_location(struct frame_copier *copier, uint32_t id, const struct location *candidate);
void frame_copier_release(struct frame_copier *copier);
