#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "tests/support/child.h"

namespace jvmbpf::test {

// Debian's own Python, which has its protobuf library.
Command python_script(const std::string& name);
bool has_reference_protobuf();

struct SeenRequest {
  Nanos time = 0;
  std::string target;
  std::string headers;
};

struct SeenSample {
  Nanos time = 0;  // Its profile's.
  std::string type, labels, stack;
  std::int64_t value = 0;

  static SeenSample parse(const std::string& line);
};

// receiver.py, which says what the answers are. It is down until it is given some.
class LoopbackReceiver {
 public:
  explicit LoopbackReceiver(const Command& certificate_and_key = {});

  void answer(const std::string& answers) const;
  [[nodiscard]] const std::string& url() const { return url_; }

  // These throw if a request broke a rule.
  [[nodiscard]] std::vector<SeenRequest> requests() const;
  [[nodiscard]] std::vector<SeenSample> samples() const;
  // The sum of the values, by their profile's time in milliseconds.
  [[nodiscard]] std::map<Nanos, std::int64_t> totals() const;
  void wait_for_requests(std::size_t count) const;

 private:
  [[nodiscard]] std::vector<std::string> lines_of(const std::string& kind) const;

  Child child_;
  std::string url_;
};

std::vector<std::string> split_at(char separator, const std::string& text);
std::size_t times_in(const std::string& text, const std::string& part);

}  // namespace jvmbpf::test
