#pragma once

#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "userspace/formats/history.h"
#include "userspace/push/push_options.h"
#include "userspace/push/upload_tally.h"

namespace jvmbpf {

class Uploader;

// Sends the finished files of a `watch` directory to each receiver, on a thread for each.
class Uploads {
 public:
  // Carries on where the last run stopped. `every` is a file's usual length.
  static Result<Uploads> start(const PushOptions& options, const std::string& directory,
                               Nanos every, const std::function<void(std::string_view)>& log);
  Uploads(Uploads&&) noexcept;
  // Takes a few seconds at most to send what is left.
  ~Uploads();

  // For any thread. Neither waits for the disk or the network.
  void add(const HistoryFile& file);
  UploadTally tally();

 private:
  Uploads();

  std::vector<std::unique_ptr<Uploader>> uploaders_;
};

}  // namespace jvmbpf
