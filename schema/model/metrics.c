#include "schema/model/metrics.h"

const struct metric metrics[METRIC_COUNT] = {
    [METRIC_CPU_TIME] = {"cpu-time", "CPU Time", UNIT_TIME, "{" OPERAND_TIME "}"},
    [METRIC_INSTRUCTIONS] = {"instructions", "Instructions Retired", UNIT_COUNT, "{" OPERAND_INSTRUCTIONS "}"},
    [METRIC_CPI] = {"cpi", "CPI Rate", UNIT_RATIO, "{" OPERAND_CYCLES "} / {" OPERAND_INSTRUCTIONS "}",
                    .is_zero_if_undefined = true},
};

// clang-format off
const struct core_metric core_metrics[CORE_METRIC_COUNT] = {
    [CORE_METRIC_CYCLES] = {TERM_CYCLES, "Clockticks", nullptr, UNIT_COUNT},
    {"instructions", "Instructions Retired", "Instructions", UNIT_COUNT},
    {"cpi", "CPI Rate", "CPI", UNIT_RATIO, "instructions"},
    {"retiring", "Retiring(%)", "Retiring", UNIT_SHARE, "slots", nullptr,
     "The core did useful work, so to go faster the code must do less, or use vector instructions."},
    {"light", "Retiring:Light Operations(%)", "Light", UNIT_SHARE, "slots", "retiring",
     "The core did useful work on simple instructions, so to go faster the code must do less, or use vectors."},
    {"heavy", "Retiring:Heavy Operations(%)", "Heavy", UNIT_SHARE, "slots", "retiring",
     "The core ran instructions that take many steps or microcode, such as string moves or work on denormal numbers."},
    {"front-end", "Front-End Bound(%)", "Front", UNIT_SHARE, "slots", nullptr,
     "The core waited for instructions to be fetched and decoded, so try less code, or profile-guided layout."},
    {"fetch-latency", "Front-End Bound:Front-End Latency(%)", "Front:Latency", UNIT_SHARE, "slots", "front-end",
     "The core got no instructions at all, as after a miss in the instruction cache, so try profile-guided layout."},
    {"fetch-bandwidth", "Front-End Bound:Front-End Bandwidth(%)", "Front:Bandwidth", UNIT_SHARE, "slots", "front-end",
     "The core got fewer instructions than it could run, as with many taken branches, or with very large loops."},
    {"speculation", "Bad Speculation(%)", "Bad Spec", UNIT_SHARE, "slots", nullptr,
     "The core threw work away, most often after a mispredicted branch, and -report branches shows which."},
    {"mispredicts", "Bad Speculation:Branch Mispredict(%)", "Mispredicts", UNIT_SHARE, "slots", "speculation",
     "The core threw work away after mispredicted branches, and -report branches shows which."},
    {"clears", "Bad Speculation:Machine Clears(%)", "Clears", UNIT_SHARE, "slots", "speculation",
     "The core emptied its pipeline, as when threads write to one cache line, or code changes itself."},
    {"back-end", "Back-End Bound(%)", "Back", UNIT_SHARE, "slots", nullptr,
     "The core had instructions but could not run them, since it waited for data or for its execution units."},
    {"memory", "Back-End Bound:Memory Bound(%)", "Memory", UNIT_SHARE, "slots", "back-end",
     "The core waited for data from the caches or from memory, and -report memory shows for which."},
    {"core", "Back-End Bound:Core Bound(%)", "Core", UNIT_SHARE, "slots", "back-end",
     "The core waited for its execution units, as with divisions, or long chains of operations that need each other."},
    {"sibling", "SMT Contention(%)", "SMT", UNIT_SHARE, "slots", nullptr,
     "The core served its other hardware thread, so this one would run faster on a core of its own."},
    {"cache-miss-rate", "Cache Miss Rate(%)", "Cache Misses", UNIT_SHARE, "cache-references"},
    {"l1-miss-rate", "L1 Load Miss Rate(%)", "L1 Misses", UNIT_SHARE, "l1-loads"},
    {"llc-miss-rate", "LLC Load Miss Rate(%)", "LLC Misses", UNIT_SHARE, "llc-loads"},
    {"branch-miss-rate", "Branch Miss Rate(%)", "Branch Misses", UNIT_SHARE, "branches"},
    {"front-end-stalls", "Front-End Stalled Cycles(%)", "Front Stalls", UNIT_SHARE, TERM_CYCLES},
    {"back-end-stalls", "Back-End Stalled Cycles(%)", "Back Stalls", UNIT_SHARE, TERM_CYCLES},
};

#define ANY_CORE (~0U)
#define NO_SMT (CORE_HASWELL_NO_SMT | CORE_BROADWELL_NO_SMT)
#define BROADWELL (CORE_BROADWELL | CORE_BROADWELL_NO_SMT)
#define HASWELL_OR_BROADWELL (CORE_HASWELL | CORE_HASWELL_NO_SMT | BROADWELL)
#define FOUR_WIDE (HASWELL_OR_BROADWELL | CORE_SKYLAKE)
#define ZEN (CORE_ZEN_4 | CORE_ZEN_5)
#define N2 (CORE_NEOVERSE_N2_EARLY | CORE_NEOVERSE_N2)
#define NEOVERSE (N2 | CORE_NEOVERSE_V1 | CORE_NEOVERSE_V2)

const struct core_formula core_formulas[] = {
    {TERM_CYCLES, ANY_CORE, "{" OPERAND_CYCLES "}"},
    {TERM_CYCLES, ANY_CORE, "{cpu_clk_unhalted.thread_p}"},
    {TERM_CYCLES, ANY_CORE, "{ls_not_halted_cyc}"},
    {"instructions", ANY_CORE, "{" OPERAND_INSTRUCTIONS "}"},
    {"instructions", ANY_CORE, "{inst_retired.any_p}"},
    {"instructions", ANY_CORE, "{ex_ret_instr}"},
    {"branches", ANY_CORE, "{branches}"},
    {"branches", ANY_CORE, "{branch-instructions}"},
    {"branches", ANY_CORE, "{br_inst_retired.all_branches}"},
    {"branches", ANY_CORE, "{ex_ret_brn}"},
    {"branches", ANY_CORE, "{br_retired}"},
    {"branch-misses", ANY_CORE, "{branch-misses}"},
    {"branch-misses", ANY_CORE, "{br_misp_retired.all_branches}"},
    {"branch-misses", ANY_CORE, "{ex_ret_brn_misp}"},
    {"branch-misses", ANY_CORE, "{br_mis_pred_retired}"},
    {"cache-references", ANY_CORE, "{cache-references}"},
    {"l1-loads", ANY_CORE, "{l1-dcache-loads}"},
    {"llc-loads", ANY_CORE, "{llc-loads}"},
    {"cpi", ANY_CORE, "{$cycles} / {$instructions}"},
    {"cache-miss-rate", ANY_CORE, "{cache-misses} / {$cache-references}"},
    {"l1-miss-rate", ANY_CORE, "{l1-dcache-load-misses} / {$l1-loads}"},
    {"llc-miss-rate", ANY_CORE, "{llc-load-misses} / {$llc-loads}"},
    {"branch-miss-rate", ANY_CORE, "{$branch-misses} / {$branches}"},
    {"front-end-stalls", ANY_CORE, "{stalled-cycles-frontend} / {$cycles}"},
    {"front-end-stalls", ANY_CORE, "{stall_frontend} / {$cycles}"},
    {"back-end-stalls", ANY_CORE, "{stalled-cycles-backend} / {$cycles}"},
    {"back-end-stalls", ANY_CORE, "{stall_backend} / {$cycles}"},

    // Intel, from Haswell to Cascade Lake. A thread has half of the core while its sibling is active too.
    {"alone", FOUR_WIDE, "{cpu_clk_unhalted.one_thread_active} / {cpu_clk_unhalted.ref_xclk}"},
    {"alone", FOUR_WIDE, "{cpu_clk_thread_unhalted.one_thread_active} / {cpu_clk_thread_unhalted.ref_xclk}"},
    {"slots", FOUR_WIDE, "4 * {$cycles} / 2 * (1 + {$alone})"},
    {"slots", FOUR_WIDE, "4 * {$cycles}"},
    {"retiring", FOUR_WIDE, "{uops_retired.retire_slots} / {$slots}"},
    {"front-end", FOUR_WIDE, "{idq_uops_not_delivered.core} / {$slots}"},
    {"speculation", FOUR_WIDE,
     "({uops_issued.any} - {uops_retired.retire_slots} + 4 * {int_misc.recovery_cycles}) / {$slots}"},
    {"back-end", FOUR_WIDE, "1 - {$retiring} - {$front-end} - {$speculation}"},
    {"fetch-latency", FOUR_WIDE, "4 * {idq_uops_not_delivered.cycles_0_uops_deliv.core} / {$slots}"},
    {"mispredicts", FOUR_WIDE, "{$speculation} * {$branch-misses} / ({$branch-misses} + {machine_clears.count})"},
    {"memory", CORE_SKYLAKE, "{$back-end} * ({cycle_activity.stalls_mem_any} + {exe_activity.bound_on_stores}) / "
                          "({cycle_activity.stalls_total} + {exe_activity.1_ports_util} + "
                          "{$retiring} * {exe_activity.2_ports_util} + {exe_activity.bound_on_stores})"},

    // Memory Bound on Haswell and Broadwell. Each "is-" term is a step function with the values 0 and 1.
    {"is-high-ipc", HASWELL_OR_BROADWELL, "min(max({$instructions} - 1.8 * {$cycles}, 0), 1)"},
    // The cycles that execute one uop or, above an IPC of 1.8, at most two. UOPS_EXECUTED.CORE counts both SMT threads.
    {"core-few-uops", HASWELL_OR_BROADWELL,
     "{uops_executed.core:cmask=1} - {$is-high-ipc} * {uops_executed.core:cmask=3} - "
     "(1 - {$is-high-ipc}) * {uops_executed.core:cmask=2}"},
    {"few-uops", BROADWELL,
     "{uops_executed.cycles_ge_1_uop_exec} - {$is-high-ipc} * {uops_executed.cycles_ge_3_uops_exec} - "
     "(1 - {$is-high-ipc}) * {uops_executed.cycles_ge_2_uops_exec}"},
    {"few-uops", NO_SMT, "{$core-few-uops}"},
    {"few-uops", HASWELL_OR_BROADWELL, "{$core-few-uops} / 2"},
    // Above 10% of fetch latency, cycles with an empty reservation station are no back-end stalls. Without the events
    // for that correction, the term is 0 where it cannot apply, and undefined (0 / 0) elsewhere.
    {"is-fetch-bound", HASWELL_OR_BROADWELL, "min(max(({$fetch-latency} - 0.1) * {$slots}, 0), 1)"},
    {"is-front-end-bound", HASWELL_OR_BROADWELL, "min(max(({$front-end} - 0.1) * {$slots}, 0), 1)"},
    {"rs-empty", HASWELL_OR_BROADWELL, "{$is-fetch-bound} * {rs_events.empty_cycles}"},
    {"rs-empty", HASWELL_OR_BROADWELL, "0 / (1 - {$is-fetch-bound})"},
    {"rs-empty", HASWELL_OR_BROADWELL, "0 / (1 - {$is-front-end-bound})"},
    {"load-stalls", BROADWELL, "{cycle_activity.stalls_mem_any}"},
    {"load-stalls", HASWELL_OR_BROADWELL, "min({$cycles}, {cycle_activity.stalls_ldm_pending})"},
    {"all-stalls", BROADWELL, "{cycle_activity.stalls_total}"},
    {"all-stalls", HASWELL_OR_BROADWELL, "min({$cycles}, {cycle_activity.cycles_no_execute})"},
    {"memory", HASWELL_OR_BROADWELL, "{$back-end} * ({$load-stalls} + {resource_stalls.sb}) / "
                                     "({$all-stalls} + {$few-uops} - {$rs-empty} + {resource_stalls.sb})"},

    // Intel, from Ice Lake on. The core counts the slots of each part itself.
    {"slots", ANY_CORE, "{topdown-retiring} + {topdown-bad-spec} + {topdown-fe-bound} + {topdown-be-bound}"},
    {"dropped", ANY_CORE, "{int_misc.uop_dropping} / {$slots}"},
    {"dropped", ANY_CORE, "0"},
    {"cleared", CORE_ICE_LAKE, "5 * {int_misc.clears_count} / {$slots}"},
    {"cleared", ANY_CORE, "0"},
    {"retiring", ANY_CORE, "{topdown-retiring} / {$slots}"},
    {"front-end", ANY_CORE, "{topdown-fe-bound} / {$slots} - {$dropped}"},
    {"back-end", ANY_CORE, "{topdown-be-bound} / {$slots} + {$cleared}"},
    {"speculation", ANY_CORE, "{topdown-bad-spec} / {$slots} + {$dropped} - {$cleared}"},
    {"heavy", ANY_CORE, "{topdown-heavy-ops} / {$slots}"},
    {"fetch-latency", ANY_CORE, "{topdown-fetch-lat} / {$slots} - {$dropped}"},
    {"mispredicts", ANY_CORE, "{topdown-br-mispredict} / {$slots}"},
    {"memory", ANY_CORE, "{topdown-mem-bound} / {$slots}"},

    // AMD.
    {"slots", CORE_ZEN_4, "6 * {$cycles}"},
    {"slots", CORE_ZEN_5, "8 * {$cycles}"},
    {"retiring", ZEN, "{ex_ret_ops} / {$slots}"},
    {"front-end", ZEN, "{de_no_dispatch_per_slot.no_ops_from_frontend} / {$slots}"},
    {"speculation", ZEN, "({de_src_op_disp.all} - {ex_ret_ops}) / {$slots}"},
    {"back-end", ZEN, "{de_no_dispatch_per_slot.backend_stalls} / {$slots}"},
    {"sibling", ZEN, "{de_no_dispatch_per_slot.smt_contention} / {$slots}"},
    {"heavy", ZEN, "{ex_ret_ucode_ops} / {$slots}"},
    {"fetch-latency", CORE_ZEN_4, "{de_no_dispatch_per_slot.no_ops_from_frontend:cmask=6} / {$cycles}"},
    {"fetch-latency", CORE_ZEN_5, "{de_no_dispatch_per_slot.no_ops_from_frontend:cmask=8} / {$cycles}"},
    {"memory", ZEN, "{$back-end} * {ex_no_retire.load_not_complete} / {ex_no_retire.not_complete}"},

    // Arm. Early revisions of the N2 count one stalled slot too many in each cycle.
    {"slots", N2, "5 * {$cycles}"},
    {"slots", NEOVERSE, "8 * {$cycles}"},
    {"miscounted", CORE_NEOVERSE_N2_EARLY, "{$cycles}"},
    {"miscounted", NEOVERSE, "0"},
    {"busy", NEOVERSE, "1 - ({stall_slot} - {$miscounted}) / {$slots}"},
    {"missed", NEOVERSE, "{br_mis_pred} / {$cycles}"},
    {"retiring", NEOVERSE, "{op_retired} / {op_spec} * {$busy}"},
    {"speculation", NEOVERSE, "(1 - {op_retired} / {op_spec}) * {$busy} + 4 * {$missed}"},
    {"front-end", CORE_NEOVERSE_V1, "{stall_slot_frontend} / {$slots} - 4 * {$missed}"},
    {"front-end", NEOVERSE, "({stall_slot_frontend} - {$miscounted}) / {$slots} - {$missed}"},
    {"back-end", CORE_NEOVERSE_V1, "{stall_slot_backend} / {$slots}"},
    {"back-end", NEOVERSE, "{stall_slot_backend} / {$slots} - 3 * {$missed}"},

    // Each is what its sibling leaves of their parent.
    {"light", ANY_CORE, "{$retiring} - {$heavy}"},
    {"fetch-bandwidth", ANY_CORE, "{$front-end} - {$fetch-latency}"},
    {"clears", ANY_CORE, "{$speculation} - {$mispredicts}"},
    {"core", ANY_CORE, "{$back-end} - {$memory}"},
};
// clang-format on
const size_t core_formula_count = COUNT_OF(core_formulas);
