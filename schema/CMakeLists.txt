add_layer(schema)
target_link_libraries(schema PUBLIC base PRIVATE Library::zstd)
