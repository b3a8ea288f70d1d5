#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <set>
#include <thread>

#include "userspace/push/bookmark.h"
#include "userspace/push/receiver.h"
#include "userspace/push/requests.h"
#include "userspace/push/upload_queue.h"
#include "userspace/push/upload_tally.h"

namespace jvmbpf {

// A thread that sends a directory's finished files to one receiver, oldest first.
class Uploader {
 public:
  struct Setup {
    Receiver receiver;
    Labels labels;
    Fd directory;
    Bookmark bookmark;
    Nanos spread;  // A new file waits for a random part of this.
    std::function<void(std::string_view)> log;
  };

  // `files` are those in the directory. The bookmark says which of them to send.
  Uploader(Setup setup, const std::vector<HistoryFile>& files);
  // Waits for the thread, which ends once the queue is closed.
  ~Uploader();

  UploadQueue& queue() { return queue_; }
  UploadTally tally();

 private:
  void run();
  bool wait_to_retry(const Delivery& failure);
  std::optional<Delivery> send_rest_of(const HistoryFile& file);
  void load(const HistoryFile& file);
  void note(const Delivery& delivery);
  void drop_deleted_files();
  void move_past(const HistoryFile& file);
  void save_position();
  [[nodiscard]] bool is_past_deadline() const;
  void log(const std::string& message) const;

  Setup setup_;
  UploadQueue queue_;
  std::atomic<std::uint64_t> lost_files_ = 0, refused_requests_ = 0, bytes_ = 0;
  std::atomic<Nanos> curl_cpu_time_ = 0;

  // The thread's own.
  UploadPosition position_;
  std::optional<std::vector<std::string>> bodies_;  // Of position_.file, once it is read.
  int failures_ = 0;                                // In a row.
  bool outage_logged_ = false, bookmark_failed_ = false;
  std::set<long> refusals_logged_;  // By status.

  std::thread thread_;
};

}  // namespace jvmbpf
