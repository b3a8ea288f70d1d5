#include "userspace/report/thread_role.h"

#include <re2/re2.h>

namespace jvmbpf {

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
