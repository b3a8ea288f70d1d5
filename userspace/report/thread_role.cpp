#include "userspace/report/thread_role.h"

#include <re2/re2.h>

namespace jvmbpf {

ThreadRole thread_role(const Profile& profile, ThreadId id) {
  // The kernel keeps the first 15 bytes of a name.
  static const RE2 collector{
      "^(GC Thread#|GC task thread|Gang worker#|G1 |CMS |Concurrent Mark|ParGC Thread|Shenandoah "
      "|[ZX](Worker|Driver|Director|Uncommitter|Unmapper|Stat)|RuntimeWorker#)"};
  static const RE2 compiler{"^(C[12] CompilerThre|JVMCI.*Compil|JVMCI-native|Sweeper thread)"};
  const Thread& thread = profile.threads[raw(id)];
  if (!profile.processes[raw(thread.process)].jvm) return ThreadRole::kApplication;
  if (RE2::PartialMatch(thread.name, collector)) return ThreadRole::kGc;
  return RE2::PartialMatch(thread.name, compiler) ? ThreadRole::kCompiler
                                                  : ThreadRole::kApplication;
}

}  // namespace jvmbpf
