#include "reporter/cli/perf_compat.h"

#include "reporter/reports/report_list.h"

struct error *reject_perf_subcommand(const char *operand, const char *next_operand)
{
    static const char *const equivalents[][2] = {{"help", "report -help"},
                                                 {"version", "report -version"},
                                                 {"report", "report, with nothing after it"},
                                                 {"script", "report -report samples, or report -format perf-script"},
                                                 {"diff", "report -r NEW -r OLD"},
                                                 {"evlist", "report -report summary"},
                                                 {"buildid-list", "report -report modules"},
                                                 {"archive", "finalize -archive"},
                                                 {"record", "perf record, and then report"}};
    for (size_t i = 0; i < report_type_count; i++)
        if (string_equals(operand, report_types[i]->name))
            return error_new("there is no result named '%s'; for that report, use report -report %s", operand, operand);
    if (string_equals(operand, "annotate"))
        return error_new("there is no result named 'annotate'; use report -source-object function=%s, and add "
                         "-group-by address for the instructions",
                         next_operand ? next_operand : "NAME");
    for (size_t i = 0; i < COUNT_OF(equivalents); i++)
        if (string_equals(operand, equivalents[i][0]))
            return error_new("there is no result named '%s'; use %s", operand, equivalents[i][1]);
    return nullptr;
}
