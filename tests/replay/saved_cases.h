// The checks on a folder of replay cases, for whichever architecture the test is built.
#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <random>
#include <sstream>
#include <string>
#include <vector>

#include "symbolizer/unwind/replay.h"
#include "tests/support/must.h"
#include "tests/support/paths.h"

namespace jvmbpf::test {

inline ReplayCase read_case(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream{path}.rdbuf();
  return must(parse_replay_case(text.str()));
}

inline std::string outcome_text(std::span<const raw_frame> frames, stop_reason stop) {
  ReplayCase outcome;
  outcome.frames.assign(frames.begin(), frames.end());
  outcome.stop = stop;
  return format_replay_case(outcome);
}

struct SavedCases {
  const char* folder;  // In the source tree.

  [[nodiscard]] std::vector<std::string> names() const {
    std::vector<std::string> names;
    for (const auto& file : std::filesystem::directory_iterator{source_path(folder)}) {
      names.push_back(file.path().stem());
    }
    return names;
  }

  [[nodiscard]] ReplayCase load(const std::string& name) const {
    return read_case(source_path(folder) + "/" + name + ".case");
  }

  void expect_the_saved_stack(const std::string& name) const {
    const ReplayCase saved = load(name);
    EXPECT_TRUE(saved.stop == STOP_ROOT || saved.stop == STOP_TOO_DEEP) << "the case is still cut";
    HostWalker walker;
    const WalkResult walk = replay(saved, walker);
    EXPECT_EQ(outcome_text(walk.frames, walk.stop), outcome_text(saved.frames, saved.stop));
  }

  void expect_walks_of_damaged_memory_to_end() const {
    std::mt19937 random{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp): repeatable.
    HostWalker walker;
    for (const std::string& name : names()) {
      ReplayCase saved = load(name);
      for (int round = 0; round < 200; ++round) {
        for (auto& [address, bytes] : saved.memory) {
          if (random() % 4 == 0) bytes[random() % bytes.size()] = static_cast<char>(random());
        }
        ASSERT_LE(replay(saved, walker).frames.size(), saved.max_depth) << name;
      }
    }
  }

  // Of the file that JVMBPF_TRIM names, which it rewrites, or else of any case.
  void expect_trimming_to_keep_the_top() const {
    const char* named = std::getenv("JVMBPF_TRIM");
    const ReplayCase saved = named != nullptr ? read_case(named) : load(names().front());
    const ReplayCase small = trim(saved, 6);
    HostWalker walker;
    const auto whole = replay(saved, walker).frames;
    ASSERT_GE(whole.size(), small.frames.size());
    EXPECT_EQ(outcome_text(whole.first(small.frames.size()), small.stop),
              outcome_text(small.frames, small.stop));
    if (named != nullptr) std::ofstream{named} << format_replay_case(small);
  }
};

}  // namespace jvmbpf::test
