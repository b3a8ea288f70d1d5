// The context that a process publishes in OpenTelemetry's way, under each model of thread-local
// storage.
#include <gmock/gmock.h>

#include "bpf/unwind/architecture.h"
#include "tests/support/paths.h"
#include "tests/support/recorder.h"
#include "tests/support/skip.h"

namespace jvmbpf::test {
namespace {

#ifdef JVMBPF_ARM64
const std::string kDescriptors = "-mtls-dialect=desc", kTraditional = "-mtls-dialect=trad";
#else
const std::string kDescriptors = "-mtls-dialect=gnu2", kTraditional = "-mtls-dialect=gnu";
#endif

struct TlsModel {
  const char* name;
  const char* compiler;
  std::string library_flag;  // Empty for a variable in the program.
  int other_bytes;           // Many leave no room in the static block.
};
std::ostream& operator<<(std::ostream& stream, const TlsModel& model) {
  return stream << model.name;
}

class TraceContext : public ::testing::TestWithParam<TlsModel> {};

TEST_P(TraceContext, LabelsWhatTheThreadDoesWhileItIsAttached) {
  REQUIRE_BPF();
  const auto& [name, compiler, library_flag, other_bytes] = GetParam();
  SKIP_UNLESS(on_path(compiler), "needs that compiler");
  const TempDir directory;
  const Command compile{compiler, "-O1", "-DOTHER_BYTES=" + std::to_string(other_bytes),
                        source_path("tests/requests/programs/publishes_context.c")};
  if (!library_flag.empty())
    output_of(compile + Command{"-shared", "-fPIC", library_flag, "-o", directory / "library.so"});
  output_of(compile +
            Command{library_flag.empty() ? "-rdynamic" : "-DLOADER", "-o", directory / "program"});
  const Child program = start_ready({directory / "program", directory / "library.so"});
  const Recorder recorder =
      record_cpu_time(program, 40 * kMillisecond, {"-e", "wall", "-F", "2999"});

  // It publishes a tenant too, which might be a secret.
  const Stacks all = recorder.stacks({"--by", "service,request,trace,label:tenant"});
  const Stacks traced = all.with("in_trace"), others = all.minus(traced).with("main");
  EXPECT_SHARE(
      traced.with_chain({"orders", "/cart", "ab000000000000000000000000000001", "[unknown]"}),
      traced, 95);
  EXPECT_GT(traced.with("*sleep*").rooted_at("orders").total(), 0);
  for (const char* function : {"in_invalid_record", "outside"}) {
    EXPECT_SHARE(others.with(function).with_chain({"[unknown]", "[unknown]", "[unknown]"}),
                 others.with(function), 100);
  }
}

INSTANTIATE_TEST_SUITE_P(
    , TraceContext,
    ::testing::Values(TlsModel{"Program", "cc", "", 13},
                      TlsModel{"StaticDescriptor", "cc", kDescriptors, 13},
                      TlsModel{"DynamicDescriptor", "cc", kDescriptors, 100'000},
                      TlsModel{"Traditional", "cc", kTraditional, 13},
                      TlsModel{"InitialExec", "cc", "-ftls-model=initial-exec", 13},
                      TlsModel{"Musl", "musl-gcc", kDescriptors, 13}),
    ::testing::PrintToStringParamName());

}  // namespace
}  // namespace jvmbpf::test
