#pragma once

#include <string>
#include <vector>

#include "base/result.h"

namespace jvmbpf {

// Where a receiver's credentials are, as lines of `Name: value`. The file wins.
struct HeaderSource {
  std::string file;
  std::string variable;  // Of the environment.
};

// No error quotes a line.
Result<std::vector<std::string>> read_secret_headers(const HeaderSource& source);

// For a receiver's words, which may repeat what it was sent.
std::string without_secrets(std::string text, const std::vector<std::string>& headers);

}  // namespace jvmbpf
