#pragma once

#include <string>

#include "tests/support/child.h"

// PID, mount and network namespaces in which every process and temporary file is the run's own.
namespace jvmbpf::stress {

// Inside. Any user can reach these, and a rebuild does not change them.
constexpr const char* kProgram = "/mnt/jvmbpf";
constexpr const char* kWorkloads = "/mnt/workloads";
constexpr const char* kJvmFiles = "/mnt/jvm";  // A crash log stays here.
constexpr const char* kRecordings = "/mnt/recordings";
constexpr const char* kTemporaryFolders[] = {"/tmp", "/var/tmp", "/dev/shm", "/run"};

bool is_in_sandbox();

// Runs this program again in there, to test `program`. Gives its status.
int run_in_sandbox(const std::string& program, const test::Command& arguments);

inline const test::Command kAsNobody{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"};

}  // namespace jvmbpf::stress
