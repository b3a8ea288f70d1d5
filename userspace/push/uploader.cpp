#include "userspace/push/uploader.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <pthread.h>

#include <algorithm>
#include <cerrno>
#include <random>

#include "base/clock.h"
#include "base/thread_work.h"
#include "base/units.h"

namespace jvmbpf {
namespace {

// Without a bookmark. Pyroscope refuses what is an hour old, and a week of files would be a flood.
constexpr Nanos kFirstLookBack = 30 * 60 * kSecond;
constexpr Nanos kFirstBackoff = 500 * kMillisecond;
constexpr Nanos kLongestBackoff = 30 * kSecond;
// A busy receiver answers 429 now and then, which is no news.
constexpr int kQuietThrottles = 4;

Nanos random_up_to(Nanos most) {
  std::random_device random;
  return std::uniform_int_distribution<Nanos>{0, most}(random);
}

// Both have a random part, so that a fleet doesn't come back all at once.
Nanos retry_delay(int failures, Nanos retry_after) {
  if (retry_after > 0) return retry_after + random_up_to(retry_after / 4);
  const Nanos most = std::min(kFirstBackoff << std::min(failures - 1, 16), kLongestBackoff);
  return most - random_up_to(most / 2);
}

}  // namespace

Uploader::Uploader(Setup setup, const std::vector<HistoryFile>& files)
    : setup_(std::move(setup)),
      position_(setup_.bookmark.read().value_or(
          UploadPosition::at_time(now(CLOCK_REALTIME) - kFirstLookBack))) {
  save_position();
  // Even if it is gone, so that the loss is reported.
  if (position_.file.length) queue_.add(position_.file);
  for (const HistoryFile& file : files) {
    if (file.length && file.start >= position_.file.start && file.name != position_.file.name) {
      queue_.add(file);
    }
  }
  thread_ = std::thread{&Uploader::run, this};
}

Uploader::~Uploader() { thread_.join(); }

UploadTally Uploader::tally() {
  clockid_t clock{};
  const bool runs = ::pthread_getcpuclockid(thread_.native_handle(), &clock) == 0;
  return {queue_.size(), lost_files_, refused_requests_, bytes_,
          (runs ? now(clock) : 0) + curl_cpu_time_};
}

void Uploader::run() {
  ::pthread_setname_np(::pthread_self(), "upload");
  while (!is_past_deadline()) {
    drop_deleted_files();
    if (const auto file = queue_.oldest()) {
      const auto failure = send_rest_of(*file);
      if (!failure) {
        move_past(*file);
      } else if (!wait_to_retry(*failure)) {
        break;
      }
    } else if (queue_.wait_for_file()) {
      queue_.wait_unless_closed(random_up_to(setup_.spread));
    } else {
      return;
    }
  }
  drop_deleted_files();
  if (queue_.size() > 0) log(counted(queue_.size(), "file") + " left for the next start to upload");
}

// False if there is no time for another try. Closing the queue cuts a backoff short, for one last
// try, but not a wait that the receiver asked for.
bool Uploader::wait_to_retry(const Delivery& failure) {
  if (queue_.deadline() && failure.retry_after == 0) return false;
  const Nanos allowed = now() + failure.retry_after;
  queue_.wait_unless_closed(retry_delay(failures_, failure.retry_after));
  if (const auto deadline = queue_.deadline(); deadline && allowed >= *deadline) return false;
  std::this_thread::sleep_for(std::chrono::nanoseconds{allowed - now()});
  return true;
}

// Nothing once the file is done, or else the failure that is worth another try.
std::optional<Delivery> Uploader::send_rest_of(const HistoryFile& file) {
  if (!bodies_) load(file);
  while (position_.requests < bodies_->size()) {
    if (is_past_deadline()) return Delivery{};
    const std::string& body = (*bodies_)[position_.requests];
    const Delivery delivery = setup_.receiver.send(body, [this] { return is_past_deadline(); });
    curl_cpu_time_ = thread_work.cpu_time_of_programs;
    note(delivery);
    if (delivery.verdict == Delivery::Verdict::kTryAgain) return delivery;
    if (delivery.verdict == Delivery::Verdict::kAccepted) bytes_ += body.size();
    ++position_.requests;
    save_position();
  }
  return std::nullopt;
}

void Uploader::load(const HistoryFile& file) {
  if (file.name != position_.file.name) position_ = {file};
  save_position();
  bodies_.emplace();
  auto requests =
      requests_for_file(setup_.directory, file.name, setup_.receiver.protocol(), setup_.labels);
  if (!requests) {
    ++lost_files_;
    log(fmt::format("lost {}, which can't be read: {}", file.name, requests.error().message()));
    return;
  }
  if (requests->oversized_stacks > 0) {
    log(fmt::format("lost {} of the stacks in {}: each is too large for a request",
                    requests->oversized_stacks, file.name));
  }
  bodies_ = std::move(requests->bodies);
}

void Uploader::note(const Delivery& delivery) {
  if (delivery.verdict == Delivery::Verdict::kTryAgain) {
    ++failures_;
    const bool is_news = delivery.status != 429 || failures_ > kQuietThrottles;
    if (is_news && !is_past_deadline() && !std::exchange(outage_logged_, true)) {
      log("cannot upload (" + delivery.reason + "); the files wait on disk, and are retried");
    }
    return;
  }
  failures_ = 0;
  if (std::exchange(outage_logged_, false)) {
    log("the receiver answers again, with " + counted(queue_.size(), "file") + " to upload");
  }
  if (delivery.verdict == Delivery::Verdict::kAccepted) return;
  ++refused_requests_;
  if (refusals_logged_.insert(delivery.status).second) {
    log(
        fmt::format("a request of {} was refused ({}); such requests are not retried, and from "
                    "now on only counted",
                    position_.file.name, delivery.reason));
  }
}

// Files are deleted oldest first.
void Uploader::drop_deleted_files() {
  std::vector<std::string> names;
  while (const auto file = queue_.oldest()) {
    if (::faccessat(setup_.directory.get(), file->name.c_str(), F_OK, 0) == 0 || errno != ENOENT) {
      break;
    }
    names.push_back(file->name);
    move_past(*file);
  }
  if (names.empty()) return;
  lost_files_ += names.size();
  log(fmt::format("lost {}, deleted before upload, from {} on; raise --keep or --max-size",
                  counted(names.size(), "file"), names.front()));
}

void Uploader::move_past(const HistoryFile& file) {
  position_ = UploadPosition::at_time(file.start + kMillisecond);
  save_position();
  bodies_.reset();
  queue_.remove_oldest();
}

void Uploader::save_position() {
  const auto saved = setup_.bookmark.write(position_);
  if (!std::exchange(bookmark_failed_, !saved) && !saved) {
    log(saved.error().message() + "; a restart may upload some files again");
  }
}

bool Uploader::is_past_deadline() const {
  const auto deadline = queue_.deadline();
  return deadline && now() >= *deadline;
}

void Uploader::log(const std::string& message) const {
  setup_.log(setup_.receiver.protocol().name + ": " + message);
}

}  // namespace jvmbpf
