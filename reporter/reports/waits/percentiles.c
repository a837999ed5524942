#include "reporter/reports/waits/percentiles.h"

#include "reporter/query/samples/cursor.h"

typedef ARRAY(uint64_t) duration_list;

static void set_percentiles(duration_list *durations, struct sample_sum *sums)
{
    size_t count = durations->count;
    if (!count)
        return;
    ARRAY_SORT_BY_FIRST(durations);
    uint64_t lower = durations->items[(count - 1) / 2], upper = durations->items[count / 2];
    sums[0] = (struct sample_sum){1, lower + (upper - lower) / 2};
    sums[1] = (struct sample_sum){1, durations->items[count - count / 100 - 1]};
}

struct error *compute_wait_percentiles(struct aggregate *rows, enum diff_side side, uint32_t first_value_type)
{
    SCOPED(sample_cursor) struct sample_cursor *cursor = nullptr;
    TRY(sample_cursor_open(rows->subset, side, CURSOR_AS_STORED, &cursor));
    SCOPED(memory) duration_list *durations_by_row = NEW_ARRAY(duration_list, rows->nodes.count);
    for (struct selected_sample sample; sample_cursor_read_sample(cursor, &sample);) {
        uint32_t row = rows->node_by_group[side][sample.sample_group];
        if (row != NO_ID &&
            sample_group_get_event(&rows->subset->sides[side], sample.sample_group)->role == ROLE_BLOCKED)
            ARRAY_PUSH(&durations_by_row[row], sample.period);
    }
    for (uint32_t row = 0; row < rows->nodes.count; row++) {
        set_percentiles(
            &durations_by_row[row],
            &rows->self_sums.items[row * rows->width + side * rows->value_types->list.count + first_value_type]);
        free(durations_by_row[row].items);
    }
    return sample_cursor_take_error(cursor);
}
