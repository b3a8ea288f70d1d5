#include "userspace/push/requests.h"

#include <fcntl.h>

#include <algorithm>

#include "base/file.h"
#include "userspace/profile/recording_reader.h"

namespace jvmbpf {
namespace {

// Pyroscope's defaults, which it also applies to OTLP. It answers 429 for ever to more than its
// burst of 2 MiB, and half of that also passes the 4 MiB of gRPC behind a collector.
constexpr std::size_t kLargestRequest = std::size_t{1} << 20;
constexpr std::size_t kMostStacksInProfile = 16'000;

constexpr std::size_t kLargestUploadedFile = std::size_t{512} << 20;

Result<Profile> read_finished_file(const Fd& directory, const std::string& name) {
  // The directory may belong to the caller of sudo, who could plant a link.
  const Fd handle{::openat(directory.get(), name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC)};
  if (!handle) return Error::from_errno("cannot open", name);
  auto file = open_regular("/proc/self/fd/" + std::to_string(handle.get()));
  if (!file) return file.error().with_context(name);
  TRY_VALUE(bytes, read_all(*file, kLargestUploadedFile));
  Profile profile;
  RecordingReader reader{profile};
  TRY(reader.feed(bytes));
  TRY(reader.finish(name));
  return profile;
}

// Halves the batch, and then a series, until each piece fits.
Result<void> add_requests(const Profile& profile, std::span<const ServiceSeries> batch,
                          const PushProtocol& protocol, FileRequests& requests) {
  const auto is_short = [](const ServiceSeries& series) {
    return series.totals.size() <= kMostStacksInProfile;
  };
  if ((batch.size() == 1 || !protocol.one_series_per_request) &&
      std::ranges::all_of(batch, is_short)) {
    TRY_VALUE(body, protocol.encode(profile, batch));
    if (body.unpacked_size <= kLargestRequest) {
      requests.bodies.push_back(std::move(body.bytes));
      return {};
    }
  }
  std::vector<ServiceSeries> halves;
  if (batch.size() == 1) {
    const std::vector<Sample>& totals = batch.front().totals;
    if (totals.size() == 1) {
      ++requests.oversized_stacks;
      return {};
    }
    const auto middle = totals.begin() + std::ssize(totals) / 2;
    halves.assign(2, batch.front());
    halves[0].totals.assign(totals.begin(), middle);
    halves[1].totals.assign(middle, totals.end());
    batch = halves;
  }
  TRY(add_requests(profile, batch.first(batch.size() / 2), protocol, requests));
  return add_requests(profile, batch.subspan(batch.size() / 2), protocol, requests);
}

}  // namespace

Result<FileRequests> requests_for_file(const Fd& directory, const std::string& name,
                                       const PushProtocol& protocol, const Labels& labels) {
  TRY_VALUE(profile, read_finished_file(directory, name));
  TRY_VALUE(all, split_by_service(profile, {}));
  for (ServiceSeries& series : all) {
    for (const auto& [key, value] : labels) series.labels[key] = value;
  }
  FileRequests requests;
  if (!all.empty()) TRY(add_requests(profile, all, protocol, requests));
  return requests;
}

}  // namespace jvmbpf
