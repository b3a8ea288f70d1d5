jvmbpf_library(tracker system symbolizer)
