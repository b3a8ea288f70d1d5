#pragma once

#include <string>

#include "tests/support/child.h"

namespace jvmbpf::test {

enum class CgroupVersion { kV1, kV2 };

// Empty if that hierarchy isn't mounted.
std::string cgroup_mount(CgroupVersion version, const char* v1_controller = "cpu");

// A new cgroup, removed with its descendants. Declare it before the children that join it.
class TempCgroup {
 public:
  explicit TempCgroup(CgroupVersion version, const char* v1_controller = "cpu");
  TempCgroup(const TempCgroup&) = delete;
  TempCgroup& operator=(const TempCgroup&) = delete;
  ~TempCgroup();

  [[nodiscard]] const std::string& directory() const { return directory_; }
  // As /proc/PID/cgroup shows it.
  [[nodiscard]] std::string path() const { return directory_.substr(directory_.rfind('/')); }

  // `below` names a descendant such as "a/b", which is made if need be.
  void add(Pid pid, const std::string& below = "") const;
  [[nodiscard]] Command inside(const Command& command, const std::string& below = "") const;

 private:
  [[nodiscard]] std::string members_file(const std::string& below) const;

  std::string directory_;
};

}  // namespace jvmbpf::test
