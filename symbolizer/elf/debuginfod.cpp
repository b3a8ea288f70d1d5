#include "symbolizer/elf/debuginfod.h"

#include <condition_variable>
#include <csignal>
#include <deque>
#include <mutex>
#include <thread>

#include "base/clock.h"
#include "symbolizer/elf/debuginfod_client.h"

namespace jvmbpf {
namespace {

constexpr std::size_t kMaxWaitingDownloads = 1024;

// Whether nothing is missing afterwards.
template <typename Open>
bool gather_debug_files(const std::string& build_id, Open open, DebugFiles& files) {
  files.main = open_with_build_id(open(build_id), build_id);
  const auto link = files.main ? shared_dwarf_link(*files.main) : std::nullopt;
  if (link) files.shared = open_with_build_id(open(link->build_id), link->build_id);
  return files.main && (!link || files.shared);
}

class DownloadQueue {
 public:
  // Never destroyed, nor its thread joined: a slow server must not delay the program's exit.
  static DownloadQueue& instance() {
    static auto* const queue = new DownloadQueue;
    return *queue;
  }

  bool add(const std::shared_ptr<DebugDownload>& download) {
    const std::lock_guard lock{mutex_};
    if (waiting_.size() >= kMaxWaitingDownloads) return false;
    waiting_.push_back(download);
    added_.notify_one();
    return true;
  }

 private:
  DownloadQueue() {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    std::thread{&DownloadQueue::run, this}.detach();
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  }

  std::shared_ptr<DebugDownload> next() {
    std::unique_lock lock{mutex_};
    added_.wait(lock, [this] { return !waiting_.empty(); });
    auto download = waiting_.front().lock();
    waiting_.pop_front();
    return download;
  }

  [[noreturn]] void run() {
    for (Nanos next_cleaning = 0;;) {
      const auto download = next();
      if (!download) continue;
      if (now() >= next_cleaning) {
        clean_debuginfod_cache();
        next_cleaning = now() + 24 * 3600 * kSecond;
      }
      const auto fetch = [&](const std::string& build_id) {
        return fetch_debug_file(build_id, [&] { return download.use_count() == 1; });
      };
      gather_debug_files(download->build_id, fetch, download->files);
      download->finished = true;
    }
  }

  std::mutex mutex_;
  std::condition_variable added_;
  std::deque<std::weak_ptr<DebugDownload>> waiting_;
};

}  // namespace

std::shared_ptr<DebugDownload> download_debug_files(const std::string& build_id) {
  if (build_id.empty() || !has_debuginfod_servers()) return nullptr;
  auto download = std::make_shared<DebugDownload>();
  download->build_id = build_id;
  download->finished = gather_debug_files(build_id, open_cached_debug_file, download->files);
  if (!download->finished && !DownloadQueue::instance().add(download)) return nullptr;
  return download;
}

}  // namespace jvmbpf
