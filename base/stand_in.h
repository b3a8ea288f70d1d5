#pragma once

// A FUSE or NFS server can leave a system call asleep for ever, on a file or on memory that maps
// one. Not even SIGKILL ends such a sleep, so a thread in it would keep us from exiting. While such
// a file system exists, a child process makes those calls for us, and we give up on one that hangs.

#include <fcntl.h>

#include <cstdint>
#include <string>

#include "base/fd.h"
#include "base/result.h"

namespace jvmbpf {

struct ErrandInput {
  int fd = AT_FDCWD;
  std::string text{};
  std::uint64_t position = 0;
  std::uint64_t amount = 0;
};
struct ErrandOutput {
  std::string bytes{};
  Fd fd{};
};
// It may run in a copy of this process made at any earlier time, with no descriptor but its input.
using Errand = Result<ErrandOutput> (*)(const ErrandInput&);

// What is left alone for as long as an errand hangs.
enum class Suspect { kFileAndText, kFileSystem };

// The error's code is ETIMEDOUT if this errand hung, or an earlier one with the same suspect did.
Result<ErrandOutput> run_errand(Errand errand, const ErrandInput& input,
                                Suspect suspect = Suspect::kFileAndText);

// Whether run_errand() uses a stand-in. Once true, it stays so.
bool needs_stand_ins();

// Whether that device is a mount of FUSE or NFS. It asks no server.
bool device_has_a_server(unsigned major, unsigned minor);

// How many errands have hung so far.
std::uint64_t hung_errands();

}  // namespace jvmbpf
