// Modifies stored results, for tests of content that no recording produces.
#pragma once

// Recomputes the page checksums of the database at `path`. Returns false if its pages have no reserved bytes.
bool rewrite_checksums(const char *path);
// Runs `sql` on the result.db at `path`, and recomputes its page checksums.
void edit_result(const char *path, const char *sql);
