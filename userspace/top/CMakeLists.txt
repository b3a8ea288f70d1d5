jvmbpf_library(top profile PkgConfig::ncursesw)
