// The formats for other viewers.
#include "tests/support/csv_table.h"
#include "tests/support/export_readers.h"
#include "tests/support/program.h"
#include "tests/support/result_editor.h"

#define AWKWARD_STACKS                                                                                       \
    "main|std::map<int, a&b>::operator->() \"q\" 'r' \\ 40", "main|]]></title><script>alert(1)</script> 30", \
        "main|a;b %s {lambda@x.cpp:8}|caf\xc3\xa9 \xff\x1b[0m 20", "main|calls=1 fn=(2) # 10"

constexpr int CODE_ADDRESS = 0x400000;
constexpr int OTHER_CODE_ADDRESS = 0x800000;
constexpr int EVENT_CYCLES = 0;
constexpr int EVENT_PAGE_FAULTS = 2;

static const struct {
    const char *name;
    const char *(*fold)(const char *path);
} sample_formats[] = {{"perf-script", fold_perf_script}, {"firefox", fold_firefox}, {"speedscope", fold_speedscope}};

static const char *evaluate_xpath(const char *path, const char *expression)
{
    return run_checked("xmllint --xpath \"%s\" %s", expression, path);
}

// An attribute of the box of the frame that has this label, in the first or the second graph.
static const char *get_box_attribute(int graph, const char *label, const char *attribute)
{
    return evaluate_xpath(
        "out.svg", format_string("string((//*[@class='graph'])[%d]/*[*[3]='%s']/*[2]/@%s)", graph, label, attribute));
}

static uint64_t sum_folded_weights(const char *options)
{
    return strtoull(
        run_checked("report -q %s -format folded | awk '{sum += $NF} END {printf \"%%.0f\", sum}'", options), nullptr,
        10);
}

static void assert_exports_agree(const char *options)
{
    const char *expected = fold_report(options);
    assert_true(*expected);
    for (size_t i = 0; i < COUNT_OF(sample_formats); i++) {
        run_checked("report %s -format %s -report-output out", options, sample_formats[i].name);
        assert_string_equal(sample_formats[i].fold("out"), expected);
    }
    assert_contains(run_checked("report %s -format callgrind", options),
                    format_string("\nsummary: %" PRIu64 "\n", sum_folded_weights(options)));
}

TEST(test_special_character_names_remain_text)
{
    require_program("xmllint");
    RECORD_STACKS("r", AWKWARD_STACKS);
    assert_exports_agree("-r r");
    run_checked("report -r r -format svg >out.svg");
    assert_string_equal(evaluate_xpath("out.svg", "count(//*[local-name()='script'])"), "1");
    const char *tooltips = evaluate_xpath("out.svg", "string(//*[@class='graph'])");
    assert_contains(tooltips, "]]></title><script>alert(1)</script>\n30.000 ms (30.00%)");
    assert_contains(tooltips, "std::map<int, a&b>::operator->() \"q\" 'r' \\\n");
    assert_contains(tooltips, "caf\xc3\xa9 \\xff\\x1b[0m\n");
}

TEST(test_selections_apply_to_every_export)
{
    static const char *const selections[] = {"-r a -filter function=walk", "-r a -time-filter 0.25:0.5",
                                             "-r a -show-as samples", "-merge a -merge b", "-r a -hide function=parse"};
    RECORD_STACKS("a", "main|walk 40", "main|parse|alloc 20");
    RECORD_STACKS("b", "main|walk 7", "run 3");
    for (size_t i = 0; i < COUNT_OF(selections); i++) {
        assert_exports_agree(selections[i]);
        uint64_t total = sum_folded_weights(selections[i]);
        const char *displayed_text =
            total < 1000 ? format_string("%" PRIu64, total) : format_string("%.3f ms", (double)total / 1e6);
        assert_contains(run_checked("report %s -format svg", selections[i]),
                        format_string("Total\n%s (100.00%%)", displayed_text));
    }
}

TEST(test_stack_modes_apply_to_every_export)
{
    static const char *const modes[] = {"-inline-mode on", "-inline-mode off", "-call-stack-mode user-only"};
    SCOPED(array) string_list observed_values = {};
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        const char *options = format_string("-r " FIXTURES "result-1 %s", modes[i]);
        // Only perf-script spells some of these names differently.
        run_checked("report %s -format firefox >firefox; report %s -format speedscope >speedscope", options, options);
        assert_string_equal(fold_firefox("firefox"), fold_report(options));
        assert_string_equal(fold_speedscope("speedscope"), fold_report(options));
        const char *stacks = format_string("%s", fold_report(options));
        run_checked("report %s -format perf-script >script", options);
        assert_int_equal(count_occurrences(fold_perf_script("script"), ";"), count_occurrences(stacks, ";"));
        ARRAY_PUSH(&observed_values, stacks);
    }
    assert_string_not_equal(observed_values.items[0], observed_values.items[1]);
    assert_string_not_equal(observed_values.items[0], observed_values.items[2]);
}

static void record_two_events(void)
{
    PERF_DATA_BUILDER(builder, .event_count = 2,
                      .events = {{.type = TYPE_SOFTWARE, .name = "cpu-clock"},
                                 {.type = TYPE_SOFTWARE, .config = EVENT_PAGE_FAULTS, .name = "page-faults"}});
    MAP(&builder, .start = CODE_ADDRESS, .size = CODE_ADDRESS, .path = "/missing/a");
    MAP(&builder, .start = OTHER_CODE_ADDRESS, .size = CODE_ADDRESS, .path = "/missing/b");
    for (int i = 0; i < 5; i++)
        SAMPLE(&builder, .ip = CODE_ADDRESS);
    for (int i = 0; i < 9; i++)
        SAMPLE(&builder, .ip = CODE_ADDRESS, .event = 1, .period = 1);
    SAMPLE(&builder, .ip = OTHER_CODE_ADDRESS, .event = 1, .period = 91);
    perf_data_builder_save(&builder, "two.data");
    run_checked("finalize -r r two.data");
}

TEST(test_export_contains_chosen_event)
{
    record_two_events();
    assert_exports_agree("-r r");
    assert_exports_agree("-r r -event page-faults");
    assert_not_contains(expect_status(0, "leaves out 10 samples of others", "report -r r -format perf-script").out,
                        "page-faults");
    expect_status(0, "periods of these samples differ widely", "report -r r -format perf-script -event page-faults");
    assert_not_contains(run_command("report -r r -format perf-script").err, "differ widely");
    assert_contains(run_checked("report -r r -format callgrind -report hw-events"),
                    "\nevents: cpu_clock page_faults\nsummary: 5000000 100\n");
}

TEST(test_time_from_cycles_sums_exactly)
{
    PERF_DATA_BUILDER(builder, .event_count = 1,
                      .events = {{.type = TYPE_HARDWARE, .config = EVENT_CYCLES, .frequency = 1000, .name = "cycles"}});
    MAP(&builder, .start = CODE_ADDRESS, .size = CODE_ADDRESS, .path = "/missing/a");
    for (int i = 0; i < 50; i++)
        SAMPLE(&builder, .ip = CODE_ADDRESS, .period = 1000);
    perf_data_builder_save(&builder, "cycles.data");
    // Each sample is a third of a microsecond, which is no whole number of nanoseconds.
    run_checked("finalize -r r cycles.data");
    edit_result("r/result.db", "UPDATE event SET ns_per_count = 1.0 / 3");
    run_checked("report -r r -format firefox >firefox; report -r r -format speedscope >speedscope");
    assert_contains(fold_firefox("firefox"), " 16667");
    assert_contains(fold_speedscope("speedscope"), " 16667");
}

TEST(test_perf_script_export_is_valid_for_its_consumers)
{
    PERF_DATA_BUILDER(builder);
    static const char *const commands[] = {"pool 3 io", "x", "#hash"};
    for (uint32_t pid = 1; pid <= COUNT_OF(commands); pid++) {
        perf_data_builder_add_comm(&builder, pid, pid, commands[pid - 1], true);
        MAP(&builder, .pid = pid, .start = CODE_ADDRESS, .size = CODE_ADDRESS,
            .path = "/missing/my (old) app (deleted)");
        SAMPLE(&builder, .pid = pid, .ip = CODE_ADDRESS + 16);
    }
    perf_data_builder_save(&builder, "odd.data");
    const char *script = run_checked("report -r odd.data -format perf-script | tee script");
    assert_true(string_starts_with(script, "pool_3_io 1/1 "));
    assert_contains(script, "\nx  2/2 ");
    assert_contains(script, "\n_hash 3/3 ");
    assert_int_equal(count_occurrences(script, " (/missing/my__old__app)\n"), 3);
    assert_contains(fold_perf_script("script"), " 3000000");

    RECORD_STACKS("r", "(anonymous namespace)::f|g+0x10 1");
    run_checked("report -r r -format perf-script >script");
    assert_string_equal(fold_perf_script("script"), "[anonymous namespace]::f;g+0x10+0x0 1000000");
}

TEST(test_perf_script_has_samples_that_perf_prints)
{
    require_program("perf");
    const char *expected = run_checked("perf script -f -i " FIXTURES
                                       "recordings/demo.data -G -F pid,tid,time,period | awk '{print $1, $2, "
                                       "$3}' | sort");
    assert_true(count_occurrences(expected, "\n") > 10);
    assert_string_equal(run_checked("report -r " FIXTURES "recordings/demo.data -format perf-script | "
                                    "awk '/^[^\\t]/ {print $2, $(NF - 2), $(NF - 1)}' | sort"),
                        expected);
}

TEST(test_gprof2dot_reads_perf_script_and_callgrind)
{
    require_program("gprof2dot");
    RECORD_STACKS("r", AWKWARD_STACKS);
    static const char *const formats[][2] = {{"perf-script", "perf"}, {"callgrind", "callgrind"}};
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        const char *graph =
            run_checked("report -r r -format %s >out; gprof2dot -f %s out", formats[i][0], formats[i][1]);
        assert_contains(graph, "main\\n100.00%\\n(0.00%)");
        assert_contains(graph, "alert(1)</script>\\n30.00%\\n(30.00%)");
        assert_contains(graph, "calls=1 fn=(2) #\\n10.00%\\n(10.00%)");
    }
}

// Each function as "COST NAME".
static const char *run_callgrind_annotate(const char *options, const char *inclusive)
{
    run_checked("report %s -show-as samples -format callgrind >out", options);
    struct command_result outcome =
        run_command("callgrind_annotate --auto=no --threshold=100 --show-percs=no --inclusive=%s out | "
                    "sed -E 's/^ +//; s/ +[?]{3}:/ /; s/ .[[]Dynamic code]]$//'",
                    inclusive);
    assert_string_equal(outcome.err, "");
    return outcome.out;
}

TEST(test_callgrind_annotate_yields_our_totals)
{
    require_program("callgrind_annotate");
    RECORD_STACKS("r", AWKWARD_STACKS, "(7) odd 5");
    const char *self = run_callgrind_annotate("-r r", "no");
    assert_contains(self, "\n105  PROGRAM TOTALS");
    assert_contains(self, "\n40 std::map<int, a&b>::operator->() \"q\" 'r' \\\n");
    assert_contains(self, "\n10 calls=1 fn=(2) #\n");
    assert_contains(self, "\n5 (7) odd\n");
    assert_contains(run_callgrind_annotate("-r r", "yes"), "\n100 main\n");
}

TEST(test_callgrind_counts_recursion_and_truncated_stacks_once)
{
    require_program("callgrind_annotate");
    RECORD_STACKS("r", "main|fib|fib|fib 30", "main|even|odd|even|leaf 20", "fib|leaf 7");
    const char *inclusive = run_callgrind_annotate("-r r", "yes");
    static const char *const rows[] = {"57 [Total]", "50 main", "37 fib", "27 leaf", "20 even", "20 odd"};
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        assert_contains(inclusive, format_string("\n%s", rows[i]));
    assert_not_contains(read_bytes("out").bytes, "calls=0");
}

TEST(test_callgrind_distinguishes_same_named_functions)
{
    require_program("callgrind_annotate");
    run_checked(
        "echo 'int same(void) { return 1; }' >same.c; cc -shared same.c -o one.so; cc -shared -O2 same.c -o two.so");
    PERF_DATA_BUILDER(builder);
    for (uint32_t i = 1; i <= 2; i++) {
        struct program library = program_map(&builder, i == 1 ? "one.so" : "two.so", WITH_BUILD_ID);
        for (uint32_t sample = 0; sample < i; sample++)
            SAMPLE(&builder, .ip = program_get_symbol_address(library, "same"));
    }
    perf_data_builder_save(&builder, "same.data");
    const char *self = run_callgrind_annotate("-q -r same.data", "no");
    assert_contains(self, "\n1 same [one.so]");
    assert_contains(self, "\n2 same [two.so]");
}

TEST(test_threads_remain_distinct)
{
    RECORD_STACKS("a", "main|walk 4");
    RECORD_STACKS("b", "main|walk 3");
    const char *merged = run_checked("report -merge a -merge b -format firefox");
    assert_contains(merged, "\"pid\":\"1\",\"tid\":1,");
    assert_contains(merged, "\"pid\":\"1.1\",\"tid\":\"1.1\",");

    PERF_DATA_BUILDER(builder);
    perf_data_builder_add_comm(&builder, 1, 1, "app", true);
    perf_data_builder_add_comm(&builder, 1, 2, "a \"pool\"", false);
    for (uint32_t i = 0; i < 5; i++)
        SAMPLE(&builder, .tid = i < 2 ? 1 : 2, .ip = CODE_ADDRESS);
    perf_data_builder_save(&builder, "threads.data");
    const char *by_thread = run_checked("report -r threads.data -format speedscope");
    assert_contains(by_thread, "\"profiles\":[\n{\"type\":\"sampled\",\"name\":\"a \\\"pool\\\" (TID: 2)\"");
    assert_int_equal(count_occurrences(by_thread, "\"sampled\""), 2);
    assert_int_equal(
        count_occurrences(run_checked("report -r threads.data -format speedscope -group-by process"), "\"sampled\""),
        1);
}

TEST(test_large_export_spills_to_temporary_file)
{
    PERF_DATA_BUILDER(builder);
    for (uint32_t i = 0; i < 3; i++)
        MAP(&builder, .start = (i + 1) * (uint64_t)CODE_ADDRESS, .size = CODE_ADDRESS,
            .path = format_string("/missing/%u", i));
    for (uint32_t i = 0; i < 300000; i++)
        SAMPLE(&builder, .tid = 1 + i % 2, .ip = (1 + get_random_below(3)) * CODE_ADDRESS,
               .period = 1 + get_random_below(1000));
    perf_data_builder_save(&builder, "many.data");
    run_checked(
        "finalize -r r many.data; mkdir scratch; report -r r -format firefox -temp-dir scratch >out; rmdir scratch");
    assert_string_equal(fold_firefox("out"), fold_report("-r r"));
    expect_status(1, "cannot create a scratch file in absent", "report -r r -format speedscope -temp-dir absent");
}

TEST(test_flame_graph_is_to_scale)
{
    require_program("xmllint");
    RECORD_STACKS("r", "main|walk 15000", "main|parse|alloc 4999", "main|parse|rare 1");
    run_checked("report -r r -format svg >out.svg");
    assert_string_equal(get_box_attribute(1, "parse", "x"), "10.0000");
    assert_string_equal(get_box_attribute(1, "walk", "x"), "305.0000");
    assert_string_equal(get_box_attribute(1, "walk", "width"), "885.0000");
    assert_true(strtod(get_box_attribute(1, "walk", "y"), nullptr) >
                strtod(get_box_attribute(1, "main", "y"), nullptr));
    assert_contains(read_bytes("out.svg").bytes, "not drawn: 1 frame under 0.01%");
}

static long get_red_intensity(int graph, const char *label)
{
    long color = strtol(get_box_attribute(graph, label, "fill") + 1, nullptr, 16);
    return (color >> 16) - (color & 0xff);
}

TEST(test_differential_flame_graph_shows_both_sides)
{
    require_program("xmllint");
    RECORD_STACKS("old", "main|grew 100", "main|gone 200", "main|same 200");
    RECORD_STACKS("new", "main|grew 795", "main|same 205");
    run_checked("report -r new -r old -format svg >out.svg");
    assert_true(get_red_intensity(1, "grew") > 50);
    assert_true(get_red_intensity(2, "gone") < -50);
    assert_true(labs(get_red_intensity(1, "same")) < 10);
    assert_string_equal(get_box_attribute(1, "gone", "width"), "");
    assert_string_equal(get_box_attribute(2, "main", "width"), "590.0000");
    assert_contains(read_bytes("out.svg").bytes, "from 100.000 ms to 795.000 ms (+695.0%)<");
}

TEST(test_flame_graph_zooms_and_searches)
{
    require_program("chromium");
    RECORD_STACKS("r", "main|walk 75", "main|parse|parse_more 25");
    run_checked("{ report -r r -format svg | sed '$d'; echo '<script><![CDATA['; cat " DRIVER_DIR
                "drive_flame.js; echo ']]></script></svg>'; } >driven.svg");
    assert_contains(run_checked("chromium --headless --no-sandbox --disable-gpu --disable-background-networking "
                                "--disable-component-update --user-data-dir=browser --dump-dom driven.svg"),
                    "data-results=\"Total=1180 main=1180 parse=1180 parse_more=1180; "
                    "Total=1180 main=1180 parse=295 walk=885 parse_more=295; Drawn frames that match: 25.0%\"");
}

TEST(test_empty_selection_yields_complete_file)
{
    require_program("xmllint");
    RECORD_STACKS("r", "main 3");
    for (size_t i = 0; i < COUNT_OF(sample_formats); i++) {
        expect_status(0, "no sample", "report -r r -filter function=absent -format %s >out", sample_formats[i].name);
        assert_string_equal(sample_formats[i].fold("out"), "");
    }
    assert_contains(run_checked("report -r r -filter function=absent -format callgrind"), "\nsummary: 0");
    run_checked("report -r r -filter function=absent -format svg >out.svg");
    assert_string_equal(evaluate_xpath("out.svg", "count(//*[@class='graph']/*)"), "1");
}

TEST(test_inapplicable_options_are_rejected_by_name)
{
    static const char *const rejected_options[][3] = {
        {"perf-script", "-r r", "a second result"},       {"firefox", "-r r", "a second result"},
        {"speedscope", "-r r", "a second result"},        {"callgrind", "-r r", "a second result"},
        {"perf-script", "-group-by module", "-group-by"}, {"firefox", "-group-by module", "-group-by"},
        {"callgrind", "-group-by module", "-group-by"},   {"svg", "-limit 3", "-limit"},
    };
    RECORD_STACKS("r", "main 3");
    for (size_t i = 0; i < COUNT_OF(rejected_options); i++)
        expect_status(2,
                      format_string("%s does not apply to -format %s", rejected_options[i][2], rejected_options[i][0]),
                      "report -r r -format %s %s", rejected_options[i][0], rejected_options[i][1]);
}

RUN_CASES(CASE(test_special_character_names_remain_text), CASE(test_selections_apply_to_every_export),
          CASE(test_stack_modes_apply_to_every_export), CASE(test_export_contains_chosen_event),
          CASE(test_time_from_cycles_sums_exactly), CASE(test_perf_script_export_is_valid_for_its_consumers),
          CASE(test_perf_script_has_samples_that_perf_prints), CASE(test_gprof2dot_reads_perf_script_and_callgrind),
          CASE(test_callgrind_annotate_yields_our_totals),
          CASE(test_callgrind_counts_recursion_and_truncated_stacks_once),
          CASE(test_callgrind_distinguishes_same_named_functions), CASE(test_threads_remain_distinct),
          CASE(test_large_export_spills_to_temporary_file), CASE(test_flame_graph_is_to_scale),
          CASE(test_differential_flame_graph_shows_both_sides), CASE(test_flame_graph_zooms_and_searches),
          CASE(test_empty_selection_yields_complete_file), CASE(test_inapplicable_options_are_rejected_by_name))
