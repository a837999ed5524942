# Checks the minimum versions of the compiler and the C library, which docs/installing.md states.
include(CheckSymbolExists)

set(minimum_GNU 16)
set(minimum_Clang 22)
set(minimum "${minimum_${CMAKE_C_COMPILER_ID}}")
if(minimum AND CMAKE_C_COMPILER_VERSION VERSION_LESS minimum)
  message(FATAL_ERROR " afterprof needs GCC ${minimum_GNU} or Clang ${minimum_Clang}, and ${CMAKE_C_COMPILER} is "
                      "${CMAKE_C_COMPILER_VERSION}. ${toolchain_advice}")
endif()

set(CMAKE_REQUIRED_DEFINITIONS -D_GNU_SOURCE)
check_symbol_exists(renameat2 stdio.h C_LIBRARY_IS_NEW_ENOUGH)
unset(CMAKE_REQUIRED_DEFINITIONS)
if(NOT C_LIBRARY_IS_NEW_ENOUGH)
  unset(C_LIBRARY_IS_NEW_ENOUGH CACHE)
  message(FATAL_ERROR "afterprof needs glibc 2.28 or later, for renameat2 and statx.")
endif()
