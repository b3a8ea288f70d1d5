#pragma once

#include <fmt/core.h>

#include <functional>
#include <string>
#include <string_view>

#include "base/result.h"

namespace jvmbpf {

// Where a report goes. It buffers, and keeps the first error for flush(), so writers check nothing.
class Output {
 public:
  using Sink = std::function<Result<void>(std::string_view)>;
  explicit Output(Sink sink) : sink_(std::move(sink)) {}

  void write(std::string_view bytes);

  template <typename... Args>
  void print(fmt::format_string<Args...> format, Args&&... args) {
    write(fmt::format(format, std::forward<Args>(args)...));
  }

  Result<void> flush();

 private:
  Sink sink_;
  std::string buffer_;
  Result<void> status_;
};

using Producer = std::function<Result<void>(Output&)>;

// Writes to standard output if `path` is empty or `-`. A failure leaves an earlier file as it was.
Result<void> write_to_path(const std::string& path, const Producer& produce);
Result<void> write_to_descriptor(int fd, const Producer& produce);
Result<std::string> write_to_string(const Producer& produce);

}  // namespace jvmbpf
