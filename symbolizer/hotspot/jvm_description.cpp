#include "symbolizer/hotspot/jvm_description.h"

#include <algorithm>
#include <charconv>

#include "base/secrets.h"
#include "symbolizer/hotspot/name_layout.h"
#include "symbolizer/hotspot/vm_bytes.h"

namespace jvmbpf {
namespace {

constexpr std::size_t kMaxJvmOptions = 512;
constexpr std::size_t kMaxJvmOptionLength = 512;
constexpr std::size_t kMaxJavaCommandLength = 256 << 10;

std::string static_text(const VmStructs& vm, const Memory& memory, std::string_view name,
                        std::size_t limit = kMaxJvmOptionLength) {
  return memory.c_string(vm.static_value<std::uint64_t>(memory, {name}).value_or(0), limit)
      .value_or("");
}

void append_jvm_options(const VmStructs& vm, const Memory& memory, const std::string& kind,
                        std::string_view prefix, std::vector<std::string>& options) {
  const auto array = vm.static_value<std::uint64_t>(memory, {"Arguments::_jvm_" + kind + "_array"});
  const auto count = vm.static_value<std::uint32_t>(memory, {"Arguments::_num_jvm_" + kind});
  for (std::size_t i = 0; array && i < std::min<std::size_t>(count.value_or(0), kMaxJvmOptions);
       ++i) {
    const std::uint64_t text = pointer_at(memory, *array + i * sizeof(std::uint64_t));
    if (const auto option = memory.c_string(text, kMaxJvmOptionLength)) {
      options.push_back(std::string{prefix} + mask_secrets(*option));
    } else if (const VmBytes start{memory, text, kMaxJvmOptionLength}; start) {
      // Half a value may be half a secret that we can't recognise.
      options.push_back(std::string{start.view().substr(0, start.view().find_first_of("=: "))} +
                        "...");
    }
  }
}

// The number that follows the `dots`th full stop, or 0.
int version_part(std::string_view version, int dots) {
  for (; dots > 0; --dots) {
    const std::size_t dot = version.find('.');
    if (dot == std::string_view::npos) return 0;
    version.remove_prefix(dot + 1);
  }
  int number = 0;
  std::from_chars(version.data(), version.data() + version.size(), number);
  return number;
}

}  // namespace

std::string short_main_name(std::string_view target) {
  const bool is_file =
      target.ends_with(".jar") || target.ends_with(".war") || target.ends_with(".java");
  const std::size_t slash = target.rfind('/');
  const std::string_view last = target.substr(slash + 1);
  if (is_file || target.starts_with('/') || last.find('.') != std::string_view::npos) {
    return std::string{last};
  }
  std::string name{target};  // The launcher also takes "shop/Main".
  std::replace(name.begin(), name.end(), '/', '.');
  return name;
}

JvmDescription describe_jvm(const VmStructs& vm, const Memory& memory) {
  JvmDescription jvm;
  jvm.release = java_release(vm, memory);
  const std::string build = static_text(vm, memory, "Abstract_VM_Version::_s_vm_release");
  const std::string number = build.substr(0, build.find_first_not_of("0123456789."));
  // JDK 8u472 calls itself HotSpot 25.472.
  jvm.update = version_part(number, jvm.release == 8 ? 1 : 2);
  jvm.version = jvm.release == 8 ? "1.8.0_" + std::to_string(jvm.update) : number;
  const std::string info =
      static_text(vm, memory, "Abstract_VM_Version::_s_internal_vm_info_string");
  jvm.vm_name = info.substr(0, info.find(" ("));
  append_jvm_options(vm, memory, "flags", "-XX:", jvm.flags);
  append_jvm_options(vm, memory, "args", "", jvm.flags);

  // The launcher joins the main class or jar and the arguments with spaces.
  std::string command = static_text(vm, memory, "Arguments::_java_command", kMaxJavaCommandLength);
  if (command.starts_with("jdk.compiler/com.sun.tools.javac.launcher.")) {  // `java Shop.java`
    command.erase(0, command.find(' ') + 1);
  }
  jvm.main = short_main_name(command.substr(0, std::min(command.find(' '), kMaxJvmOptionLength)));
  return jvm;
}

}  // namespace jvmbpf
