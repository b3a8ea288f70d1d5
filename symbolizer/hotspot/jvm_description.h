#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/memory.h"
#include "base/secrets.h"
#include "symbolizer/hotspot/vm_structs.h"

namespace jvmbpf {

// What a JVM says of itself. A member that can't be read is empty or 0.
struct JvmDescription {
  std::string version;  // "17.0.15", "1.8.0_472".
  int release = 0;      // 17, 8.
  int update = 0;       // 15, 472.
  std::string vm_name;  // "OpenJDK 64-Bit Server VM".
  // Its options from every source, with secrets masked. The program's arguments are left out.
  std::vector<std::string> flags;
  std::string main;  // "shop.Main" or "shop.jar".
};

JvmDescription describe_jvm(const VmStructs& vm, const Memory& memory);

// "shop.Main" or "shop.jar", from a class, a MODULE/CLASS, or the path of a jar or source file.
std::string short_main_name(std::string_view target);

}  // namespace jvmbpf
