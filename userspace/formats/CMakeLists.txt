jvmbpf_library(formats query PkgConfig::libzstd PkgConfig::zlib)
target_compile_definitions(formats PRIVATE ZLIB_CONST)
