add_layer(finalizer)
target_link_libraries(finalizer PUBLIC formats schema
                      PRIVATE Library::dw Library::libarchive Library::zstd Library::iberty Library::libmd
                              Library::zydis)

add_executable(finalize cli/main.c)
target_link_libraries(finalize PRIVATE finalizer)
