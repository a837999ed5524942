// Where a result's archive keeps its files: a directory for each module, and one for each raw recording.
#pragma once

#include <stddef.h>
#include <stdint.h>

#define ARCHIVE_DIRECTORY_NAME "archive"
#define ARCHIVED_BINARY "binary"
#define ARCHIVED_DEBUG "debug"
#define ARCHIVED_ALTERNATE "alternate"
#define ARCHIVED_PACKAGE "binary.dwp"
#define ARCHIVED_PDB "binary.pdb"

// `identity` is a module's identity or an input's fingerprint.
char *archive_get_entry_directory(const char *archive, const char *identity);
char *archive_format_dwo_name(uint64_t unit_id);
// The name of one of a module's symbol lists, counting from 0.
char *archive_format_symbol_map_name(size_t index);
