#include "userspace/target/process_lookup.h"

#include <absl/strings/numbers.h>

#include "base/file.h"
#include "userspace/runtimes/hotspot/java_command.h"
#include "userspace/system/nearest_names.h"
#include "userspace/system/procfs.h"

namespace jvmbpf {
namespace {

bool has_name(Pid pid, const std::string& name) {
  if (read_program_name(pid) == name) return true;
  const std::vector<std::string> words = read_command_line(pid);
  if (words.empty()) return false;
  if (base_name(words.front()) == name) return true;
  // A class can be given without its package.
  const auto main = main_class_or_jar(pid);
  return main && (*main == name || (main->ends_with("." + name) && !main->ends_with(".jar")));
}

NearestNames names_like(const std::string& name) {
  NearestNames nearest{name};
  for (const Pid pid : all_pids()) {
    if (pid == static_cast<Pid>(::getpid())) continue;
    if (const auto program = read_program_name(pid)) nearest.offer(*program);
    if (const auto main = main_class_or_jar(pid)) nearest.offer(*main);
  }
  return nearest;
}

}  // namespace

Result<std::vector<Pid>> processes_called(const std::string& name) {
  if (std::uint32_t id = 0; absl::SimpleAtoi(name, &id)) {
    const auto status = read_file(proc_path(Pid{id}, "status"));
    const auto process = status ? number_after(*status, "Tgid:") : std::nullopt;
    if (process) return std::vector{static_cast<Pid>(*process)};
    return Error{"no process has the id " + name}.with_hint("find it with ps, or give its name");
  }
  std::vector<Pid> pids = all_pids();
  std::erase_if(
      pids, [&](Pid pid) { return pid == static_cast<Pid>(::getpid()) || !has_name(pid, name); });
  if (!pids.empty()) return pids;
  return Error{"no process is called " + name}.with_hint(
      names_like(name).question() + "give a process id, a program's name, a main class or a jar");
}

}  // namespace jvmbpf
