#include "userspace/system/inner_threads.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include <filesystem>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/file.h"

namespace jvmbpf {
namespace {

// From our namespace inwards.
std::vector<std::uint32_t> ids_in_each_namespace(const std::string& status_path) {
  std::vector<std::uint32_t> ids;
  const auto status = read_file(status_path);
  const std::size_t line = status ? status->find("\nNSpid:") : std::string::npos;
  if (line == std::string::npos) return ids;
  const std::string text = status->substr(line, status->find('\n', line + 1) - line);
  for (const auto word : absl::StrSplit(text, '\t')) {
    if (std::uint32_t id = 0; absl::SimpleAtoi(word, &id)) ids.push_back(id);
  }
  return ids;
}

}  // namespace

void InnerThreads::list_threads() {
  absl::flat_hash_map<std::uint32_t, Pid> found;
  std::error_code error;
  for (std::filesystem::directory_iterator task{proc_path(pid_, "task"), error}, end;
       !error && task != end; task.increment(error)) {
    const auto ids = ids_in_each_namespace(task->path() / "status");
    if (!ids.empty()) found[ids.back()] = Pid{ids.front()};
  }
  if (!found.empty()) by_inner_id_ = std::move(found);  // Else the process has gone.
  listed_ = now();
}

std::optional<Pid> InnerThreads::find(std::uint32_t inner_tid) {
  if (!shares_our_ids_)
    shares_our_ids_ = ids_in_each_namespace(proc_path(pid_, "status")).size() < 2;
  if (*shares_our_ids_) return Pid{inner_tid};
  // Ids get reused, so even a known one is looked up again in time.
  const Nanos lifetime = by_inner_id_.contains(inner_tid) ? 10 * kSecond : 50 * kMillisecond;
  if (now() - listed_ > lifetime) list_threads();
  const auto found = by_inner_id_.find(inner_tid);
  return found == by_inner_id_.end() ? std::nullopt : std::optional{found->second};
}

}  // namespace jvmbpf
