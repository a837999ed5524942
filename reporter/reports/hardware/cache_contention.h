// Contended cache lines: those with a HITM load, which hit a modified line in another core's cache.
#pragma once

#include "reporter/reports/report_context.h"
#include "reporter/reports/table/document.h"

// The accesses of one thread, from one line of source, to one offset.
struct line_access {
    uint64_t line_key, address, code_key;
    uint32_t thread, side;
    uint64_t load_count, store_count, write_count, hitm_load_count;
    struct sample_ref sample_ref;
};

struct contended_line {
    uint64_t key;
    const struct loaded_profile *loaded_profile;
    size_t first_access, access_count;
    uint64_t hitm_load_count;
    const char *sharing_kind; // nullptr if the access pattern is ambiguous.
};

typedef ID_TABLE(struct contended_line, first_access) line_table;

// A zero-initialized value is empty.
struct cache_contention {
    struct subset subset;
    ID_TABLE(struct line_access, load_count) accesses; // Sorted after collection.
    line_table lines;
};

// Analyzes the accesses that the first value type of `context` counts. Its traits must be those of accesses.h.
[[nodiscard]] struct error *cache_contention_analyze(struct cache_contention *contention,
                                                     const struct report_context *context);
// `sample_ref` must be grouped by cache line. Returns nullptr if the line is not contended.
const struct contended_line *cache_contention_find_line(const struct cache_contention *contention,
                                                        const struct sample_ref *sample_ref);

enum line_listing { LIST_SYMBOLS, LIST_OFFSETS, LIST_THREADS, LIST_SOURCE_LINES };

// Returns the first distinct values of `listing` among the accesses of `line`.
struct cell cache_contention_list_values(const struct cache_contention *contention, const struct contended_line *line,
                                         enum line_listing listing);
// Lists the accesses of the first contended lines of the document's table, whose row items are nodes of `rows`.
void cache_contention_fill_appendix(const struct cache_contention *contention, const struct aggregate *rows,
                                    struct document *document);
void cache_contention_release(struct cache_contention *contention);
