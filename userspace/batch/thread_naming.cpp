#include "userspace/batch/thread_naming.h"

#include <algorithm>

#include "base/clock.h"
#include "base/file.h"
#include "symbolizer/hotspot/thread_names.h"
#include "userspace/system/procfs.h"

namespace jvmbpf {
namespace {

constexpr Nanos kRuntimeNameLifetime = 20 * kMillisecond;  // Renaming a thread may leave its comm.
constexpr Nanos kFirstNameRetry = 5 * kMillisecond;
constexpr Nanos kLongestNameRetry = 5 * kSecond;
constexpr std::size_t kRememberedNames = 16;

// Nothing if it is known to be newer than the sample.
std::optional<std::string> runtime_name_then(const SeenThread& seen) {
  if (seen.runtime_name_then) return seen.runtime_name_then;
  auto name = seen.runtime_name ? seen.runtime_name(seen.comm) : std::nullopt;
  if (!name || is_short_for(seen.comm, *name)) return name;
  const auto comm_now = read_file(proc_path(seen.tid, "comm"));
  return comm_now && *comm_now != std::string{seen.comm} + '\n' ? std::nullopt : name;
}

// A pool's thread may go back and forth between a few names.
std::shared_ptr<ThreadSlot> slot_for(SampledThread& thread, const std::string& name,
                                     const SeenThread& seen) {
  auto& earlier = thread.earlier_names;
  if (thread.slot) earlier.emplace_back(thread.name, thread.slot);
  const auto found = std::ranges::find_if(earlier, [&](auto& each) { return each.first == name; });
  if (found == earlier.end()) {
    if (earlier.size() > kRememberedNames) earlier.erase(earlier.begin());
    return std::make_shared<ThreadSlot>(ThreadSlot{seen.process});
  }
  auto slot = std::move(found->second);
  earlier.erase(found);
  return slot;
}

}  // namespace

void follow_thread_name(SampledThread& thread, const SeenThread& seen, Batch& batch) {
  const std::string earlier_comm = thread.comm.data();
  const bool is_new = thread.name_expires == 0;
  const bool same_comm = !is_new && seen.comm == earlier_comm;
  const bool is_current = !seen.runtime_name || seen.time < thread.name_expires;
  if (same_comm && is_current && !seen.runtime_name_then) return;
  if (is_new) thread.first_sample = seen.time;

  const auto runtime_name = runtime_name_then(seen);
  const Nanos lifetime = thread.earlier_names.empty() ? kRuntimeNameLifetime : 0;
  thread.name_expires = runtime_name ? now() + lifetime : seen.time + kFirstNameRetry;
  if (!runtime_name &&
      same_comm) {  // It is not a runtime's yet or any more, and keeps the name it has.
    thread.name_expires += std::min(seen.time - thread.first_sample, kLongestNameRetry);
    return;
  }
  std::string name = runtime_name.value_or(std::string{seen.comm});
  // A JVM does not name the launcher's thread in the kernel, and most Pythons name none.
  const bool completes_comm =
      thread.name == earlier_comm &&
      (earlier_comm.empty() ||
       (same_comm && (seen.has_programs_comm || (earlier_comm.size() == thread.comm.size() - 1 &&
                                                 is_short_for(earlier_comm, name)))));
  decltype(thread.comm) comm{};
  seen.comm.copy(comm.data(), comm.size() - 1);
  thread.comm = comm;
  if (thread.slot && name == thread.name) return;
  if (!thread.slot || !completes_comm) thread.slot = slot_for(thread, name, seen);
  thread.name = name;
  batch.threads.push_back({thread.slot, seen.tid, std::move(name)});
}

}  // namespace jvmbpf
