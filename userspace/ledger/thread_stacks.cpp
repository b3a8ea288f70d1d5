#include "userspace/ledger/thread_stacks.h"

#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <filesystem>

#include "base/careful_io.h"
#include "base/file.h"
#include "symbolizer/hotspot/vm_bytes.h"

namespace jvmbpf {
namespace {

// glibc's block for a thread lies at the top of its stack, and has that stack's start and size.
// Other words can look like those, as a thread id of whole pages before a pointer to the block
// does.
ThreadStack from_thread_block(const Memory& memory, const ResidentPages& pages,
                              std::uint64_t robust_list) {
  constexpr std::uint64_t kReach = 1200, kLargestTop = 1 << 20, kTidBefore = 16;
  const VmBytes block{memory, robust_list - kTidBefore, kReach};
  for (std::uint64_t at = 0; block && at < kReach; at += 8) {
    const AddressRange range{block.at(at), block.at(at) + block.at(at + 8)};
    if (range.begin != 0 && range.begin % page_size() == 0 && range.contains(robust_list) &&
        range.end - robust_list < kLargestTop && pages.is_anonymous(range))
      return {range, robust_list, block.at<std::uint32_t>(0)};
  }
  return {};
}

// Under another libc. Guard pages keep each stack a mapping of its own.
ThreadStack from_stack_pointer(Pid tid, const ResidentPages& pages) {
  constexpr std::uint64_t kLargestStack = 16 << 20;
  const auto text = read_file_carefully(AT_FDCWD, proc_path(tid, "syscall"), 1024);
  const std::vector<std::string> words = absl::StrSplit(text ? *text : "", ' ');
  const MemoryMapping* mapping =
      words.size() < 3 ? nullptr
                       : pages.mapping_at(std::strtoull(words.end()[-2].c_str(), nullptr, 16));
  if (mapping == nullptr || mapping == pages.mappings.data() || mapping[-1].is_accessible ||
      mapping->range.size() > kLargestStack)
    return {};
  return {mapping->range};
}

}  // namespace

void find_thread_stacks(Pid pid, const Memory& memory, const ResidentPages& pages,
                        std::map<Pid, ThreadStack>& stacks) {
  auto earlier = std::exchange(stacks, {});
  std::error_code gone;
  for (std::filesystem::directory_iterator task{proc_path(pid, "task"), gone};
       !gone && task != end(task); task.increment(gone)) {
    const auto tid = static_cast<Pid>(std::stoul(task->path().filename()));
    std::uint64_t list = 0, size = 0;
    ::syscall(SYS_get_robust_list, raw(tid), &list, &size);
    ThreadStack stack = earlier[tid];
    if (tid == pid) {
      const auto first = std::ranges::find(pages.mappings, "[stack]", &MemoryMapping::path);
      if (first != pages.mappings.end()) stack.range = first->range;
    } else if (stack.range.size() == 0 || stack.robust_list != list) {
      stack = from_thread_block(memory, pages, list);
      if (stack.range.size() == 0) stack = from_stack_pointer(tid, pages);
    }
    if (stack.range.size() != 0) stacks[tid] = stack;
  }
}

}  // namespace jvmbpf
