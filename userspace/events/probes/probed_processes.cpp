#include "userspace/events/probes/probed_processes.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <chrono>

#include "base/file.h"
#include "userspace/system/procfs.h"

namespace jvmbpf {
namespace {

// The kernel takes them away one at a time, so this bounds how long our exit takes.
constexpr std::size_t kMaxUprobes = 256;
constexpr std::size_t kMaxRemovalsUnderWay = 64;
constexpr std::size_t kMaxSearchedFiles = 65'536;
constexpr std::size_t kMaxProbeProblems = 16;

bool has_ended(const Fd& process) {
  pollfd handle{process.get(), POLLIN, 0};
  return ::poll(&handle, 1, 0) > 0;
}

Fd root_directory_of(Pid pid) {
  auto root = open_directory(proc_path(pid, "root"));
  return root ? std::move(*root) : Fd{};
}

}  // namespace

std::vector<CodeFile> ProbedProcesses::files_of(Pid pid) const {
  std::vector<CodeFile> files;
  // First, since a link may lead to a file that it maps under another name.
  for (const WantedProbe& probe : wanted_) {
    if (!probe.name.file.starts_with('/')) continue;
    if (auto file = open_in_root(root_directory_of(pid), probe.name.file)) {
      files.push_back({probe.name.file, std::move(*file)});
    }
  }
  if (auto mapped = mapped_code_files(pid)) std::ranges::move(*mapped, std::back_inserter(files));
  return files;
}

std::vector<ProbedProcesses::Place> ProbedProcesses::search(Pid pid, const CodeFile& file) {
  std::vector<Place> places;
  const auto code = ProbeFile::open(file.fd, file.path, root_directory_of(pid));
  for (std::size_t i = 0; code && i < wanted_.size(); ++i) {
    const ProbeName& name = wanted_[i].name;
    if (!name.may_be_in(file.path)) continue;
    const auto [points, is_indirect] = code->find(name);
    for (const UprobePoint& point : points) {
      const auto is_alias = [&](const Place& other) {
        return other.point.instruction == point.instruction &&
               wanted_[other.wanted].program == wanted_[i].program;
      };
      if (std::ranges::none_of(places, is_alias)) places.push_back({i, point});
    }
    if (is_indirect) {
      indirect_ = name;
      report(fmt::format("{} in {} is not counted: it only picks an implementation", name.name,
                         file.path));
    } else if (points.empty() && !name.file.empty() && !wanted_[i].is_optional) {
      report(fmt::format("{} has no {}{}", file.path, name.name,
                         code->is_stripped() ? ": it is stripped, so install its debug file" : ""));
    }
  }
  return places;
}

Result<BpfLink> ProbedProcesses::place(const Place& place, const Fd& file, Pid pid) const {
  if (links_ >= kMaxUprobes) {
    return Error{fmt::format("the limit is {} probes at a time; narrow the target", kMaxUprobes)};
  }
  TRY_VALUE(event, open_uprobe(file, place.point, pid));
  return attach_program(wanted_[place.wanted].program, std::move(event), raw(pid));
}

void ProbedProcesses::update(Pid pid, const std::vector<CodeFile>& files) {
  if (const auto known = processes_.find(pid);
      known != processes_.end() && has_ended(known->second.handle)) {
    remove(pid);  // Its id is another's now.
  }
  // The launcher's library is there well before the JVM.
  const auto is_javas = [](const CodeFile& file) {
    return base_name(file.path) == "libjvm.so" || base_name(file.path) == "libjli.so";
  };
  if (std::ranges::any_of(wanted_, &WantedProbe::spares_jvms) &&
      std::ranges::any_of(files, is_javas)) {
    return remove(pid);
  }
  if (places_.size() > kMaxSearchedFiles) places_.clear();
  for (const CodeFile& file : files) {
    struct stat status {};
    const auto is_wanted = [&](const WantedProbe& one) { return one.name.may_be_in(file.path); };
    if (std::ranges::none_of(wanted_, is_wanted) || ::fstat(file.fd.get(), &status) != 0) continue;
    const FileKey key{status.st_dev, status.st_ino,
                      status.st_mtim.tv_sec * kSecond + status.st_mtim.tv_nsec};
    const auto [places, is_new] = places_.try_emplace(key);
    if (is_new) places->second = search(pid, file);
    if (places->second.empty()) continue;

    if (!processes_.contains(pid)) {
      auto handle = open_pidfd(pid);
      if (!handle) return;
      processes_[pid].handle = std::move(*handle);
      newly_probed_.push_back(pid);
    }
    Probed& process = processes_[pid];
    if (!process.files.insert(key).second) continue;
    for (const Place& each : places->second) {
      if (auto link = place(each, file.fd, pid)) {
        process.links.push_back(std::move(*link));
        is_placed_[each.wanted] = true;
        ++links_;
      } else if (link.error().code() != ESRCH) {
        was_refused_ = true;
        report(fmt::format("cannot probe {} in {}: {}", wanted_[each.wanted].name.name, file.path,
                           link.error().text()));
      }
    }
  }
}

void ProbedProcesses::remove(Pid pid) {
  auto process = processes_.extract(pid);
  if (!process) return;
  removals_.remove_if([](const std::future<void>& removal) {
    return removal.wait_for(std::chrono::seconds{0}) == std::future_status::ready;
  });
  links_ -= process.mapped().links.size();
  // Each waits for the kernel, which must not hold up the next process's probes.
  for (BpfLink& link : process.mapped().links) {
    if (removals_.size() >= kMaxRemovalsUnderWay) removals_.pop_front();
    removals_.push_back(
        std::async(std::launch::async, [held = std::move(link)]() mutable { held.reset(); }));
  }
}

void ProbedProcesses::remove_ended() {
  for (auto next = processes_.begin(); next != processes_.end();) {
    const auto& [pid, process] = *next++;
    if (has_ended(process.handle)) remove(pid);
  }
}

void ProbedProcesses::remove_all() {
  while (!processes_.empty()) remove(processes_.begin()->first);
}

std::optional<ProbeName> ProbedProcesses::first_missing() const {
  for (std::size_t i = 0; i < wanted_.size(); ++i) {
    if (!is_placed_[i] && !wanted_[i].is_optional) return wanted_[i].name;
  }
  return std::nullopt;
}

void ProbedProcesses::report(const std::string& problem) {
  if (reported_.size() < kMaxProbeProblems && reported_.insert(problem).second) {
    problems_.push_back(problem);
  }
}

}  // namespace jvmbpf
