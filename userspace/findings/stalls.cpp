// Threads that wait for a disk, or for a concurrent collector to free memory.

#include <fmt/core.h>

#include "base/units.h"
#include "userspace/findings/rule.h"
#include "userspace/query/group.h"
#include "userspace/query/programs.h"

namespace jvmbpf {

void find_slow_disks(const RuleInput& input, std::vector<Finding>& findings) {
  constexpr double kShareOfOneThread = 0.25;
  const Profile& profile = input.selection.profile;
  const bool knows_paths = input.selection.event().leaf == LeafKind::kPathOrPeer;
  // A wait for one of the kernel's own locks has the same state.
  const MarkedStacks on_disk{
      profile, R"(^(io_schedule\w*|\w*sync_file\w*|vfs_fsync\w*|do_fsync|jbd2_\w+|nfs4?_\w+)$)"};
  const auto leaf_of = [&](const Sample& sample) {
    return profile.frames[profile.stacks[raw(sample.stack)].frame].name;
  };
  const auto is_file = [](std::string_view path) {
    return path.starts_with('/') && !path.starts_with("/dev/") && !path.starts_with("/proc/");
  };
  for (const SelectedProcess& selected : input.processes) {
    const Selection waits = selected.own.where([&](const Sample& each) {
      if (each.stack == kEmptyStack) return false;
      return knows_paths ? is_file(leaf_of(each))
                         : each.state == ThreadState::kDiskWait && on_disk.has(each);
    });
    if (ratio(waits.total, waits.duration) < kShareOfOneThread) continue;
    const FoundCode code = input.code_of(waits);
    if (code.method.empty()) continue;  // A thread of the kernel.
    Finding& found = findings.emplace_back(selected.finding("slow-disk", "", waits.total));
    found.title = fmt::format("Threads of {} wait for {}", process_label(selected.process),
                              knows_paths ? "files" : "a disk");
    found.evidence = fmt::format("They waited {}. {:.0f}% of that was in {}.",
                                 describe_waiting(waits), 100 * code.share, code.text);
    found.advice = "Read and write in larger pieces, sync less often, or use a faster disk.";
    found.site = code.site;
    if (knows_paths) {
      const auto path = largest_first(group_by(waits, leaf_of)).front();
      if (ratio(path.value, waits.total) >= 0.1)
        found.evidence +=
            fmt::format(" {} was for {}.", format_percent(path.value, waits.total), path.key);
      found.frame_pattern = literal_pattern(code.method);
    } else {
      found.advice += " -e io names the files.";
      found.state = ThreadState::kDiskWait;
    }
  }
}

void find_allocation_stalls(const RuleInput& input, std::vector<Finding>& findings) {
  constexpr double kShareOfOneThread = 0.05;
  const std::string pattern =
      R"(^([ZX]PageAllocator::alloc_page\w*|Shenandoah\w+::(pace_for_alloc|handle_alloc_failure))$)";
  const MarkedStacks stalls{input.selection.profile, pattern};
  for (const SelectedProcess& selected : input.processes) {
    const Selection waits = selected.own.where([&](const Sample& each) {
      return each.state == ThreadState::kSleeping && stalls.has(each);
    });
    if (ratio(waits.total, waits.duration) < kShareOfOneThread) continue;
    const CallSite site = input.caller_of(waits);
    Finding& found = findings.emplace_back(selected.finding("allocation-stall", "", waits.total));
    found.title = fmt::format("Threads of {} wait for the collector to free memory",
                              process_label(selected.process));
    found.evidence = fmt::format("They waited {}.{}", describe_waiting(waits), site.sentence());
    found.advice = "Raise -Xmx or -XX:ConcGCThreads, or allocate less: -e alloc shows where.";
    found.site = site.text;
    found.frame_pattern = pattern;
    found.explains = {"gc"};
  }
}

}  // namespace jvmbpf
