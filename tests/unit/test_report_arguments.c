// What is derived from report's option table and from the descriptors of reports and formats.
#include "reporter/cli/option_table.h"
#include "reporter/output/format_list.h"
#include "reporter/reports/report_list.h"
#include "tests/support/harness.h"

// Parses the space-separated `command_line`, and formats its options that have `flags`.
static const char *reformat_options(const char *command_line, enum option_flag flags)
{
    SCOPED(array) ARRAY(char *) argv = {};
    SCOPED(array) option_arguments list = {};
    SCOPED_VALUE(report_arguments) struct report_arguments arguments;
    char *remaining_text = (char *)format_string("report %s", command_line);
    const char *result = "";
    for (char *argument; (argument = strsep(&remaining_text, " "));)
        ARRAY_PUSH(&argv, argument);
    SCOPED(error) struct error *err = report_arguments_parse(&arguments, (int)argv.count, argv.items);
    assert_null(err);
    report_arguments_list_options(&arguments, flags, &arguments.arena, &list);
    ARRAY_EACH(option, &list) {
        result = format_string("%s%s-%s", result, *result ? " " : "", option->name);
        if (option->value)
            result = format_string("%s %s", result, option->value);
    }
    return result;
}

TEST(test_options_of_every_kind_round_trip)
{
    const char *command_line = "-report top-down -group-by module,function -filter a=1 -filter b=2 -measure wall "
                               "-inclusive -call-stack-mode all -limit 7 -min-percent 2.5 -format markdown";
    assert_string_equal(reformat_options(command_line, ANY_OPTION), command_line);
}

TEST(test_aliases_and_defaults_are_not_listed)
{
    assert_string_equal(reformat_options("-report hotspots -format text --dsos a,b --children", ANY_OPTION),
                        "-filter module=a -filter module=b -inclusive");
    assert_string_equal(reformat_options("-report-knob group-by=thread -report-knob bin-count=5", ANY_OPTION),
                        "-group-by thread -report-knob bin-count=5");
}

TEST(test_flags_select_options_for_finalize)
{
    const char *command_line = "-limit 3 -r x --symfs s -from-raw -jobs 2 -temp-dir t";
    assert_string_equal(reformat_options(command_line, FORWARDED), "-sysroot s -from-raw -jobs 2 -temp-dir t");
    assert_string_equal(reformat_options(command_line, FORCES_FINALIZE), "-sysroot s -from-raw");
}

TEST(test_descriptors_are_complete_and_unique)
{
    for (size_t i = 0; i < report_type_count; i++) {
        const struct report_type *report = report_types[i];
        assert_true(report->description && report->build && !report->menu.key == !report->menu.label);
        for (size_t j = 0; j < i; j++) {
            assert_string_not_equal(report->name, report_types[j]->name);
            assert_true(!report->menu.key || report->menu.key != report_types[j]->menu.key);
        }
    }
    for (size_t i = 0; i < output_format_count; i++) {
        assert_true(!output_formats[i]->write_document != !output_formats[i]->write_profile);
        for (size_t j = 0; j < i; j++)
            assert_string_not_equal(output_formats[i]->name, output_formats[j]->name);
    }
}

RUN_CASES(CASE(test_options_of_every_kind_round_trip), CASE(test_aliases_and_defaults_are_not_listed),
          CASE(test_flags_select_options_for_finalize), CASE(test_descriptors_are_complete_and_unique))
