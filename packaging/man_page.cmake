# Writes OUTPUT from the template INPUT, with the reports, options and examples that TOOL's own help lists.
execute_process(COMMAND "${TOOL}" -help OUTPUT_VARIABLE help RESULT_VARIABLE status)
if(status)
  message(FATAL_ERROR "${TOOL} -help failed")
endif()

# Sets `name` to the part of the help that the pattern's first group matches. A line that is not indented and ends in a
# colon becomes a subheading, and a term with its description becomes a tagged paragraph.
function(take_part name pattern)
  string(REGEX MATCH "${pattern}" text "${help}")
  set(text "\n${CMAKE_MATCH_1}")
  string(REGEX REPLACE "\n\n+" "\n" text "${text}")
  string(REGEX REPLACE "\n([A-Z][^\n]*):\n" "\n.SS \\1\n" text "${text}")
  string(REGEX REPLACE "\n  ([^ \n]+( [^ \n]+)*)(\n   +|  +)" "\n.TP\n.B \\1\n" text "${text}")
  string(REGEX REPLACE "\n +" "\n" text "${text}")
  string(REPLACE "-" "\\-" text "${text}")
  # A long list of choices may be broken after any of them.
  string(REPLACE "|" "|\\:" text "${text}")
  string(STRIP "${text}" text)
  set(${name} "${text}" PARENT_SCOPE)
endfunction()

take_part(EXAMPLES "\nExamples:\n((  [^\n]*\n)+)")
take_part(REPORTS "\nReports:\n((  [^\n]*\n)+)")
take_part(OPTIONS "\n([^\n]*:\n  -.*)\nExit status")
configure_file("${INPUT}" "${OUTPUT}" @ONLY)
