jvmbpf_library(base absl::flat_hash_map absl::flat_hash_set absl::strings ${fmt_library} Threads::Threads)
