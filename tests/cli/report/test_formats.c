// Output formats: hostile names stay text, and the programs that read our output can.
#include "base/cli/printable.h"
#include "tests/support/csv_table.h"
#include "tests/support/golden.h"
#include "tests/support/program.h"

#include <jansson.h>

static void record_hostile_names(void)
{
    RECORD_STACKS("r", "main|</script><script>alert(1)</script><!-- 4", "main|=cmd() 3", "main|say \"a\", b;c 2",
                  "main|\033[2J\xff 1");
    PERF_DATA_BUILDER(builder, .host = "<b>&\n", .command_line = "</title>\"");
    perf_data_builder_add_comm(&builder, 1, 1, "two\nlines\033", true);
    MAP(&builder, .start = 0x1000, .size = 0x1000, .path = "/a\r\n/@sum\a");
    SAMPLE(&builder, .ip = 0x1000);
    perf_data_builder_save(&builder, "more");
    assert_null(strpbrk(run_checked("finalize -force -r r r more 2>&1"), "\r\a\033"));
}

TEST(test_untrusted_names_remain_text)
{
    record_hostile_names();
    assert_golden("formats/hostile-names.txt", csv_table_format_rows(run_csv_report("-r r"), 1));
    assert_contains(format_sample_counts("r", "thread,module"), "two\\x0alines\\x1b (TID: 1)='@sum\\x07=1");
    assert_contains(run_checked("report -r r -format folded"), "main;say \"a\", b:c 2000000");
    assert_contains(run_checked("report -r r -format csv -csv-delimiter semicolon -R top-down"),
                    "\"  say \"\"a\"\", b;c\";");
    assert_int_equal(count_occurrences(run_checked("report -r r -format html"), "</script>"), 2);
    static const char *const names[] = {"hotspots -group-by thread,host,function",
                                        "summary",
                                        "top-down",
                                        "callstacks",
                                        "gprof-cc",
                                        "modules",
                                        "diagnostics"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        assert_null(strpbrk(run_checked("report -r r -R %s; report -r r -R %s -format csv", names[i], names[i]),
                            "\r\a\033\xff"));
        json_auto_t *parsed =
            json_loads(run_checked("report -r r -R %s -format json", names[i]), JSON_REJECT_DUPLICATES, nullptr);
        assert_non_null(parsed);
    }
    require_program("xmllint");
    assert_string_equal(run_checked("report -r r -R summary -format xml | xmllint --xpath "
                                    "'string(//metric[@name=\"Computer Name\"]/@value)' -"),
                        "<b>&\\x0a");
}

TEST(test_json_has_typed_rows)
{
    RECORD_STACKS("r", "main|f 3");
    assert_golden("formats/typed-rows.txt", run_checked("report -r r -format json -group-by source-line,process-id"));
}

TEST(test_text_fits_terminal_and_is_untruncated_in_pipe)
{
    SCOPED_STRBUF(name);
    SCOPED_STRBUF(deep_name);
    strbuf_append(&name, "app::sort<");
    for (int i = 0; i < 100; i++) {
        strbuf_append(&name, "pair<a, b>, ");
        strbuf_append(&deep_name, "recurse|");
    }
    strbuf_append(&name, "int>::run");
    RECORD_STACKS("r", format_string("%s%s 5", deep_name.bytes, name.bytes));
    assert_contains(run_checked("report -r r"), name.bytes);
    char *lines =
        (char *)run_checked("for name in hotspots hw-events summary top-down callstacks timeline diagnostics; do "
                            "report -r r -R $name -report-width 80; done;"
                            "report -r r -r r -report-width 80");
    assert_contains(lines, "app::sort<...>::run");
    for (const char *line; (line = strsep(&lines, "\n"));)
        assert_in_range(printable_get_width(line), 0, 80);
    require_program("script");
    assert_contains(run_checked("script -qec 'report -r r' /dev/null"), "app::sort<...>::run");
    assert_contains(run_checked("script -qec 'finalize r.data' /dev/null"), "% reading samples");
}

static void record_many_stacks(size_t count)
{
    const char **stacks = allocate_zeroed((count + 1) * sizeof *stacks);
    for (size_t i = 0; i < count; i++)
        stacks[i] = format_string("main|a%zu|b%zu|c%zu|leaf<%0300zu> 1", i % 7, i / 7 % 50, i / 350,
                                  (size_t)get_random_below(30000));
    record_stacks("r", nullptr, stacks);
}

TEST(test_closed_pipe_is_silent_and_write_failure_is_reported)
{
    record_many_stacks(3000);
    assert_string_equal(expect_status(0, "", "report -r r | head -1").err, "");
    expect_status(1, "cannot write standard output: No space left", "report -r r >/dev/full");
    expect_status(1, "cannot write no/file", "report -r r -report-output no/file");
}

static void finalize_demo(void)
{
    run_checked("finalize -r D -search-dir " RECORDINGS " " RECORDINGS "demo.data");
}

TEST(test_scripts_written_for_vtune_find_their_layout)
{
    finalize_demo();
    // inferno and FlameGraph
    run_checked(
        "report -R top-down -call-stack-mode all -column='CPU Time:Self','Module' -report-out F -filter 'Function "
        "Stack' -format csv -csv-delimiter comma -r D");
    assert_true(
        string_starts_with(read_bytes("F").bytes, "Function Stack,CPU Time:Self,Module\nTotal,0.0,[Unknown]\n "));
    assert_string_equal(run_checked("awk '{match($0, /^ */)} RLENGTH > depth + 1; {depth = RLENGTH}' F"), "");
    assert_not_contains(read_bytes("F").bytes, "\n\"");
    run_checked("grep -q '^  *\"std::' F");
    // Galois
    assert_string_equal(
        run_checked("report -result-dir=D -report hw-events -format csv -csv-delimiter tab -group-by function | "
                    "awk -F'\\t' '{print NF}' | uniq"),
        "6");
    assert_contains(
        run_checked("report -result-dir=D -report hw-events -format csv -csv-delimiter tab -group-by source-line"),
        "Source File\tSource Line\tHardware Event Count:cpu-clock");
    // perfexpert
    run_checked(
        "report -r D -report hw-events -group-by=function -group-by=module -group-by=source-file -group-by=source-line "
        "-group-by=thread "
        "-format=csv -report-output=F \"-csv-delimiter=','\"");
    assert_true(string_starts_with(read_bytes("F").bytes,
                                   "Function,Module,Source File,Source Line,Thread,Hardware Event Count:"));
    assert_contains(read_bytes("F").bytes, ",demo (TID: ");
    // utools and llm-hpc-project
    assert_contains(
        run_checked("report -report hotspots -format csv -csv-delimiter comma -result-dir D -report-output F "
                    "-group-by=package; cat F"),
        "Package,CPU Time\npackage_0,");
    assert_contains(run_checked("report -report hotspots -result-dir D -format csv -report-output F; cat F"),
                    "Function,CPU Time,Module,");
}

TEST(test_gprof2dot_reads_call_graph)
{
    require_program("gprof2dot");
    RECORD_STACKS("r", "main|parse|alloc 10", "main|walk<a, b>|walk<a, b>|alloc 20", "main|walk<a, b> 70");
    struct command_result outcome =
        expect_status(0, "", "report -report gprof-cc -result-dir r -format text -report-output F; gprof2dot -f axe F");
    assert_not_contains(outcome.err, "unrecognized");
    assert_contains(outcome.out, "walk<a, b>\\n90.00%\\n(70.00%)");
    assert_contains(outcome.out, "alloc\\n30.00%\\n(30.00%)");
    finalize_demo();
    assert_not_contains(expect_status(0, "", "report -R gprof-cc -r D | gprof2dot -f axe").err, "unrecognized");
}

TEST(test_pprof_reads_export)
{
    require_program("go");
    finalize_demo();
    run_checked("report -r D -format pprof -group-by thread -report-output p.gz");
    const char *top = run_checked("go tool pprof -top -nodefraction=0 -sample_index=samples p.gz");
    struct csv_table csv = run_csv_report("-r D -show-as samples");
    assert_contains(top, format_string("of %" PRIu64 " total", get_sample_count("D")));
    assert_contains(top, format_string(" %s ", csv_table_get_cell(csv, 0, "Samples")));
    assert_contains(top, "app::mix (inline)");
    assert_contains(run_checked("go tool pprof -top -unit=us p.gz"),
                    format_string("of %.0fus total", csv_table_sum_column(run_csv_report("-r D"), "CPU Time") * 1e6));
    assert_contains(run_checked("go tool pprof -top -lines p.gz"), "demo.cpp:");
    assert_contains(run_checked("go tool pprof -tags p.gz"), "demo (TID: ");
    // go build -pgo requires the line of each function's declaration.
    assert_contains(run_checked("go tool pprof -raw p.gz | grep 'app::mix '"), " s=8");
}

RUN_CASES(CASE(test_untrusted_names_remain_text), CASE(test_json_has_typed_rows),
          CASE(test_text_fits_terminal_and_is_untruncated_in_pipe),
          CASE(test_closed_pipe_is_silent_and_write_failure_is_reported),
          CASE(test_scripts_written_for_vtune_find_their_layout), CASE(test_gprof2dot_reads_call_graph),
          CASE(test_pprof_reads_export))
