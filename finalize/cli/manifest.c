#include "finalize/cli/manifest.h"

#include "base/cli/csv.h"
#include "base/cli/json.h"
#include "base/os/file.h"

#include <inttypes.h>
#include <unistd.h>

static const char *const status_names[] = {
    [ITEM_FINALIZED] = "finalized", [ITEM_UP_TO_DATE] = "up-to-date", [ITEM_FAILED] = "failed"};

static void append_csv_manifest(struct strbuf *out, const batch_items *items)
{
    strbuf_append(out, "Input,Result,Status,Samples,Named Samples,Losses,Error\n");
    ARRAY_EACH(item, items) {
        csv_append_cell(out, item->name, ",");
        strbuf_append(out, ",");
        csv_append_cell(out, item->status == ITEM_FAILED ? "" : item->output_directory, ",");
        strbuf_appendf(out, ",%s,%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",", status_names[item->status],
                       item->stats.sample_count, item->stats.named_sample_count, item->stats.loss_count);
        csv_append_cell(out, item->error_message ? item->error_message : "", ",");
        strbuf_append(out, "\n");
    }
}

static void append_json_manifest(struct strbuf *out, const batch_items *items)
{
    json_t *rows = json_array();
    ARRAY_EACH(item, items)
        json_array_append_new(
            rows,
            json_pack("{so so ss so so so so}", "Input", json_create_printable(item->name), "Result",
                      item->status == ITEM_FAILED ? json_null() : json_create_printable(item->output_directory),
                      "Status", status_names[item->status], "Samples", json_create_count(item->stats.sample_count),
                      "Named Samples", json_create_count(item->stats.named_sample_count), "Losses",
                      json_create_count(item->stats.loss_count), "Error",
                      item->error_message ? json_create_printable(item->error_message) : json_null()));
    strbuf_append_json(out, rows, JSON_INDENT(1));
    strbuf_append(out, "\n");
}

struct error *manifest_print(const batch_items *items, enum manifest_format format)
{
    SCOPED_STRBUF(out);
    (format == MANIFEST_JSON ? append_json_manifest : append_csv_manifest)(&out, items);
    return file_write(STDOUT_FILENO, out.bytes, out.length) ? nullptr : error_new_errno("cannot write the manifest");
}
