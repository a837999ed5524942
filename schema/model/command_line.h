// Removes a program's arguments, which may hold passwords, from the command lines of a profile.
#pragma once

#include "schema/model/profile.h"

// Replaces each input's command line with the name of its program. The input and process tables must be loaded.
void profile_redact_command_lines(struct profile *profile);
