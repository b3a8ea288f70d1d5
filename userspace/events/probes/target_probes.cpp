#include "userspace/events/probes/target_probes.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <filesystem>

#include "base/file.h"
#include "userspace/system/nearest_names.h"

namespace jvmbpf {
namespace {

constexpr Nanos kCensusInterval = 1500 * kMillisecond;

// What the files that are there now say about a name that none of them has.
class Absence {
 public:
  explicit Absence(const ProbeName& name) : name_(name), nearest_(name.name) {}

  void look_at(const CodeFile& file, Pid pid) {
    if (!name_.may_be_in(file.path) || !paths_.insert(file.path).second) return;
    const auto root = open_directory(proc_path(pid, "root"));
    const auto code = root ? ProbeFile::open(file.fd, file.path, *root) : root.error();
    if (!code) return;
    if (code->find(name_).is_indirect) is_indirect_ = true;
    if (code->is_stripped() && (stripped_.empty() || base_name(file.path) == "libjvm.so")) {
      stripped_ = file.path;
    }
    code->for_each_name(name_.kind, [&](std::string_view other) { nearest_.offer(other); });
  }

  // Whether waiting for another file is unlikely to help.
  [[nodiscard]] bool is_final() const {
    if (!name_.file.empty()) return !paths_.empty();
    return is_indirect_ || nearest_.suggests_misspelling();
  }

  [[nodiscard]] Error explain() const {
    const bool is_function = name_.kind == ProbeName::Kind::kFunction;
    if (is_indirect_) {
      return Error{name_.name + " only picks one of several implementations when its library loads"}
          .with_hint(nearest_.question() + "A `cpu` recording shows the one in use");
    }
    if (!name_.file.empty() && paths_.empty()) {
      return Error{"the target has not loaded " + name_.file};
    }
    if (!name_.file.empty() && !stripped_.empty() && !nearest_.suggests_misspelling()) {
      return Error{fmt::format("{} is stripped, and does not export {}", stripped_, name_.name)}
          .with_hint("install its debug symbols, such as a JDK's -dbg or -debuginfo package");
    }
    std::string hint = nearest_.question();
    if (is_function && name_.file.empty()) {
      hint += "Give FILE:FUNCTION for a library that is loaded later. ";
      if (base_name(stripped_) == "libjvm.so") hint += stripped_ + " is stripped. ";
    }
    return Error{fmt::format("{} has no {} {}", name_.file.empty() ? "the target" : name_.file,
                             is_function ? "function" : "USDT probe", name_.name)}
        .with_hint(hint + "`jvmbpf list -p PID PATTERN` shows what there is");
  }

 private:
  const ProbeName& name_;
  NearestNames nearest_;
  std::set<std::string> paths_;
  std::string stripped_;
  bool is_indirect_ = false;
};

}  // namespace

TargetProbes::TargetProbes(Session& session, std::string label, std::vector<WantedProbe> wanted)
    : session_(session), label_(std::move(label)), processes_(std::move(wanted)) {}

TargetProbes::~TargetProbes() {
  stop();
  if (worker_.joinable()) worker_.join();
}

Result<std::unique_ptr<TargetProbes>> TargetProbes::attach(Session& session, std::string label,
                                                           std::vector<WantedProbe> wanted) {
  for (WantedProbe& probe : wanted) {
    std::string& file = probe.name.file;
    std::error_code ignored;
    if (file.find('/') != std::string::npos) file = std::filesystem::absolute(file, ignored);
  }
  auto probes = std::make_unique<TargetProbes>(session, std::move(label), std::move(wanted));
  session.processes.watch_new_code([pids = probes->with_new_code_](Pid pid) { pids->insert(pid); });
  if (const auto done = probes->probe_current_processes(); !done) {
    return done.error().with_context(probes->label_);
  }
  probes->worker_ = std::thread{&TargetProbes::work, probes.get()};
  return probes;
}

// A COMMAND that has not begun still maps our files. Its probes go where its own will be.
std::vector<CodeFile> TargetProbes::first_files_of(Pid pid) const {
  std::vector<CodeFile> files = processes_.files_of(pid);
  if (pid != session_.target.command() || session_.options.delay > 0) return files;
  std::erase_if(files, [](const CodeFile& file) { return file.is_mapped; });
  std::ranges::move(expected_code_files(session_.target.command_program()),
                    std::back_inserter(files));
  return files;
}

Result<void> TargetProbes::probe_current_processes() {
  for (const Pid pid : session_.target.current_processes()) members_.insert(pid);
  members_.erase(static_cast<Pid>(::getpid()));
  for (const Pid pid : members_) processes_.update(pid, first_files_of(pid));

  problems_ = processes_.take_problems();
  const std::optional<ProbeName> missing =
      processes_.indirect() ? processes_.indirect() : processes_.first_missing();
  if (!missing) return {};
  if (processes_.was_refused()) return Error{problems_.back()};
  Absence absence{*missing};
  for (const Pid pid : members_) {
    for (const CodeFile& file : first_files_of(pid)) absence.look_at(file, pid);
  }
  if (absence.is_final()) return absence.explain();
  session_.warn(
      absence.explain().with_context(label_ + " is waiting for a file that has it").text());
  return {};
}

void TargetProbes::work() {
  for (bool stopping = false; !stopping;) {
    std::unique_lock lock{mutex_};
    std::ranges::move(processes_.take_problems(), std::back_inserter(problems_));
    std::ranges::move(processes_.take_newly_probed(), std::back_inserter(probed_));
    wake_.wait_for(lock, std::chrono::seconds{1}, [&] { return stopping_ || !requests_.empty(); });
    stopping = stopping_;
    const std::map<Pid, bool> requests = std::exchange(requests_, {});
    lock.unlock();
    processes_.remove_ended();
    for (const auto& [pid, is_member] : requests) {
      if (is_member) {
        processes_.update(pid, processes_.files_of(pid));
      } else {
        processes_.remove(pid);
      }
    }
  }
  processes_.remove_all();
}

void TargetProbes::each_round(Batch& /*batch*/) {
  for (const Pid pid : std::exchange(*with_new_code_, {})) {
    if (pid == static_cast<Pid>(::getpid()) || !session_.target.includes(pid)) {
      continue;
    }
    if (session_.target.kind() == TARGET_CGROUPS) members_.insert(pid);
    const std::lock_guard lock{mutex_};
    if (!stopping_) requests_[pid] = true;
    wake_.notify_one();
  }
  const std::lock_guard lock{mutex_};
  newly_probed_ = std::exchange(probed_, {});
}

void TargetProbes::each_chunk(Nanos time, Batch& batch) {
  const std::lock_guard lock{mutex_};
  for (const std::string& problem : std::exchange(problems_, {})) {
    batch.notes.push_back(label_ + ": " + problem);
  }
  if (session_.target.kind() != TARGET_CGROUPS || time < next_census_ || stopping_) return;
  next_census_ = time + kCensusInterval;
  std::set<Pid> gone = std::exchange(members_, {});
  for (const Pid pid : session_.target.current_processes()) {
    if (pid == static_cast<Pid>(::getpid())) continue;
    members_.insert(pid);
    if (gone.erase(pid) == 0) requests_[pid] = true;
  }
  for (const Pid pid : gone) requests_[pid] = false;
  wake_.notify_one();
}

void TargetProbes::stop() {
  const std::lock_guard lock{mutex_};
  stopping_ = true;
  requests_.clear();
  wake_.notify_one();
}

void TargetProbes::finish(Nanos /*end*/, Batch& batch) {
  stop();
  if (worker_.joinable()) worker_.join();
  if (const auto missing = processes_.first_missing()) {
    batch.notes.push_back(fmt::format("{} recorded nothing: {} was never found in the target",
                                      label_, missing->name));
  }
}

}  // namespace jvmbpf
