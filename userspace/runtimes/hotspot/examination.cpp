#include "userspace/runtimes/hotspot/examination.h"

#include <cerrno>

#include "base/file.h"
#include "symbolizer/hotspot/name_layout.h"
#include "symbolizer/hotspot/running_jvm.h"
#include "symbolizer/hotspot/walk_layout.h"
#include "userspace/runtimes/hotspot/java_command.h"
#include "userspace/runtimes/hotspot/jvm_facts.h"

namespace jvmbpf {
namespace {

Result<void> check_jvm_layout(const Result<RunningJvm>& jvm) {
  TRY(jvm);
  TRY(read_walk_layout(jvm->vm(), jvm->memory()));
  TRY(NameLayout::read(jvm->vm(), jvm->memory()));
  return {};
}

}  // namespace

Result<std::optional<JvmExamination>> examine_jvm(Pid pid) {
  TRY_VALUE(maps, read_file(proc_path(pid, "maps")));
  const auto mappings = JvmMappings::find(maps);
  if (!mappings) return std::optional<JvmExamination>{};
  TRY_VALUE(memory, ProcessMemory::open(pid));
  const auto jvm = RunningJvm::open(pid, *mappings);
  const auto layout = check_jvm_layout(jvm);
  if (!layout && layout.error().code() == EAGAIN) return layout.error();

  JvmExamination seen{.facts = read_jvm_facts(pid, jvm ? &jvm->vm() : nullptr, memory)};
  seen.facts.layout_known = static_cast<bool>(layout);
  if (!layout && !seen.facts.is_openj9) seen.layout_problem = layout.error().message();
  if (jvm) {
    seen.description = describe_jvm(jvm->vm(), memory);
    seen.has_full_record = jvm->vm().is_on(memory, "DebugNonSafepoints");
  }
  if (auto main = main_class_or_jar(pid)) seen.description.main = *std::move(main);
  return std::optional{std::move(seen)};
}

}  // namespace jvmbpf
