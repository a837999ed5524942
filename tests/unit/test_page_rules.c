// The rules that the HTML page reimplements in JavaScript. Both implementations must match the vectors in
// tests/vectors/. test_statistics.c covers the significance test, and test_page.c the inclusive sums.
#include "base/cli/json.h"
#include "reporter/output/shorten.h"
#include "reporter/query/filter.h"
#include "schema/model/formula.h"
#include "tests/support/harness.h"

#include <math.h>

#define VECTOR_DIR SOURCE_DIR "/tests/vectors/"

static const char *get_string_member(const json_t *vector, const char *key)
{
    const char *string = json_string_value(json_object_get(vector, key));
    assert_non_null(string);
    return string;
}

// Checks the C implementation with `is_expected_result`, and then the page's.
static void assert_vectors_match(const char *rule, bool (*is_expected_result)(const json_t *vector))
{
    json_auto_t *vectors = json_load_file(format_string(VECTOR_DIR "%s.json", rule), 0, nullptr);
    assert_true(json_array_size(vectors) > 0);
    for (size_t i = 0; i < json_array_size(vectors); i++)
        if (!is_expected_result(json_array_get(vectors, i)))
            fail_msg("unexpected result for the vector at index %zu of %s.json", i, rule);
    require_program("node");
    assert_string_equal(run_checked("node " VECTOR_DIR "check_page.js %s", rule), "");
}

static bool is_expected_match(const json_t *vector)
{
    return matches_wildcard(get_string_member(vector, "pattern"), get_string_member(vector, "text")) ==
           json_is_true(json_object_get(vector, "isMatch"));
}

static bool is_expected_short_name(const json_t *vector)
{
    const char *expected_name = get_string_member(vector, "shortName");
    SCOPED_STRBUF(short_name);
    strbuf_append_shortened(&short_name, get_string_member(vector, "name"), strlen(expected_name));
    // The flame screen removes the same argument lists, with their brackets.
    SCOPED_STRBUF(bare_name);
    SCOPED_STRBUF(expected_bare_name);
    strbuf_append_without_template_arguments(&bare_name, get_string_member(vector, "name"));
    for (const char *position = expected_name; *position;) {
        if (string_starts_with(position, "<...>"))
            position += strlen("<...>");
        else
            strbuf_append_char(&expected_bare_name, *position++);
    }
    return string_equals(strbuf_get_string(&short_name), expected_name) &&
           string_equals(strbuf_get_string(&bare_name), strbuf_get_string(&expected_bare_name));
}

// A vector's "steps" are its "formula" in the postfix form that the page receives. A null "value" is NaN.
static bool is_expected_formula_value(const json_t *vector)
{
    const json_t *operands = json_object_get(vector, "operands"), *expected_value = json_object_get(vector, "value");
    double *operand_values = allocate_zeroed((json_array_size(operands) + 1) * sizeof *operand_values);
    for (size_t i = 0; i < json_array_size(operands); i++)
        operand_values[i] = json_number_value(json_array_get(operands, i));
    SCOPED_VALUE(formula) struct formula formula = {};
    assert_null(formula_parse(get_string_member(vector, "formula"), &formula));
    assert_int_equal(formula.steps.count, json_array_size(json_object_get(vector, "steps")));
    double value = formula_evaluate(&formula, operand_values);
    return json_is_null(expected_value) ? isnan(value) : value == json_number_value(expected_value);
}

TEST(test_wildcards_match_shared_vectors)
{
    assert_vectors_match("wildcards", is_expected_match);
}

TEST(test_template_argument_removal_matches_shared_vectors)
{
    assert_vectors_match("template_arguments", is_expected_short_name);
}

TEST(test_formulas_match_shared_vectors)
{
    assert_vectors_match("formulas", is_expected_formula_value);
}

RUN_CASES(CASE(test_wildcards_match_shared_vectors), CASE(test_template_argument_removal_matches_shared_vectors),
          CASE(test_formulas_match_shared_vectors))
