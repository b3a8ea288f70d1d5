#pragma once

#include "tests/support/child.h"
#include "tests/support/jdk.h"
#include "tests/support/temp_dir.h"

namespace jvmbpf::test {

// Makes an AOT cache in `folder`, with the JDK's own classes and their adapters, and gives the
// flags that use it. From JDK 25.
inline Command aot_cache_flags(const Jdk& jdk, const TempDir& folder) {
  const std::string cache = folder / "jdk.aot";
  // Or JDK 27 takes it only with a heap of the same size.
  const Command for_any_heap{"-XX:+IgnoreUnrecognizedVMOptions", "-XX:+UnlockDiagnosticVMOptions",
                             "-XX:+AOTCompatibleOopCompression"};
  output_of(Command{jdk.java()} + for_any_heap +
            Command{"-XX:AOTCacheOutput=" + cache, "-version"});
  return {"-XX:AOTMode=on", "-XX:AOTCache=" + cache};
}

}  // namespace jvmbpf::test
