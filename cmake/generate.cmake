# Sources that are made at build time.

# The file of this name anywhere under the current folder, so that files can move without a change here.
function(find_source variable name)
  file(GLOB_RECURSE paths CONFIGURE_DEPENDS "${name}")
  list(LENGTH paths count)
  if(NOT count EQUAL 1)
    message(FATAL_ERROR "${count} files under ${CMAKE_CURRENT_SOURCE_DIR} are named ${name}")
  endif()
  set(${variable} "${paths}" PARENT_SCOPE)
endfunction()

# Joins every JavaScript module under `directory` into one script, whose path `source` gets as the macro `path_macro`.
function(join_modules source directory path_macro)
  file(GLOB_RECURSE paths CONFIGURE_DEPENDS "${directory}/*.js")
  set(output "${CMAKE_CURRENT_BINARY_DIR}/page.js")
  set(script "${PROJECT_SOURCE_DIR}/cmake/join_modules.cmake")
  add_custom_command(
    OUTPUT "${output}"
    COMMAND "${CMAKE_COMMAND}" "-DINPUT=${paths}" "-DOUTPUT=${output}" -P "${script}"
    DEPENDS ${paths} "${script}"
    VERBATIM)
  set_source_files_properties(${source} PROPERTIES OBJECT_DEPENDS "${output}"
                                                   COMPILE_DEFINITIONS "${path_macro}=\"${output}\"")
endfunction()

function(add_protobuf target name)
  find_source(path ${name}.proto)
  get_filename_component(folder "${path}" DIRECTORY)
  set(stem "${CMAKE_CURRENT_BINARY_DIR}/${name}.pb-c")
  add_custom_command(
    OUTPUT "${stem}.c" "${stem}.h"
    COMMAND "${PROTOC_C}" "--c_out=${CMAKE_CURRENT_BINARY_DIR}" "${name}.proto"
    WORKING_DIRECTORY "${folder}"
    DEPENDS "${path}"
    VERBATIM)
  set_source_files_properties("${stem}.c" PROPERTIES COMPILE_OPTIONS -w)
  target_sources(${target} PRIVATE "${stem}.c")
  target_include_directories(${target} SYSTEM PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
  target_link_libraries(${target} PRIVATE Library::protobuf_c)
endfunction()

# One of the five layers: every C file in its folder but main.c.
function(add_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
  list(FILTER sources EXCLUDE REGEX "/main\\.c$")
  add_library(${name} STATIC ${sources})
endfunction()
