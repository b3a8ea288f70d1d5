// Which methods the recorder's patterns name.
#pragma once

#include <jvmti.h>

#include <cstdint>

#include "jvm-agent/method_java.h"

namespace jvmbpf::agent {

struct MatchedMethod {
  jmethodID id;
  const char* name;  // pkg.Class.method
  const char* descriptor;
  std::uint32_t patterns;  // A bit for each.
};

// Calls `found` for each method of the class that matches and can take a probe.
void for_each_match(jclass klass, void (*found)(const MatchedMethod&, void*), void* context);

}  // namespace jvmbpf::agent
