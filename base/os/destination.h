// Outputs that are written where they are, and never replaced: pipes, devices, and names such as /dev/stdout that
// stand for one of the caller's descriptors.
#pragma once

bool destination_is_stream(const char *path);
// Gives a descriptor to write to, or -1 with errno set.
int destination_open_stream(const char *path);
