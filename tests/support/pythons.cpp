#include "tests/support/pythons.h"

#include <absl/strings/str_replace.h>

#include <cstdlib>
#include <ostream>

#include "tests/support/temp_dir.h"

namespace jvmbpf::test {

std::ostream& operator<<(std::ostream& stream, const Python& python) {
  return stream << python.name;
}

std::string find_python(const std::string& release) {
  const char* folder = std::getenv("JVMBPF_PYTHONS");
  const std::string program =
      (folder != nullptr ? folder : "/opt/pythons") + ("/" + release) + "/bin/python3";
  return exists(program) ? program : "";
}

std::vector<Python> installed_pythons() {
  std::vector<Python> found{{"debian", kDebianPython}};
  for (const std::string release :
       {"3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t"}) {
    if (const std::string program = find_python(release); !program.empty())
      found.push_back({absl::StrReplaceAll(release, {{".", "_"}}), program});
  }
  return found;
}

}  // namespace jvmbpf::test
