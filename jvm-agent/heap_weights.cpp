#include "jvm-agent/heap_weights.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <utility>

#include "jvm-agent/humongous_objects.h"
#include "jvm-agent/jdk_changes.h"
#include "jvm-agent/vm.h"
#include "jvm-agent/vm_structs.h"

namespace jvmbpf::agent {
namespace {

constexpr std::uint32_t kOversampling = 8;
constexpr double kSamplesRemembered = 128;

struct TlabFields {
  std::uintptr_t allocated_bytes;  // All but those in the current TLAB.
  std::uintptr_t start;
  std::uintptr_t top;
  std::uintptr_t end;
  std::uintptr_t refills;  // Since the last collection.
};
TlabFields tlab_fields;

struct ThreadTally {
  std::uint32_t session;
  std::uint32_t refills;    // At the last sample that began a TLAB.
  std::uint64_t allocated;  // At the last sample.
  double overshoot;         // How far the last sampled object reached past its sampled byte.
  double inside_share;      // Of recent bytes, those in TLABs.
  double tail;              // The TLAB's room when an object went outside it, and its number.
  std::uint32_t tail_refills;
  double owed;
  // Of recent samples: the bytes between them, and what their chances say that those were.
  double unsampled;
  double expected;
};
pthread_key_t tally_key;
bool has_tally_key = false;
std::atomic<std::uint32_t> weights_session;
std::atomic<std::uint32_t> jvm_interval;

// 1 - exp(-x), with no libm.
double chance_of_a_point(double x) {
  constexpr int kDoublings = 16;
  if (x > 30) return 1;
  const double step = x / (1 << kDoublings);
  double chance = step * (1 - step / 2);
  for (int i = 0; i < kDoublings; ++i) chance *= 2 - chance;
  return chance;
}

bool read_tlab_fields() {
  if (vm.libjvm == nullptr || !vm.has_thread_key) return false;
  const VmStructs structs{vm.libjvm};
  const std::uintptr_t tlab = structs.offset("Thread", "_tlab");
  const auto in_tlab = [&](const char* name) {
    return tlab + structs.offset("ThreadLocalAllocBuffer", name);
  };
  tlab_fields = {structs.offset("Thread", "_allocated_bytes"), in_tlab("_start"), in_tlab("_top"),
                 in_tlab("_end"), in_tlab("_number_of_refills")};
  return tlab != 0 && tlab_fields.allocated_bytes != 0 && tlab_fields.top != tlab &&
         tlab_fields.refills != tlab;
}

ThreadTally* tally_of_this_thread() {
  void* tally = ::pthread_getspecific(tally_key);
  if (tally == nullptr) {
    tally = std::calloc(1, sizeof(ThreadTally));
    if (::pthread_setspecific(tally_key, tally) != 0) return std::free(tally), nullptr;
  }
  return static_cast<ThreadTally*>(tally);
}

// A collection may change these fields meanwhile, since the thread is in native code.
struct TlabView {
  std::uintptr_t start;
  std::uintptr_t top;
  std::uint64_t allocated;
  std::uint32_t refills;
};
TlabView view_tlab(std::uintptr_t thread) {
  const auto word = [&](std::uintptr_t offset) {
    std::atomic_thread_fence(std::memory_order_acquire);
    return value_at<std::uintptr_t>(thread + offset);
  };
  for (int tries = 0;; ++tries) {
    const std::uint64_t before = word(tlab_fields.allocated_bytes);
    const std::uintptr_t start = word(tlab_fields.start);
    const std::uintptr_t top = word(tlab_fields.top);
    if (before == word(tlab_fields.allocated_bytes) || tries == 2) {
      return {start, top, before + (start != 0 && top > start ? top - start : 0),
              value_at<std::uint32_t>(thread + tlab_fields.refills)};
    }
  }
}

// The chance that the JVM passed over an object. All lengths are in intervals, and `gap` is from
// the last sample to this object.
double chance_of_a_miss(const ThreadTally& tally, double size, double gap, bool is_outside) {
  const auto no_point_in = [](double length) { return 1 - chance_of_a_point(length); };
  double miss = no_point_in(size);
  if (vm.release < jdk::kSamplerDrawsAfresh && gap < tally.overshoot) {
    // The overshoot is taken off the next distance where it fits, so short ones are more likely.
    const double q = no_point_in(tally.overshoot);
    const auto none_before = [&](double x) {
      return x < tally.overshoot ? (1 + q) * no_point_in(x) - q : q * no_point_in(x);
    };
    if (none_before(gap) > 1e-6) miss = none_before(gap + size) / none_before(gap);
  }
  // It is held against the whole distance, though the TLAB has used some of that: an exponential
  // amount at worst, which would multiply the chance by 1 + size.
  return is_outside ? miss * (1 + 0.75 * tally.inside_share * size) : miss;
}

// The oldest samplers take nothing more from a TLAB once an object has gone outside it. What filled
// the rest is added to the next small sample.
double skipped_bytes(ThreadTally& tally, std::uintptr_t thread, const TlabView& tlab,
                     bool is_outside, bool is_small) {
  if (tlab.refills != tally.tail_refills) {
    if (tlab.refills > tally.tail_refills)
      tally.owed = std::min(tally.owed, 4.0 * jvm_interval) + tally.tail;
    tally.tail = 0;
    tally.tail_refills = tlab.refills;
  }
  const auto end = value_at<std::uintptr_t>(thread + tlab_fields.end);
  if (is_outside && tally.tail == 0 && end > tlab.top)
    tally.tail = static_cast<double>(end - tlab.top);
  return !is_outside && is_small ? std::exchange(tally.owed, 0) : 0;
}

}  // namespace

std::uint32_t start_heap_weights(std::uint32_t wanted, bool must_see_humongous) {
  if (!has_tally_key && vm.release < jdk::kSamplerCountsRight && read_tlab_fields()) {
    has_tally_key = ::pthread_key_create(&tally_key, std::free) == 0;
  }
  ++weights_session;
  std::uint64_t interval = has_tally_key ? wanted / kOversampling : wanted;
  // Then one in 3,000 of the smallest is missed.
  if (must_see_humongous) interval = std::min(interval, least_humongous_size() / 8);
  jvm_interval = static_cast<std::uint32_t>(std::max<std::uint64_t>(interval, 2));
  return jvm_interval;
}

std::uint64_t heap_weight(jobject local, std::uint64_t size) {
  const auto bytes = static_cast<double>(size);
  const double interval = jvm_interval;
  double others = bytes / chance_of_a_point(bytes / interval) - bytes;
  const auto thread = reinterpret_cast<std::uintptr_t>(
      has_tally_key ? ::pthread_getspecific(vm.thread_key) : nullptr);
  ThreadTally* tally = thread != 0 ? tally_of_this_thread() : nullptr;
  if (tally == nullptr) return size + static_cast<std::uint64_t>(others);

  const TlabView tlab = view_tlab(thread);
  if (tally->session != weights_session) {
    // The chances are trusted until the thread has shown otherwise.
    *tally = {.session = weights_session,
              .allocated = tlab.allocated - size - static_cast<std::uint64_t>(others),
              .inside_share = 1,
              .unsampled = 32 * interval,
              .expected = 32 * interval};
  }
  const auto gap = static_cast<double>(std::max<std::int64_t>(
      static_cast<std::int64_t>(tlab.allocated - tally->allocated - size), 0));
  tally->allocated = tlab.allocated;
  const auto address = value_at<std::uintptr_t>(reinterpret_cast<std::uintptr_t>(local));
  const bool is_outside = address < tlab.start || address >= tlab.top;
  const double x = bytes / interval;
  others = bytes / std::max(1 - chance_of_a_miss(*tally, x, gap / interval, is_outside),
                            chance_of_a_point(x) / 4) -
           bytes;
  tally->overshoot = is_outside ? x - std::min(x / 2, 1.0) : x;
  if (address == tlab.start) {
    // Its chance may have been as high as 1. But each TLAB has only one first object.
    const std::uint32_t tlabs = tlab.refills - (tlab.refills > tally->refills ? tally->refills : 0);
    tally->refills = tlab.refills;
    others = std::min(others, bytes + 8 * bytes * (std::max(tlabs, 1U) - 1));
  }
  tally->inside_share += ((is_outside ? 0 : 1) - tally->inside_share) *
                         std::min((bytes + others) / interval / 32, 1.0);
  if (vm.release < jdk::kSamplerDrawsAfresh)
    others += skipped_bytes(*tally, thread, tlab, is_outside, x < 0.5);
  const double kept = std::max(1 - others / interval / kSamplesRemembered, 0.5);
  tally->unsampled = tally->unsampled * kept + gap;
  tally->expected = tally->expected * kept + others;
  return size + static_cast<std::uint64_t>(others * tally->unsampled / tally->expected);
}

}  // namespace jvmbpf::agent
