# shellcheck shell=bash
# Helpers for the tarball's shared library dependencies. Only glibc may come from the system.

is_glibc_library() {
    [[ $1 =~ ^(lib(c|m|dl|rt|pthread)\.so|ld-linux|ld64\.so) ]]
}

list_needed_libraries() {
    readelf --dynamic "$1" | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p'
}
