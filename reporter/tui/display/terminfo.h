// Locates the system's terminfo entry for an ncurses built on another system, as in the tarball. Such a build searches
// other directories, and may expect another directory layout.
#pragma once

// Sets TERMINFO to the hex-encoded entry for terminal `name`. If none exists, ncurses uses its default search.
void terminfo_export_entry(const char *name);
