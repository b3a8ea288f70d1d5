#include "userspace/query/thread_role.h"

#include <re2/re2.h>

#include "userspace/query/stack_marks.h"

namespace jvmbpf {
namespace {

bool is_collection(const Frame& frame) {
  static const RE2 operation{R"(VM_(GenCollect|Serial|Parallel|G1|CMS_|CollectFor)\w*::doit)"};
  return frame.name.starts_with("VM_") &&
         RE2::FullMatch({frame.name.data(), frame.name.size()}, operation);
}

}  // namespace

std::vector<std::uint8_t> collecting_stacks(const Profile& profile) {
  return mark_stacks(profile, is_collection);
}

ThreadRole thread_role(const Profile& profile, ThreadId id) {
  static const RE2 collector{kGcThreadPattern};
  static const RE2 compiler{kCompilerThreadPattern};
  const Thread& thread = profile.threads[raw(id)];
  if (!profile.processes[raw(thread.process)].jvm) return ThreadRole::kApplication;
  if (RE2::PartialMatch(thread.name, collector)) return ThreadRole::kGc;
  return RE2::PartialMatch(thread.name, compiler) ? ThreadRole::kCompiler
                                                  : ThreadRole::kApplication;
}

}  // namespace jvmbpf
