// --switch-output writes one recording as a series of files. They share their event ids, which the kernel never reuses.
// The last file has a zero-filled header if the recorder was killed.
#include "base/os/path.h"
#include "formats/perf/perf.h"
#include "formats/perf/reader.h"

constexpr int HEADERLESS_PEEK_SIZE = 1 << 20;

struct series_member {
    struct raw_input *input;
    struct hash128 series_id;   // Zero if the file is not in a series.
    struct hash128 fingerprint; // Not yet known for a headerless file.
    uint64_t data_start, last_time;
    bool is_headerless;
};

static struct series_member inspect_series_member(struct raw_input *input, const char *temp_dir)
{
    struct series_member member = {.input = input};
    const char *path = input->files.items[0];
    SCOPED_STRBUF(file_prefix);
    SCOPED(error) struct error *err = raw_file_read_prefix(path, 8, &file_prefix);
    if (!err && !perf_has_header(&file_prefix) &&
        !(err = raw_file_read_prefix(path, HEADERLESS_PEEK_SIZE, &file_prefix))) {
        while (member.data_start < file_prefix.length && !file_prefix.bytes[member.data_start])
            member.data_start++;
        member.is_headerless = member.data_start > 0;
        return member;
    }
    struct perf_header header;
    SCOPED(recording) struct recording *recording = err ? nullptr : perf_open_metadata(path, temp_dir, &header);
    const struct perf_reader *reader = recording ? recording->reader : nullptr;
    if (!reader || !reader->layout.ids.count || !reader->has_switch_output)
        return member;
    SCOPED_STRBUF(identity);
    strbuf_append_bytes(&identity, reader->layout.ids.rows, reader->layout.ids.count * sizeof(struct perf_event_id));
    strbuf_append(&identity, recording->host ? recording->host : "");
    member.data_start = header.data_start;
    member.last_time = reader->last_sample_time;
    member.fingerprint = recording->fingerprint;
    member.series_id = hash128_compute(identity.bytes, identity.length);
    return member;
}

static bool is_same_series(const struct series_member *a, const struct series_member *b)
{
    return a->series_id.low == b->series_id.low && a->series_id.high == b->series_id.high;
}

static int compare_members(const void *left, const void *right)
{
    const struct series_member *a = left, *b = right;
    if (!is_same_series(a, b))
        return memcmp(&a->series_id, &b->series_id, sizeof a->series_id);
    if (a->is_headerless != b->is_headerless)
        return a->is_headerless - b->is_headerless;
    // Compressed files have no sample time range, but perf's file names end in the timestamp of the switch.
    if (a->last_time && b->last_time && a->last_time != b->last_time)
        return COMPARE(a->last_time, b->last_time);
    return strverscmp(path_get_basename(a->input->name), path_get_basename(b->input->name));
}

// A headerless file has no event ids. It is assigned to the only series with the same `data_start`; series in its own
// directory take precedence.
static void assign_headerless_member(struct series_member *headerless_member, const struct series_member *members,
                                     size_t count)
{
    SCOPED(memory) char *member_directory = path_get_directory(headerless_member->input->name);
    for (int pass = 0; pass < 2; pass++) {
        const struct series_member *match = nullptr;
        for (const struct series_member *member = members; member < members + count; member++) {
            SCOPED(memory) char *directory = path_get_directory(member->input->name);
            if (member->is_headerless || !member->series_id.low ||
                member->data_start != headerless_member->data_start ||
                (pass == 0 && !string_equals(directory, member_directory)))
                continue;
            if (match && !is_same_series(match, member))
                return;
            match = member;
        }
        if (match) {
            headerless_member->series_id = match->series_id;
            return;
        }
    }
}

struct content_entry {
    struct hash128 fingerprint;
    const char *path;
};

typedef ID_TABLE(struct content_entry, path) content_table;

// Returns the path of an earlier file with the same content as `member`, or nullptr. A series becomes one input, so the
// later check for duplicate inputs cannot detect a copy within it.
static const char *find_original(content_table *contents, const struct series_member *member, const char *temp_dir)
{
    struct content_entry content = {member->fingerprint, member->input->files.items[0]};
    if (member->is_headerless) {
        SCOPED(recording) struct recording *recording = recording_create(content.path);
        SCOPED(raw_file) struct raw_file *raw_file = nullptr;
        SCOPED(error) struct error *err = raw_file_open(content.path, temp_dir, recording, &raw_file);
        if (err)
            return nullptr;
        content.fingerprint = recording->fingerprint;
    }
    const char *first_path = ID_ROW(contents, &content)->path;
    return first_path == content.path ? nullptr : first_path;
}

void perf_merge_series(struct input_list *list, const char *temp_dir)
{
    SCOPED(array) ARRAY(struct series_member) members = {};
    ARRAY_EACH(input, &list->inputs)
        if (list->inputs.count > 1 && input->kind == INPUT_PERF && input->files.count == 1)
            ARRAY_PUSH(&members, inspect_series_member(input, temp_dir));
    ARRAY_EACH(member, &members)
        if (member->is_headerless)
            assign_headerless_member(member, members.items, members.count);
    ARRAY_SORT(&members, compare_members);
    struct series_member *first_member = nullptr;
    SCOPED(id_table) content_table contents = {};
    ARRAY_EACH(member, &members) {
        const char *original_path = member->series_id.low ? find_original(&contents, member, temp_dir) : nullptr;
        if (original_path) {
            ARRAY_PUSH(&list->duplicate_inputs, (struct duplicate_input){member->input->name, original_path});
            member->input->files.count = 0;
        } else if (!first_member || !member->series_id.low || !is_same_series(first_member, member)) {
            first_member = member;
        } else if (!member->is_headerless && member->last_time && member->last_time == member[-1].last_time) {
            continue; // The previous member in another encoding; the duplicate input check handles it.
        } else {
            ARRAY_PUSH(&first_member->input->files, member->input->files.items[0]);
            member->input->files.count = 0;
        }
    }
    size_t retained_count = 0;
    ARRAY_EACH(input, &list->inputs) {
        if (input->kind != INPUT_PERF || input->files.count)
            list->inputs.items[retained_count++] = *input;
        else
            free(input->files.items);
    }
    list->inputs.count = retained_count;
}
