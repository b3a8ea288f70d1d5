#include "userspace/push/requests.h"

#include <fcntl.h>

#include <algorithm>

#include "base/file.h"
#include "userspace/formats/recording/recording_reader.h"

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
  RecordingReader reader{profile, kMemoryForOneWatchFile, RecordingReader::Spans::kSkip};
  TRY(reader.feed(bytes));
  TRY(reader.finish(name));
  return profile;
}

class RequestMaker {
 public:
  RequestMaker(const Selection& selection, const PushProtocol& protocol)
      : selection_(selection), protocol_(protocol) {}

  // Halves the batch, and then a series, until each piece fits.
  Result<void> add(std::span<ServiceSeries> batch) {
    TRY_VALUE(fits, add_whole(batch));
    if (fits) return {};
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
    TRY(add(batch.first(batch.size() / 2)));
    return add(batch.subspan(batch.size() / 2));
  }

  FileRequests requests;

 private:
  // False if it is too much for one request.
  Result<bool> add_whole(std::span<ServiceSeries> batch) {
    const auto is_long = [](const ServiceSeries& series) {
      return series.totals.size() > kMostStacksInProfile;
    };
    if ((batch.size() > 1 && protocol_.one_series_per_request) ||
        std::ranges::any_of(batch, is_long)) {
      return false;
    }
    // Pyroscope takes a profile with the labels and the millisecond of another for a copy of it.
    for (ServiceSeries& series : batch) {
      series.from = selection_.from + profiles_of(series)++ * kMillisecond;
    }
    TRY_VALUE(body, protocol_.encode(selection_.profile, batch));
    if (body.unpacked_size > kLargestRequest) {
      for (const ServiceSeries& series : batch) --profiles_of(series);
      return false;
    }
    requests.bodies.push_back(std::move(body.bytes));
    return true;
  }

  int& profiles_of(const ServiceSeries& series) { return profiles_[{series.type, series.labels}]; }

  const Selection& selection_;
  const PushProtocol& protocol_;
  std::map<std::pair<std::string, Labels>, int> profiles_;
};

}  // namespace

Result<FileRequests> requests_for_file(const Fd& directory, const std::string& name,
                                       const PushProtocol& protocol, const Labels& labels) {
  TRY_VALUE(profile, read_finished_file(directory, name));
  TRY_VALUE(selection, select_samples(profile, {}));
  std::vector<ServiceSeries> all = split_by_service(selection, protocol.instance_ids);
  for (ServiceSeries& series : all) {
    for (const auto& [key, value] : labels) series.labels[key] = value;
  }
  RequestMaker maker{selection, protocol};
  if (!all.empty()) TRY(maker.add(all));
  return std::move(maker.requests);
}

}  // namespace jvmbpf
