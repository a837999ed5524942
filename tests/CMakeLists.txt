set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

add_executable(walk EXCLUDE_FROM_ALL bench/walk.c)
target_link_libraries(walk PRIVATE base)

pkg_check_modules(cmocka QUIET IMPORTED_TARGET cmocka>=1.1)
pkg_check_modules(vterm QUIET IMPORTED_TARGET vterm>=0.1.4)
if(NOT cmocka_FOUND OR NOT vterm_FOUND)
  message(STATUS "Building without cmocka 1.1 or libvterm 0.1.4: no tests")
  # Otherwise CTest would pass, with nothing run.
  add_test(NAME cmocka_and_libvterm_are_installed COMMAND false)
  return()
endif()

add_compile_definitions(SOURCE_DIR="${PROJECT_SOURCE_DIR}" BUILD_DIR="${PROJECT_BINARY_DIR}")

# The shim must start under the tight limits that some tests set, which a sanitizer would not.
add_executable(exit_status_shim EXCLUDE_FROM_ALL support/exit_status_shim/main.c)
target_compile_options(exit_status_shim PRIVATE -fno-sanitize=all)
target_link_options(exit_status_shim PRIVATE -fno-sanitize=all)
if(AFTERPROF_FUZZ)
  target_compile_options(exit_status_shim PRIVATE -fno-sanitize=fuzzer-no-link)
endif()
file(MAKE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/shims")
foreach(program finalize report strace)
  file(CREATE_LINK ../exit_status_shim "${CMAKE_CURRENT_BINARY_DIR}/shims/${program}" SYMBOLIC)
endforeach()

# The tools do not wait for the tests: `cmake --build build --target tests` builds those.
file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(support STATIC EXCLUDE_FROM_ALL ${support_sources} fuzz/targets.c)
add_dependencies(support exit_status_shim)
if(AFTERPROF_SANITIZE)
  target_compile_definitions(support PUBLIC IS_SANITIZED)
endif()
target_link_libraries(support PUBLIC finalizer reporter PkgConfig::cmocka PkgConfig::vterm Library::zstd Library::zlib
                                     Library::dw m)

add_custom_target(tests)
add_dependencies(tests finalize report man_pages)
file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS test_*.c)
foreach(source ${test_sources})
  get_filename_component(name "${source}" NAME_WE)
  add_executable(${name} EXCLUDE_FROM_ALL "${source}")
  target_link_libraries(${name} PRIVATE support)
  add_dependencies(tests ${name})
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 1800)
endforeach()

if(AFTERPROF_FUZZ)
  add_executable(fuzz fuzz/main.c)
  target_link_libraries(fuzz PRIVATE support)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
endif()
