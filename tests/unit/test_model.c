// Formulas, the table that threads share, and the list of diagnostic kinds.
#include "base/os/directory_walk.h"
#include "base/os/parallel.h"
#include "base/shared_table.h"
#include "schema/model/diagnostic_kinds.h"
#include "schema/model/formula.h"
#include "tests/support/harness.h"

#include <math.h>

static double evaluate_formula(const char *text)
{
    SCOPED_VALUE(formula) struct formula formula = {};
    assert_null(formula_parse(text, &formula));
    return formula_evaluate(&formula, (double[]){6, 3, 2});
}

static const char *get_formula_error(const char *text)
{
    SCOPED_VALUE(formula) struct formula formula = {};
    SCOPED(error) struct error *err = formula_parse(text, &formula);
    assert_non_null(err);
    return format_string("%s", err->message);
}

TEST(test_formulas_follow_rules_of_arithmetic)
{
    assert_near(evaluate_formula("{a} - {b} - {c}"), 1, 0);
    assert_near(evaluate_formula("{a} / {b} * {c}"), 4, 0);
    assert_near(evaluate_formula("1 + 2 * -(3 + .5e1)"), -15, 0);
    assert_near(evaluate_formula("min({cpu/event=0x3c,umask=1/u}, max(1, 2))"), 2, 0);
    assert_true(isnan(evaluate_formula("min(1, {a} / 0)")) && isnan(evaluate_formula("1 / (1 / 0)")) &&
                isnan(evaluate_formula("1e308 * 10")));
}

TEST(test_bad_formula_is_rejected_with_its_position)
{
    assert_contains(get_formula_error("1 + "), "position 5");
    assert_contains(get_formula_error("{é} $"), "position 5");
    assert_contains(get_formula_error("2 * {open"), "position 10");
    assert_contains(get_formula_error("cycles"), "position 1");
    assert_contains(get_formula_error("min(1"), "position 6");
    SCOPED_STRBUF(deep_name);
    strbuf_append_repeated(&deep_name, '(', 1000000);
    assert_contains(get_formula_error(deep_name.bytes), "nest");
}

constexpr int KEY_COUNT = 200000;
constexpr int THREAD_COUNT = 4;

typedef SHARED_SET(uint64_t) shared_keys;

struct interner {
    shared_keys *keys;
    uint64_t start;
    uint32_t *ids;
};

static void *intern_all(void *item)
{
    struct interner *interner = item;
    for (uint64_t i = 0; i < KEY_COUNT; i++) {
        uint64_t key = (interner->start + i) % KEY_COUNT;
        interner->ids[key] = SHARED_INTERN(interner->keys, &key);
    }
    return nullptr;
}

TEST(test_threads_that_share_table_agree_on_every_id)
{
    shared_keys keys;
    struct interner interners[THREAD_COUNT];
    SHARED_INIT(&keys);
    for (size_t i = 0; i < THREAD_COUNT; i++)
        interners[i] = (struct interner){&keys, i / 2 * 1000, allocate_zeroed(KEY_COUNT * sizeof(uint32_t))};
    parallel_run(intern_all, interners, THREAD_COUNT, sizeof *interners);
    assert_int_equal(keys.table.count, KEY_COUNT);
    for (uint64_t key = 0; key < KEY_COUNT; key++)
        assert_int_equal(*SHARED_ROW(&keys, interners[0].ids[key]), key);
    for (size_t i = 1; i < THREAD_COUNT; i++)
        assert_memory_equal(interners[i].ids, interners[0].ids, KEY_COUNT * sizeof(uint32_t));
    shared_table_release(&keys.table);
}

static bool count_file(void *count, const char *)
{
    return ++*(size_t *)count < 100;
}

TEST(test_walk_follows_any_number_of_links_but_not_into_proc)
{
    run_checked(
        "mkdir d0; for i in $(seq 60); do mkdir d$i; ln -s ../d$i d$((i - 1))/next; done; touch d60/f; ln -s /proc d0");
    size_t count = 0;
    directory_walk(&(string_list){.items = (const char *[]){"d0"}, .count = 1}, count_file, &count);
    assert_int_equal(count, 1);
}

// With UPDATE_GOLDEN=1, it writes the list instead.
TEST(test_manual_lists_every_kind_of_diagnostic)
{
    static const char path[] = SOURCE_DIR "/docs/diagnostics.md",
                      heading[] = "| Kind | Severity | Meaning |\n|---|---|---|\n";
    static const char *const severities[] = {"note", "warning", "loss"};
    const char *manual = read_bytes(path).bytes, *start = strstr(manual, heading);
    assert_non_null(start);
    SCOPED_STRBUF(created_path);
    strbuf_appendf(&created_path, "%.*s%s", (int)(start - manual), manual, heading);
    for (const struct diagnostic_kind *kind = diagnostic_kinds; kind < diagnostic_kinds + DIAGNOSTIC_KIND_COUNT;
         kind++) {
        assert_true(kind->name && kind->meaning);
        strbuf_appendf(&created_path, "| `%s` | %s | %s |\n", kind->name, severities[kind->severity], kind->meaning);
    }
    if (getenv("UPDATE_GOLDEN"))
        write_text(path, created_path.bytes);
    else
        assert_string_equal(manual, created_path.bytes);
}

RUN_CASES(CASE(test_formulas_follow_rules_of_arithmetic), CASE(test_bad_formula_is_rejected_with_its_position),
          CASE(test_threads_that_share_table_agree_on_every_id),
          CASE(test_walk_follows_any_number_of_links_but_not_into_proc),
          CASE(test_manual_lists_every_kind_of_diagnostic))
