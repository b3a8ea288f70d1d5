#include "tests/support/cgroup.h"

#include <ftw.h>
#include <gtest/gtest.h>
#include <mntent.h>

#include <cstdlib>
#include <filesystem>
#include <memory>

#include "base/clock.h"
#include "tests/support/must.h"
#include "tests/support/temp_dir.h"

namespace jvmbpf::test {
namespace {

int remove_cgroup_directory(const char* path, const struct stat*, int type, FTW*) {
  return type == FTW_DP ? ::rmdir(path) : 0;
}

}  // namespace

std::string cgroup_mount(CgroupVersion version, const char* v1_controller) {
  const std::unique_ptr<FILE, DeleteWith<::endmntent>> mounts{::setmntent("/proc/mounts", "re")};
  while (const mntent* mount = ::getmntent(mounts.get())) {
    const std::string_view type = mount->mnt_type;
    const bool is_v1 = type == "cgroup" && ::hasmntopt(mount, v1_controller) != nullptr;
    if (version == CgroupVersion::kV1 ? is_v1 : type == "cgroup2") return mount->mnt_dir;
  }
  return {};
}

TempCgroup::TempCgroup(CgroupVersion version, const char* v1_controller)
    : directory_(cgroup_mount(version, v1_controller)) {
  if (directory_.empty()) throw std::runtime_error("that cgroup hierarchy isn't mounted");
  directory_ += "/jvmbpf-test-XXXXXX";
  if (::mkdtemp(directory_.data()) == nullptr) throw_errno("cannot create", directory_);
  ::chmod(directory_.c_str(), 0755);
}

TempCgroup::~TempCgroup() {
  // A killed process takes a moment to leave.
  const Nanos deadline = now() + 10 * kSecond;
  while (::nftw(directory_.c_str(), remove_cgroup_directory, 16, FTW_DEPTH | FTW_PHYS) != 0) {
    if (now() > deadline) {
      ADD_FAILURE() << Error::from_errno("cannot remove", directory_).text();
      return;
    }
    ::usleep(10'000);
  }
}

std::string TempCgroup::members_file(const std::string& below) const {
  std::filesystem::create_directories(directory_ + '/' + below);
  return directory_ + '/' + below + "/cgroup.procs";
}

void TempCgroup::add(Pid pid, const std::string& below) const {
  write_file(members_file(below), std::to_string(raw(pid)));
}

Command TempCgroup::inside(const Command& command, const std::string& below) const {
  return Command{"sh", "-c", R"(echo $$ >"$0" && exec "$@")", members_file(below)} + command;
}

}  // namespace jvmbpf::test
