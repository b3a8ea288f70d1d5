#include "base/descriptors.h"

#include <absl/strings/numbers.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

namespace jvmbpf {

// Linux 5.8 lacks close_range, and the limit on descriptors can be a billion.
void close_all_descriptors_but(const std::vector<int>& kept) {
  std::vector<int> open;
  std::error_code unlisted;
  for (const auto& entry : std::filesystem::directory_iterator{"/proc/self/fd", unlisted}) {
    if (int fd = 0; absl::SimpleAtoi(entry.path().filename().native(), &fd)) open.push_back(fd);
  }
  for (const int fd : open) {
    if (std::ranges::find(kept, fd) == kept.end()) ::close(fd);
  }
}

}  // namespace jvmbpf
