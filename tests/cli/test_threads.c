// Every threaded path with several threads, for ThreadSanitizer above all.
#include "tests/support/csv_table.h"
#include "tests/support/program.h"
#include "tests/support/result_editor.h"

constexpr int SAMPLE_COUNT = 100000;

TEST(test_threads_share_timeline_rules_and_writer)
{
    run_checked("cp " RECORDINGS "demo app");
    for (int is_compressed = 0; is_compressed < 2; is_compressed++) {
        PERF_DATA_BUILDER(builder, .architecture = "x86_64", .compressed_type = is_compressed ? RECORD_COMPRESSED : 0,
                          .event_count = 2,
                          .events = {{.type = TYPE_SOFTWARE},
                                     {.type = TYPE_SOFTWARE,
                                      .config = 1,
                                      .extra_fields = SAMPLE_REGS_USER | SAMPLE_STACK_USER,
                                      .registers = 0x1c0}});
        struct program program = program_map(&builder, "app", WITH_BUILD_ID);
        for (uint32_t i = 0; i < SAMPLE_COUNT; i++) {
            uint64_t ip = program.start + get_random_below(program.end - program.start), stack[4] = {ip, ip, ip, ip};
            if (i % 5000 == 0)
                perf_data_builder_add_fork(&builder, 2 + i / 5000, 2 + i / 5000, 1);
            SAMPLE(&builder, .pid = 2 + i / 5000, .event = i % 2, .ip = ip,
                   .registers = i % 2 ? LIST(0x7000, 0x7000, ip) : nullptr, .stack = stack, .stack_size = sizeof stack);
        }
        perf_data_builder_save(&builder, "perf.data");
        assert_not_contains(
            expect_status(0, "", "finalize -force -r many -jobs 6 perf.data; finalize -force -r one -jobs 1 perf.data")
                .err,
            "warning");
        assert_int_equal(get_sample_count("many"), SAMPLE_COUNT);
        run_checked(
            "cmp <(report -r many -format folded -event task-clock) <(report -r one -format folded -event task-clock)");
    }
}

TEST(test_many_totals_are_loaded_beside_other_tables_and_checked)
{
    static const char *const damages[] = {
        ("UPDATE total_block SET stack = 9999999, size = 1, context = 0, samples = 1, "
         "count = 1, uncharged_frames = 0 WHERE id = 781"),
        "UPDATE total_block SET context = replace(context, 0, -1) WHERE id = 0",
        "UPDATE total_block SET samples = substr(samples, 2) WHERE id = 9",
        "UPDATE total_block SET size = 65 WHERE id = 9", "DELETE FROM total_block WHERE id = 5"};
    PERF_DATA_BUILDER(builder, .event_count = 1, .events = {{.type = TYPE_SOFTWARE}});
    for (uint32_t i = 0; i < SAMPLE_COUNT; i++)
        SAMPLE(&builder, .pid = 2, .ip = 0x1000 + i / 2);
    perf_data_builder_save(&builder, "perf.data");
    run_checked("finalize -r r perf.data");
    assert_int_equal(get_sample_count("r"), SAMPLE_COUNT);
    assert_int_equal(count_occurrences(run_checked("report -r r -group-by address -show-as samples -format csv"), ",2"),
                     SAMPLE_COUNT / 2);
    for (size_t i = 0; i < COUNT_OF(damages); i++) {
        run_checked("cp r/result.db bad.db");
        edit_result("bad.db", damages[i]);
        expect_status(1, "its table 'total' is not valid", "report -r bad.db");
    }
}

TEST(test_units_of_large_program_get_same_names_on_any_number_of_threads)
{
    constexpr int UNIT_COUNT = 48;
    require_program("gcc");
    for (int unit = 0; unit < UNIT_COUNT; unit++)
        write_text(format_string("unit%d.c", unit),
                   format_string("extern volatile int sink;\n"
                                 "static inline void inner%d(int x) { sink += x * %d; }\n"
                                 "void outer%d(int x) { inner%d(x); }\n",
                                 unit, unit + 3, unit, unit));
    write_text("main.c", "volatile int sink;\nint main(void) { return 0; }\n");
    run_checked("gcc -O2 -g -Wl,--build-id *.c -o app");
    record_all_code("app", WITH_BUILD_ID, 1, "perf.data");
    run_checked(
        "for jobs in 1 3; do finalize -r r$jobs -jobs $jobs perf.data;"
        "report -r r$jobs -group-by address,function,source-line -format csv >names$jobs; done; cmp names1 names3");
    assert_string_equal(run_checked("grep -o 'inner[0-9]*' names3 | sort -u | wc -l"), format_string("%d", UNIT_COUNT));
}

RUN_CASES(CASE(test_units_of_large_program_get_same_names_on_any_number_of_threads),
          CASE(test_threads_share_timeline_rules_and_writer),
          CASE(test_many_totals_are_loaded_beside_other_tables_and_checked))
