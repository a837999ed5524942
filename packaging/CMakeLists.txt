include(GNUInstallDirs)

install(TARGETS finalize report)
install(PROGRAMS ../scripts/afterprof-slurm TYPE BIN)
install(FILES ../README.md ../LICENSE TYPE DOC)
install(DIRECTORY ../docs ../examples TYPE DOC)
install(FILES ../schema/README.md ../schema/result.sql ../schema/views.sql
        DESTINATION "${CMAKE_INSTALL_DOCDIR}/schema")
install(FILES completion.zsh DESTINATION "${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions" RENAME _afterprof)

foreach(tool finalize report)
  add_custom_command(
    OUTPUT ${tool}.1
    COMMAND "${CMAKE_COMMAND}" "-DTOOL=$<TARGET_FILE:${tool}>" "-DINPUT=${CMAKE_CURRENT_SOURCE_DIR}/${tool}.1.in"
            -DOUTPUT=${tool}.1 -DVERSION=${PROJECT_VERSION} -P "${CMAKE_CURRENT_SOURCE_DIR}/man_page.cmake"
    DEPENDS ${tool} ${tool}.1.in man_page.cmake
    VERBATIM)
  install(FILES "${CMAKE_CURRENT_BINARY_DIR}/${tool}.1" DESTINATION "${CMAKE_INSTALL_MANDIR}/man1")
  install(FILES completion.bash DESTINATION "${CMAKE_INSTALL_DATADIR}/bash-completion/completions" RENAME ${tool})
endforeach()
add_custom_target(man_pages ALL DEPENDS finalize.1 report.1)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "The afterprof project")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS llvm)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_PACKAGE_DESCRIPTION "finalize reads recordings into a SQLite result, and report answers questions from it.")
include(CPack)
