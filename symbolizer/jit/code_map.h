// Where a JVM's generated code lay, and when, as its agent published it.
#pragma once

#include <absl/container/flat_hash_set.h>

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/types.h"
#include "jvm-agent/channel.h"

namespace jvmbpf {

struct JitCode {
  static constexpr Nanos kStillThere = INT64_MAX;

  VirtAddr start{};
  std::uint32_t size = 0;
  std::uint32_t compile_id = 0;
  std::uint64_t method = 0;  // A jmethodID; 0 for a stub.
  std::string details;       // A stub's name, or a method's channel::ScopeChanges.
  Nanos loaded = 0;
  Nanos unloaded = kStillThere;

  // The methods at `address`, leaf first; the last is `method`. Serves for an interrupted
  // instruction and for a return address alike.
  [[nodiscard]] std::vector<channel::JavaFrame> frames_at(VirtAddr address) const;
};

class CodeMap {
 public:
  // The JVM tells its agent about code after the fact, usually within a millisecond.
  static constexpr Nanos kReportingDelay = 200 * kMillisecond;
  static constexpr std::size_t kBudget = std::size_t{64} << 20;

  // Ends the life of whatever it overlaps.
  void load(JitCode code);
  void unload(VirtAddr start, std::uint64_t method, Nanos time);
  void unload_all(Nanos time);
  // Frees code that no sample from `time` on can be in.
  void forget_before(Nanos time);

  // Null also when it is not certain which of two occupants of that address was running. The
  // pointer lasts until the map changes.
  [[nodiscard]] const JitCode* find(VirtAddr address, Nanos time) const;
  // The code of the nmethod whose header is, or was, at `blob`.
  [[nodiscard]] const JitCode* find_nmethod(VirtAddr blob, std::uint32_t compile_id) const;
  // Whether the method was seen compiled, by itself or inlined, at the first such question or
  // since.
  [[nodiscard]] bool was_compiled(std::uint64_t method);
  [[nodiscard]] bool over_budget() const { return over_budget_; }

 private:
  using Live = std::map<VirtAddr, JitCode>;
  Live::iterator retire(Live::iterator code, Nanos time);
  void add_compiled_methods(const JitCode& code);

  Live live_;  // None overlap.
  std::multimap<VirtAddr, JitCode> retired_;
  std::uint32_t largest_retired_ = 0;
  absl::flat_hash_set<std::uint64_t> compiled_;
  bool knows_compiled_ = false;  // Audits never ask, and so save the work.
  std::size_t bytes_ = 0;
  bool over_budget_ = false;
};

}  // namespace jvmbpf
