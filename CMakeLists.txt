# A message that starts with a space is not wrapped.
set(toolchain_advice "Put scripts/toolchain before the command, with an empty build directory.")
if(CMAKE_VERSION VERSION_LESS 4.4)
  message(FATAL_ERROR " afterprof needs CMake 4.4 and GCC 16, and this is CMake ${CMAKE_VERSION}. ${toolchain_advice}")
endif()
cmake_minimum_required(VERSION 4.4)
project(afterprof VERSION 2.0.0 LANGUAGES C
        DESCRIPTION "Turns perf and VTune recordings, whole or damaged, into reports")

include(cmake/toolchain.cmake)

option(AFTERPROF_WARNINGS_AS_ERRORS "Fail on any compiler warning" OFF)
option(AFTERPROF_FUZZ "Build the libFuzzer targets (needs Clang)" OFF)
set(AFTERPROF_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 23)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_FLAGS_RELEASE "-O2 -g")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64 AFTERPROF_VERSION="${PROJECT_VERSION}")
# Without contraction, every machine rounds a figure the same way.
add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Wvla -Wstrict-prototypes
                    -Wmissing-prototypes -Wundef -Wno-missing-field-initializers -ffp-contract=off)
# Wide loads of fields that were just stored one by one stall the per-sample path.
add_compile_options(-fno-tree-slp-vectorize)
add_link_options(-Wl,--as-needed)
if(AFTERPROF_WARNINGS_AS_ERRORS)
  add_compile_options(-Werror)
endif()
if(AFTERPROF_SANITIZE)
  add_compile_options(-O1 -fsanitize=${AFTERPROF_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${AFTERPROF_SANITIZE})
endif()
if(AFTERPROF_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()
include_directories("${PROJECT_SOURCE_DIR}")

include(cmake/hardening.cmake)
include(cmake/libraries.cmake)
include(cmake/generate.cmake)
add_subdirectory(base)
add_subdirectory(formats)
add_subdirectory(schema)
add_subdirectory(finalize)
add_subdirectory(reporter)
add_subdirectory(packaging)

enable_testing()
add_subdirectory(tests)
