// Unit tests of the data structures and utilities.
#include "base/cli/printable.h"
#include "base/id_table.h"
#include "base/os/path.h"
#include "base/os/workers.h"
#include "finalize/import/address_map.h"
#include "finalize/object/demangle.h"
#include "finalize/object/symbol_table.h"
#include "reporter/output/output.h"
#include "reporter/query/filter.h"
#include "schema/store/chunk.h"
#include "tests/support/harness.h"

#include <signal.h>
#include <unistd.h>

TEST(test_id_table_yields_each_key_one_id)
{
    SCOPED(id_table) ID_SET(uint64_t) keys = {};
    for (int i = 0; i < 20000; i++) {
        uint64_t key = get_random_below(5000) << 32;
        uint32_t id = ID_INTERN(&keys, &key);
        assert_int_equal(keys.rows[id], key);
        assert_int_equal(ID_FIND(&keys, &key), id);
        assert_int_equal(ID_FIND(&keys, &(uint64_t){key + 1}), NO_ID);
    }
    assert_in_range(keys.count, 4800, 5000);
}

TEST(test_every_version_of_address_map_equals_flat_array)
{
    constexpr int SIZE = 64;
    constexpr int VERSION_COUNT = 300;
    struct address_map map = {};
    uint32_t versions[VERSION_COUNT] = {NO_ID}, modules[VERSION_COUNT][SIZE];
    uint64_t offsets[VERSION_COUNT][SIZE] = {{}};
    memset(modules[0], 0xff, sizeof modules[0]);
    for (uint32_t version = 1; version < VERSION_COUNT; version++) {
        uint64_t base_version = get_random_below(version), start = get_random_below(SIZE);
        struct mapped_region region = {start, start + 1 + get_random_below(SIZE - start), get_random_below(99),
                                       get_random_below(4) ? version : NO_ID};
        address_map_freeze(&map);
        versions[version] = address_map_set(&map, versions[base_version], region);
        for (uint64_t offset = 0; offset < SIZE; offset++) {
            bool is_inside = offset >= region.start && offset < region.end;
            modules[version][offset] = is_inside ? region.module : modules[base_version][offset];
            offsets[version][offset] = is_inside ? region.offset + offset - start : offsets[base_version][offset];
        }
    }
    for (uint32_t i = 0; i < VERSION_COUNT * SIZE; i++) {
        const struct mapped_region *found_mapping = address_map_find(&map, versions[i / SIZE], i % SIZE);
        assert_int_equal(found_mapping ? found_mapping->module : NO_ID, modules[i / SIZE][i % SIZE]);
        assert_true(!found_mapping ||
                    found_mapping->offset + i % SIZE - found_mapping->start == offsets[i / SIZE][i % SIZE]);
    }
    free(map.nodes.items);
}

TEST(test_chunk_round_trips_samples_and_detects_damage)
{
    SCOPED_VALUE(chunk_codec) struct chunk_codec codec = {};
    SCOPED_VALUE(sample_batch) struct sample_batch batch = {};
    SCOPED_VALUE(sample_batch) struct sample_batch decoded = {};
    for (int i = 0; i < 1000; i++)
        ARRAY_PUSH(&batch.samples,
                   (struct timed_sample){get_random_below(UINT64_MAX), get_random_below(UINT64_MAX) >> i % 64,
                                         (uint32_t)get_random_below(NO_ID)});
    struct chunk chunk = chunk_encode(&codec, 0, &batch);
    assert_true(chunk_decode(&codec, &chunk, &decoded));
    assert_int_equal(decoded.samples.count, batch.samples.count);
    for (size_t i = 0; i < batch.samples.count; i++)
        assert_memory_equal(&decoded.samples.items[i], &batch.samples.items[i],
                            offsetof(struct timed_sample, key) + sizeof(uint32_t));
    codec.compressed.bytes[chunk.size / 2] ^= 1;
    assert_false(chunk_decode(&codec, &chunk, &decoded));
}

TEST(test_only_star_and_question_marker_are_wildcards)
{
    assert_true(matches_wildcard("[vdso]", "[vdso]") && matches_wildcard("a*::?un", "app::x::run") &&
                matches_wildcard("caf?", "café"));
    assert_true(matches_wildcard("operator\\*", "operator*") && matches_wildcard("C:\\app*", "C:\\app.exe") &&
                matches_wildcard("*", ""));
    assert_false(matches_wildcard("[ab]", "a") || matches_wildcard("operator\\*", "operator+") ||
                 matches_wildcard("a", "ab"));
}

TEST(test_untrusted_bytes_become_visible_escapes)
{
    SCOPED_STRBUF(displayed_text);
    strbuf_append_printable(&displayed_text, "é\033[2J\n\xff\xc2\x9b");
    assert_string_equal(displayed_text.bytes, "é\\x1b[2J\\x0a\\xff\\xc2\\x9b");
    assert_int_equal(printable_get_width("é漢"), 3);
}

static const char *shorten_name(const char *name, size_t width)
{
    SCOPED_STRBUF(out);
    strbuf_append_shortened(&out, name, width);
    return format_string("%s", strbuf_get_string(&out));
}

TEST(test_long_names_lose_inner_arguments_and_then_scopes)
{
    const char *name = "std::vector<std::pair<int, long>, std::allocator<int> >::operator<<";
    assert_string_equal(shorten_name(name, 63), "std::vector<std::pair<...>, std::allocator<...> >::operator<<");
    assert_string_equal(shorten_name(name, 30), "std::vector<...>::operator<<");
    assert_string_equal(shorten_name("outer::inner::function", 16), "...::function");
    for (size_t width = 0; width < 40; width++)
        assert_in_range(printable_get_width(shorten_name("漢字漢字<漢字(a)>::operator()<漢>漢字", width)), 0, width);
}

static const char *demangle_name(const char *symbol, bool with_parameters)
{
    SCOPED_STRBUF(out);
    return demangle_symbol(symbol, with_parameters, &out) ? format_string("%s", out.bytes) : "";
}

TEST(test_symbols_are_demangled)
{
    assert_string_equal(demangle_name("_ZN3app3getB5cxx11Ei.cold", true), "app::get(int).cold");
    assert_string_equal(demangle_name("_Z1fIiEvT_@plt", false), "f<int>@plt");
    assert_string_equal(demangle_name("_ZN4core3fmt5write17h0123456789abcdefE", false), "core::fmt::write");
    assert_string_equal(demangle_name("_D3app3runFiZv", false), "app.run");
    assert_string_equal(demangle_name("_Zebra", false), "");
}

TEST(test_symbol_that_would_expand_without_end_remains_mangled)
{
    // An older demangler takes unbounded time to count the components before it produces any output.
    SCOPED_STRBUF(symbol);
    strbuf_append(&symbol, "_Z1f1aIiE");
    for (int digit = '0'; digit <= 'Z'; digit = digit == '9' ? 'A' : digit + 1)
        strbuf_appendf(&symbol, "S_IS%c_S%c_E", digit, digit);
    assert_string_equal(demangle_name(symbol.bytes, true), "");
}

TEST(test_aliases_are_chosen_by_fixed_rule)
{
    struct symbol symbols[] = {
        {16, 8, "__libc_malloc"}, {16, 8, "malloc", .is_weak = true}, {20, 8, "label", .is_label = true}};
    symbol_table table = {symbols, 3, 3};
    assert_string_equal(symbol_table_find(&table, 21)->name, "malloc");
    assert_string_equal(symbol_table_find(&table, 25)->name, "label");
    assert_null(symbol_table_find(&table, 28));
}

static void run_faulty_task(void *context, struct strbuf *reply)
{
    const char *fault_kind = context;
    strbuf_append(reply, fault_kind);
    if (string_equals(fault_kind, "crash"))
        raise(SIGKILL);
    if (string_equals(fault_kind, "grow"))
        strbuf_append_repeated(reply, 'x', 200 << 20);
    if (!string_equals(fault_kind, "answer"))
        pause();
}

TEST(test_faulty_worker_fails_only_its_task)
{
    struct worker_task tasks[] = {
        {run_faulty_task, "crash"}, {run_faulty_task, "hang"}, {run_faulty_task, "grow"}, {run_faulty_task, "answer"}};
    workers_run(tasks, COUNT_OF(tasks), &(struct worker_limits){.job_count = 2, .timeout_seconds = 3, .memory_mib = 50},
                nullptr, nullptr);
    assert_string_equal(tasks[0].failure, "crashed (Killed)");
    assert_string_equal(tasks[1].failure, "took more than 3 s");
    assert_string_equal(tasks[2].failure, "needed more than 50 MiB");
    assert_string_equal(tasks[3].failure, "");
    assert_string_equal(tasks[3].reply.bytes, "answer");
    strbuf_release(&tasks[3].reply);
}

RUN_CASES(CASE(test_id_table_yields_each_key_one_id), CASE(test_every_version_of_address_map_equals_flat_array),
          CASE(test_chunk_round_trips_samples_and_detects_damage),
          CASE(test_only_star_and_question_marker_are_wildcards), CASE(test_untrusted_bytes_become_visible_escapes),
          CASE(test_long_names_lose_inner_arguments_and_then_scopes), CASE(test_symbols_are_demangled),
          CASE(test_symbol_that_would_expand_without_end_remains_mangled), CASE(test_aliases_are_chosen_by_fixed_rule),
          CASE(test_faulty_worker_fails_only_its_task))
