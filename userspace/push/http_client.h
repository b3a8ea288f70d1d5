#pragma once

#include <functional>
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

// Posts to one URL, through the environment's proxy. It follows no redirect, which could carry
// credentials elsewhere.
struct HttpClient {
  // Fails if no response came. `give_up` is asked all the while.
  Result<HttpResponse> post(const std::vector<std::string>& headers, const std::string& body,
                            const std::function<bool()>& give_up) const;

  std::string url;
  std::string ca_file;  // If empty, the system's certificates are trusted.
};

}  // namespace jvmbpf
