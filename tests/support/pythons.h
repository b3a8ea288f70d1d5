#pragma once

#include <iosfwd>
#include <string>
#include <vector>

#include "tests/support/child.h"
#include "tests/support/paths.h"

namespace jvmbpf::test {

struct Python {
  std::string name;  // "debian", or its folder's: "3_12", "3_14t".
  std::string program;
};
std::ostream& operator<<(std::ostream& stream, const Python& python);

// Debian's, which is stripped, and then those in the folder that JVMBPF_PYTHONS names, or in
// /opt/pythons. All are of releases that jvmbpf knows.
std::vector<Python> installed_pythons();
// Its program, or nothing if it is not installed. This also finds "3.8".
std::string find_python(const std::string& release);

constexpr const char* kDebianPython = "/usr/bin/python3";

// `python` is the program and its options. tests/workloads/python/jobs.py has the jobs.
inline Command python_job(const Command& python, const Command& job,
                          const std::string& directory = workloads_dir()) {
  return python + Command{"-B", directory + "/python/jobs.py"} + job;
}

}  // namespace jvmbpf::test
