include(${PROJECT_SOURCE_DIR}/cmake/Architecture.cmake)

jvmbpf_library(symbolizer base PkgConfig::libdw PkgConfig::libelf PkgConfig::liblzma PkgConfig::libzstd PkgConfig::zlib ${LIBIBERTY})
