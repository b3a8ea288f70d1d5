#include "userspace/push/uploads.h"

#include <algorithm>

#include "base/clock.h"
#include "base/file.h"
#include "userspace/push/uploader.h"

namespace jvmbpf {
namespace {

// Well within the 10 s that Docker gives a container to stop.
constexpr Nanos kLastUploadTime = 3 * kSecond;
// A fleet's files all end in the same instant, and must not all arrive in it.
constexpr Nanos kLongestSpread = 45 * kSecond;

}  // namespace

Uploads::Uploads() = default;
Uploads::Uploads(Uploads&&) noexcept = default;

Result<Uploads> Uploads::start(const PushOptions& options, const std::string& directory,
                               Nanos every, const std::function<void(std::string_view)>& log) {
  Uploads uploads;
  for (const ReceiverOptions& each : options.receivers) {
    TRY_VALUE(receiver, Receiver::create(each, options));
    TRY_VALUE(files, list_history(directory));
    TRY_VALUE(handle, open_directory(directory));
    TRY_VALUE(bookmark, Bookmark::open(handle, ".uploaded-" + each.protocol->name));
    uploads.uploaders_.push_back(std::make_unique<Uploader>(
        Uploader::Setup{std::move(receiver), options.labels, std::move(handle), std::move(bookmark),
                        std::min(every * 3 / 4, kLongestSpread), log},
        files));
  }
  return uploads;
}

Uploads::~Uploads() {
  for (const auto& uploader : uploaders_) uploader->queue().close(now() + kLastUploadTime);
}

void Uploads::add(const HistoryFile& file) {
  for (const auto& uploader : uploaders_) uploader->queue().add(file);
}

UploadTally Uploads::tally() {
  UploadTally all;
  for (const auto& uploader : uploaders_) {
    const UploadTally one = uploader->tally();
    all.backlog_files = std::max(all.backlog_files, one.backlog_files);
    all.lost_files += one.lost_files;
    all.refused_requests += one.refused_requests;
    all.bytes += one.bytes;
    all.cpu_time += one.cpu_time;
  }
  return all;
}

}  // namespace jvmbpf
