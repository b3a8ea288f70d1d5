#include "symbolizer/elf/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>

#include <condition_variable>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <mutex>
#include <thread>

#include "base/file.h"

namespace jvmbpf {
namespace {

constexpr std::size_t kMaxWaitingDownloads = 1024;

std::string environment_value(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets any.
  return value != nullptr ? value : "";
}

// The client can only look in its cache in a call that may also wait for the network.
Result<Fd> open_cached_download(const std::string& build_id) {
  std::string cache = environment_value("DEBUGINFOD_CACHE_PATH");
  if (cache.empty()) {
    const std::string caches = environment_value("XDG_CACHE_HOME");
    cache =
        (caches.empty() ? environment_value("HOME") + "/.cache" : caches) + "/debuginfod_client";
  }
  return open_regular(cache + "/" + build_id + "/debuginfo");
}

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
    // exit() would take the TLS library apart under a download that is still using it.
    ::on_exit(
        [](int status, void* queue) {
          if (!static_cast<DownloadQueue*>(queue)->busy_.exchange(true)) return;
          std::fflush(nullptr);
          ::_exit(status);
        },
        this);
  }

  std::shared_ptr<DebugDownload> next() {
    std::unique_lock lock{mutex_};
    added_.wait(lock, [this] { return !waiting_.empty(); });
    auto download = waiting_.front().lock();
    waiting_.pop_front();
    return download;
  }

  void run() {
    while (true) {
      current_ = next();
      if (busy_.exchange(true)) return;  // The program is exiting.
      if (current_) {
        gather_debug_files(current_->build_id, fetch, current_->files);
        current_->finished = true;
      }
      current_.reset();
      busy_ = false;
    }
  }

  static Result<Fd> fetch(const std::string& build_id) {
    static void* const library = ::dlopen("libdebuginfod.so.1", RTLD_NOW);
    if (library == nullptr) return Error{"libdebuginfod is not installed"};
#define DEBUGINFOD_CALL(name) reinterpret_cast<decltype(&(name))>(::dlsym(library, #name))
    debuginfod_client* client = DEBUGINFOD_CALL(debuginfod_begin)();
    if (client == nullptr) return Error{"cannot start the debuginfod client"};
    // This also keeps DEBUGINFOD_PROGRESS from printing over our own output.
    DEBUGINFOD_CALL(debuginfod_set_progressfn)
    (client, [](debuginfod_client*, long, long) {
      return static_cast<int>(instance().current_.use_count() == 1);
    });
    Fd file{DEBUGINFOD_CALL(debuginfod_find_debuginfo)(
        client, reinterpret_cast<const unsigned char*>(build_id.c_str()), 0, nullptr)};
    DEBUGINFOD_CALL(debuginfod_end)(client);
#undef DEBUGINFOD_CALL
    return file;
  }

  std::mutex mutex_;
  std::condition_variable added_;
  std::deque<std::weak_ptr<DebugDownload>> waiting_;
  std::shared_ptr<DebugDownload> current_;  // The thread's own.
  std::atomic<bool> busy_ = false;
};

}  // namespace

std::shared_ptr<DebugDownload> download_debug_files(const std::string& build_id) {
  if (build_id.empty() || environment_value("DEBUGINFOD_URLS").empty()) return nullptr;
  auto download = std::make_shared<DebugDownload>();
  download->build_id = build_id;
  download->finished = gather_debug_files(build_id, open_cached_download, download->files);
  if (!download->finished && !DownloadQueue::instance().add(download)) return nullptr;
  return download;
}

}  // namespace jvmbpf
