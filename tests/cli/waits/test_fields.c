// The fields of tracepoints, as groupings, filters and sums.
#include "tests/support/csv_table.h"
#include "tests/support/schedule.h"

#define IO_FIELDS                                                       \
    "\tfield:long count;\toffset:8;\tsize:8;\tsigned:1;\n"              \
    "\tfield:unsigned char op;\toffset:16;\tsize:1;\tsigned:0;\n"       \
    "\tfield:char tag[3];\toffset:17;\tsize:3;\tsigned:0;\n"            \
    "\tfield:__data_loc char[] path;\toffset:20;\tsize:4;\tsigned:0;\n" \
    "\tfield:u8 peer[4];\toffset:24;\tsize:4;\tsigned:0;\n"             \
    "\tfield:short delta;\toffset:28;\tsize:2;\tsigned:1;\n"            \
    "\tfield:void * beyond;\toffset:400;\tsize:8;\tsigned:0;\n"
#define IO_PRINT "\"%s\", __print_symbolic(REC->op, { 0, \"read\" }, { 1, \"write\" })"

struct io {
    int64_t count;
    uint8_t op;
    char tag[3];
    uint32_t path_location;
    uint8_t peer[4];
    int16_t delta;
    char path[10];
};

static void add_io(struct perf_data_builder *builder, double ms, int64_t count, uint8_t op, const char *path)
{
    struct io io = {count,           op,
                    {'a', 'b', 'c'}, (uint32_t)(8 + offsetof(struct io, path)) | sizeof io.path << 16,
                    {10, 0, 0, 1},   -2};
    memcpy(io.path, path, strlen(path));
    schedule_add_tracepoint(builder, AT(ms, SCHEDULE_PID), &io, sizeof io);
}

static void record_io(const char *path, const char *print)
{
    SCHEDULE(builder, "disk:io", .host = path);
    schedule_add_formats(&builder, IO_FIELDS, print);
    schedule_add_clock_sample(&builder, AT(0.5, SCHEDULE_PID, .stack = LIST(0x1000)));
    add_io(&builder, 1, 100, 0, "/etc/a");
    add_io(&builder, 2, 100, 0, "=x,\"y\"");
    add_io(&builder, 3, 4096, 1, "/etc/a");
    add_io(&builder, 4, -5, 7, "/etc/a");
    perf_data_builder_save(&builder, path);
}

static const char *format_counts(const char *options)
{
    return csv_table_format_rows(run_csv_report("-r r -show-as samples %s", options), 2);
}

TEST(test_each_kind_of_field_is_grouping)
{
    record_io("a", IO_PRINT);
    run_checked("finalize -q -r r a");
    assert_string_equal(format_counts("-group-by field:count"), "100=2 -5=1 4096=1");
    assert_string_equal(format_counts("-group-by field:op"), "read=2 write=1 7=1");
    assert_string_equal(format_counts("-group-by field:path -limit 1"), "/etc/a=3");
    assert_string_equal(format_counts("-group-by field:tag"), "abc=4");
    assert_string_equal(format_counts("-group-by field:peer"), "10 0 0 1=4");
    assert_string_equal(format_counts("-group-by field:delta"), "-2=4");
    assert_string_equal(format_counts("-group-by field:beyond -event disk:io"), "[Unknown]=4");
    assert_string_equal(csv_table_get_cell(run_csv_report("-r r -R samples -event disk:io -column count"), 2, "count"),
                        "4096");
    assert_contains(run_checked("report -r r -group-by '?'"), "field:path\n");
    expect_status(0, "none of the selected samples", "report -r r -event disk:io -group-by field:beyond");
    expect_status(1, "has no field:size; -group-by ? lists", "report -r r -group-by field:size");
}

TEST(test_filter_accepts_number_or_name)
{
    record_io("a", IO_PRINT);
    run_checked("finalize -q -r r a");
    assert_string_equal(format_counts("-group-by host -filter field:op=write"), "a=1");
    assert_string_equal(format_counts("-group-by host -filter field:op=0 -filter field:op=7"), "a=3");
    assert_string_equal(format_counts("-group-by host -filter field:count=0x1000"), "a=1");
    assert_string_equal(format_counts("-group-by field:count -filter field:count!=-5 -filter 'field:path=/etc/*'"),
                        "100=1 4096=1");
}

TEST(test_formula_sums_field)
{
    record_io("a", IO_PRINT);
    record_io("b", "\"%d\", not_understood(");
    run_checked("finalize -q -r r a; finalize -q -r both a b");
    struct csv_table sums = run_csv_report("-r r -event disk:io -group-by field:op -metric 'Bytes={field:count}'");
    assert_string_equal(csv_table_format_rows(sums, 3), "read=2=200.000 write=1=4096.000 7=1=-5.00000");
    assert_near(csv_table_sum_column(run_csv_report("-r both -group-by host -metric 'Bytes={field:count}'"), "Bytes"),
                8582, 1e-6);
    expect_status(2, "holds text", "report -r r -metric 'X={field:path}'");
}

TEST(test_states_of_switch_have_their_letters)
{
    static const uint64_t states[] = {STATE_R, STATE_S, STATE_S, STATE_D, STATE_R_PLUS, STATE_S | STATE_D, 0x41};
    SCHEDULE(builder, "disk:io", .is_pipe = true);
    schedule_add_formats(&builder, IO_FIELDS, IO_PRINT);
    for (size_t i = 0; i < COUNT_OF(states); i++)
        schedule_add_sched_switch(&builder, AT((double)i, SCHEDULE_PID), states[i], 0);
    perf_data_builder_save(&builder, "a");
    run_checked("finalize -q -r r a");
    assert_string_equal(format_counts("-group-by field:prev_state"), "S=2 D=1 R=1 R+=1 S|0x40=1 S|D=1");
}

// Records one 8-byte value per sample in the field `x`, and returns the count of each printed value.
static const char *count_printed_values(const char *event, const char *type, const char *print, const uint64_t *values,
                                        size_t value_count)
{
    SCHEDULE(builder, event, .host = "h");
    bool is_dynamic = strstr(type, "__data_loc");
    schedule_add_formats(
        &builder, format_string("\tfield:%s x;\toffset:8;\tsize:%d;\tsigned:0;\n", type, is_dynamic ? 4 : 8), print);
    for (size_t i = 0; i < value_count; i++)
        schedule_add_tracepoint(&builder, AT((double)i, SCHEDULE_PID),
                                (uint64_t[]){is_dynamic ? 16 | 16 << 16 : values[i], values[i], 1}, 24);
    perf_data_builder_save(&builder, "a");
    run_checked("finalize -q -force -r r a");
    return format_counts("-group-by field:x");
}

TEST(test_syscall_arguments_have_their_declared_width_and_sign)
{
    const char *event = "syscalls:sys_enter_openat", *print = "\"%lx\", REC->x";
    assert_string_equal(count_printed_values(event, "int", print, WORDS(0xffffff9c, (uint64_t)-100)), "-100=2");
    assert_string_equal(count_printed_values(event, "const pid_t", print, WORDS(0xffffffff)), "-1=1");
    assert_string_equal(count_printed_values(event, "unsigned int", print, WORDS(0x100000003, 3)), "3=2");
    assert_string_equal(count_printed_values(event, "umode_t", print, WORDS(0x70008)), "8=1");
    assert_string_equal(count_printed_values(event, "loff_t", print, WORDS((uint64_t)-4)), "-4=1");
    assert_string_equal(count_printed_values(event, "size_t", print, WORDS(0x100000003)), "4294967299=1");
}

TEST(test_flags_and_booleans_follow_print_format)
{
    static const struct {
        const char *expression;
        uint64_t value;
        const char *expected;
    } cases[] = {
        {"__print_flags(REC->x, \"|\", {3, \"A\"}, {6, \"B\"}, {4, \"__C\"})", 7, "A|__C=1"},
        {"__print_flags(REC->x, \" \", {1, \"A\"}, {2, \"B\"})", 11, "A B 0x8=1"},
        {"__print_flags(REC->x, \"\", {1, \"R\"}, {2, \"W\"})", 3, "RW=1"},
        {"REC->x ? \"true\" : \"false\"", 0, "false=1"},
        {"REC->x ? \"true\" : \"false\"", 1, "true=1"},
        {"REC->x ? \"true\" : \"false\"", 4, "true=1"},
        {"!REC->x ? \"off\" : \"on\"", 0, "off=1"},
        {"REC->x == 2 ? \"two\" : \"other\"", 2, "two=1"},
        {"REC->x == 2 ? \"two\" : \"other\"", 3, "other=1"},
        {"REC->x ? \"failed\" : \"ok\", REC->x", 4, "4=1"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(count_printed_values("a:b", "unsigned long",
                                                 format_string("\"%%s\", %s", cases[i].expression), &cases[i].value, 1),
                            cases[i].expected);
}

TEST(test_masks_are_printed_as_cpu_lists_or_as_hex)
{
    assert_string_equal(count_printed_values("a:b", "__data_loc cpumask_t", "\"%s\", __get_cpumask(x)", WORDS(0x10f)),
                        "0-3,8,64=1");
    assert_string_equal(
        count_printed_values("a:b", "__data_loc unsigned long[]", "\"%s\", __get_bitmask(x)", WORDS(0x10f)),
        "00000000,00000001,00000000,0000010f=1");
}

TEST(test_rare_values_past_limit_share_row)
{
    constexpr int DISTINCT = 100010;
    constexpr int FREQUENT = 5;
    SCHEDULE(builder, "disk:io", .host = "h");
    schedule_add_formats(&builder, IO_FIELDS, IO_PRINT);
    for (int i = 0; i < DISTINCT + FREQUENT; i++)
        add_io(&builder, i, i < DISTINCT ? i : 77, 0, "");
    perf_data_builder_save(&builder, "a");
    run_checked("finalize -q -r r a");
    assert_string_equal(format_counts("-group-by field:count"), "[Other values]=100009 77=6");
    assert_string_equal(format_counts("-group-by field:count -filter field:count=99999"), "99999=1");
    expect_status(0, "over 100000 different values", "report -r r -group-by field:count");
}

TEST(test_corrupt_formats_lose_only_fields)
{
    record_io("a", IO_PRINT);
    struct strbuf file = read_bytes("a");
    char *formats = memmem(file.bytes, file.length, "tracing0.6", 10),
         *end = memmem(file.bytes, file.length, "write", 5);
    for (int round = 0; round < 20; round++) {
        char *byte_pointer = formats + get_random_below((uint64_t)(end - formats)), original_byte = *byte_pointer;
        *byte_pointer = (char)get_random_below(256);
        write_bytes("b", file.bytes, file.length);
        *byte_pointer = original_byte;
        assert_int_equal(get_sample_count("b"), 5);
    }
}

RUN_CASES(CASE(test_each_kind_of_field_is_grouping), CASE(test_filter_accepts_number_or_name),
          CASE(test_formula_sums_field), CASE(test_states_of_switch_have_their_letters),
          CASE(test_rare_values_past_limit_share_row), CASE(test_corrupt_formats_lose_only_fields),
          CASE(test_syscall_arguments_have_their_declared_width_and_sign),
          CASE(test_flags_and_booleans_follow_print_format), CASE(test_masks_are_printed_as_cpu_lists_or_as_hex))
