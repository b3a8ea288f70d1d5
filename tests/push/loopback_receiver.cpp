#include "tests/push/loopback_receiver.h"

#include <sstream>
#include <stdexcept>

#include "tests/support/paths.h"
#include "tests/support/temp_dir.h"

namespace jvmbpf::test {

Command python_script(const std::string& name) {
  return {"/usr/bin/python3", "-B", "-X", "utf8", source_path("tests/push/" + name)};
}

bool has_reference_protobuf() {
  return on_path("protoc") && exists("/usr/lib/python3/dist-packages/google/protobuf");
}

std::vector<std::string> split_at(char separator, const std::string& text) {
  std::vector<std::string> parts;
  std::istringstream stream{text};
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

std::size_t times_in(const std::string& text, const std::string& part) {
  std::size_t count = 0;
  for (auto at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

SeenSample SeenSample::parse(const std::string& line) {
  const auto fields = split_at('\t', line);
  return {std::stoll(fields.at(0)), fields.at(1), fields.at(2), fields.at(3),
          std::stoll(fields.at(4))};
}

LoopbackReceiver::LoopbackReceiver(const Command& certificate_and_key)
    : child_(start_ready(python_script("receiver.py") + certificate_and_key)),
      url_((certificate_and_key.empty() ? "http://127.0.0.1:" : "https://127.0.0.1:") +
           split_at('\n', child_.out()).front()) {}

void LoopbackReceiver::answer(const std::string& answers) const {
  const auto changes = [&] { return times_in(child_.out(), "\nanswering"); };
  const std::size_t before = changes();
  child_.send_line(answers);
  child_.wait_for([&] { return changes() > before; }, "it to take the answers");
}

std::vector<std::string> LoopbackReceiver::lines_of(const std::string& kind) const {
  std::string out = child_.out();
  out.resize(out.rfind('\n'));  // The last line may be half written.
  std::vector<std::string> lines;
  for (const std::string& line : split_at('\n', out)) {
    if (line.starts_with("invalid")) throw std::runtime_error(line);
    if (line.starts_with(kind + "\t")) lines.push_back(line.substr(kind.size() + 1));
  }
  return lines;
}

std::vector<SeenRequest> LoopbackReceiver::requests() const {
  std::vector<SeenRequest> all;
  for (const std::string& line : lines_of("request")) {
    const auto fields = split_at('\t', line);
    all.push_back({std::stoll(fields.at(1)), fields.at(4), fields.at(5)});
  }
  return all;
}

std::vector<SeenSample> LoopbackReceiver::samples() const {
  std::vector<SeenSample> all;
  for (const std::string& line : lines_of("sample")) all.push_back(SeenSample::parse(line));
  return all;
}

std::map<Nanos, std::int64_t> LoopbackReceiver::totals() const {
  std::map<Nanos, std::int64_t> by_time;
  for (const SeenSample& sample : samples()) by_time[sample.time / kMillisecond] += sample.value;
  return by_time;
}

void LoopbackReceiver::wait_for_requests(std::size_t count) const {
  child_.wait_for([&] { return requests().size() >= count; }, "requests");
}

}  // namespace jvmbpf::test
