#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/types.h"

namespace jvmbpf {

struct HttpResponse {
  long status = 0;
  std::string body;       // Its beginning.
  Nanos retry_after = 0;  // 0 if the server didn't say.
};

// Posts to one URL over a connection that it keeps, through the environment's proxy. It follows no
// redirect, which could carry credentials elsewhere. For one thread at a time.
class HttpClient {
 public:
  // Loads libcurl. An empty `ca_file` means the system's certificates.
  static Result<HttpClient> create(const std::string& url, const std::string& ca_file);

  // Fails if no response came. `give_up` is asked about once a second.
  Result<HttpResponse> post(const std::vector<std::string>& headers, const std::string& body,
                            std::function<bool()> give_up);

 private:
  using Handle = std::unique_ptr<void, void (*)(void*)>;
  explicit HttpClient(Handle handle) : handle_(std::move(handle)) {}

  Handle handle_;
};

}  // namespace jvmbpf
