#include "reporter/html/data/sources.h"

#include "reporter/html/data/pack.h"
#include "reporter/reports/source/source_text.h"

// Only sampled lines and their context are embedded. TEXT_PER_PACKED_BYTE is the initial estimate of the compression
// ratio.
constexpr int CONTEXT_LINES = 5;
constexpr int LINE_LENGTH_LIMIT = 400;
constexpr int TEXT_PER_PACKED_BYTE = 3;

// The values must match web/views/lines.js.
enum source_state { SOURCE_ABSENT, SOURCE_EMBEDDED, SOURCE_POSSIBLY_STALE, SOURCE_STATE_COUNT };

enum { FILE_NUMBER, LINE_NUMBER, TEXT, STATE, COLUMN_COUNT };

static void pack_lines(const string_list *text, const id_list *sampled_lines, size_t file_number,
                       struct strbuf *columns)
{
    SCOPED(memory) bool *is_in_context = NEW_ARRAY(bool, text->count + 1);
    ARRAY_EACH(number, sampled_lines)
        for (size_t line = MAX(*number, CONTEXT_LINES + 1) - CONTEXT_LINES;
             line <= MIN((size_t)*number + CONTEXT_LINES, text->count); line++)
            is_in_context[line] = true;
    for (size_t line = 1; line <= text->count; line++) {
        if (!is_in_context[line])
            continue;
        SCOPED(memory) char *start = string_format("%.*s", LINE_LENGTH_LIMIT, text->items[line - 1]);
        pack_number(&columns[FILE_NUMBER], file_number);
        pack_number(&columns[LINE_NUMBER], line);
        pack_text(&columns[TEXT], start);
    }
}

static enum source_state pack_source_file(const struct page_model *model, const struct sample_ref *sample_ref,
                                          const id_list *sampled_lines, size_t file_number, struct strbuf *columns)
{
    // Suppress the per-file warnings: there can be hundreds, and the caller prints one summary.
    struct console quiet_console = {.is_quiet = true};
    struct report_context quiet_context = *model->context;
    quiet_context.console = &quiet_console;
    SCOPED_VALUE(arena) struct arena arena = {};
    SCOPED(array) string_list text = {};
    bool is_trusted = load_source_text(&quiet_context, sample_ref, &arena, &text);
    pack_lines(&text, sampled_lines, file_number, columns);
    if (!text.count)
        return SOURCE_ABSENT;
    return is_trusted ? SOURCE_EMBEDDED : SOURCE_POSSIBLY_STALE;
}

struct source_state_stats {
    size_t count;
    const char *hottest_path;
};

static void warn_about_sources(struct console *console, struct source_state_stats stats, const char *problem,
                               const char *advice)
{
    if (stats.count)
        console_log(console, MESSAGE_WARNING, "%zu source file%s %s, such as %s; %s", stats.count,
                    get_plural_suffix(stats.count), problem, stats.hottest_path, advice);
}

// Returns the number of files that fit within `text_limit`.
static size_t pack_files(const struct page_model *model, const struct ranking *files, const id_list *sampled_lines,
                         size_t text_limit, struct strbuf *columns, struct source_state_stats *stats_by_state)
{
    for (size_t packed_file_count = 0; packed_file_count < files->rows.count; packed_file_count++) {
        uint32_t id = files->rows.items[packed_file_count].id;
        const struct sample_ref *sample_ref = &model->files.rows[id].sample_ref;
        size_t lengths[COLUMN_COUNT];
        for (size_t i = 0; i < COLUMN_COUNT; i++)
            lengths[i] = columns[i].length;
        enum source_state state =
            pack_source_file(model, sample_ref, &sampled_lines[id], packed_file_count + 1, columns);
        if (columns[TEXT].length > text_limit) {
            for (size_t i = 0; i < COLUMN_COUNT; i++)
                strbuf_resize(&columns[i], lengths[i]);
            return packed_file_count;
        }
        pack_number(&columns[STATE], state);
        if (!stats_by_state[state].count++)
            stats_by_state[state].hottest_path =
                profile_get_file_path(&sample_ref->loaded_profile->profile, sample_ref_get_file(sample_ref));
    }
    return files->rows.count;
}

size_t store_source_text(const struct page_model *model, const struct ranking *files, size_t size_limit, json_t *object)
{
    static const char *const names[COLUMN_COUNT] = {"textFile", "textNumber", "text", "sourceState"};
    struct source_state_stats stats_by_state[SOURCE_STATE_COUNT];
    SCOPED(memory) id_list *sampled_lines = NEW_ARRAY(id_list, model->files.count);
    for (uint32_t id = 0; id < model->lines.count; id++)
        if (model->lines.rows[id].number)
            ARRAY_PUSH(&sampled_lines[model->lines.rows[id].file], model->lines.rows[id].number);
    size_t packed_file_count, text_limit = TEXT_PER_PACKED_BYTE * size_limit;
    do {
        struct strbuf columns[COLUMN_COUNT] = {};
        memset(stats_by_state, 0, sizeof stats_by_state);
        packed_file_count = pack_files(model, files, sampled_lines, text_limit, columns, stats_by_state);
        store_packed_columns(object, names, columns, COLUMN_COUNT);
        text_limit /= 2;
    } while (get_packed_size(object) > size_limit);
    for (uint32_t id = 0; id < model->files.count; id++)
        free(sampled_lines[id].items);
    warn_about_sources(model->context->console, stats_by_state[SOURCE_ABSENT], "could not be read",
                       "pass their directories with -source-search-dir");
    warn_about_sources(model->context->console, stats_by_state[SOURCE_POSSIBLY_STALE],
                       "may have changed since the build", "lines may not match");
    return files->rows.count - packed_file_count;
}
