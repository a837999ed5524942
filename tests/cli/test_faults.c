// Failures of the file system, injected by strace.
#include "base/os/file.h"
#include "tests/support/csv_table.h"
#include "tests/support/program.h"

// LeakSanitizer cannot work under a tracer.
#define TRACED "ASAN_OPTIONS=detect_leaks=0 TMPDIR=$PWD/scratch strace -o log "
#define FINALIZE " finalize -force -r r -jobs 1 -finalization-mode deferred new"
#define FILE_CALLS \
    "openat,read,pread64,write,pwrite64,lseek,close,fsync,mkdir,rename,unlink,newfstatat,statx,getdents64"

constexpr int OLD_SAMPLES = 5;
constexpr int NEW_SAMPLES = 400;

static void prepare_inputs(void)
{
    require_strace();
    for (int is_new = 0; is_new < 2; is_new++) {
        PERF_DATA_BUILDER(builder, .host = "node");
        for (int i = 0; i < (is_new ? NEW_SAMPLES : OLD_SAMPLES); i++)
            SAMPLE(&builder, .ip = 0x1000);
        perf_data_builder_save(&builder, is_new ? "new" : "old");
    }
    run_checked("mkdir scratch; finalize -r before old");
}

// A read error in the input may cost samples, but the result must then report the loss.
static void assert_intact(struct command_result outcome, bool had_result, const char *fault)
{
    bool has_result = file_exists("r/result.db");
    struct command_result summary =
        has_result ? expect_status(0, "", "report -r r -R summary") : (struct command_result){.out = "", .err = ""};
    bool is_new = strstr(summary.out, "Input: new") &&
                  (strstr(summary.out, "Samples: 400\n") || strstr(summary.out, "Status: incomplete"));
    bool is_unchanged = had_result ? strstr(summary.out, "Samples: 5\n") != nullptr : !has_result;
    if (!is_new && (outcome.status == 0 || !is_unchanged))
        fail_msg("after %s, status %d: %s%s%s", fault, outcome.status, outcome.err, summary.out, summary.err);
}

TEST(test_fault_at_any_call_leaves_complete_result_or_none)
{
    static const struct {
        const char *injection;
        int status;
    } faults[] = {{"error=ENOSPC", 1}, {"signal=KILL", 137}};
    prepare_inputs();
    // Lists each system call from the first access to the input on, as its name and its occurrence number.
    char *calls = (char *)run_checked(
        TRACED "-e trace=" FILE_CALLS FINALIZE
               "; awk -F'(' '{seen[$1]++} /\"new\"/ {on = 1} on && NF > 1 {print $1, seen[$1]}' log");
    size_t count = 0;
    assert_contains(calls, "rename 1");
    for (char *call; (call = strsep(&calls, "\n")); count++) {
        const char *name = strsep(&call, " ");
        for (size_t i = 0; i < COUNT_OF(faults); i++) {
            bool had_result = (count + i) % 2;
            const char *fault = format_string("%s:%s:when=%s", name, faults[i].injection, call);
            allow_status(faults[i].status);
            assert_intact(run_command("rm -rf r; %s " TRACED "-e trace=%s -e inject=%s" FINALIZE "; exit",
                                      had_result ? "cp -r before r;" : "", name, fault),
                          had_result, fault);
        }
    }
    print_message("%zu calls\n", count);
}

TEST(test_failed_flush_or_rename_is_error_and_leaves_nothing)
{
    prepare_inputs();
    expect_status(1, "cannot write r/result.db: Input/output error",
                  "cp -r before r; " TRACED "-e inject=fsync:error=EIO" FINALIZE);
    expect_status(1, "cannot replace r/result.db", TRACED "-e inject=rename:error=EACCES" FINALIZE);
    assert_int_equal(get_sample_count("r"), OLD_SAMPLES);
    assert_string_equal(run_checked("ls -A r scratch | xargs"), "r: result.db scratch:");
}

TEST(test_no_lock_is_needed)
{
    prepare_inputs();
    run_checked(
        TRACED
        "-f -e inject=fcntl,flock:error=ENOLCK bash -c 'finalize -r r new && finalize -r r && finalize -r both r "
        "before && report -r both'");
    assert_int_equal(get_sample_count("both"), NEW_SAMPLES + OLD_SAMPLES);
    expect_status(1, "", "grep -E 'F_(OFD_)?SETLK|flock' log");
}

TEST(test_transient_read_errors_are_retried_and_persistent_ones_reported)
{
    prepare_inputs();
    for (int call_index = 1; call_index <= 8; call_index++) {
        run_checked(TRACED "-P $PWD/new -e inject=pread64:error=%s:when=%d" FINALIZE " -strict",
                    call_index % 2 ? "ESTALE" : "EINTR", call_index);
        assert_int_equal(get_sample_count("r"), NEW_SAMPLES);
    }
    expect_status(1, "Stale file handle", TRACED "-P $PWD/new -e inject=pread64:error=ESTALE" FINALIZE);
    int reads = (int)strtol(run_checked(TRACED "-P $PWD/new" FINALIZE "; grep -c ^pread64 log"), nullptr, 10);
    expect_status(3, "400 samples could not be read",
                  TRACED "-P $PWD/new -e inject=pread64:error=EIO:when=%d+" FINALIZE " -strict", reads);
    assert_contains(run_checked("report -r r -R diagnostics"), "Input/output error");
}

TEST(test_temporary_files_are_removed_on_signal_or_next_run)
{
    prepare_inputs();
    expect_status(143, "", "cp -r before r; " TRACED "-e inject=fsync:signal=TERM" FINALIZE "; exit");
    assert_string_equal(run_checked("ls -A r scratch | xargs"), "r: result.db scratch:");
    expect_status(137, "", TRACED "-e inject=fsync:signal=KILL" FINALIZE "; exit");
    assert_contains(run_checked("ls -A r"), "partial");
    assert_string_equal(run_checked(FINALIZE "; ls -A r"), "result.db");
    allow_status(143);
    assert_string_equal(
        run_checked("mkfifo slow; TMPDIR=$PWD/scratch report -r slow & "
                    "timeout 60 sh -c 'exec 3>slow; kill $0; while kill -0 $0; do sleep 0.05; done' $!; ls -A scratch"),
        "");
}

RUN_CASES(CASE(test_fault_at_any_call_leaves_complete_result_or_none),
          CASE(test_failed_flush_or_rename_is_error_and_leaves_nothing), CASE(test_no_lock_is_needed),
          CASE(test_transient_read_errors_are_retried_and_persistent_ones_reported),
          CASE(test_temporary_files_are_removed_on_signal_or_next_run))
