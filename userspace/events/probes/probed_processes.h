#pragma once

#include <cstdint>
#include <future>
#include <list>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "userspace/events/probes/code_files.h"
#include "userspace/events/probes/probe_names.h"
#include "userspace/system/bpf_programs.h"

namespace jvmbpf {

struct WantedProbe {
  ProbeName name;
  const bpf_program* program = nullptr;  // Its cookie is the process's id.
  bool is_optional = false;
  bool spares_jvms = false;  // Then they get none of the probes that are wanted with it.
};

// Puts uprobes on processes, one process at a time. Slow, and for one thread at a time.
class ProbedProcesses {
 public:
  explicit ProbedProcesses(std::vector<WantedProbe> wanted)
      : wanted_(std::move(wanted)), is_placed_(wanted_.size()) {}

  // What it maps, and the files that are wanted by their paths.
  [[nodiscard]] std::vector<CodeFile> files_of(Pid pid) const;
  // Probes those of `files` that have no probe in this process yet.
  void update(Pid pid, const std::vector<CodeFile>& files);
  void remove(Pid pid);
  void remove_ended();
  void remove_all();

  // Among those that are required, and that no process has had.
  [[nodiscard]] std::optional<ProbeName> first_missing() const;
  // Those that have had their first probe since the last call.
  std::vector<Pid> take_newly_probed() { return std::exchange(newly_probed_, {}); }
  // One that some file only picks an implementation for, so that its calls can't be counted.
  [[nodiscard]] const std::optional<ProbeName>& indirect() const { return indirect_; }
  // Whether one was found, but could not be placed.
  [[nodiscard]] bool was_refused() const { return was_refused_; }
  // What could not be probed, once for each cause.
  std::vector<std::string> take_problems() { return std::exchange(problems_, {}); }

 private:
  using FileKey = std::tuple<std::uint64_t, std::uint64_t, std::int64_t>;  // Device, inode, time.
  struct Place {
    std::size_t wanted;
    UprobePoint point;
  };
  struct Probed {
    Fd handle;
    std::set<FileKey> files;
    std::vector<BpfLink> links;
  };

  std::vector<Place> search(Pid pid, const CodeFile& file);
  Result<BpfLink> place(const Place& place, const Fd& file, Pid pid) const;
  void report(const std::string& problem);

  std::vector<WantedProbe> wanted_;
  std::vector<bool> is_placed_;
  std::map<FileKey, std::vector<Place>> places_;
  std::map<Pid, Probed> processes_;
  std::vector<Pid> newly_probed_;
  std::size_t links_ = 0;
  std::optional<ProbeName> indirect_;
  bool was_refused_ = false;
  std::list<std::future<void>> removals_;
  std::set<std::string> reported_;
  std::vector<std::string> problems_;
};

}  // namespace jvmbpf
