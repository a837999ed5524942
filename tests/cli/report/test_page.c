// The HTML page in real browsers. A case lists its steps, runs them all in one browser, and then reads their output.
#include "formats/recording.h"
#include "tests/support/csv_table.h"
#include "tests/support/page_driver.h"
#include "tests/support/program.h"
#include "tests/support/schedule.h"

#include <assert.h>
#include <math.h>
#include <stdio.h>

constexpr int MILLISECOND = 1000000;
constexpr int CODE_ADDRESS = 0x10000;
constexpr int FUNCTION_SIZE = 0x100;
constexpr int PAGE_FAULTS = 2;

#define FOCUS "eval document.activeElement.id || document.activeElement.textContent"
#define HOSTILE "</script><script>alert(1)</script><!-- <img src=x onerror=alert(2)>"

// See drive_page.js for what a step can be.
PRINTF_LIKE(1) static void add_driver_step(const char *arguments_format, ...)
{
    va_list arguments;
    va_start(arguments, arguments_format);
    SCOPED_STRBUF(line);
    strbuf_vappendf(&line, arguments_format, arguments);
    va_end(arguments);
    FILE *steps = fopen("steps", "a");
    assert(steps);
    fprintf(steps, "%s\n", line.bytes);
    fclose(steps);
}

static const char *get_step_output(const char *name)
{
    struct strbuf text = read_bytes(name);
    return text.length ? text.bytes : "";
}

static struct csv_table get_displayed_text(const char *name)
{
    return csv_table_parse(get_step_output(name));
}

static double get_metric(struct csv_table csv, const char *row, const char *title)
{
    return csv_table_count_rows(csv, row) ? strtod(csv_table_find_cell(csv, row, title), nullptr) : 0;
}

// A row that one of them lacks counts as zero there. `unit` is what the page has for one of report's.
static void assert_page_matches_report(struct csv_table page, const char *id, struct csv_table expected,
                                       const char *title, double unit)
{
    assert_true(csv_table_sum_column(expected, title) > 0);
    for (size_t row = 0; row < expected.row_count; row++) {
        const char *name = expected.cells[(row + 1) * expected.column_count];
        if (fabs(get_metric(page, name, id) / unit - csv_table_get_number(expected, row, title)) > 1e-6)
            fail_msg("%s of %s is %g in the page, and %s", title, name, get_metric(page, name, id) / unit,
                     csv_table_get_cell(expected, row, title));
    }
    assert_near(csv_table_sum_column(page, id) / unit, csv_table_sum_column(expected, title),
                1e-6 * (double)expected.row_count);
}

static void assert_hotspots_agree(const char *name, const char *options, const char *title, double unit)
{
    struct csv_table expected = run_csv_report("-q -inclusive %s", options);
    assert_page_matches_report(get_displayed_text(name), "self", expected, title, unit);
    assert_page_matches_report(get_displayed_text(name), "total", expected, format_string("%s:Inclusive", title), unit);
}

// Random stacks with recursion, in two processes of two threads, of two events whose periods vary.
static void record_random(const char *path, size_t count, size_t depth_limit)
{
    static const char *const names[] = {"main", "parse", "walk<a, b>", "std::sort", "std::swap", "emit"};
    PERF_DATA_BUILDER(builder, .events = {{.type = 1}, {.type = 1, .config = PAGE_FAULTS}}, .event_count = 2);
    SCOPED_STRBUF(map);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        strbuf_appendf(&map, "%zx %x %s\n", CODE_ADDRESS + i * FUNCTION_SIZE, FUNCTION_SIZE, names[i]);
    for (uint32_t pid = 10; pid <= 20; pid += 10) {
        perf_data_builder_add_comm(&builder, pid, pid, pid == 10 ? "server" : "client", true);
        MAP(&builder, .pid = pid, .start = CODE_ADDRESS, .size = CODE_ADDRESS, .path = "//anon");
        MAP(&builder, .pid = pid, .start = UINT64_C(2) * CODE_ADDRESS, .size = CODE_ADDRESS, .path = "/gone/libz.so");
        write_text(format_string("perf-%u.map", pid), map.bytes);
    }
    uint64_t *chain = allocate_zeroed((depth_limit + 2) * sizeof *chain);
    for (size_t i = 0; i < count; i++) {
        size_t depth = 1 + get_random_below(depth_limit);
        for (size_t level = 0; level < depth; level++)
            chain[level] = get_random_below(8) ? CODE_ADDRESS + 1 + FUNCTION_SIZE * get_random_below(COUNT_OF(names))
                                               : 2 * CODE_ADDRESS + 1;
        chain[depth] = 0;
        uint32_t pid = get_random_below(3) ? 10 : 20, event = get_random_below(4) == 0;
        SAMPLE(&builder, .pid = pid, .tid = pid + (get_random_below(3) == 0), .event = event, .ip = *chain,
               .callers = chain + 1, .time = 100 + i * 1000 * MILLISECOND / count,
               .period = event ? 1 + get_random_below(50) : 1000 * (500 + get_random_below(1000)));
    }
    perf_data_builder_save(&builder, "random.data");
    run_checked("finalize -force -r %s -search-dir . random.data", path);
}

static void record_waits(void)
{
    SCHEDULE(builder, "other:event", .host = "h");
    schedule_add_formats(&builder, "", "\"\"");
    schedule_add_task_record(&builder, RECORD_COMM, AT(0, SCHEDULE_PID), "sleeper");
    for (uint64_t i = 1; i <= 3; i++)
        MAP(&builder, .start = i * CODE_ADDRESS, .size = CODE_ADDRESS, .path = format_string("/gone/part%" PRIu64, i));
    for (int round = 0; round < 20; round++) {
        double ms = 50.0 * round;
        const uint64_t *waiting = LIST((2 + (uint64_t)round % 2) * CODE_ADDRESS + 1, CODE_ADDRESS + 1);
        for (int i = 0; i < 7; i++)
            schedule_add_clock_sample(&builder, AT(ms + i + 0.5, SCHEDULE_PID, .stack = LIST(CODE_ADDRESS + 1)));
        schedule_add_sched_switch(&builder, AT(ms + 8, SCHEDULE_PID, .stack = waiting), STATE_S, 0);
        schedule_add_switch_out(&builder, AT(ms + 8, SCHEDULE_PID), false);
        schedule_add_switch_in(&builder, AT(ms + 50, SCHEDULE_PID));
    }
    perf_data_builder_save(&builder, "waits.data");
    run_checked("finalize -r waits waits.data");
}

// Where an open tree has a name again, the first row counts.
static double get_first_metric(struct csv_table csv, const char *name, const char *title)
{
    for (size_t row = 0; row < csv.row_count; row++)
        if (string_equals(csv.cells[(row + 1) * csv.column_count], name))
            return csv_table_get_number(csv, row, title);
    return NAN;
}

static double sum_matching_stacks(const char *call)
{
    return strtod(run_checked("grep -F '%s' folded | awk -F'\\t' '{sum += $2} END {printf \"%%.0f\", sum}'", call),
                  nullptr);
}

TEST(test_page_metrics_equal_report)
{
    static const struct {
        const char *address, *options, *title;
        double unit;
    } selections[] = {
        {"", "-r r", "CPU Time", 1e9},
        {"time=0.25:0.6125", "-r r -time-filter 0.25:0.6125", "CPU Time", 1e9},
        {"threads=1", "-r r -filter thread-id=11", "CPU Time", 1e9},
        {"hide=function%3Dstd::*&hide=module%3Dlibz.so", "-r r -hide 'function=std::*' -hide module=libz.so",
         "CPU Time", 1e9},
        {"measure=page-faults&threads=2.3&time=0.5:&hide=w?lk*",
         "-r r -event page-faults -filter process=client -time-filter 0.5: -hide 'function=w?lk*'",
         "Hardware Event Count:page-faults", 1},
        {"as=samples", "-r r -show-as samples", "Samples", 1},
    };
    record_random("r", 3000, 7);
    run_checked("report -r r -format html >r.html");
    add_driver_step("open r.html");
    for (size_t i = 0; i < COUNT_OF(selections); i++)
        add_driver_step("go view=hotspots&%s\nselection%zu: table hotspots", selections[i].address, i);
    add_driver_step("go view=bottom-up&time=0.1:0.9\nclick #bottom-up-0\npress ArrowRight\nbottom-up: table bottom-up");
    add_driver_step(
        "go view=hotspots&search=parse\nclick #hotspots-0\npress Enter\ncallers: table callers\ncallees: table "
        "callees");
    add_driver_step("recursive-lines: table lines");
    add_driver_step("go view=top-down&search=emit\ntop-down: table top-down");

    record_waits();
    run_checked("report -r waits -format html >waits.html");
    add_driver_step("open waits.html\nmeasures: text #measure\nstates: text #time-legend .legend-item");
    static const char *const measures[][2] = {
        {"wait", "Wait Time"}, {"wall", "Wall Time"}, {"elapsed", "Elapsed Time"}};
    for (size_t i = 0; i < COUNT_OF(measures); i++)
        add_driver_step("go view=hotspots&measure=%s&time=0.12:0.63\n%s: table hotspots", measures[i][0],
                        measures[i][0]);

#define OPTIONS \
    "-r r -metric 'Rate={page-faults} / max({cpu-clock} / 1e6, 1)' -sort-asc Rate -limit 3 -filter process=server"
    run_checked(
        "report " OPTIONS " -format html >options.html; report -r r -group-by thread -format html >threads.html;"
        "report -r r -group-by module -column time -cumulative-threshold-percent 50 -format html >modules.html");
    add_driver_step("open options.html\noptions: table hotspots\nopen threads.html\nthreads: table hotspots");
    add_driver_step("open modules.html\nmodules: table hotspots");

    run_checked("gcc -O1 -g " PROGRAMS "spin.c -o spin");
    record_all_code("spin", WITH_BUILD_ID, 1, "spin.data");
    run_checked("finalize -r spin.r spin.data; report -r spin.r -filter function=main -format html >bare.html;"
                "report -r spin.r -filter function=main -format html -embed-source >source.html");
    add_driver_step(
        "open bare.html#view=function\nbare: table lines\nopen source.html#view=function\nsource: table lines");
    run_page_steps("chromium");

    for (size_t i = 0; i < COUNT_OF(selections); i++)
        assert_hotspots_agree(format_string("selection%zu", i), selections[i].options, selections[i].title,
                              selections[i].unit);
    struct csv_table page = get_displayed_text("bottom-up"),
                     expected = run_csv_report("-q -r r -R bottom-up -time-filter 0.1:0.9");
    for (size_t row = 0; row < 2; row++) {
        assert_contains(csv_table_get_cell(expected, row, "Function Stack"), csv_table_get_cell(page, row, "name"));
        assert_near(csv_table_get_number(page, row, "total") / 1e9, csv_table_get_number(expected, row, "CPU Time"),
                    1e-6);
    }
    const char *folded =
        run_checked("report -q -r r -format folded | sed 's/^/;/; s/ \\([0-9]*\\)$/;\\t\\1/' | tee folded");
    assert_contains(folded, ";parse;parse;parse;");
    assert_near(get_metric(get_displayed_text("callers"), "emit", "total"), sum_matching_stacks(";emit;parse;"), 0.5);
    assert_near(get_metric(get_displayed_text("callees"), "parse", "total"), sum_matching_stacks(";parse;parse;"), 0.5);
    // parse has no line numbers, so its one row of lines must count each recursive stack once.
    assert_near(csv_table_sum_column(get_displayed_text("recursive-lines"), "total"), sum_matching_stacks(";parse;"),
                0.5);
    page = get_displayed_text("top-down");
    expected = run_csv_report("-q -r r -R top-down -filter function-stack=emit");
    for (size_t row = 0; row < 4; row++)
        assert_near(csv_table_get_number(page, row, "self") / 1e9,
                    csv_table_get_number(expected, row + 1, "CPU Time:Self"), 1e-6);

    assert_contains(get_step_output("measures"), "CPU Time");
    assert_string_equal(get_step_output("states"), "running|ready|waiting|unknown");
    for (size_t i = 0; i < COUNT_OF(measures); i++)
        assert_hotspots_agree(measures[i][0],
                              format_string("-r waits -measure %s -time-filter 0.12:0.63", measures[i][0]),
                              measures[i][1], 1e9);

    assert_string_equal(csv_table_format_rows(get_displayed_text("options"), 1),
                        csv_table_format_rows(run_csv_report("-q " OPTIONS), 1));
    assert_near(csv_table_sum_column(get_displayed_text("options"), "self-0"),
                csv_table_sum_column(run_csv_report("-q " OPTIONS), "Rate"), 1e-4);
    assert_page_matches_report(get_displayed_text("threads"), "self", run_csv_report("-q -r r -group-by thread"),
                               "CPU Time", 1e9);
    assert_page_matches_report(get_displayed_text("modules"), "self",
                               run_csv_report("-q -r r -group-by module -limit 1"), "CPU Time", 1e9);
    assert_not_contains(get_step_output("modules"), "total");

    expected = run_csv_report("-q -r spin.r -filter function=main -group-by source-line");
    assert_int_equal(get_displayed_text("bare").row_count, expected.row_count);
    for (size_t row = 0; row < expected.row_count; row++)
        assert_near(get_first_metric(get_displayed_text("bare"),
                                     format_string("spin.c:%s", csv_table_get_cell(expected, row, "Source Line")),
                                     "self") /
                        1e9,
                    csv_table_get_number(expected, row, "CPU Time"), 1e-6);
    assert_contains(get_step_output("source"), "int main(");
    assert_not_contains(get_step_output("bare"), "int main(");
}

TEST(test_page_lines_include_inlined_code_and_regions)
{
    write_text("app.c", "volatile long counter;\n"
                        "static inline __attribute__((always_inline)) void increment(void) { counter++; }\n"
                        "int main(void) {\n"
                        "    counter = counter * counter + counter * counter + counter * counter + counter;\n"
                        "    increment();\n"
                        "#pragma omp parallel\n"
                        "    increment();\n"
                        "}\n");
    run_checked("gcc -O1 -g -fopenmp app.c -o app");
    record_all_code("app", WITH_BUILD_ID, 1, "perf.data");
    run_checked("finalize -q -r r perf.data; report -r r -filter source-file=app.c -format html >page.html");
    add_driver_step("open page.html#view=function\nlines: table lines");
    run_page_steps("chromium");
    struct csv_table expected = run_csv_report("-r r -source-object function=main");
    for (size_t row = 0; row < expected.row_count; row++) {
        const char *line = format_string("app.c:%s", csv_table_get_cell(expected, row, "Source Line"));
        if (*csv_table_get_cell(expected, row, "CPU Time"))
            assert_near(get_first_metric(get_displayed_text("lines"), line, "self") / 1e9,
                        csv_table_get_number(expected, row, "CPU Time"), 1e-6);
    }
    assert_true(get_first_metric(get_displayed_text("lines"), "app.c:5", "self") > 0);
    assert_true(get_first_metric(get_displayed_text("lines"), "app.c:7", "self") > 0);
}

static const char *make_long_name(const char *distinguishing_substring)
{
    SCOPED_STRBUF(name);
    strbuf_append(&name, "table<");
    for (int i = 0; i < 60; i++)
        strbuf_appendf(&name, "pair<a, b>, %s", i == 40 ? distinguishing_substring : "");
    return format_string("%s>::find", name.bytes);
}

static void drive_page_interactively(const char *browser)
{
    SCOPED_STRBUF(deep_stack);
    for (int i = 0; i < 150; i++)
        strbuf_appendf(&deep_stack, "level%d|", i);
    RECORD_STACKS("r", format_string("main|walk|%sleaf 50", deep_stack.bytes), "main|parse|alloc 25", "main|parse 12",
                  format_string("main|%s 6", make_long_name("float")),
                  format_string("main|%s 4", make_long_name("double")), format_string("main|%s 3", HOSTILE));
    run_checked("report -r r -format html >r.html");
    add_driver_step("open r.html\nfocus #flame\npress ArrowDown ArrowDown ArrowRight\nchosen: text #full-name");
    add_driver_step(
        "unzoomed: eval location.hash\npress Enter\nzoomed: eval location.hash\nback\nback: eval location.hash");
    add_driver_step("focus #flame\npress Enter\nfocus #reset\npress Enter\nfocus: " FOCUS
                    "\nreset: eval location.hash");

#define SCROLL "document.getElementById('flame-box').scrollTop"
    add_driver_step("eval void (" SCROLL
                    " = 2000)\ndoubleclick #flame @ 0.1 210\ndeep: text #full-name\nscrolled: eval " SCROLL);
    add_driver_step("click #reset\ntop: eval " SCROLL "\nclick #flip\nclick #flame @ 0.1 30\nflipped: eval " SCROLL
                    " > 2000");

    add_driver_step(
        "go view=hotspots\ndrag #overview 0.25 0.75\nclick #track-0 .track-label\npress /\ntype PARSE \nsearched: "
        "table "
        "hotspots");
    add_driver_step(
        "address: eval location.hash\nreload\nreloaded: table hotspots\ngo view=hotspots&search=parse+\nmatched: text "
        "#matched");
    add_driver_step(
        "go view=hotspots\nclick #hide\ntype level*\npress Enter\nall: table hotspots\nclick #hotspots-3\nlong: text "
        "#full-name");
    add_driver_step(
        "click #hotspots-5\nhostile: text #full-name\nelements: eval document.querySelectorAll('script, img').length");
    add_driver_step("click #hotspots-2\npress Enter\ncallers: table callers\ncallees: table callees\nmoved: " FOCUS);
    add_driver_step("focus .chip\npress Enter\nunhidden: " FOCUS);
    run_page_steps(browser);

    assert_string_equal(get_step_output("chosen"), "parse");
    assert_not_contains(get_step_output("unzoomed"), "zoom=");
    assert_contains(get_step_output("zoomed"), "zoom=");
    assert_string_equal(get_step_output("back"), get_step_output("unzoomed"));
    assert_string_equal(get_step_output("focus"), "reset");
    assert_string_equal(get_step_output("reset"), "#view=flame");
    // Rows are 20 pixels high, and the chosen one ends up two below the top.
    assert_string_equal(get_step_output("deep"), "level107");
    assert_string_equal(get_step_output("scrolled"), "2160");
    assert_string_equal(get_step_output("top"), "0");
    assert_string_equal(get_step_output("flipped"), "true");

    const char *range = strstr(get_step_output("address"), "time=");
    assert_non_null(range);
    range = format_string("%.*s", (int)strcspn(range + strlen("time="), "&"), range + strlen("time="));
    assert_near(strtod(range, nullptr), 0.25, 0.02);
    assert_contains(get_step_output("address"), "threads=0");
    assert_string_equal(csv_table_format_rows(get_displayed_text("searched"), 1), "parse");
    assert_near(get_metric(get_displayed_text("searched"), "parse", "self") / 1e9,
                get_metric(run_csv_report("-r r -time-filter %s", range), "parse", "CPU Time"), 1e-6);
    assert_string_equal(get_step_output("reloaded"), get_step_output("searched"));
    assert_string_equal(
        get_step_output("matched"),
        "1 function found: 12.0% of the selection is in their own code, and 37.0% with what they call.");

    assert_int_equal(get_displayed_text("all").row_count, 8);
    assert_contains(csv_table_get_cell(get_displayed_text("all"), 3, "name"), "float");
    assert_contains(csv_table_get_cell(get_displayed_text("all"), 4, "name"), "double");
    assert_string_equal(get_step_output("long"), make_long_name("float"));
    assert_string_equal(get_step_output("hostile"), HOSTILE);
    assert_string_equal(get_step_output("elements"), "2");
    assert_string_equal(csv_table_format_rows(get_displayed_text("callers"), 2), "main=37000000");
    assert_string_equal(csv_table_format_rows(get_displayed_text("callees"), 2), "alloc=25000000");
    assert_string_equal(get_step_output("moved"), "tab-function");
    assert_string_equal(get_step_output("unhidden"), "hide");
}

TEST(test_page_is_interactive_in_chromium)
{
    drive_page_interactively("chromium");
}

TEST(test_page_is_interactive_in_firefox)
{
    drive_page_interactively("firefox");
}

// The buffers of two CPUs are drained every 250 ms. Truncation removes the second buffer of the third round.
static void record_truncated(void)
{
    PERF_DATA_BUILDER(builder, 0);
    for (uint64_t i = 0; i < 5; i++)
        MAP(&builder, .start = (i + 1) * CODE_ADDRESS, .size = CODE_ADDRESS,
            .path = format_string("/gone/lib%" PRIu64 ".so", i));
    for (uint32_t iteration = 0; iteration < 8; iteration++)
        for (uint64_t i = 0; i < 250; i++)
            SAMPLE(&builder, .tid = 1 + iteration % 2, .ip = (1 + i % 5) * CODE_ADDRESS,
                   .time = 100 + (iteration / 2 * UINT64_C(250) + i) * MILLISECOND);
    perf_data_builder_save(&builder, "cut.data");
    write_bytes("cut.data", builder.file.bytes, builder.data_start + builder.sample_ends.items[5 * 250 - 1] + 10);
    run_checked("finalize -r cut cut.data");
}

// Without a frame pointer, the allocator's samples have no caller.
static void record_unusual_stacks(void)
{
    RECORD_STACKS("odd", "main|work 70", "malloc 30");
    PERF_DATA_BUILDER(kernel, 0);
    MAP(&kernel, .start = CODE_ADDRESS, .size = CODE_ADDRESS, .path = "/gone/app");
    SAMPLE(&kernel, .ip = KERNEL_ADDRESS, .callers = LIST(CALLCHAIN_CONTEXT_USER, CODE_ADDRESS + 1));
    perf_data_builder_save(&kernel, "kernel.data");
    PERF_DATA_BUILDER(empty, 0);
    perf_data_builder_save(&empty, "empty.data");
    run_checked("finalize -r kernel kernel.data; finalize -r empty empty.data");
}

#define CLIPPED_NUMBERS                                                                                        \
    "eval [...document.querySelectorAll('td.number, .change .number')].filter((cell) => cell.offsetParent && " \
    "(cell.scrollWidth > cell.clientWidth || cell.getBoundingClientRect().right > 400)).length + ' ' + "       \
    "(document.documentElement.scrollWidth <= 400)"

TEST(test_page_explains_comparisons_losses_and_unusual_recordings)
{
    static const char *const views[] = {"hotspots", "top-down", "bottom-up", "function", "summary", "flame"};
    RECORD_STACKS("old", "main|work|shrinks 600", format_string("main|work|%s 100", make_long_name("int")));
    RECORD_STACKS("new", "main|wrapper|work|shrinks 300",
                  format_string("main|wrapper|work|%s 250", make_long_name("int")));
    record_truncated();
    record_unusual_stacks();
    run_checked(
        "report -r new -r old -format html >both.html; for r in cut odd kernel empty; do report -r $r -format html "
        ">$r.html; done");
    add_driver_step(
        "open both.html\nverdict: text #diff-summary summary\nheadings: text #hotspots th\ncompared: table hotspots");
    add_driver_step("go view=top-down\ntags: text #top-down .tag\ngo view=flame\nclick #flame-hint button");
    add_driver_step("click #tab-top-down\nmatched-tags: text #top-down .tag\nmatched: table top-down");
    add_driver_step("open cut.html\nfew: text #notices li\nclick #more-notices\nnotices: text #notices li");
    add_driver_step(
        "lost: eval ((mark) => mark.style.left + ' ' + mark.textContent)(document.querySelector('#lost div'))");
    add_driver_step("go view=flame\nflat: text #flame-hint");
    add_driver_step(
        "open odd.html\nclick #flame @ 0.9 30\nmalloc: text #full-name, .detail-note\nodd-notices: text #notices li");
    add_driver_step(
        "open kernel.html#view=hotspots\nin-kernel: text #hotspots .kernel .module-name, #hotspots .kernel .label");
    add_driver_step("open empty.html\nnothing: text #title, #notices li");
    for (size_t i = 0; i < COUNT_OF(views); i++)
        add_driver_step("go view=%s&function=99999&path=1.2&time=x:9&threads=7", views[i]);
    add_driver_step("screen 400 800 dark\nopen both.html\ndark: eval getComputedStyle(document.body).backgroundColor");
    for (size_t i = 0; i < COUNT_OF(views); i++)
        add_driver_step("go view=%s\n%s: " CLIPPED_NUMBERS, views[i], views[i]);
    run_page_steps("chromium");

    assert_contains(run_checked("report -r new -r old -format markdown"), get_step_output("verdict"));
    assert_contains(get_step_output("verdict"), "21.4%");
    assert_contains(get_step_output("headings"), "New Self|Old Self|Change");
    assert_near(get_metric(get_displayed_text("compared"), "shrinks", "self:old"), 600e6, 0.5);
    assert_near(get_metric(get_displayed_text("compared"), "shrinks", "self:new"), 300e6, 0.5);
    assert_contains(get_step_output("tags"), "gone|new");
    assert_string_equal(get_step_output("matched-tags"), "");
    assert_near(get_metric(get_displayed_text("matched"), "shrinks", "total:old"), 600e6, 0.5);
    assert_near(get_metric(get_displayed_text("matched"), "shrinks", "total:new"), 300e6, 0.5);

    assert_int_equal(count_occurrences(get_step_output("few"), "|"), 1);
    assert_int_equal(count_occurrences(get_step_output("notices"), "|"), 6);
    assert_contains(get_step_output("notices"), "From 0.499 s to 0.749 s, which is 33% of its time");
    assert_contains(get_step_output("notices"), "37.4% of it is missing");
    assert_null(strcasestr(get_step_output("notices"), "byte"));
    assert_near(strtod(get_step_output("lost"), nullptr), 66.6, 0.2);
    assert_contains(get_step_output("lost"), "partly lost");
    assert_contains(get_step_output("flat"), "no call stacks");

    assert_contains(get_step_output("malloc"), "malloc|100% of its own samples have stacks that are cut short");
    assert_contains(get_step_output("malloc"), "--call-graph dwarf");
    assert_contains(get_step_output("odd-notices"), "30% of the stacks are cut short");
    assert_contains(get_step_output("in-kernel"), "vmlinux");
    assert_contains(get_step_output("nothing"), "No samples|");
    assert_string_equal(get_step_output("dark"), "rgb(20, 23, 28)");
    for (size_t i = 0; i < COUNT_OF(views); i++)
        assert_string_equal(get_step_output(views[i]), "0 true");
}

TEST(test_pruned_page_is_exact_or_marked_approximate)
{
    record_random("r", 25000, 50);
    run_checked("report -r r -format html >r.html");
    assert_in_range(read_bytes("r.html").length, 1, 10000000);
    add_driver_step(
        "open r.html#view=hotspots\nnotices: text #notices li\nwhole: table hotspots\nexact: text #hotspots td.number");
    add_driver_step("go view=hotspots&time=0.2:0.7\npart: table hotspots\nbounds: text #hotspots td.number");
    run_page_steps("chromium");
    assert_contains(get_step_output("notices"), "have some callers replaced by [Frames left out of this page]");
    struct csv_table full_table = run_csv_report("-q -r r -inclusive"),
                     filtered_table = run_csv_report("-q -r r -inclusive -time-filter 0.2:0.7");
    assert_page_matches_report(get_displayed_text("whole"), "self", full_table, "CPU Time", 1e9);
    assert_page_matches_report(get_displayed_text("part"), "self", filtered_table, "CPU Time", 1e9);
    for (size_t row = 0; row < full_table.row_count; row++) {
        const char *name = csv_table_get_cell(full_table, row, "Function");
        assert_near(get_metric(get_displayed_text("whole"), name, "total") / 1e9,
                    get_metric(full_table, name, "CPU Time:Inclusive"), 1e-6);
        assert_true(get_metric(get_displayed_text("part"), name, "total") / 1e9 <
                    get_metric(filtered_table, name, "CPU Time:Inclusive"));
    }
    assert_not_contains(get_step_output("exact"), "\xe2\x89\xa5");
    assert_int_equal(count_occurrences(get_step_output("bounds"), "\xe2\x89\xa5"), full_table.row_count);
}

#define UTILIZATION "| tr -d ' \\n' | grep -o 'EffectiveCPUUtilization\",\"value\":[0-9.]*'"

TEST(test_page_summary_equals_report)
{
    run_checked("finalize -r r -search-dir " RECORDINGS " " RECORDINGS "demo.data");
    assert_string_equal(run_checked("report -r r -format html " UTILIZATION),
                        run_checked("report -r r -R summary -format json " UTILIZATION));
}

RUN_CASES(CASE(test_page_summary_equals_report), CASE(test_page_metrics_equal_report),
          CASE(test_page_lines_include_inlined_code_and_regions), CASE(test_page_is_interactive_in_chromium),
          CASE(test_page_is_interactive_in_firefox), CASE(test_page_explains_comparisons_losses_and_unusual_recordings),
          CASE(test_pruned_page_is_exact_or_marked_approximate))
