#pragma once

#include <functional>
#include <string_view>

#include "userspace/formats/recording/recording_writer.h"
#include "userspace/sink/rotation.h"

namespace jvmbpf {

struct Progress {
  Nanos elapsed = 0;
  std::uint64_t samples = 0;
  std::uint64_t lost = 0;
};

struct RecordHooks {
  RecordingWriter::Output output;  // After the header, it is called on a thread of the recorder's.
  int stop_fd = -1;                // The recording ends when this is readable.
  // Sampling has begun, and only writing can fail now.
  std::function<Result<void>()> started = [] { return Result<void>{}; };
  std::function<void(const Progress&)> progress = [](const Progress&) {};  // About once a second.
  std::function<void(std::string_view)> warn = [](std::string_view) {};
  Rotation* rotation = nullptr;
};

}  // namespace jvmbpf
