add_layer(base)
target_link_libraries(base PUBLIC Threads::Threads Library::sqlite3 Library::jansson
                      PRIVATE Library::xxhash Library::zstd Library::zlib Library::lzma Library::elf Library::libdeflate)
