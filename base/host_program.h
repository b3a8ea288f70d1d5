#pragma once

// The program is linked statically, so what needs the host's libraries is left to its programs.

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.h"
#include "base/result.h"

namespace jvmbpf {

struct HostProgram {
  std::vector<std::string> words;
  std::vector<int> files{};  // They become its descriptors from 3 on.
  std::function<Result<void>(std::string_view)> take_output{};
  std::function<bool()> give_up{};  // Asked ten times a second.
};

constexpr int kProgramNotFound = 127;

// Its exit status. It gets no signal of the terminal's, and dies with the calling thread.
Result<int> run_host_program(const HostProgram& program);

// What it prints, if it succeeds.
Result<std::string> output_of_host_program(std::vector<std::string> words);

// A file in memory, for a program's `files`.
Result<Fd> memory_file(std::string_view contents);

}  // namespace jvmbpf
