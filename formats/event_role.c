// Infers what an event counts from its name, ignoring case and modifiers.
#include "formats/recording.h"

#include <strings.h>

static const struct {
    const char *name;
    enum event_role role;
} event_roles[] = {
    {"cpu-clock", ROLE_CLOCK},
    {"task-clock", ROLE_CLOCK},
    {"unknown-clock", ROLE_CLOCK},
    {"ref-cycles", ROLE_REFERENCE_CYCLES},
    {"cpu_clk_unhalted.ref_tsc", ROLE_REFERENCE_CYCLES},
    {"cycles", ROLE_CYCLES},
    {"cpu-cycles", ROLE_CYCLES},
    {"cpu_cycles", ROLE_CYCLES},
    {"cpu_clk_unhalted.thread", ROLE_CYCLES},
    {"cpu_clk_unhalted.core", ROLE_CYCLES},
    {"instructions", ROLE_INSTRUCTIONS},
    {"inst_retired", ROLE_INSTRUCTIONS},
    {"inst_retired.any", ROLE_INSTRUCTIONS},
};

enum event_role infer_event_role(const char *name)
{
    size_t length = strcspn(name, ":/,");
    for (size_t i = 0; i < COUNT_OF(event_roles); i++)
        if (strlen(event_roles[i].name) == length && strncasecmp(name, event_roles[i].name, length) == 0)
            return event_roles[i].role;
    return ROLE_OTHER;
}
