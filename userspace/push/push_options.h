#pragma once

#include <string>
#include <vector>

#include "userspace/push/protocol.h"
#include "userspace/push/secret_headers.h"

namespace jvmbpf {

struct ReceiverOptions {
  const PushProtocol* protocol = nullptr;
  std::string url;  // With or without the protocol's path.
  HeaderSource secret_headers;
};

struct PushOptions {
  std::vector<ReceiverOptions> receivers;
  Labels labels;
  std::string tenant;
  std::string ca_file;
};

}  // namespace jvmbpf
