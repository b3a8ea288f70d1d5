#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/result.h"

namespace jvmbpf {

// One transfer by the host's curl, which knows its certificates, proxies and name services.
class Curl {
 public:
  explicit Curl(const std::string& url) { set("url", url); }

  // An option by its long name. Options go through a file, since they can hold secrets.
  Curl& set(std::string_view option, std::string_view value);
  Curl& set(std::string_view option);
  // It must outlive this.
  Curl& post(std::string_view body);

  // Gives the head of the last response. `give_up` is asked ten times a second.
  Result<std::string> run(std::function<Result<void>(std::string_view)> take_body,
                          const std::function<bool()>& give_up) const;

  static Result<void> check_installed();

 private:
  std::string options_;
  std::string_view body_;
};

}  // namespace jvmbpf
