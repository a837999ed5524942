// The top-down breakdown, on recordings whose events are named as each processor's are.
#include "reporter/reports/hardware/processors.h"
#include "tests/support/csv_table.h"
#include "tests/support/golden.h"

#include "tests/support/perf_data_builder.h"

#define REPORT "-report microarchitecture -group-by process "
#define SKYLAKE "GenuineIntel,6,85,4"
#define ZEN_4 "AuthenticAMD,25,17,1"
#define HYBRID "GenuineIntel,6,186,3"

constexpr int SAMPLE_COUNT = 100;
constexpr int UNIT = 1000;

// `counts` is "EVENT=COUNT ...". Each event gets `samples` samples, whose periods are in proportion to its count.
static void add_counts(struct perf_data_builder *builder, const char *counts, unsigned samples)
{
    perf_data_builder_add_comm(builder, 1, 1, "app", true);
    char *remaining_text = (char *)format_string("%s", counts);
    for (char *word; (word = strsep(&remaining_text, " "));) {
        char *equals = strrchr(word, '=');
        uint64_t period = strtoull(equals + 1, nullptr, 10) * UNIT;
        uint32_t event = (uint32_t)builder->event_count++;
        *equals = '\0';
        builder->events[event] = (struct test_event){.type = TYPE_RAW, .config = event, .name = word};
        for (unsigned i = 0; period && i < samples; i++)
            SAMPLE(builder, .event = event, .ip = 0x1000, .period = period);
    }
}

static void record_counts(const char *path, const char *cpu_id, const char *counts, unsigned samples)
{
    PERF_DATA_BUILDER(builder, .cpu_id = cpu_id);
    add_counts(&builder, counts, samples);
    perf_data_builder_save(&builder, path);
}

static void write_recording(const char *path, const char *cpu_id, const char *counts)
{
    record_counts(path, cpu_id, counts, SAMPLE_COUNT);
}

// The filled cells of a row that are percentages, without the titles' common parts.
static const char *read_shares(struct csv_table csv, size_t row)
{
    const char *shares = "";
    for (size_t i = 0; i < csv.column_count; i++) {
        const char *title = csv.cells[i], *colon = strchr(title, ':'), *name = colon ? colon + 1 : title;
        if (strstr(title, "(%)") && *csv_table_get_cell(csv, row, title))
            shares = format_string("%s%s%.*s=%g", shares, *shares ? " " : "", (int)strcspn(name, "("), name,
                                   csv_table_get_number(csv, row, title));
    }
    return shares;
}

static const char *compute_shares(const char *cpu_id, const char *counts)
{
    write_recording("r", cpu_id, counts);
    return read_shares(run_csv_report("-r r " REPORT), 0);
}

#define FOUR_WIDE                                                                              \
    "cycles=100 uops_retired.retire_slots=100 uops_issued.any=120 int_misc.recovery_cycles=5 " \
    "idq_uops_not_delivered.core=60"
#define FOUR_WIDE_SHARES "Retiring=25 Front-End Bound=15 Bad Speculation=10 Back-End Bound=50"

TEST(test_four_wide_intel_cores_use_their_formulas)
{
    assert_string_equal(compute_shares(SKYLAKE, FOUR_WIDE), FOUR_WIDE_SHARES);
    assert_string_equal(compute_shares(nullptr, FOUR_WIDE), FOUR_WIDE_SHARES);
    assert_string_equal(
        compute_shares(SKYLAKE, FOUR_WIDE
                       " idq_uops_not_delivered.cycles_0_uops_deliv.core=10 branch-misses=3 "
                       "machine_clears.count=1 cycle_activity.stalls_mem_any=25 exe_activity.bound_on_stores=5 "
                       "cycle_activity.stalls_total=30 exe_activity.1_ports_util=10 exe_activity.2_ports_util=20"),
        "Retiring=25 Front-End Bound=15 Front-End Latency=10 Front-End Bandwidth=5 Bad Speculation=10 "
        "Branch Mispredict=7.5 Machine Clears=2.5 Back-End Bound=50 Memory Bound=30 Core Bound=20");
    // The sibling thread is active for 40% of the time.
    assert_contains(
        compute_shares(SKYLAKE, FOUR_WIDE " cpu_clk_unhalted.one_thread_active=6 cpu_clk_unhalted.ref_xclk=10"),
        "Retiring=31.25 ");
}

#define HASWELL "GenuineIntel,6,63,2"
#define BROADWELL "GenuineIntel,6,79,1"
#define FETCH_STALLS "idq_uops_not_delivered.cycles_0_uops_deliv.core"
#define HASWELL_STALLS                                                                                          \
    FOUR_WIDE " cycle_activity.stalls_ldm_pending=20 cycle_activity.cycles_no_execute=30 resource_stalls.sb=0 " \
              "cpu/uops_executed.core,cmask=1/=70 cpu/UOPS_EXECUTED.CORE,cmask=0x2,period=9/=50 "               \
              "UOPS_EXECUTED.CORE:cmask=3=30 "
#define BROADWELL_STALLS                                                                               \
    FOUR_WIDE " cycle_activity.stalls_mem_any=20 cycle_activity.stalls_total=30 resource_stalls.sb=0 " \
              "uops_executed.cycles_ge_1_uop_exec=70 uops_executed.cycles_ge_2_uops_exec=50 "          \
              "uops_executed.cycles_ge_3_uops_exec=20 rs_events.empty_cycles=10 "

TEST(test_haswell_memory_bound_depends_on_ipc_and_fetch_latency)
{
    assert_contains(compute_shares(HASWELL, HASWELL_STALLS FETCH_STALLS "=9 instructions=100"), "Memory Bound=25 ");
    assert_contains(compute_shares(HASWELL, HASWELL_STALLS FETCH_STALLS "=9 instructions=190"), "Memory Bound=20 ");
    assert_contains(
        compute_shares(HASWELL, HASWELL_STALLS FETCH_STALLS "=9 instructions=100 rs_events.empty_cycles=15"),
        "Memory Bound=25 ");
    assert_contains(
        compute_shares(HASWELL, HASWELL_STALLS FETCH_STALLS "=11 instructions=100 rs_events.empty_cycles=15"),
        "Memory Bound=40 ");
    // The correction applies, or may apply, but its events are missing.
    assert_not_contains(compute_shares(HASWELL, HASWELL_STALLS FETCH_STALLS "=11 instructions=100"), "Memory Bound");
    assert_not_contains(compute_shares(HASWELL, HASWELL_STALLS "instructions=100"), "Memory Bound");
}

TEST(test_haswell_without_smt_has_formula_of_its_own)
{
    struct input input = {.cpu_id = HASWELL, .cpu_count = 4};
    assert_int_equal(processor_get_design(&input), CORE_HASWELL);
    input.core_count = 2;
    assert_int_equal(processor_get_design(&input), CORE_HASWELL);
    input.core_count = 4;
    assert_int_equal(processor_get_design(&input), CORE_HASWELL_NO_SMT);
    require_program("sqlite3");
    run_checked("finalize -q -r r " RECORDINGS "demo.data");
    assert_string_equal(run_checked("sqlite3 r/result.db 'SELECT core_count BETWEEN 1 AND cpu_count FROM input'"), "1");
}

TEST(test_broadwell_memory_bound_uses_events_of_thread)
{
    assert_contains(compute_shares(BROADWELL, BROADWELL_STALLS FETCH_STALLS "=9 instructions=100"), "Memory Bound=20 ");
    assert_contains(compute_shares(BROADWELL, BROADWELL_STALLS FETCH_STALLS "=9 instructions=190"),
                    "Memory Bound=12.5 ");
    assert_contains(compute_shares(BROADWELL, BROADWELL_STALLS FETCH_STALLS "=11 instructions=100"),
                    "Memory Bound=25 ");
    assert_contains(compute_shares(nullptr, BROADWELL_STALLS FETCH_STALLS "=11 instructions=100"), "Memory Bound=25 ");
}

#define COUNTED_SLOTS "topdown-retiring=30 topdown-bad-spec=10 topdown-fe-bound=20 topdown-be-bound=40"

TEST(test_intel_cores_with_slot_counters_use_their_formulas)
{
    assert_string_equal(
        compute_shares("GenuineIntel,6,106,6", COUNTED_SLOTS " int_misc.uop_dropping=2 int_misc.clears_count=1"),
        "Retiring=30 Front-End Bound=18 Bad Speculation=7 Back-End Bound=45");
    assert_string_equal(
        compute_shares("GenuineIntel,6,143,8",
                       COUNTED_SLOTS " int_misc.clears_count=1 topdown-heavy-ops=4 "
                                     "topdown-br-mispredict=9 topdown-fetch-lat=12 topdown-mem-bound=45"),
        "Retiring=30 Light Operations=26 Heavy Operations=4 Front-End Bound=20 Front-End Latency=12 "
        "Front-End Bandwidth=8 Bad Speculation=10 Branch Mispredict=9 Machine Clears=1 Back-End Bound=40 "
        "Memory Bound=40 Core Bound=0");
    // Ice Lake has this event too, but is five wide.
    assert_string_equal(compute_shares("GenuineIntel,6,106,6", "cycles=1 instructions=1 idq_uops_not_delivered.core=1"),
                        "");
}

#define ZEN                                                                                                        \
    "ls_not_halted_cyc=100 ex_ret_ops=120 de_src_op_disp.all=180 de_no_dispatch_per_slot.no_ops_from_frontend=90 " \
    "de_no_dispatch_per_slot.backend_stalls=300 de_no_dispatch_per_slot.smt_contention=30"

TEST(test_amd_cores_use_their_formulas)
{
    assert_string_equal(
        compute_shares(ZEN_4, ZEN " ex_ret_ucode_ops=12 ex_no_retire.load_not_complete=4 ex_no_retire.not_complete=5 "
                                  "cpu/de_no_dispatch_per_slot.no_ops_from_frontend,cmask=6/=10"),
        "Retiring=20 Light Operations=18 Heavy Operations=2 Front-End Bound=15 Front-End Latency=10 "
        "Front-End Bandwidth=5 Bad Speculation=10 Back-End Bound=50 Memory Bound=40 Core Bound=10 SMT Contention=5");
    assert_contains(compute_shares("AuthenticAMD,26,2,1", ZEN), "Retiring=15 ");
    expect_status(0, "add up to 75%", "report -r r " REPORT);
    write_recording("zen3", "AuthenticAMD,25,1,1", ZEN);
    expect_status(1, "no top-down breakdown for its processor", "report -r zen3 " REPORT);
}

TEST(test_arm_cores_use_their_formulas)
{
    const char *events = "armv8_pmuv3_0/cpu_cycles/=100 stall_slot=400 stall_slot_frontend=160 stall_slot_backend=240 "
                         "op_retired=75 op_spec=100 br_mis_pred=1";
    assert_string_equal(compute_shares("0x00000000410fd4f0", events),
                        "Retiring=37.5 Front-End Bound=19 Bad Speculation=16.5 Back-End Bound=27");
    assert_string_equal(compute_shares("0x00000000411fd401", events),
                        "Retiring=37.5 Front-End Bound=16 Bad Speculation=16.5 Back-End Bound=30");
    assert_string_equal(compute_shares("0x00000000410fd493", events),
                        "Retiring=15 Front-End Bound=31 Bad Speculation=9 Back-End Bound=45");
    assert_string_equal(compute_shares("0x00000000410fd490", events),
                        "Retiring=30 Front-End Bound=11 Bad Speculation=14 Back-End Bound=45");
}

TEST(test_generic_events_yield_rates)
{
    assert_string_equal(
        compute_shares(
            SKYLAKE,
            "cycles:u=30 instructions:upp=20 branches:u=10 branch-misses:u=1 cache-references:u=4 cache-misses:u=0"),
        "Cache Miss Rate=0 Branch Miss Rate=10");
    assert_string_equal(csv_table_find_cell(run_csv_report("-r r " REPORT), "app", "CPI Rate"), "1.500");
    expect_status(0, "on Skylake, record with perf record -e '{cycles,", "report -r r " REPORT);
    write_recording("mixed", SKYLAKE, "cycles=30 instructions:u=20");
    expect_status(1, "lacks the events for this report", "report -r mixed " REPORT);
    write_recording("twice", SKYLAKE, "cycles=30 cycles:u=20 cycles:pp=30 instructions=10");
    assert_string_equal(csv_table_format_rows(run_csv_report("-r twice " REPORT), 4), "app=3000000=1000000=3.000");
    expect_status(1, "finalize the raw file again", "report -r " FIXTURES "result-1 " REPORT);
}

TEST(test_too_few_samples_leave_row_blank)
{
    record_counts("few", SKYLAKE, FOUR_WIDE, 29);
    record_counts("enough", SKYLAKE, FOUR_WIDE, 30);
    assert_string_equal(read_shares(run_csv_report("-r few " REPORT), 0), "");
    assert_string_equal(read_shares(run_csv_report("-r enough " REPORT), 0), FOUR_WIDE_SHARES);
}

TEST(test_types_of_core_remain_distinct)
{
    write_recording("r", HYBRID,
                    "cpu_core/cycles/=9 cpu_core/instructions/=18 cpu_atom/cycles/=6 cpu_atom/instructions/=2");
    assert_string_equal(csv_table_format_rows(run_csv_report("-r r " REPORT), 5),
                        "app=cpu_core=900000=1800000=0.500 app=cpu_atom=600000=200000=3.000");
    assert_string_equal(csv_table_format_rows(run_csv_report("-r r -filter core-type=cpu_atom " REPORT), 2),
                        "app=cpu_atom");
}

TEST(test_merges_weight_by_slots_and_comparisons_subtract)
{
    write_recording("intel", SKYLAKE, FOUR_WIDE);
    write_recording("amd", ZEN_4, ZEN);
    run_checked("finalize -q -r a intel; finalize -q -r b amd");
    assert_string_equal(csv_table_find_cell(run_csv_report("-merge a -merge b " REPORT), "app", "Retiring(%)"),
                        "22.000");
    assert_string_equal(csv_table_find_cell(run_csv_report("-r a -r b " REPORT), "app", "Difference:Retiring(%)"),
                        "5.000");
    assert_golden("hardware/microarchitecture.txt", run_checked("report -q -r a -r b -column retiring\\( " REPORT));
}

// The events of a command, each with a count.
static const char *get_advised_events(const char *advice)
{
    const char *counts = "";
    for (const char *name = strchr(advice, '{') + 1; name;) {
        const char *slash = memchr(name, '/', strcspn(name, ",}"));
        const char *end = slash ? strchr(slash + 1, '/') + 1 : name + strcspn(name, ",}");
        counts = format_string("%s%s%.*s=10", counts, *counts ? " " : "", (int)(end - name), name);
        name = *end == ',' ? end : strchr(end, '{');
        name = name ? name + 1 : nullptr;
    }
    return counts;
}

TEST(test_advised_events_are_sufficient)
{
    static const char *const processors[] = {HASWELL,
                                             BROADWELL,
                                             "GenuineIntel,6,204,0",
                                             "GenuineIntel,6,215,0",
                                             "GenuineIntel,6,221,0",
                                             "GenuineIntel,18,1,0",
                                             "GenuineIntel,19,1,0",
                                             SKYLAKE,
                                             "GenuineIntel,6,106,6",
                                             "GenuineIntel,6,207,2",
                                             HYBRID,
                                             "GenuineIntel,6,175,3",
                                             ZEN_4,
                                             "AuthenticAMD,26,2,1",
                                             "0x00000000410fd490",
                                             "0x00000000410fd400",
                                             "0x00000000410fd4f0"};
    for (size_t i = 0; i < COUNT_OF(processors); i++) {
        write_recording("r", processors[i], "cycles=1");
        write_recording("r", processors[i],
                        get_advised_events(expect_status(1, "perf record -e", "report -q -r r " REPORT).err));
        assert_not_contains(run_command("report -r r " REPORT).err, "lacks the events");
        assert_contains(read_shares(run_csv_report("-r r " REPORT), 0), "Back-End Bound=");
    }
}

RUN_CASES(CASE(test_four_wide_intel_cores_use_their_formulas),
          CASE(test_haswell_memory_bound_depends_on_ipc_and_fetch_latency),
          CASE(test_haswell_without_smt_has_formula_of_its_own),
          CASE(test_broadwell_memory_bound_uses_events_of_thread),
          CASE(test_intel_cores_with_slot_counters_use_their_formulas), CASE(test_amd_cores_use_their_formulas),
          CASE(test_arm_cores_use_their_formulas), CASE(test_generic_events_yield_rates),
          CASE(test_too_few_samples_leave_row_blank), CASE(test_types_of_core_remain_distinct),
          CASE(test_merges_weight_by_slots_and_comparisons_subtract), CASE(test_advised_events_are_sufficient))
