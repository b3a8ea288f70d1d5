#include "userspace/events/java/jvm_probes.h"

#include <fmt/core.h>

#include <thread>

#include "base/file.h"
#include "userspace/events/jvms.h"
#include "userspace/system/probe_points.h"

namespace jvmbpf {

void JvmProbes::start() {
  session_.processes.watch_new_code([this](Pid pid) { candidates_.insert(pid); });
  for (const Pid pid : session_.target.current_processes()) candidates_.insert(pid);
}

// These events give no sample, by which a JVM would be noticed, until it has its probes.
void JvmProbes::adopt_jvms(Batch& batch) {
  for (const Pid pid : std::exchange(candidates_, {})) {
    if (!session_.target.includes(pid)) continue;
    const auto maps = read_file(proc_path(pid, "maps"));
    if (maps && maps->find("/libjvm.so") != std::string::npos) starting_.insert(pid);
  }
  std::erase_if(starting_, [&](Pid pid) {
    if (!read_program_name(pid)) return true;
    const ProcessImage& image = session_.processes.adopt(pid, batch);
    return image.ended || !jvm_of(image) || !jvm_of(image)->is_starting();
  });
}

void JvmProbes::each_round(std::string_view events, Batch& batch) {
  adopt_jvms(batch);
  auto ended = std::exchange(links_, {});
  session_.processes.for_each([&](ProcessImage& image) {
    const SampledProcess& process = *image.sampled;
    if (!jvm_of(process) || jvm_of(process)->is_starting()) return;
    if (auto known = ended.extract(process.key)) {
      links_.insert(std::move(known));
    } else if (const auto points = locate_(image, batch)) {
      found_any_ |= !*points || !(*points)->empty();
      auto links = attach(image.pid, *points);
      if (!links) {
        batch.notes.push_back(fmt::format("JVM {} gives no samples of {}: {}", raw(image.pid),
                                          events, links.error().text()));
      }
      links_[process.key] = links ? std::move(*links) : std::vector<BpfLink>{};
    }
  });
  // Closing a uprobe waits for the kernel.
  if (!ended.empty()) std::thread{[closing = std::move(ended)] {}}.detach();
}

Result<std::vector<BpfLink>> JvmProbes::attach(Pid pid, const Result<Points>& points) const {
  if (!points) return points.error();
  std::vector<BpfLink> links;
  TRY_VALUE(ranges, read_executable_maps(pid));
  for (const VirtAddr point : *points) {
    const auto range = std::ranges::find_if(
        ranges, [&](const MappedRange& each) { return point >= each.start && point < each.end; });
    if (range == ranges.end()) return Error{"the code to probe is not where it says"};
    TRY_VALUE(file, open_regular(map_file_path(pid, range->start, range->end)));
    const FileOffset offset{raw(range->offset) + raw(point) - raw(range->start)};
    TRY_VALUE(event, open_uprobe(file, {.instruction = offset}, pid));
    TRY_VALUE(link, attach_program(program_, std::move(event)));
    links.push_back(std::move(link));
  }
  return links;
}

}  // namespace jvmbpf
