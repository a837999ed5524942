// llvm-symbolizer has no option that selects a PDB: it opens the path in the image's CodeView record, without verifying
// the file. So it is given a stub PE image that contains only the path of the verified PDB.
#pragma once

#include "base/os/pe_file.h"
#include "base/strbuf.h"

void stub_image_write(const struct pe_file *image, const char *pdb_path, struct strbuf *out);
