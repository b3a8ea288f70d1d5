#pragma once

#include <functional>
#include <string>

#include "userspace/push/http_client.h"
#include "userspace/push/protocol.h"
#include "userspace/push/push_options.h"

namespace jvmbpf {

// What became of one request.
struct Delivery {
  enum class Verdict { kAccepted, kRefused, kTryAgain };
  Verdict verdict = Verdict::kTryAgain;
  long status = 0;  // 0 if no response came.
  Nanos retry_after = 0;
  std::string reason;  // Fit for the log.
};

// Sends requests to one receiver, and reads its answers as its protocol says.
class Receiver {
 public:
  static Result<Receiver> create(const ReceiverOptions& receiver, const PushOptions& options);

  Delivery send(const std::string& body, const std::function<bool()>& give_up);

  [[nodiscard]] const PushProtocol& protocol() const { return *options_.protocol; }

 private:
  Receiver(ReceiverOptions options, std::string tenant, HttpClient client)
      : options_(std::move(options)), tenant_(std::move(tenant)), client_(std::move(client)) {}

  ReceiverOptions options_;
  std::string tenant_;
  HttpClient client_;
};

}  // namespace jvmbpf
