#include "userspace/push/upload_queue.h"

namespace jvmbpf {

void UploadQueue::add(const HistoryFile& file) {
  const std::lock_guard lock{mutex_};
  files_.push_back(file);
  changed_.notify_one();
}

void UploadQueue::close(Nanos deadline) {
  const std::lock_guard lock{mutex_};
  deadline_ = deadline;
  changed_.notify_one();
}

std::size_t UploadQueue::size() const {
  const std::lock_guard lock{mutex_};
  return files_.size();
}

std::optional<Nanos> UploadQueue::deadline() const {
  const std::lock_guard lock{mutex_};
  return deadline_;
}

std::optional<HistoryFile> UploadQueue::oldest() const {
  const std::lock_guard lock{mutex_};
  if (files_.empty()) return std::nullopt;
  return files_.front();
}

void UploadQueue::remove_oldest() {
  const std::lock_guard lock{mutex_};
  files_.pop_front();
}

bool UploadQueue::wait_for_file() {
  std::unique_lock lock{mutex_};
  changed_.wait(lock, [this] { return deadline_ || !files_.empty(); });
  return !files_.empty();
}

void UploadQueue::wait_unless_closed(Nanos duration) {
  std::unique_lock lock{mutex_};
  changed_.wait_for(lock, std::chrono::nanoseconds{duration},
                    [this] { return deadline_.has_value(); });
}

}  // namespace jvmbpf
