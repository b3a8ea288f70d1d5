#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"

namespace jvmbpf {

// Carries a recording's bytes from the recorder's threads to the view, and keeps them for saving.
class LiveFeed {
 public:
  struct News {
    std::string bytes;
    std::string warning;
    std::optional<Result<void>> end;
  };

  // The recorder's side. Each call of add() is one whole chunk.
  void add(std::string_view bytes);
  void warn(std::string_view warning);
  void end(Result<void> outcome);

  // What has come since the last call.
  News take();
  // Writes a recording under a new name in the current directory, and says so.
  Result<std::string> save();

 private:
  std::mutex mutex_;
  News news_;
  std::string kept_;
  bool is_full_ = false;
};

}  // namespace jvmbpf
