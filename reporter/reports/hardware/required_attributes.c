#include "reporter/reports/hardware/required_attributes.h"

#include "reporter/reports/waits/required_events.h"

static uint32_t count_inputs_with_attribute(const struct loaded_profile *loaded_profile, const char *attribute)
{
    const struct profile *profile = &loaded_profile->profile;
    SCOPED(id_table) ID_SET(uint32_t) matching_inputs = {};
    for (uint32_t id = 0; id < profile->contexts.count && matching_inputs.count < profile->inputs.count; id++)
        if (loaded_profile_find_label(loaded_profile, id, attribute))
            ID_INTERN(&matching_inputs, &profile->events.rows[profile->contexts.rows[id].event].input);
    return matching_inputs.count;
}

struct error *require_attribute(const struct report_context *context, const char *attribute,
                                const char *data_description, const char *options)
{
    for (enum diff_side side = 0; side < context->profile_set.profile_count; side++) {
        const struct loaded_profile *loaded_profile = context->profile_set.profiles[side];
        TRY(require_input_data(context, loaded_profile, count_inputs_with_attribute(loaded_profile, attribute),
                               data_description, options));
    }
    return nullptr;
}

bool has_value_type_samples(const struct table_builder *builder, uint32_t value_type)
{
    const struct report_context *context = builder->context;
    for (enum diff_side side = 0; side < context->profile_set.profile_count; side++)
        if (builder->grand_total[side * context->value_types.list.count + value_type].sample_count)
            return true;
    return false;
}

unsigned get_text_hidden_flag(const struct table_builder *builder)
{
    const struct output_format *format = builder->context->options->output.format;
    return format->adapts_to_terminal || format->is_human_readable ? COLUMN_HIDDEN : 0;
}

unsigned get_empty_column_flags(const struct table_builder *builder, uint32_t value_type)
{
    return has_value_type_samples(builder, value_type) ? 0 : get_text_hidden_flag(builder);
}

void prioritize_difference_columns(struct table_builder *builder)
{
    for (size_t i = 0; report_context_is_diff(builder->context) && i < builder->sources.count; i++) {
        struct column *column = &builder->table->columns.items[i];
        if (column->role != COLUMN_METRIC)
            continue;
        if (builder->sources.items[i].side < DIFF_SIDE_COUNT)
            column->flags |= COLUMN_OPTIONAL;
        else
            column->short_title = arena_format(&builder->table->arena, "Diff%s", strchr(column->short_title, ':'));
    }
}
