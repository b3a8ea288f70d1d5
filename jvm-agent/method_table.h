// The shared memory of method probes: what the recorder asks for, and what the probes count.
//
// The agent makes one for each recorder, as a sealed memfd, and the probes write to it directly. So
// counts are exact however the JVM ends. Only the pages that are used take memory.
// probes-java/Probe.java.in has the same offsets and bucket arithmetic.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace jvmbpf::method_table {

constexpr const char* kName = "jvmbpf-methods";

constexpr std::uint32_t kMaxPatterns = 32;
constexpr std::uint32_t kMaxMethods = 255;  // The next slot is for measuring the probe itself.
constexpr std::uint32_t kSlots = 256;
constexpr std::size_t kTextSize = 512;
// A class, a method and a descriptor can each have 65,535 bytes, so names lie one after another, in
// modified UTF-8 and each ended by a zero.
constexpr std::uint32_t kPatternBytes = 192 << 10;
constexpr std::uint32_t kNameBytes = 640 << 10;

struct Pattern {
  std::uint32_t text;  // In Header::pattern_texts: pkg.Class.method, where * stands for any text.
  std::int64_t min;    // Calls this long are reported one by one.
};

enum class MethodState : std::uint32_t { kFound, kProbed, kFailed };

struct Method {
  std::uint32_t name, descriptor;  // In Header::names. The name is pkg.Class.method.
  char problem[kTextSize];         // With kFailed.
  std::uint32_t patterns;          // A bit for each that matches.
  std::atomic<MethodState> state;
  std::atomic<std::uint32_t> compiled;  // By the JIT's last tier, since the probe went in.
};

// Bits of Header::conditions.
constexpr std::uint32_t kSearched = 1;  // The classes that were loaded have been probed.
constexpr std::uint32_t kWouldDeoptimise = 2;
constexpr std::uint32_t kBroken = 4;  // Header::problem says why.
constexpr std::uint32_t kTooManyMethods = 8;
constexpr std::uint32_t kCompilationsUnseen = 16;

struct Header {
  // Probes count only while this is the number in their code. An old call can end much later.
  std::atomic<std::uint32_t> generation;
  // How many more calls may be reported, by the highest bit of their length. The recorder adds.
  alignas(64) std::atomic<std::int64_t> allowance[64];
  alignas(1024) std::int64_t min[kSlots];

  // The recorder's request, which is whole once `pattern_count` is set.
  Pattern patterns[kMaxPatterns];
  std::uint32_t may_deoptimise;
  std::atomic<std::uint32_t> pattern_count;

  std::atomic<std::uint32_t> conditions;
  char problem[kTextSize];
  std::atomic<std::uint32_t> probe_cost;  // Nanoseconds added to a call; 0 until measured.
  std::atomic<std::uint32_t> method_count;
  Method methods[kMaxMethods];
  std::uint32_t names_size;
  char names[kNameBytes];
  char pattern_texts[kPatternBytes];
};
static_assert(offsetof(Header, allowance) == 64 && offsetof(Header, min) == 1024);

// In the text of a channel::ProbeCall, whose value is the call's length.
struct ReportedCall {
  std::int64_t start;  // CLOCK_MONOTONIC, in the JVM's time namespace.
  std::uint32_t slot;
  std::uint32_t thrown;
};

// 64 buckets for each power of two, up to this many nanoseconds.
constexpr std::uint64_t kLongestCall = (std::uint64_t{1} << 44) - 1;
constexpr std::size_t kBuckets = 2496;
constexpr unsigned bucket_shift(std::size_t bucket) {
  return bucket < 128 ? 0 : static_cast<unsigned>(bucket / 64 - 1);
}
constexpr std::uint64_t bucket_start(std::size_t bucket) {
  return std::uint64_t{bucket - 64 * std::size_t{bucket_shift(bucket)}} << bucket_shift(bucket);
}

// Each method has several, and a thread uses one, so that threads seldom share a cache line.
struct alignas(4096) Stripe {
  std::uint64_t time;
  std::uint64_t thrown;
  std::uint64_t unreported;  // Long enough, but over the allowance.
  alignas(64) std::uint64_t calls[kBuckets];
};
constexpr std::size_t kStripes = 16;
constexpr std::size_t kStripesOffset = 1 << 20;
constexpr std::size_t stripe_offset(std::size_t slot, std::size_t stripe) {
  return kStripesOffset + (slot * kStripes + stripe) * sizeof(Stripe);
}
constexpr std::size_t kSize = stripe_offset(kSlots, 0);
static_assert(sizeof(Header) <= kStripesOffset && sizeof(Stripe) == 20480);

}  // namespace jvmbpf::method_table
