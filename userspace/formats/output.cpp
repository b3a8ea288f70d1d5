#include "userspace/formats/output.h"

#include "base/file.h"
#include "base/output_file.h"

namespace jvmbpf {
namespace {

constexpr std::size_t kOutputBufferSize = std::size_t{256} << 10;

Result<void> write_to_sink(Output::Sink sink, const Producer& produce) {
  Output output{std::move(sink)};
  TRY(produce(output));
  return output.flush();
}

}  // namespace

void Output::write(std::string_view bytes) {
  buffer_ += bytes;
  if (buffer_.size() >= kOutputBufferSize) status_ = flush();
}

Result<void> Output::flush() {
  if (status_) status_ = sink_(buffer_);
  buffer_.clear();
  return status_;
}

Result<void> write_to_path(const std::string& path, const Producer& produce) {
  if (path.empty() || path == "-") return write_to_descriptor(STDOUT_FILENO, produce);
  TRY_VALUE(file, OutputFile::create(path));
  TRY(write_to_sink([&](std::string_view bytes) { return file.write(bytes); }, produce));
  return file.commit();
}

Result<void> write_to_descriptor(int fd, const Producer& produce) {
  return write_to_sink([fd](std::string_view bytes) { return write_all(fd, bytes); }, produce);
}

Result<std::string> write_to_string(const Producer& produce) {
  std::string text;
  const auto append = [&](std::string_view bytes) -> Result<void> {
    text += bytes;
    return {};
  };
  TRY(write_to_sink(append, produce));
  return text;
}

}  // namespace jvmbpf
