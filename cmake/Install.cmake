include(GNUInstallDirs)

install(TARGETS jvmbpf)
install(FILES README.md CHANGELOG.md LICENSE NOTICE bpf/LICENSE.GPL-2.0 TYPE DOC)
install(DIRECTORY docs TYPE DOC)
install(FILES deploy/jvmbpf.toml DESTINATION ${CMAKE_INSTALL_DOCDIR}/deploy)

# These depend on the prefix, which `cmake --install` can change, or on running the program.
configure_file(cmake/install_generated.cmake.in generated/template.cmake @ONLY)
file(GENERATE OUTPUT generated/install.cmake INPUT ${PROJECT_BINARY_DIR}/generated/template.cmake)
install(SCRIPT ${PROJECT_BINARY_DIR}/generated/install.cmake)
