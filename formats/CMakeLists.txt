add_layer(formats)
add_protobuf(formats simpleperf_files)
target_link_libraries(formats PUBLIC schema PRIVATE Library::xml2 Library::traceevent)
