#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>

#include "userspace/formats/history.h"

namespace jvmbpf {

// The files that one receiver still lacks, between the recorder and the thread that sends them. Its
// lock is never held over the disk or the network, so the recorder doesn't wait.
class UploadQueue {
 public:
  void add(const HistoryFile& file);
  // Ends the waits. What is not sent by `deadline` stays.
  void close(Nanos deadline);
  [[nodiscard]] std::size_t size() const;
  [[nodiscard]] std::optional<Nanos> deadline() const;

  // These are for the sending thread.
  [[nodiscard]] std::optional<HistoryFile> oldest() const;
  void remove_oldest();
  // False if it is closed and empty.
  bool wait_for_file();
  void wait_unless_closed(Nanos duration);

 private:
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<HistoryFile> files_;
  std::optional<Nanos> deadline_;
};

}  // namespace jvmbpf
