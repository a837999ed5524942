#include "reporter/reports/hardware/accesses.h"

static uint32_t get_level_trait(const struct label *label)
{
    enum memory_level level = label ? 0 : MEMORY_COMMON_LEVEL_COUNT;
    while (level < MEMORY_COMMON_LEVEL_COUNT && !string_equals(label->text, get_memory_level_name(level)))
        level++;
    return (uint32_t)FIRST_LEVEL_TRAIT << level;
}

static uint32_t get_context_traits(const struct loaded_profile *loaded_profile, uint32_t context)
{
    const struct label *access = loaded_profile_find_label(loaded_profile, context, LABEL_ACCESS);
    if (!access)
        return 0;
    uint32_t traits =
        IS_ACCESS | get_level_trait(loaded_profile_find_label(loaded_profile, context, LABEL_MEMORY_LEVEL));
    if (string_equals(access->text, get_access_kind_name(ACCESS_STORE)))
        return traits | IS_STORE | IS_WRITE;
    if (string_equals(access->text, get_access_kind_name(ACCESS_LOCKED_LOAD)))
        traits |= IS_WRITE;
    return traits | IS_LOAD | (loaded_profile_find_label(loaded_profile, context, LABEL_SNOOP) ? IS_HITM : 0);
}

uint32_t *compute_access_traits(const struct loaded_profile *loaded_profile)
{
    uint32_t *traits = NEW_ARRAY(uint32_t, loaded_profile->profile.contexts.count);
    for (uint32_t id = 0; id < loaded_profile->profile.contexts.count; id++)
        traits[id] = get_context_traits(loaded_profile, id);
    return traits;
}
