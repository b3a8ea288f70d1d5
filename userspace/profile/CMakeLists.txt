jvmbpf_library(profile base PkgConfig::libzstd PkgConfig::zlib PkgConfig::re2)
