// Real programs run with DebugNonSafepoints. Each rule sees only the PcDescs that exist without it,
// and is compared with the answer from all of them, the full record.
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/file.h"
#include "symbolizer/hotspot/inlining/scope_finder.h"
#include "symbolizer/hotspot/vm_bytes.h"
#include "symbolizer/jit/java_names.h"
#include "tests/support/must.h"
#include "tests/support/workloads.h"
#include "tools/benchmarks/accuracy/sampled_code.h"
#include "tools/benchmarks/accuracy/tables.h"

namespace jvmbpf::test {
namespace {

constexpr int kProgramSamples = 30'000;
constexpr double kLeastWithinRecord = 90, kLeastOverlap = 75;  // For javac.

// One rule's answers beside the full record's. A method is its address.
class Comparison {
 public:
  void add(const CompiledMethod& code, const Attribution& answer, std::uint32_t recorded) {
    const std::uint64_t top = answer.callee != 0 ? answer.callee : code.method_of(answer.scope);
    ++samples_;
    ++self_[top].first;
    ++self_[code.method_of(recorded)].second;
    if (is_within(code, recorded, answer)) {
      ++within_record_;
    } else {
      ++disagreements[{top, code.method_of(recorded)}];
    }
  }
  [[nodiscard]] double percent_of(int samples) const { return 100.0 * samples / samples_; }
  [[nodiscard]] double within_record() const { return percent_of(within_record_); }
  [[nodiscard]] double overlap() const {
    int shared = 0;
    for (const auto& [method, self] : self_) shared += std::min(self.first, self.second);
    return percent_of(shared);
  }
  [[nodiscard]] bool is_on_target() const {
    return within_record() >= kLeastWithinRecord && overlap() >= kLeastOverlap;
  }

  std::map<std::pair<std::uint64_t, std::uint64_t>, int> disagreements;

 private:
  int samples_ = 0, within_record_ = 0;
  std::map<std::uint64_t, std::pair<int, int>> self_;
};

std::uint32_t next_scope(const CompiledMethod& code, std::uint32_t pc_offset,
                         bool only_safepoints) {
  const auto found = std::ranges::find_if(code.pc_descs, [&](const auto& desc) {
    return desc.offset >= pc_offset && (desc.has_values || !only_safepoints);
  });
  return found == code.pc_descs.end() ? CompiledMethod::kNoScope : found->scope;
}

std::string method_name(const Memory& memory, const NameLayout& layout, std::uint64_t method) {
  const VmBytes constant{memory, pointer_at(memory, method + layout.method_const),
                         layout.const_size};
  const std::uint64_t pool = constant.at(layout.const_pool);
  const std::uint64_t klass = pointer_at(memory, pool + layout.pool_holder);
  return java_frame_name(
      layout.symbol(memory, pointer_at(memory, klass + layout.klass_name)).value_or("?"),
      layout.pool_symbol(memory, pool, constant.at<std::uint16_t>(layout.const_name))
          .value_or("?"));
}

Child start_warm_program(const Jdk& jdk, const std::string& program, Command flags) {
  flags = flags + Command{"-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints"};
  // JDK 8 scrambles the record whenever C2 renumbers its nodes (JDK-8201516). These keep it from
  // that.
  if (jdk.major == 8)
    flags = flags + Command{"-XX:MaxNodeLimit=1000000", "-XX:NodeLimitFudgeFactor=100000"};
  Child child = start_ready(Command{jdk.java()} + flags +
                            Command{"-cp", workloads_dir() + "/classes:/usr/share/java/h2.jar",
                                    "workloads.Main", program, "3600"});
  for (int seconds = program == "javac" ? 35 : 12; seconds > 0; --seconds)
    child.wait_for_cpu(kSecond);
  return child;
}

// Prints a row, and adds to `disagreements`. False if it misses a target.
bool compare_on(const Jdk& jdk, const std::string& program, const Command& flags,
                std::string& disagreements) {
  const Child child = start_warm_program(jdk, program, flags);
  const auto mappings = JvmMappings::find(must(read_file(proc_path(child.pid(), "maps"))));
  const RunningJvm jvm = must(RunningJvm::open(child.pid(), mappings.value()));
  const NameLayout layout = must(NameLayout::read(jvm.vm(), jvm.memory()));
  ScopeFinder finder{jvm.memory(), jvm.memory(), layout, ScopeFinder::Rule::kAnchorsOnly};
  std::map<std::uint32_t, std::optional<CompiledMethod>> by_compile_id;
  Comparison ours, ours_in_c2, next_pc_desc;
  sample_compiled_code(child, jvm, program, kProgramSamples, [&](const raw_frame& frame) {
    const auto id = static_cast<std::uint32_t>(frame.detail >> 32);
    auto& code = by_compile_id[id];
    if (!code) code = CompiledMethod::read(jvm.memory(), layout, frame.address, id);
    if (!code) return;
    const auto pc_offset = static_cast<std::uint32_t>(frame.detail);
    const std::uint32_t recorded = next_scope(*code, pc_offset, false);
    const Attribution answer = finder.find(*code, frame);
    ours.add(*code, answer, recorded);
    if (code->tier == FrameKind::kC2) ours_in_c2.add(*code, answer, recorded);
    next_pc_desc.add(*code, {next_scope(*code, pc_offset, true)}, recorded);
  });

  const bool is_met = program != "javac" || (ours.is_on_target() && ours_in_c2.is_on_target());
  fmt::print("| {} | {} |", program, jdk.major);
  for (const Comparison* each : {&ours, &ours_in_c2, &next_pc_desc}) {
    fmt::print(" {:.1f} | {:.1f} |", each->within_record(), each->overlap());
  }
  fmt::print("{}\n", is_met ? "" : " missed");
  std::fflush(stdout);

  std::vector<std::pair<std::pair<std::uint64_t, std::uint64_t>, int>> largest{
      ours.disagreements.begin(), ours.disagreements.end()};
  std::ranges::sort(largest, std::greater{}, [](const auto& each) { return each.second; });
  largest.resize(std::min<std::size_t>(largest.size(), 3));
  for (const auto& [methods, samples] : largest) {
    disagreements +=
        fmt::format("| {} | {} | {:.1f} | `{}` | `{}` |\n", program, jdk.major,
                    ours.percent_of(samples), method_name(jvm.memory(), layout, methods.first),
                    method_name(jvm.memory(), layout, methods.second));
  }
  return is_met;
}

}  // namespace

bool print_programs_table(const std::vector<Jdk>& jdks, const std::vector<std::string>& programs,
                          const Command& flags) {
  constexpr int kOldestJdkOfH2 = 11;
  fmt::print(
      "| program | JDK | jvmbpf: in the record | overlap | C2's code alone: in the record | "
      "overlap "
      "| next PcDesc: in the record | overlap |\n|---|---|---|---|---|---|---|---|\n");
  bool all_met = true;
  std::string disagreements;
  for (const std::string& program : programs) {
    for (const Jdk& jdk : jdks) {
      if (program == "database" && jdk.major < kOldestJdkOfH2) continue;
      all_met &= compare_on(jdk, program, flags, disagreements);
    }
  }
  fmt::print("\n| program | JDK | share | jvmbpf | the full record |\n|---|---|---|---|---|\n{}",
             disagreements);
  return all_met;
}

}  // namespace jvmbpf::test
