// A browser query is one set of options, processed as report does up to the point of building a table. Expensive state
// is shared: results are loaded once, and queries that select the same samples share one subset and its call trees.
//
//     query -.                                     A selection stays cached while a query references it,
//     query --+-- selection - subset, trees        or while it is among the most recently used.
//     query ----- selection - subset, trees
#pragma once

#include "reporter/output/output.h"
#include "reporter/reports/plan.h"
#include "reporter/reports/reports.h"
#include "reporter/tui/host.h"

// The loaded profiles and the LRU cache of selections that all queries share.
struct query_cache {
    const struct browser_host *host;
    struct profile_set profile_set;
    struct grouping_registry *registry;
    ARRAY(struct browser_query *) selections; // The most recently used is last.
};

struct grouped_tree {
    struct grouping_list grouping;
    struct aggregate tree;
};

struct browser_query {
    struct report_options options;
    struct plan plan;
    struct report_context context;
    struct console console;
    struct strbuf warnings; // Printable lines.
    struct browser_query *selection;

    // A selection is also a query. It owns the subset and the members below.
    struct strbuf key;
    size_t reference_count;
    ARRAY(struct grouped_tree *) trees;
    struct {
        bool is_cached;
        struct strbuf lines;
    } result_warnings[2]; // Indexed by the plan's shows_stacks.
};

// Creates a query, and performs all validation of `options` that does not need the loaded results.
[[nodiscard]] struct error *browser_query_create(const struct query_cache *cache, const struct report_options *options,
                                                 struct browser_query **out);
// Sets the report context's subset and value types, and records the warnings that report would log.
[[nodiscard]] struct error *browser_query_select_samples(struct query_cache *cache, struct browser_query *query);
// Sets `*tree` to the cached call tree for the query's grouping. It is valid for the query's lifetime.
[[nodiscard]] struct error *browser_query_get_call_tree(struct browser_query *query, const struct aggregate **tree);
// Builds `document` with the report type's own build function.
[[nodiscard]] struct error *browser_query_build_report(struct browser_query *query, struct document *document);
void browser_query_destroy(struct browser_query *query);
DEFINE_SCOPED(browser_query)

// All queries must have been destroyed first.
void query_cache_release(struct query_cache *cache);
