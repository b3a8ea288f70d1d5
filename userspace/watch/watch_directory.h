#pragma once

#include <cstdint>
#include <deque>
#include <string>

#include "base/fd.h"
#include "base/result.h"
#include "userspace/formats/history.h"

namespace jvmbpf {

struct Retention {
  Nanos keep = 7 * 24 * 3600 * kSecond;
  std::uint64_t max_bytes = std::uint64_t{1} << 30;
  Nanos spared_before = 0;  // A Unix time. Files that began earlier go only for their size.
};

// The writing side of a `watch` directory. It touches only the files that list_history() gives.
class WatchDirectory {
 public:
  // Makes and locks it, and finishes the file that a killed `watch` left.
  static Result<WatchDirectory> open(const std::string& path, Retention retention);

  // The file is made when its first chunk comes.
  void begin_file(Nanos unix_time);
  // Takes the header or a chunk. On a full disk the oldest files make room for it. What still fails
  // to fit is taken out again.
  Result<void> append(std::string_view bytes);
  // False if nothing of the file was written.
  Result<bool> end_file(Nanos length);
  // Deletes the oldest finished files until the rest are within the Retention.
  Result<void> prune(Nanos unix_time);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] const Retention& retention() const { return retention_; }
  [[nodiscard]] std::uint64_t open_bytes() const { return open_bytes_; }
  [[nodiscard]] std::uint64_t bytes() const { return finished_bytes_ + open_bytes_; }
  [[nodiscard]] std::size_t files() const { return finished_.size(); }
  // What the files may take together: --max-size, or less if the disk has no more.
  [[nodiscard]] std::uint64_t room() const;
  [[nodiscard]] std::uint64_t deleted_for_room() const { return deleted_for_room_; }
  // After an end_file() that gave true.
  [[nodiscard]] const HistoryFile& last_finished() const { return finished_.back().file; }
  // Leads to the locked directory, even if it was renamed.
  [[nodiscard]] std::string path_by_handle() const;

 private:
  struct Finished {
    HistoryFile file;
    std::uint64_t bytes;
  };

  WatchDirectory(std::string path, Fd directory, Retention retention)
      : path_(std::move(path)), directory_(std::move(directory)), retention_(retention) {}
  Result<void> finish_leftovers();
  Result<void> scan();
  Result<void> write_chunk(std::string_view bytes);
  std::uint64_t delete_oldest();
  Result<HistoryFile> give_length(const HistoryFile& file, Nanos length);

  std::string path_;
  Fd directory_;  // Holds the lock.
  Retention retention_;
  std::deque<Finished> finished_;
  std::uint64_t finished_bytes_ = 0;
  Nanos next_scan_ = 0;
  std::uint64_t deleted_for_room_ = 0;
  Nanos next_deletion_ = 0;  // For room. Later than now if the last ones made none.

  HistoryFile open_;
  std::string header_;
  Fd open_file_;
  std::uint64_t open_bytes_ = 0;
};

}  // namespace jvmbpf
