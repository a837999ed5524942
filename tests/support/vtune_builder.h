// Builds VTune's files. All hold the same small profile: process 7, "app", with samples in its program and its kernel.
#pragma once

#include "tests/support/harness.h"

constexpr int TB_SAMPLE_COUNT = 24;
constexpr int TB_LOAD_ADDRESS = 0x400000;
constexpr int TB_FREQUENCY = 2000000000;
constexpr int TB_SAMPLE_AFTER = 2000000;

struct tb_image {
    struct strbuf file; // Freed when the test ends.
    size_t samples_start, sample_size;
};

struct tb_spec {
    int version;
    const char *program; // The module's path.
    uint64_t address, length, ip;
    size_t sample_count; // Defaults to TB_SAMPLE_COUNT if 0.
};

struct tb_image build_tb_file(struct tb_spec spec, const char *path);
// Splits the tb6 file at `path` into the intermediate files that a killed collector is assumed to leave.
void split_tb6(const char *path, const char *path_prefix);
extern const char *const tb_intermediate_suffixes[6];
void build_vtune_directory(const char *directory);
// `schema` is 102 for samples in the database, or 211 for side files. Either holds 4 samples.
void build_dicer_database(const char *directory, int schema, bool is_user_mode);
// Runs `sql` on the dicer.db of the VTune result in `directory`.
void edit_dicer_database(const char *directory, const char *sql);
// Replaces the side files' samples with `count` samples, 1 s apart, in `row_count` rows of dd_sample starting at
// `first_row_index`.
void build_side_files(const char *directory, uint64_t count, uint64_t first_row_index, uint64_t row_count);
