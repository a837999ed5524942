// Warns about modules without loop information, since a report would otherwise show them as having no loops.
#pragma once

#include "base/cli/console.h"
#include "reporter/query/loaded_profile.h"

void warn_about_missing_loops(const struct loaded_profile *loaded_profile, struct console *console);
