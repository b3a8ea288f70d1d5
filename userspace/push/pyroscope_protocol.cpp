// Pyroscope's push.v1.PusherService, as a unary Connect call.

#include <algorithm>
#include <protozero/pbf_writer.hpp>

#include "userspace/formats/gzip.h"
#include "userspace/formats/pprof.h"
#include "userspace/push/protocol.h"

namespace jvmbpf {
namespace {

// Field numbers of Pyroscope's push.proto and types.proto.
namespace pyroscope {
// clang-format off
constexpr protozero::pbf_tag_type
    kSeries = 1,               // PushRequest
    kLabel = 1, kSample = 2,   // RawProfileSeries
    kName = 1, kValue = 2,     // LabelPair
    kRawProfile = 1;           // RawSample
// clang-format on
}  // namespace pyroscope

// Pyroscope would cut a deeper stack at the leaf end, where the time is spent.
constexpr std::size_t kDeepestPyroscopeStack = 1000;

struct PyroscopeType {
  std::string name;
  PprofType sample;
  PprofType period;
};

// The types that Grafana knows from Pyroscope's own clients, where an event has one.
PyroscopeType pyroscope_type(const ServiceSeries& series) {
  const PprofType own{series.type, series.unit};
  const PprofType space{"space", "bytes"};
  if (series.quantity == Quantity::kCpuTime) return {"process_cpu", own, own};
  if (series.quantity == Quantity::kAllocatedHeap)
    return {"memory", {"alloc_in_new_tlab_bytes", "bytes"}, space};
  if (series.quantity == Quantity::kLiveHeap) return {"memory", {"inuse_space", "bytes"}, space};
  if (series.quantity == Quantity::kLockWaitTime)
    return {"mutex", {"delay", "nanoseconds"}, {"mutex", "count"}};
  return {series.type, own, own};
}

Labels pyroscope_labels(const Labels& ours, const std::string& type_name) {
  // Without __delta__, some memory profiles are taken for running totals and subtracted.
  Labels labels{{"__name__", type_name}, {"__delta__", "false"}};
  for (const auto& [key, value] : ours) {
    std::string name = key;
    std::ranges::replace(name, '.', '_');
    labels[name] = value;
  }
  return rename_labels(std::move(labels), {{"service", "service_name"}});
}

Result<RequestBody> encode_pyroscope(const Profile& profile, std::span<const ServiceSeries> all) {
  RequestBody body;
  protozero::pbf_writer request{body.bytes};
  for (const ServiceSeries& series : all) {
    const PyroscopeType type = pyroscope_type(series);
    const std::string pprof =
        encode_pprof(profile, series, type.sample, type.period, kDeepestPyroscopeStack);
    TRY_VALUE(packed, gzip(pprof));
    body.unpacked_size += pprof.size();
    protozero::pbf_writer message{request, pyroscope::kSeries};
    for (const auto& [name, value] : pyroscope_labels(series.labels, type.name)) {
      protozero::pbf_writer label{message, pyroscope::kLabel};
      label.add_string(pyroscope::kName, name);
      label.add_string(pyroscope::kValue, value);
    }
    protozero::pbf_writer{message, pyroscope::kSample}.add_bytes(pyroscope::kRawProfile, packed);
  }
  return body;
}

}  // namespace

const PushProtocol& pyroscope_protocol() {
  static const PushProtocol protocol{
      .name = "pyroscope",
      .path = "/push.v1.PusherService/Push",
      .headers = {"Content-Type: application/proto", "Connect-Protocol-Version: 1"},
      // It keeps some series of a request that it answers with 429, and a retry would double them.
      .one_series_per_request = true,
      .encode = encode_pyroscope,
      .is_retried = [](long status) { return status == 408 || status == 429 || status >= 500; },
      .complaint = [](bool success, const std::string& body) { return success ? "" : body; }};
  return protocol;
}

}  // namespace jvmbpf
