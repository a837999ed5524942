// The tables that describe one thread's stacks to the Firefox Profiler. Each refers to the next by row:
//
//     stack -> frame (a line) -> func -> resource -> lib
//
// Libs belong to the whole profile, and the other tables and their strings to one thread.
#pragma once

#include "reporter/export/tracks.h"
#include "reporter/output/output.h"

struct firefox_tables;

// The tracks must be grouped by function and source line, and outlive the tables.
struct firefox_tables *firefox_tables_create(const struct tracks *tracks);
// Returns the row of `node` in the current thread's stack table, and inserts it if absent.
uint32_t firefox_tables_intern_stack(struct firefox_tables *tables, uint32_t node);
// Returns the index of `string` in the current thread's string table. `string` must outlive that table.
uint32_t firefox_tables_intern_string(struct firefox_tables *tables, const char *string);
// Writes the current thread's tables as JSON object members, each after a comma, and resets them for the next thread.
void firefox_tables_finish_thread(struct firefox_tables *tables, struct output *output);
// Both append a JSON array. The list of libs is complete only after all threads are finished.
void firefox_tables_append_libs(const struct firefox_tables *tables, struct strbuf *out);
void firefox_tables_append_categories(struct strbuf *out);
void firefox_tables_destroy(struct firefox_tables *tables);
