add_layer(reporter)
add_protobuf(reporter pprof)
join_modules(html/html.c html/web PAGE_SCRIPT_PATH)
target_link_libraries(reporter PUBLIC schema
                      PRIVATE Library::capstone Library::zydis Library::libmd Library::libdeflate
                              Library::ncursesw Library::zlib m)

add_executable(report cli/main.c)
target_link_libraries(report PRIVATE reporter)
