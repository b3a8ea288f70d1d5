jvmbpf_library(formats query symbolizer PkgConfig::libzstd PkgConfig::zlib)
target_compile_definitions(formats PRIVATE ZLIB_CONST)
