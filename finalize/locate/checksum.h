// The MD5 of a file, by which VTune's database identifies a binary.
#pragma once

#include "base/strbuf.h"

// False with errno set.
bool compute_file_md5(const char *path, struct strbuf *hex);
