#include "reporter/html/data/ranking.h"

#include "base/id_table.h"

void ranking_add(struct ranking *ranking, uint32_t id, uint64_t major, uint64_t minor)
{
    ARRAY_PUSH(&ranking->rows, (struct ranking_entry){major, minor, id});
}

static int compare_ranking_entries(const void *left_item, const void *right_item)
{
    const struct ranking_entry *a = left_item, *b = right_item;
    return a->major != b->major ? COMPARE(a->major, b->major) : COMPARE(a->minor, b->minor);
}

void ranking_sort(struct ranking *ranking, size_t id_count)
{
    ARRAY_SORT(&ranking->rows, compare_ranking_entries);
    ranking->position_by_id = id_map_create(id_count);
    for (uint32_t position = 0; position < ranking->rows.count; position++)
        ranking->position_by_id[ranking->rows.items[position].id] = position;
}

void ranking_release(struct ranking *ranking)
{
    array_cleanup(&ranking->rows);
    free(TAKE(ranking->position_by_id));
}
