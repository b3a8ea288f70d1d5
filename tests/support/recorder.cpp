#include "tests/support/recorder.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <nlohmann/json.hpp>

#include "tests/support/paths.h"

namespace jvmbpf::test {
namespace {

ProcessFacts parse_process_facts(const nlohmann::json& json) {
  const auto jvm = json.value("jvm", nlohmann::json::object());
  return {.pid = Pid{json.at("pid").get<std::uint32_t>()},
          .name = json.at("name"),
          .cgroup = json.value("cgroup", ""),
          .samples = json.at("samples"),
          .complete = json.at("complete"),
          .named = json.at("named"),
          .jvm_version = jvm.value("version", ""),
          .jvm_mode = jvm.value("mode", ""),
          .agent = jvm.value("agent", false),
          .audited = jvm.value("audited", 0),
          .agreed = jvm.value("agreed", 0)};
}

}  // namespace

const ProcessFacts& RecordingFacts::process(Pid pid) const {
  for (const auto& candidate : processes) {
    if (candidate.pid == pid) return candidate;
  }
  throw std::runtime_error("no process " + std::to_string(raw(pid)) + " in " + json);
}

Outcome run_jvmbpf(const Command& arguments) { return run(Command{jvmbpf_program()} + arguments); }

Stacks weights_of(const std::string& file, const Command& view) {
  return Stacks::parse(output_of(Command{jvmbpf_program(), "report", file, "-f", "folded"} + view));
}

Stacks stacks_of(const std::string& file, const Command& view) {
  return weights_of(file, Command{"--count"} + view);
}

RecordingFacts facts_of(const std::string& file) {
  RecordingFacts facts{.json = output_of({jvmbpf_program(), "info", file, "--json"})};
  const auto json = nlohmann::json::parse(facts.json);
  json.at("duration_s").get_to(facts.duration_s);
  json.at("samples").get_to(facts.samples);
  json.at("complete").get_to(facts.complete);
  json.at("named").get_to(facts.named);
  json.at("cut").get_to(facts.cut);
  json.at("lost").get_to(facts.lost);
  const auto cost = json.value("cost", nlohmann::json::object());  // A cut file may have none.
  facts.cpu_s = cost.value("cpu_s", 0.0);
  facts.peak_rss_bytes = cost.value("peak_rss_bytes", 0.0);
  facts.bpf_map_bytes = cost.value("bpf_map_bytes", 0.0);
  for (const auto& process : json.at("processes")) {
    facts.processes.push_back(parse_process_facts(process));
  }
  return facts;
}

Recorder::Recorder(const Command& arguments)
    : child_(Command{jvmbpf_program(), "record", "-o", file()} + arguments) {
  // The file takes its name only once sampling has started.
  child_.wait_for([&] { return exists(file()); }, "sampling");
}

Outcome Recorder::wait() {
  Outcome outcome = child_.wait();
  if (outcome.status == 0) return outcome;
  throw std::runtime_error("record ended with status " + std::to_string(outcome.status) + ":\n" +
                           outcome.err);
}

Outcome Recorder::stop() {
  child_.signal(SIGINT);
  return wait();
}

std::string Recorder::wait_for_agent() const {
  RecordingFacts so_far;
  child_.wait_for(
      [&] {
        ::usleep(100'000);
        so_far = facts();
        return std::ranges::any_of(so_far.processes, &ProcessFacts::agent);
      },
      "the agent");
  return std::to_string(so_far.duration_s);
}

std::string Recorder::time_now() const {
  return std::to_string(static_cast<double>(now() - launched_) / kSecond);
}

Recorder record_cpu_time(const Child& target, Nanos cpu_time, const Command& options) {
  Recorder recorder{Command{"-p", target.pid_text()} + options};
  target.wait_for_cpu(cpu_time);
  recorder.stop();
  return recorder;
}

}  // namespace jvmbpf::test
