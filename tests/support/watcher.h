#pragma once

#include <csignal>
#include <filesystem>
#include <set>

#include "tests/support/paths.h"
#include "tests/support/recorder.h"

namespace jvmbpf::test {

// The paths of a `watch` directory's finished files, oldest first.
inline std::vector<std::string> finished_files(const std::string& directory) {
  std::set<std::string> paths;
  for (const auto& entry : std::filesystem::directory_iterator{directory}) {
    if (entry.path().string().ends_with("ms.data")) paths.insert(entry.path());
  }
  return {paths.begin(), paths.end()};
}

// `jvmbpf watch --dir DIRECTORY ARGUMENTS` in the background.
class Watch {
 public:
  // Returns once sampling has started. `wrapper` is a command that runs it.
  Watch(std::string directory, const Command& arguments, const Command& wrapper = {})
      : directory_(std::move(directory)),
        child_(wrapper + Command{jvmbpf_program(), "watch", "--dir", directory_} + arguments) {
    wait_for_log("watching at");
  }

  void wait_for_log(const std::string& text) const {
    child_.wait_for([&] { return child_.err().find(text) != std::string::npos; }, text);
  }

  // Until that many more files have ended.
  void wait_for_files(int count) const {
    const auto newest = [&] {
      const auto files = finished_files(directory_);
      return files.empty() ? "" : files.back();
    };
    for (; count > 0; --count) {
      child_.wait_for([&, before = newest()] { return newest() != before; }, "the end of a file");
    }
  }

  // Throws unless its status is 0.
  Outcome stop() {
    child_.signal(SIGTERM);
    Outcome outcome = child_.wait();
    if (outcome.status != 0) throw std::runtime_error("watch failed: " + outcome.err);
    return outcome;
  }

  [[nodiscard]] Child& child() { return child_; }

 private:
  std::string directory_;
  Child child_;
};

}  // namespace jvmbpf::test
