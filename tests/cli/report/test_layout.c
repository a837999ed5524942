// Titles, indentation and colors, as other programs and terminals receive them.
#include "tests/support/csv_table.h"
#include "tests/support/program.h"

#define DEMO "-r " RECORDINGS "demo.data -search-dir " RECORDINGS

TEST(test_csv_titles_are_unique_and_retain_their_positions)
{
    assert_string_equal(run_checked("report -q " DEMO " -group-by function,module,source-line -format csv | sed -n 1p"),
                        "Function,Module,Source File,Source Line,CPU Time,Module (2),Function (Full),Source File (2),"
                        "Start Address");
    assert_contains(run_checked("report -q " DEMO " -group-by function,module -metric 'Module (2)=1' -format csv"),
                    "CPU Time,Module (2),Module (3),");
    assert_contains(run_checked("report -q " DEMO " -report gprof-cc -format csv"), ",Name,Index\n");
}

TEST(test_tree_that_fits_retains_its_indentation)
{
    RECORD_STACKS("r", "a|b|c|d|e|f|g|h 10");
    assert_contains(run_checked("report -r r -report top-down -report-width 80"), "\n        h ");
}

TEST(test_direct_color_terminal_gets_rgb_values)
{
    require_program("tic");
    require_program("script");
    RECORD_STACKS("r", "main 10");
    write_text("direct.ti",
               "test-direct|direct colors,\n RGB, am, cols#80, lines#24, colors#0x1000000, pairs#0x10000,\n"
               " clear=\\E[H\\E[2J, cup=\\E[%i%p1%d;%p2%dH, op=\\E[39;49m, sgr0=\\E[m,\n"
               " setaf=<foreground %p1%d>, setab=<background %p1%d>,\n");
    const char *output =
        run_checked("tic -x -o terminfo direct.ti; echo q | NO_COLOR= TERM=test-direct TERMINFO=terminfo "
                    "script -qc 'report -r r -browse' /dev/null");
    assert_contains(output, format_string("<background %d>", 0x005f87));
    assert_not_contains(output, "<background 24>");
}

RUN_CASES(CASE(test_csv_titles_are_unique_and_retain_their_positions),
          CASE(test_tree_that_fits_retains_its_indentation), CASE(test_direct_color_terminal_gets_rgb_values))
