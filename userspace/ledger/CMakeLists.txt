jvmbpf_library(ledger system symbolizer)
