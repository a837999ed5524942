// Reads the events, callsites and functions of dicer.db. VTune inserts loop callsites between a function and its code.
// Here a stack contains only functions, and each frame refers to its enclosing loops.
#include "formats/vtune/dicer/database.h"

constexpr int INSTANCE_INLINED = 1;
constexpr int INSTANCE_LOOP = 2;
constexpr int DEPTH_LIMIT = 1 << 16;
constexpr int LOOP_DEPTH_LIMIT = 64;
constexpr int EVENT_LIMIT = 4096;

struct callsite_row {
    int64_t row;
    int64_t parent, charged_row, instance;
    int type;
    struct raw_frame frame;
    uint32_t stack;                    // NO_ID until it is interned.
    const struct callsite_row *caller; // Set with `stack`; nullptr at a root.
    uint32_t loop;                     // For a loop callsite: its value for `enclosing_loop`.
    bool is_visited;
};

struct event_row {
    int64_t row;
    uint32_t event;
};

struct vector_row {
    int64_t instance;
    const char *instruction_sets;
};

struct frame_reader {
    struct dicer_reader *reader;
    ID_TABLE(struct callsite_row, parent) callsites;
    ID_TABLE(struct event_row, event) events;
    ID_TABLE(struct vector_row, instruction_sets) vectors;
};

static void read_event(void *context, sqlite3_stmt *row)
{
    struct frame_reader *frames = context;
    struct recording *recording = frames->reader->recording;
    const char *name =
        string_pool_add(&recording->strings, *database_get_text(row, 1) ? database_get_text(row, 1) : "unknown-event");
    struct raw_event event = {.name = name, .family = name, .role = infer_event_role(name)};
    size_t same_name_count = 0;
    // An all-digit name is a dangling name reference.
    frames->reader->corrupt_row_count += !name[strspn(name, "0123456789")];
    if (recording->events.count == EVENT_LIMIT)
        return;
    ARRAY_EACH(other_event, &recording->events)
        same_name_count += other_event->family == name;
    if (same_name_count) // A hybrid processor has each event once for each kind of core.
        event.name = string_pool_format(&recording->strings, "%s[core type %zu]", name, same_name_count + 1);
    ID_INTERN(&frames->events, &(struct event_row){sqlite3_column_int64(row, 0), (uint32_t)recording->events.count});
    ARRAY_PUSH(&recording->events, event);
    ARRAY_PUSH(&frames->reader->events, (struct dicer_event){});
}

static void read_callsite(void *context, sqlite3_stmt *row)
{
    struct frame_reader *frames = context;
    struct callsite_row callsite = {sqlite3_column_int64(row, 0),  dicer_get_foreign_key(row, 1),
                                    dicer_get_foreign_key(row, 2), dicer_get_foreign_key(row, 3),
                                    sqlite3_column_int(row, 4),    .stack = NO_ID};
    const char **string_fields[] = {&callsite.frame.module, &callsite.frame.function, &callsite.frame.full_name,
                                    &callsite.frame.file, &callsite.frame.function_file};
    for (int i = 0; i < (int)COUNT_OF(string_fields); i++)
        *string_fields[i] = string_pool_add(&frames->reader->recording->strings, database_get_text(row, 5 + i));
    callsite.frame.offset = (uint64_t)sqlite3_column_int64(row, 10);
    callsite.frame.function_start = (uint64_t)sqlite3_column_int64(row, 11);
    callsite.frame.line = (uint32_t)MAX(sqlite3_column_int(row, 12), 0);
    callsite.frame.has_placeholder_name = string_starts_with(callsite.frame.function, "func@0x");
    frames->reader->corrupt_row_count += sqlite3_column_int(row, 13);
    ID_INTERN(&frames->callsites, &callsite);
}

static struct callsite_row *find_callsite(struct frame_reader *frames, int64_t row)
{
    uint32_t id = ID_FIND(&frames->callsites, &(struct callsite_row){.row = row});
    return id == NO_ID ? nullptr : &frames->callsites.rows[id];
}

// Returns the callsite of the function that encloses a loop, or `callsite` itself if it is not a loop.
static const struct callsite_row *find_enclosing_callsite(struct frame_reader *frames,
                                                          const struct callsite_row *callsite)
{
    const struct callsite_row *parent;
    for (int i = 0; callsite && callsite->type == INSTANCE_LOOP && i < LOOP_DEPTH_LIMIT &&
                    (parent = find_callsite(frames, callsite->parent));
         i++)
        callsite = parent;
    return callsite;
}

static void read_vector_sets(void *context, sqlite3_stmt *row)
{
    struct frame_reader *frames = context;
    const char *instruction_sets = string_pool_add(&frames->reader->recording->strings, database_get_text(row, 1));
    ID_INTERN(&frames->vectors, &(struct vector_row){sqlite3_column_int64(row, 0), instruction_sets});
}

// Interns a frame for each loop from `callsite` up to its enclosing function. Returns the innermost one's index plus 1,
// or 0.
static uint32_t intern_loop_frames(struct frame_reader *frames, struct callsite_row *callsite)
{
    struct recording *recording = frames->reader->recording;
    const struct callsite_row *enclosing_callsite = find_enclosing_callsite(frames, callsite);
    SCOPED(array) ARRAY(struct callsite_row *) pending_loops = {};
    for (; callsite != enclosing_callsite && !callsite->loop; callsite = find_callsite(frames, callsite->parent))
        ARRAY_PUSH(&pending_loops, callsite);
    uint32_t loop = callsite == enclosing_callsite ? 0 : callsite->loop;
    while (pending_loops.count) {
        callsite = pending_loops.items[--pending_loops.count];
        uint32_t vector_id = ID_FIND(&frames->vectors, &(struct vector_row){.instance = callsite->instance});
        struct raw_frame frame = callsite->frame;
        frame.enclosing_loop = loop;
        frame.vector_sets = vector_id == NO_ID ? "" : frames->vectors.rows[vector_id].instruction_sets;
        loop = callsite->loop = recording_intern_frame(recording, frame) + 1;
    }
    return loop;
}

// Interns the stack of `callsite` and those of its callers. A cycle of parents is broken at the edge that closes it.
static uint32_t intern_callsite_stack(struct frame_reader *frames, struct callsite_row *callsite)
{
    struct recording *recording = frames->reader->recording;
    SCOPED(array) ARRAY(struct callsite_row *) pending_callsites = {};
    for (; callsite && !callsite->is_visited;
         callsite = find_callsite(frames, find_enclosing_callsite(frames, callsite)->parent)) {
        callsite->is_visited = true;
        ARRAY_PUSH(&pending_callsites, callsite);
    }
    uint32_t stack = callsite ? callsite->stack : NO_ID;
    while (pending_callsites.count) {
        const struct callsite_row *caller = stack == NO_ID ? nullptr : callsite;
        callsite = pending_callsites.items[--pending_callsites.count];
        const struct callsite_row *enclosing_callsite = find_enclosing_callsite(frames, callsite);
        struct raw_frame frame = enclosing_callsite->frame;
        frame.is_inlined = enclosing_callsite->type == INSTANCE_INLINED;
        frame.offset = callsite->frame.offset;
        frame.file = callsite->frame.file;
        frame.line = callsite->frame.line;
        frame.enclosing_loop = intern_loop_frames(frames, callsite);
        // VTune records no stack this deep, so a longer chain of parents restarts at a new root.
        if (caller && recording->stacks.rows[stack].depth == INLINE_DEPTH_LIMIT)
            stack = NO_ID;
        callsite->caller = caller;
        stack = callsite->stack = recording_intern_stack(recording, stack, recording_intern_frame(recording, frame));
    }
    return stack;
}

// The callsite that VTune charges is normally on the stack of `leaf`. Otherwise the innermost frame of the same
// function instance is charged or, if there is none, the sample gets the stack of the charged callsite.
static void set_context_stacks(struct frame_reader *frames, struct callsite_row *leaf,
                               struct dicer_sample_context *sample_context)
{
    struct callsite_row *charged_callsite = leaf ? find_callsite(frames, leaf->charged_row) : nullptr;
    sample_context->charged_stack = sample_context->stack = intern_callsite_stack(frames, leaf);
    if (!charged_callsite)
        return;
    const struct callsite_row *charged_function_callsite = find_enclosing_callsite(frames, charged_callsite),
                              *matching_callsite = nullptr;
    uint32_t depth = 0;
    for (const struct callsite_row *callsite = leaf; callsite; callsite = callsite->caller, depth++) {
        const struct callsite_row *enclosing_callsite = find_enclosing_callsite(frames, callsite);
        bool ends_search = enclosing_callsite == charged_function_callsite || depth == DEPTH_LIMIT;
        if (ends_search ||
            (!matching_callsite && enclosing_callsite->instance == charged_function_callsite->instance)) {
            matching_callsite = callsite;
            sample_context->uncharged_frame_count = depth;
        }
        if (ends_search)
            break;
    }
    if (!matching_callsite)
        sample_context->stack = intern_callsite_stack(frames, charged_callsite);
    sample_context->charged_stack = matching_callsite ? matching_callsite->stack : sample_context->stack;
}

static void read_context(void *context, sqlite3_stmt *row)
{
    struct frame_reader *frames = context;
    uint32_t event = ID_FIND(&frames->events, &(struct event_row){.row = dicer_get_foreign_key(row, 1)});
    struct dicer_sample_context sample_context = {.row = sqlite3_column_int64(row, 0),
                                                  .event = event == NO_ID ? frames->reader->unknown_event
                                                                          : frames->events.rows[event].event,
                                                  .cpu = (int32_t)dicer_get_foreign_key(row, 3)};
    struct callsite_row *callsite = find_callsite(frames, dicer_get_foreign_key(row, 2));
    frames->reader->corrupt_row_count += !callsite && dicer_get_foreign_key(row, 2) >= 0;
    frames->reader->events.items[sample_context.event].is_sampled |= dicer_get_foreign_key(row, 2) >= 0;
    set_context_stacks(frames, callsite, &sample_context);
    ID_INTERN(&frames->reader->contexts, &sample_context);
}

static void read_wait_context(void *context, sqlite3_stmt *row)
{
    struct frame_reader *frames = context;
    struct dicer_wait_context wait = {{.row = sqlite3_column_int64(row, 0)}, .object = dicer_get_foreign_key(row, 3)};
    struct dicer_sample_context signal_context;
    set_context_stacks(frames, find_callsite(frames, dicer_get_foreign_key(row, 1)), &wait.context);
    set_context_stacks(frames, find_callsite(frames, dicer_get_foreign_key(row, 2)), &signal_context);
    wait.signal_stack = signal_context.charged_stack;
    ID_INTERN(&frames->reader->wait_contexts, &wait);
}

[[nodiscard]] static struct error *read_events(struct frame_reader *frames)
{
    // From schema version 211 on, the names are in dd_sample_event_name.
    SCOPED(error)
    struct error *name_table_error =
        dicer_run_query(frames->reader,
                        "SELECT e.rowid, coalesce(n.value, e.name) FROM dd_sample_event_type e "
                        "LEFT JOIN dd_sample_event_name n ON n.rowid = e.name",
                        read_event, frames);
    if (name_table_error)
        TRY(dicer_run_query(frames->reader, "SELECT rowid, name FROM dd_sample_event_type", read_event, frames));
    frames->reader->unknown_event = (uint32_t)frames->reader->recording->events.count;
    ARRAY_PUSH(&frames->reader->recording->events,
               (struct raw_event){.name = "unknown-event", .family = "unknown-event"});
    ARRAY_PUSH(&frames->reader->events, (struct dicer_event){.is_sampled = true});
    return nullptr;
}

// A page that was overwritten with another page is well-formed, but leaves dangling references.
#define HAS_DANGLING_REFERENCE                                                                                      \
    "(c.code_loc > 0 AND l.rowid IS NULL) OR (l.func_range > 0 AND r.rowid IS NULL) OR "                            \
    "(r.func_inst > 0 AND i.rowid IS NULL) OR (i.function > 0 AND f.rowid IS NULL) OR "                             \
    "(l.mod_seg > 0 AND s.rowid IS NULL) OR (s.mod_file > 0 AND m.rowid IS NULL) OR typeof(f.name) = 'integer' OR " \
    "typeof(m.bin_name) = 'integer'"

#define SELECT_CALLSITES(details, joins)                                                                            \
    "SELECT c.rowid, c.parent, c.bottom_user_cs, i.rowid, i.type, " details ", " HAS_DANGLING_REFERENCE             \
    " FROM dd_callsite c "                                                                                          \
    "LEFT JOIN dd_code_location l ON l.rowid = c.code_loc LEFT JOIN dd_function_range r ON r.rowid = l.func_range " \
    "LEFT JOIN dd_function_instance i ON i.rowid = r.func_inst LEFT JOIN dd_function f ON f.rowid = i.function "    \
    "LEFT JOIN dd_module_segment s ON s.rowid = l.mod_seg LEFT JOIN dd_module_file m ON m.rowid = s.mod_file " joins

// The second query of each pair is a fallback for schemas without the optional columns.
static const char *const callsite_queries[] = {
    SELECT_CALLSITES(
        "CASE WHEN m.bin_path LIKE '%' || m.bin_name THEN m.bin_path ELSE m.bin_name END, f.name, f.full_name, "
        "coalesce(nullif(p.path, ''), p.name), coalesce(nullif(q.path, ''), q.name), l.display_address, "
        "i.start_display_address, o.line",
        "LEFT JOIN dd_source_location o ON o.rowid = l.src_loc LEFT JOIN dd_source_file p ON p.rowid = o.src_file "
        "LEFT JOIN dd_source_file q ON q.rowid = f.src_file"),
    SELECT_CALLSITES("m.bin_name, f.name, '', '', '', l.rowid, 0, 0", "")};
static const char *const context_queries[] = {"SELECT s.rowid, s.event_type, s.callsite, substr(h.name, 5) FROM "
                                              "dd_sample s LEFT JOIN dd_hw_context h ON h.rowid = s.cpu",
                                              "SELECT rowid, event_type, callsite, NULL FROM dd_sample"};

[[nodiscard]] static struct error *run_query_with_fallback(struct frame_reader *frames, const char *const queries[2],
                                                           dicer_row_visitor *visitor)
{
    SCOPED(error) struct error *err = dicer_run_query(frames->reader, queries[0], visitor, frames);
    if (err && sqlite3_errcode(frames->reader->database) == SQLITE_ERROR)
        return dicer_run_query(frames->reader, queries[1], visitor, frames);
    return TAKE(err);
}

struct error *dicer_read_contexts(struct dicer_reader *reader)
{
    struct frame_reader frames = {.reader = reader};
    struct error *err = read_events(&frames);
    const char *vector_query =
        "SELECT i.rowid, v.inst_sets FROM dd_function_instance i JOIN dd_vect_info v ON v.rowid = i.vect_info";
    error_destroy(dicer_run_query(reader, vector_query, read_vector_sets, &frames)); // Only some analyses have these.
    err = err ? err : run_query_with_fallback(&frames, callsite_queries, read_callsite);
    err = err ? err : run_query_with_fallback(&frames, context_queries, read_context);
    err = err ? err
              : dicer_run_optional_query(reader, "SELECT rowid, wait_cs, signal_cs, sync_object FROM dd_wait",
                                         read_wait_context, &frames);
    id_table_release(&frames.callsites.table);
    id_table_release(&frames.events.table);
    id_table_release(&frames.vectors.table);
    return err;
}
