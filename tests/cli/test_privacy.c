// Results are no more readable than their inputs, and outputs for sharing omit the program's arguments.
#include "schema/model/command_line.h"
#include "tests/support/csv_table.h"
#include "tests/support/program.h"
#include "tests/support/vtune_builder.h"

constexpr uint64_t CODE_ADDRESS = 0x400000;

static void record_jit_program(const char *path, uint32_t pid)
{
    PERF_DATA_BUILDER(builder, .command_line = "/usr/bin/perf record -o out /opt/bin/server --password=hunter2");
    perf_data_builder_add_comm(&builder, pid, pid, "server", true);
    MAP(&builder, .pid = pid, .start = CODE_ADDRESS, .size = 0x1000, .path = "//anon");
    SAMPLE(&builder, .pid = pid, .ip = CODE_ADDRESS);
    perf_data_builder_save(&builder, path);
    run_checked("mkdir -p maps; echo '400000 100 handler' >maps/perf-%u.map; chmod 644 %s maps/*", pid, path);
}

// Runs `command` with a umask of 022, and returns the distinct modes of the files under the directory `r`.
static const char *get_result_modes(const char *command)
{
    return run_checked("umask 022; rm -rf r; { %s; } >/dev/null; find r -type f -printf '%%m\\n' | sort -u | xargs",
                       command);
}

TEST(test_result_and_its_archive_are_as_private_as_most_private_input)
{
    record_jit_program("a.data", 5);
    record_jit_program("b.data", 6);
    static const char *const private_files[] = {"b.data", "maps/perf-6.map"};
    static const char *const modes[][2] = {{"600", "600"}, {"640", "640"}, {"604", "600"}, {"444", "644"}};
    static const char *const commands[] = {
        "finalize -r r -archive -search-dir maps a.data b.data",
        "finalize -r r -archive -search-dir maps -finalization-mode deferred b.data",
        "finalize -r r -each -archive -search-dir maps b.data", "finalize -r r -search-dir maps - <b.data",
        "finalize -force -r part -search-dir maps b.data; finalize -r r a.data part"};
    for (size_t file = 0; file < COUNT_OF(private_files); file++)
        for (size_t mode = 0; mode < COUNT_OF(modes); mode++) {
            run_checked("chmod %s %s", modes[mode][0], private_files[file]);
            for (size_t i = 0; i < COUNT_OF(commands); i++)
                assert_string_equal(get_result_modes(commands[i]), modes[mode][1]);
        }
    assert_string_equal(get_result_modes("cat a.data | finalize -r r -"), "600");
    assert_string_equal(get_result_modes("umask 077; finalize -r r a.data"), "600");
}

TEST(test_existing_archive_narrows_with_its_result)
{
    record_jit_program("a.data", 5);
    assert_string_equal(
        get_result_modes(
            "finalize -r r -archive -search-dir maps a.data; chmod 600 r/result.db; finalize -r r -archive"),
        "600");
}

TEST(test_private_input_does_not_affect_others_of_batch)
{
    record_jit_program("a.data", 5);
    record_jit_program("b.data", 6);
    get_result_modes("chmod 600 maps/perf-6.map; finalize -r r -each -search-dir maps a.data b.data");
    assert_string_equal(run_checked("stat -c %%a r/{a,b}.data/result.db | xargs"), "644 600");
}

TEST(test_group_access_is_not_given_to_another_group)
{
    record_jit_program("a.data", 5);
    skip_unless("[ $(id -u) = 0 ]", "needs root");
    assert_string_equal(get_result_modes("chmod 640 a.data; chgrp 12345 a.data; finalize -r r a.data"), "600");
    assert_string_equal(get_result_modes("mkdir r; chgrp 12345 r; chmod g+s r; finalize -r r a.data"), "640");
}

TEST(test_private_file_of_vtune_result_makes_result_private)
{
    build_vtune_directory("v");
    build_tb_file((struct tb_spec){6, "/x/app"}, "v/data.0/a.tb6");
    assert_string_equal(get_result_modes("chmod -R a+rX v; (umask 077; touch v/notes); finalize -r r v"), "644");
    assert_string_equal(get_result_modes("chmod 600 v/data.0/a.tb6; finalize -r r v"), "600");
}

TEST(test_outputs_for_sharing_have_arguments_only_on_request)
{
    record_jit_program("a.data", 5);
    run_checked("finalize -r r a.data");
    static const char *const shared[] = {"-format html", "-format callgrind", "-format markdown -report summary"};
    static const char *const complete[] = {"text", "csv", "json", "xml"};
    for (size_t i = 0; i < COUNT_OF(shared); i++) {
        assert_not_contains(run_checked("report -r r %s", shared[i]), "hunter2");
        assert_not_contains(run_checked("report -merge r %s", shared[i]), "hunter2");
        assert_contains(run_checked("report -r r -embed-command-line %s", shared[i]), "hunter2");
    }
    assert_contains(run_checked("report -r r -format callgrind"), "\ncmd: server\n");
    for (size_t i = 0; i < COUNT_OF(complete); i++)
        assert_contains(run_checked("report -r r -report summary -format %s", complete[i]), "--password=hunter2");
}

TEST(test_redacted_command_line_is_name_of_program)
{
    static const struct {
        const char *command_line, *process_names[2], *expected;
    } cases[] = {
        {"/usr/bin/perf record -a -o x -- ./app secret", {"perf", "app"}, "app"},
        {"perf record ./a-very-long-program-name -- secret", {"sh", "a-very-long-pro"}, "a-very-long-program-name"},
        {"perf record -p 7", {"nginx", ""}, "nginx"},
        {"perf record -g unsampled -- secret", {"a", "b"}, "perf"},
        {"C:\\Program Files\\app.exe secret", {"app.exe", "b"}, "app.exe"},
        {"/bin/app secret", {"", ""}, "app"},
        {"", {"app", ""}, ""}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_VALUE(profile) struct profile profile = {};
        profile_add_input(&profile, (struct input){.command_line = cases[i].command_line});
        for (size_t name = 0; name < COUNT_OF(cases[i].process_names); name++)
            ID_APPEND(&profile.processes, &(struct process){.name = cases[i].process_names[name]});
        profile_redact_command_lines(&profile);
        assert_string_equal(profile.inputs.rows->command_line, cases[i].expected);
    }
}

RUN_CASES(CASE(test_result_and_its_archive_are_as_private_as_most_private_input),
          CASE(test_existing_archive_narrows_with_its_result), CASE(test_private_input_does_not_affect_others_of_batch),
          CASE(test_group_access_is_not_given_to_another_group),
          CASE(test_private_file_of_vtune_result_makes_result_private),
          CASE(test_outputs_for_sharing_have_arguments_only_on_request),
          CASE(test_redacted_command_line_is_name_of_program))
