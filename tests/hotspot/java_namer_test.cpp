#include "symbolizer/hotspot/naming/java_namer.h"

#include <gmock/gmock.h>

#include <csignal>
#include <cstring>
#include <random>
#include <set>

#include "base/file.h"
#include "symbolizer/elf/elf_file.h"
#include "symbolizer/hotspot/jvm_description.h"
#include "symbolizer/hotspot/thread_names.h"
#include "tests/hotspot/parked_jvm.h"
#include "tests/support/must.h"

namespace jvmbpf::test {
namespace {

using ::testing::AnyOf;
using ::testing::Contains;
using ::testing::Each;
using ::testing::IsSupersetOf;
using ::testing::Not;

// Compiles outer() with middle() inlined, before the thread goes to sleep under them.
const Command kCompileOuter = {"-Xbatch", "-XX:CompileCommand=quiet",
                               "-XX:CompileCommand=compileonly,workloads/Parked.outer",
                               "-XX:CompileCommand=compileonly,workloads/Parked.middle",
                               "-XX:CompileCommand=dontinline,workloads/Parked.takePermit"};

std::vector<std::string> names_of(const std::vector<Frame>& frames) {
  std::vector<std::string> names;
  names.reserve(frames.size());
  for (const Frame& frame : frames) names.emplace_back(frame.name);
  return names;
}

// As Java prints a stack, which leaves out the methods that it marks as hidden.
std::vector<std::string> as_stack_trace(const std::vector<Frame>& frames) {
  std::vector<std::string> lines;
  for (const Frame& frame : frames) {
    if (frame.name.ends_with("$$Lambda.run") || frame.name.ends_with(".runWith")) continue;
    const std::string place = (frame.flags & kFrameNativeMethod) != 0
                                  ? "Native Method"
                                  : std::string{frame.file} + ":" + std::to_string(frame.line);
    lines.push_back(std::string{frame.name} + "(" + place + ")");
  }
  return lines;
}

Frame frame_named(const std::vector<Frame>& frames, std::string_view name) {
  for (const Frame& frame : frames) {
    if (frame.name == name) return frame;
  }
  throw std::runtime_error(std::string{name} + " is not in " +
                           ::testing::PrintToString(names_of(frames)));
}

// A view of real memory that counts reads, and damages one in `rarity` of them.
class WatchedMemory final : public Memory {
 public:
  explicit WatchedMemory(const Memory& real) : real_(real) {}
  bool read(VirtAddr address, void* out, std::size_t size) const override {
    ++reads;
    if (!real_.read(address, out, size)) return false;
    if (rarity == 0 || size == 0 || random_() % rarity != 0) return true;
    auto* bytes = static_cast<std::uint8_t*>(out);
    if (random_() % 8 == 0) std::memset(bytes, random_() % 2 == 0 ? 0xff : 0, size);
    for (std::size_t i = 0; i <= size / 64; ++i) bytes[random_() % size] = random_();
    return true;
  }

  mutable std::size_t reads = 0;
  unsigned rarity = 0;

 private:
  const Memory& real_;
  mutable std::mt19937 random_{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp): seeded to repeat.
};

class Naming : public JdkTest {
 protected:
  void start(const Command& flags) {
    jvm_.emplace(GetParam(), flags);
    memory_.emplace(jvm_->memory());
    namer_.emplace(new_namer());
  }
  JavaNamer new_namer() { return must(JavaNamer::create(jvm_->vm(), *memory_, frames_)); }
  ParkedJvm::Sample sample_after(const std::string& command) {
    jvm_->tell(command);
    return jvm_->sample(*namer_);
  }
  std::vector<Frame> name(const ParkedJvm::Sample& sample) {
    return name_sample(*namer_, frames_, sample);
  }
  void expect_inlined_stack(const Command& flags, FrameKind tier) {
    start(kCompileOuter + flags);
    const auto stack = name(sample_after("nested"));
    EXPECT_EQ(as_stack_trace(stack), jvm_->own_stack());
    EXPECT_EQ(frame_named(stack, "workloads.Parked.outer").kind, tier);
    EXPECT_EQ(frame_named(stack, "workloads.Parked.middle").kind, FrameKind::kInlined);
  }
  // Of the instruction before a call.
  std::uint8_t flags_between_safepoints(const Command& flags) {
    start(kCompileOuter + flags);
    for (raw_frame frame : sample_after("nested").frames) {
      if (frame.kind != FRAME_COMPILED) continue;
      EXPECT_EQ(name({{frame}}).front().flags, 0) << "a call site is always exact";
      frame.flags = FRAME_EXACT_PC;
      frame.detail -= 5;
      return name({{frame}}).front().flags;
    }
    throw std::runtime_error("no compiled frame");
  }
  void expect_no_other_tenant(const Command& flags);

  FrameTable frames_;
  std::optional<ParkedJvm> jvm_;
  std::optional<WatchedMemory> memory_;
  std::optional<JavaNamer> namer_;
};
ON_EVERY_JDK(Naming, 8);

TEST_P(Naming, InterpretedFramesMatchTheJvmsOwnStackTrace) {
  start({"-Xint"});
  const auto stack = name(sample_after("nested"));
  EXPECT_EQ(as_stack_trace(stack), jvm_->own_stack());
  EXPECT_EQ(frame_named(stack, "workloads.Parked.middle").signature, "(I)V");
  EXPECT_EQ(frame_named(stack, "workloads.Parked$$Lambda.run").kind, FrameKind::kInterpreted);
}

TEST_P(Naming, C1FramesMatchTheJvmsOwnStackTrace) {
  expect_inlined_stack({"-XX:TieredStopAtLevel=1"}, FrameKind::kC1);
}

TEST_P(Naming, C2FramesMatchTheJvmsOwnStackTrace) {
  expect_inlined_stack({"-XX:-TieredCompilation"}, FrameKind::kC2);
}

TEST_P(Naming, CodeBetweenSafepointsIsRecordedOnlyWithDebugNonSafepoints) {
  const Command precise = {"-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints"};
  for (const std::string tier : {"-XX:-TieredCompilation", "-XX:TieredStopAtLevel=1"}) {
    EXPECT_NE(flags_between_safepoints({tier}) & (kFrameInferred | kFrameMayHideInlined), 0)
        << tier;
    EXPECT_EQ(flags_between_safepoints(precise + Command{tier}), 0) << tier;
  }
}

TEST_P(Naming, WarmFramesNeedNoReadAndOutliveTheJvm) {
  start(kCompileOuter);
  const auto sample = sample_after("nested");
  const auto stack = name(sample);
  memory_->reads = 0;
  EXPECT_EQ(name(sample), stack);
  EXPECT_EQ(memory_->reads, 0);

  jvm_->child().signal(SIGKILL);
  jvm_->child().wait();
  for (int batch = 0; batch < 100; ++batch) ASSERT_EQ(name(sample), stack);
}

TEST_P(Naming, AnotherCompileIdIsUnloaded) {
  start(kCompileOuter);
  auto sample = sample_after("nested");
  ASSERT_THAT(names_of(name(sample)), Contains("workloads.Parked.outer"));
  for (raw_frame& frame : sample.frames) {
    if (frame.kind == FRAME_COMPILED) frame.detail += std::uint64_t{1} << 32;
  }
  const auto stack = name(sample);
  EXPECT_THAT(names_of(stack), Not(Contains("workloads.Parked.outer")));
  EXPECT_EQ(frame_named(stack, "[unloaded]").flags, kFrameUnnamed);
}

// Each sample is named at once by one namer, and by another only after its class has gone.
void Naming::expect_no_other_tenant(const Command& flags) {
  constexpr int kTenants = 6;
  start(flags);
  jvm_->tell("tenant");  // Loads every other class that the stacks need.
  JavaNamer late = new_namer();
  std::vector<ParkedJvm::Sample> samples;
  std::vector<std::vector<std::string>> stacks;
  std::set<std::uint64_t> addresses;
  std::size_t tenant_frame = 0;
  for (int i = 0; i < kTenants; ++i) {
    samples.push_back(sample_after("tenant"));
    stacks.push_back(names_of(name(samples.back())));
    const std::string tenant = "workloads.Tenant00000" + std::to_string(i + 2) + ".accept";
    tenant_frame = std::find(stacks[i].begin(), stacks[i].end(), tenant) - stacks[i].begin();
    ASSERT_LT(tenant_frame, stacks[i].size()) << ::testing::PrintToString(stacks[i]);
    addresses.insert(std::uint64_t{samples[i].frames.at(tenant_frame).address});
  }
  EXPECT_LT(addresses.size(), kTenants) << "no address was reused, so this shows nothing";
  for (JavaNamer* namer : {&late, &*namer_}) {
    for (int i = 0; i < kTenants; ++i) {
      const auto stack = names_of(name_sample(*namer, frames_, samples[i]));
      ASSERT_EQ(stack.size(), stacks[i].size());
      for (std::size_t depth = 0; depth < stack.size(); ++depth) {
        const bool may_be_gone =
            stacks[i][depth].starts_with("workloads.Tenant") && i + 1 < kTenants;
        EXPECT_THAT(stack[depth], AnyOf(stacks[i][depth], may_be_gone ? "[unloaded]" : "")) << i;
      }
    }
  }
}

TEST_P(Naming, ReusedMethodAddressNeverGivesAnotherName) { expect_no_other_tenant({"-Xint"}); }

TEST_P(Naming, ReusedMethodAddressNeverGivesAnotherNameWithoutPerfData) {
  expect_no_other_tenant({"-Xint", "-XX:-UsePerfData"});
}

TEST_P(Naming, SampleWithoutAnEpochIsNamed) {
  start({"-Xint"});
  auto sample = sample_after("nested");
  sample.epoch = JavaNamer::kNoEpoch;
  EXPECT_EQ(as_stack_trace(name(sample)), jvm_->own_stack());
}

TEST_P(Naming, StubsHaveTheirOwnNames) {
  start({"-Xint"});
  std::vector<Frame> stubs;
  for (const auto& [blob, kind] : jvm_->blobs()) {
    if (kind.ends_with("nmethod")) continue;
    const std::uint64_t size = kind.starts_with("StubRoutines") ? 16384 : 1;
    for (std::uint64_t offset = 0; offset < size; offset += 32) {
      stubs.push_back(name({{{jvm_->code_begin(blob) + offset, FRAME_STUB, 0, blob}}}).at(0));
    }
  }
  EXPECT_THAT(names_of(stubs), IsSupersetOf({"call_stub", "I2C/C2I adapters", "SafepointBlob"}));
  EXPECT_THAT(names_of(stubs), Contains(::testing::HasSubstr("jbyte_disjoint_arraycopy")));
  EXPECT_THAT(stubs, Each(::testing::Field(&Frame::kind, FrameKind::kJvm)));
}

TEST_P(Naming, DamagedMemoryCostsBoundedWork) {
  start(kCompileOuter);
  auto sample = sample_after("nested");
  for (const auto& [blob, kind] : jvm_->blobs()) {
    if (kind.starts_with("Stub")) sample.frames.push_back({blob + 900, FRAME_STUB, 0, blob});
  }
  const JvmMappings mappings = mappings_of(jvm_->child().pid());
  const ElfFile libjvm = must(ElfFile::open(must(open_read_only(mappings.libjvm_path))));
  int unloaded = 0;
  for (unsigned round = 0; round < 60; ++round) {
    memory_->rarity = 2 + round * round / 8;
    memory_->reads = 0;
    const auto damaged = VmStructs::read(*memory_, libjvm, mappings.libjvm_start);
    const VmStructs& vm = damaged ? *damaged : jvm_->vm();
    describe_jvm(vm, *memory_);
    if (auto threads = JavaThreadNames::create(vm, *memory_)) {
      for (const auto& [tid, comm] : jvm_->comms()) threads->name(tid, comm);
    }
    if (auto namer = JavaNamer::create(vm, *memory_, frames_)) {
      const auto stack = name_sample(*namer, frames_, sample);
      EXPECT_GE(stack.size(), sample.frames.size());
      for (const Frame& frame : stack) unloaded += frame.flags == kFrameUnnamed ? 1 : 0;
    }
    EXPECT_LT(memory_->reads, 100'000);
  }
  EXPECT_GT(unloaded, 0) << "the damage never reached the namer";
}

}  // namespace
}  // namespace jvmbpf::test
