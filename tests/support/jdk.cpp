#include "tests/support/jdk.h"

#include <absl/strings/str_split.h>

#include <cstdlib>
#include <filesystem>
#include <map>
#include <set>

#include "base/file.h"
#include "tests/support/temp_dir.h"

namespace jvmbpf::test {
namespace {

// The second of the usual ones is where .ci/run installs.
std::vector<std::string> jdk_folders() {
  const char* folders = std::getenv("JVMBPF_JDKS");
  return absl::StrSplit(folders != nullptr ? folders : "/usr/lib/jvm:/opt/jdks", ':');
}

// 0 unless `home` is a whole JDK. Not every build has a `release` file, but each has its headers.
int major_version_at(const std::string& home) {
  constexpr std::string_view kKey = "JVM_CLASSFILE_MAJOR_VERSION";
  constexpr int kClassFileVersionOffset = 44;
  const auto header = read_file(home + "/include/classfile_constants.h");
  if (!header || !exists(home + "/bin/javac")) return 0;
  return std::stoi(header->substr(header->find(kKey) + kKey.size())) - kClassFileVersionOffset;
}

// Of two with one major version, the later one wins.
std::map<int, Jdk> search_for_jdks() {
  std::map<int, Jdk> found;
  const auto consider = [&](const std::string& prefix) {
    for (const std::string& home : {prefix, prefix + "/lib/jvm"}) {  // Conda nests its JDKs.
      if (const int major = major_version_at(home)) {
        found[major] = {major, std::filesystem::canonical(home)};
      }
    }
  };
  for (const std::string& folder : jdk_folders()) {
    std::error_code absent;
    const std::filesystem::directory_iterator entries{folder, absent};
    for (const auto& path : std::set<std::filesystem::path>{begin(entries), end(entries)}) {
      consider(path);
    }
  }
  if (const char* home = std::getenv("JAVA_HOME")) consider(home);
  return found;
}

const std::map<int, Jdk>& jdks_by_version() {
  static const auto jdks = search_for_jdks();
  return jdks;
}

}  // namespace

std::ostream& operator<<(std::ostream& stream, const Jdk& jdk) {
  return stream << "jdk" << jdk.major;
}

std::vector<Jdk> installed_jdks(int oldest) {
  std::vector<Jdk> jdks;
  for (const auto& [major, jdk] : jdks_by_version()) {
    if (major >= oldest) jdks.push_back(jdk);
  }
  return jdks;
}

const Jdk* find_jdk(int major) {
  const auto found = jdks_by_version().find(major);
  return found == jdks_by_version().end() ? nullptr : &found->second;
}

const Jdk& default_jdk() {
  if (jdks_by_version().empty()) throw std::runtime_error("no JDK is installed");
  const Jdk* jdk = find_jdk(17);
  return jdk != nullptr ? *jdk : jdks_by_version().rbegin()->second;
}

}  // namespace jvmbpf::test
