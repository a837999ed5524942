#include "reporter/reports/hardware/processors.h"

#include "base/strbuf.h"

// perf record does not scale the counts of multiplexed events. These groups therefore have equal sizes, so that they
// get equal running times, and leave one counter for the NMI watchdog.
#define FOUR_WIDE_EVENTS                                                                            \
    "-e '{cycles,instructions,uops_issued.any,uops_retired.retire_slots,int_misc.recovery_cycles}," \
    "{idq_uops_not_delivered.core,cpu_clk_unhalted.one_thread_active,cpu_clk_unhalted.ref_xclk},"   \
    "{idq_uops_not_delivered.cycles_0_uops_deliv.core,branch-misses,machine_clears.count},"
#define RS_EMPTY_EVENTS "{rs_events.empty_cycles,cache-references,cache-misses}'"
#define HASWELL_EVENTS                                                                                 \
    FOUR_WIDE_EVENTS                                                                                   \
    "{cycle_activity.stalls_ldm_pending,cycle_activity.cycles_no_execute,resource_stalls.sb},"         \
    "{cpu/uops_executed.core,cmask=1/,cpu/uops_executed.core,cmask=2/,cpu/uops_executed.core,cmask=3/" \
    "}," RS_EMPTY_EVENTS
#define BROADWELL_EVENTS                                                                                           \
    FOUR_WIDE_EVENTS                                                                                               \
    "{cycle_activity.stalls_mem_any,cycle_activity.stalls_total,resource_stalls.sb},"                              \
    "{uops_executed.cycles_ge_1_uop_exec,uops_executed.cycles_ge_2_uops_exec,uops_executed.cycles_ge_3_uops_exec}" \
    "," RS_EMPTY_EVENTS
#define ZEN_EVENTS(width)                                                                                    \
    "-e '{cycles,instructions,ex_ret_ops,de_src_op_disp.all},{de_no_dispatch_per_slot.no_ops_from_frontend," \
    "de_no_dispatch_per_slot.backend_stalls,de_no_dispatch_per_slot.smt_contention,"                         \
    "cpu/de_no_dispatch_per_slot.no_ops_from_frontend,cmask=" width "/},"                                    \
    "{ex_no_retire.load_not_complete,ex_no_retire.not_complete,ex_ret_ucode_ops}'"
#define NEOVERSE_EVENTS \
    "-e '{cpu_cycles,stall_slot,stall_slot_frontend,stall_slot_backend,op_retired,op_spec,br_mis_pred}'"
#define FIRST_LEVEL(before, after)                                                                       \
    before "cycles" after "," before "instructions" after "," before "topdown-retiring" after "," before \
           "topdown-bad-spec" after "," before "topdown-fe-bound" after "," before "topdown-be-bound" after
#define SECOND_LEVEL(before, after)                                                                                \
    before "topdown-heavy-ops" after "," before "topdown-br-mispredict" after "," before "topdown-fetch-lat" after \
           "," before "topdown-mem-bound" after

// clang-format off
static const struct processor {
    enum core_design design;
    const char *name;
    size_t category_count;
    const char *record_options;
    uint8_t intel_models[16]; // In family 6.
    const char *code_names[8]; // VTune records these instead of a model number.
} processors[] = {
    {CORE_OTHER, nullptr, 0, "-e '{cycles,instructions},{branches,branch-misses},{cache-references,cache-misses}'"},
    {CORE_HASWELL, "Haswell", 10, HASWELL_EVENTS, {60, 63, 69, 70}, {"Haswell", "Crystal Well"}},
    {CORE_HASWELL_NO_SMT, "Haswell", 10, HASWELL_EVENTS},
    {CORE_BROADWELL, "Broadwell", 10, BROADWELL_EVENTS, {61, 71, 79, 86}, {"Broadwell"}},
    {CORE_BROADWELL_NO_SMT, "Broadwell", 10, BROADWELL_EVENTS},
    {CORE_SKYLAKE, "Skylake", 10, FOUR_WIDE_EVENTS
     "{cycle_activity.stalls_mem_any,cycle_activity.stalls_total,exe_activity.bound_on_stores},"
     "{exe_activity.1_ports_util,exe_activity.2_ports_util,branches}'",
     {78, 85, 94, 102, 142, 158, 165, 166}, {"Skylake", "Kaby", "Coffee", "Cascade", "Comet"}},
    {CORE_ICE_LAKE, "Ice Lake", 4, "-e '{slots," FIRST_LEVEL("", "") ",int_misc.uop_dropping,int_misc.clears_count}:S'",
     {106, 108, 125, 126, 140, 141, 157, 167}, {"Icelake", "Tiger", "Rocket"}},
    {CORE_SAPPHIRE_RAPIDS, "Sapphire Rapids to Granite Rapids", 12,
     "-e '{slots," FIRST_LEVEL("", "") "," SECOND_LEVEL("", "") ",int_misc.uop_dropping}:S'",
     {143, 173, 174, 207, 215}, {"Sapphire", "Emerald", "Granite", "Bartlett"}},
    {CORE_DIAMOND_RAPIDS, "Diamond Rapids or later", 12,
     "-e '{slots," FIRST_LEVEL("", "") "," SECOND_LEVEL("", "") "}:S'", {}, {"Diamond"}},
    {CORE_INTEL_HYBRID, "a hybrid Intel Core", 12,
     "-e '{cpu_core/slots/," FIRST_LEVEL("cpu_core/", "/") "," SECOND_LEVEL("cpu_core/", "/") "}:S' "
     "-e '{" FIRST_LEVEL("cpu_atom/", "/") "}:S'",
     {151, 154, 170, 172, 181, 183, 186, 189, 191, 197, 198, 204, 213, 229},
     {"Alder", "Raptor", "Meteor", "Lunar", "Arrow", "Panther", "Wildcat", "Nova"}},
    {CORE_INTEL_EFFICIENT, "Intel's efficient cores", 4, "-e '{" FIRST_LEVEL("", "") "}:S'",
     {134, 150, 156, 175, 182, 190, 221}, {"Sierra", "Grand Ridge", "Clearwater"}},
    {CORE_ZEN_4, "Zen 4", 11, ZEN_EVENTS("6")},
    {CORE_ZEN_5, "Zen 5 or later", 11, ZEN_EVENTS("8")},
    {CORE_NEOVERSE_N1, "Neoverse N1", 0,
     "-e '{cpu_cycles,inst_retired,stall_frontend,stall_backend,br_retired,br_mis_pred_retired}'"},
    {CORE_NEOVERSE_N2_EARLY, "Neoverse N2", 4, NEOVERSE_EVENTS},
    {CORE_NEOVERSE_N2, "Neoverse N2", 4, NEOVERSE_EVENTS},
    {CORE_NEOVERSE_V1, "Neoverse V1", 4, NEOVERSE_EVENTS},
    {CORE_NEOVERSE_V2, "Neoverse V2", 4, NEOVERSE_EVENTS},
};
// clang-format on

static enum core_design identify_intel_design(unsigned long family, unsigned long model)
{
    // After family 6, client processors are in family 18 and servers in family 19.
    if (family == 18 || family == 19)
        return family == 18 ? CORE_INTEL_HYBRID : CORE_DIAMOND_RAPIDS;
    for (size_t i = 0; family == 6 && model && model <= UINT8_MAX && i < COUNT_OF(processors); i++)
        if (memchr(processors[i].intel_models, (int)model, sizeof processors[i].intel_models))
            return processors[i].design;
    return CORE_OTHER;
}

// Zen 3 and Zen 4 share a family.
static enum core_design identify_amd_design(unsigned long family, unsigned long model)
{
    if (family == 25 && (model >> 4 == 1 || model >= 0x60))
        return CORE_ZEN_4;
    return family == 26 ? CORE_ZEN_5 : CORE_OTHER;
}

// `id` is the value of MIDR_EL1.
static enum core_design identify_arm_design(unsigned long id)
{
    constexpr int IMPLEMENTER_ARM = 0x41;
    constexpr int IMPLEMENTER_MICROSOFT = 0x6d;
    constexpr int FIRST_FIXED_N2_REVISION = 3;
    unsigned long implementer = id >> 24, variant = id >> 20 & 0xf, part = id >> 4 & 0xfff, revision = id & 0xf;
    switch (implementer == IMPLEMENTER_ARM || implementer == IMPLEMENTER_MICROSOFT ? part : 0) {
    case 0xd0c:
        return CORE_NEOVERSE_N1;
    case 0xd40:
        return CORE_NEOVERSE_V1;
    case 0xd49:
        return variant || revision >= FIRST_FIXED_N2_REVISION ? CORE_NEOVERSE_N2 : CORE_NEOVERSE_N2_EARLY;
    case 0xd4f:
        return CORE_NEOVERSE_V2;
    default:
        return CORE_OTHER;
    }
}

static enum core_design find_design_by_code_name(const char *cpu_name)
{
    for (const struct processor *processor = processors; processor < processors + COUNT_OF(processors); processor++)
        for (size_t i = 0; i < COUNT_OF(processor->code_names) && processor->code_names[i]; i++)
            if (strstr(cpu_name, processor->code_names[i]))
                return processor->design;
    return CORE_OTHER;
}

static enum core_design identify_design(const struct input *input)
{
    const char *numbers = strchr(input->cpu_id, ',');
    if (string_starts_with(input->cpu_id, "0x"))
        return identify_arm_design(strtoul(input->cpu_id, nullptr, 16));
    if (!numbers)
        return find_design_by_code_name(input->cpu_name);
    char *remaining_text;
    unsigned long family = strtoul(numbers + 1, &remaining_text, 10),
                  model = *remaining_text ? strtoul(remaining_text + 1, nullptr, 10) : 0;
    if (string_starts_with(input->cpu_id, "GenuineIntel,"))
        return identify_intel_design(family, model);
    return string_starts_with(input->cpu_id, "AuthenticAMD,") ? identify_amd_design(family, model) : CORE_OTHER;
}

enum core_design processor_get_design(const struct input *input)
{
    enum core_design design = identify_design(input);
    if (!input->core_count || input->core_count != input->cpu_count)
        return design;
    return design == CORE_HASWELL ? CORE_HASWELL_NO_SMT : design == CORE_BROADWELL ? CORE_BROADWELL_NO_SMT : design;
}

static const struct processor *find_processor(enum core_design design)
{
    const struct processor *processor = processors;
    while (processor->design != design)
        processor++;
    return processor;
}

const char *processor_get_name(enum core_design design)
{
    return find_processor(design)->name;
}

const char *processor_get_record_options(enum core_design design)
{
    return find_processor(design)->record_options;
}

size_t processor_get_category_count(enum core_design design)
{
    return find_processor(design)->category_count;
}
