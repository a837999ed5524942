// Compilers and linkers add suffixes to the symbols of a function's parts and copies. Which of them a function has,
// and their numbers, change from build to build.
#pragma once

// Where the first such suffix begins, as ".isra.0" does in "parse.isra.0.cold", or nullptr.
const char *find_clone_suffix(const char *name);
