#include "tests/support/paths.h"

namespace jvmbpf::test {

std::string source_path(std::string_view relative) {
  return std::string{SOURCE_DIR "/"}.append(relative);
}

std::string build_path(std::string_view relative) {
  return std::string{BUILD_DIR "/"}.append(relative);
}

}  // namespace jvmbpf::test
