#pragma once

#include <span>
#include <string>
#include <vector>

#include "userspace/query/service_series.h"

namespace jvmbpf {

struct RequestBody {
  std::string bytes;
  std::size_t unpacked_size = 0;  // What receivers hold against their limits.
};

// What differs between the kinds of receiver.
struct PushProtocol {
  std::string name;  // As its option spells it.
  std::string path;
  std::vector<std::string> headers;
  bool one_series_per_request = false;
  InstanceIds instance_ids = InstanceIds::kWithout;
  Result<RequestBody> (*encode)(const Profile&, std::span<const ServiceSeries>);
  bool (*is_retried)(long status);
  // The complaint in a response. With a status of success, it is empty unless a part was refused.
  std::string (*complaint)(bool success, const std::string& body);
};

const PushProtocol& pyroscope_protocol();
const PushProtocol& otlp_protocol();

}  // namespace jvmbpf
