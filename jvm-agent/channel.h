// The shared memory between the agent and a recorder: a control block, then a ring of records.
//
// The agent makes it as a sealed memfd and keeps it for the life of the JVM. A recorder opens it
// through /proc, so the kernel decides who may, and holds a lock on it while it records. The kernel
// drops that lock however the recorder ends, which is how the agent knows to turn itself off.
//
// Its name ends in the agent's tag, so both ends are always of one build. See build_tag.h.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace jvmbpf::channel {

constexpr const char* kName = "jvmbpf-agent";
constexpr const char* kPathPrefix = "/memfd:jvmbpf-agent";  // In /proc, of every release's.

constexpr std::size_t kRingOffset = 64 << 10;  // A whole number of pages on every architecture.
constexpr std::size_t kRingSize = 2 << 20;
constexpr std::size_t kSize = kRingOffset + kRingSize;
constexpr std::size_t kMaxRecordSize = 256 << 10;
constexpr std::uint32_t kMaxFrames = 4096;  // Inlined ones count, unlike in a kernel-side walk.
constexpr std::uint32_t kMaxMethodIds = 1'000'000;

enum class State : std::uint32_t {
  kOff,       // No events, no answers, and the ring's memory is given back.
  kStarting,  // Publishing the classes and code that were there before.
  kOn,
  kFailed,  // The JVM refused a thread or an event.
  kBusy,    // The agent of another release is on.
};

// Bits of Control::wanted and Control::granted.
constexpr std::uint32_t kAnswers = 1;       // Answer SIGURG, and name every method.
constexpr std::uint32_t kCompiledCode = 2;  // Publish the JIT's code.
constexpr std::uint32_t kStubs = 4;         // Publish the interpreter and other generated code.
constexpr std::uint32_t kAllocations = 8;   // Sample the malloc family.
constexpr std::uint32_t kFrees = 16;        // With that, also report when a sampled block is freed.
constexpr std::uint32_t kHeapSamples = 1 << 5;
constexpr std::uint32_t kLiveObjects = 1 << 6;  // With that, also report which survive.
constexpr std::uint32_t kLocks = 1 << 7;
constexpr std::uint32_t kExceptions = 1 << 8;
constexpr std::uint32_t kAudits = 1 << 9;    // Answer SIGURG, but name only Control::asked_classes.
constexpr std::uint32_t kNewCode = 1 << 10;  // Publish what the JIT compiles next, up to a limit.
constexpr std::uint32_t kVariedTlabs = 1 << 11;  // JDK 8 only. See Control::tlab_limit_slot.
constexpr std::uint32_t kMethods = 1 << 12;      // Make a method_table.h.
constexpr std::uint32_t kTimers = 1 << 16;       // Send SIGURG by CPU timers. Needs kAnswers.
constexpr std::uint32_t kSpans = 1 << 17;        // Publish the spans of the Java API.

// Bits of Control::conditions.
constexpr std::uint32_t kSignalShared = 1;  // An earlier SIGURG handler sees our signals too.
constexpr std::uint32_t kSignalTaken = 2;   // A later SIGURG handler has replaced the agent's.
constexpr std::uint32_t kMethodIdsCapped = 4;
constexpr std::uint32_t kAllocationsThinned = 8;  // The interval was raised for a while.
constexpr std::uint32_t kNamesDelayed = 16;       // Some classes ran before they were named.
constexpr std::uint32_t kHeapThinned = 1 << 5;
constexpr std::uint32_t kParksUnseen = 1 << 6;
constexpr std::uint32_t kLocksThinned = 1 << 7;
constexpr std::uint32_t kExceptionsThinned = 1 << 8;

// The first argument of the function at Control::allocation_probe. The second is the block, or null
// if its free will not be reported, and the third is the number of bytes that it stands for.
enum class AllocationCall : std::uint64_t {
  kFree,
  kMalloc,
  kCalloc,
  kRealloc,
  kAlignedAlloc,
  kMemalign,
  kPosixMemalign
};
constexpr std::size_t kAllocationCalls = 7;
constexpr const char* kAllocationCallNames[kAllocationCalls] = {
    "free", "malloc", "calloc", "realloc", "aligned_alloc", "memalign", "posix_memalign"};
constexpr std::uint32_t kMaxAllocationInterval = 1 << 30;

constexpr std::uint32_t kMaxAskedClasses = 1024;

// The same for `java.util.Map` and `java/util/Map`. FNV-1a.
constexpr std::uint32_t hash_of_class_name(std::string_view name) {
  std::uint32_t hash = 0x811c'9dc5;
  for (const char c : name)
    hash = (hash ^ static_cast<std::uint8_t>(c == '/' ? '.' : c)) * 0x100'0193;
  return hash;
}

struct Control {
  // The recorder fills in its request, adds one to `request`, and wakes that futex. It may add
  // bits to `wanted` later.
  alignas(256) std::atomic<std::uint32_t> request;
  std::atomic<std::uint32_t> wanted;               // 0 turns the agent off.
  std::atomic<std::uint32_t> allocation_interval;  // Bytes per sample.
  std::atomic<std::uint32_t> heap_interval;        // Likewise.
  std::atomic<std::uint64_t> shortest_lock_wait;   // Nanoseconds.
  std::atomic<std::uint64_t> exception_interval;
  std::atomic<std::uint32_t> tlab_limit_slot;  // Of unsafe_max_tlab_alloc, in the heap's vtable.

  // The rest of this block, and the ring, belong to the request that `accepted` equals.
  alignas(512) std::atomic<std::uint32_t> accepted;
  std::atomic<State> state;
  std::atomic<std::uint32_t> granted;
  std::atomic<std::uint32_t> conditions;
  std::atomic<std::uint32_t> lost_answers;
  std::atomic<std::uint32_t> lost_classes;  // The agent publishes these again when there is room.
  std::atomic<std::uint32_t> lost_code;     // Likewise.
  std::atomic<std::uint64_t> allocation_probe;  // Called for each sample; it does nothing.
  std::atomic<std::uint64_t> event_probe;       // Takes a ProbeCall, and does nothing.
  std::atomic<std::uint64_t> lock_waits;        // A LockWaitsHeader, or 0.
  std::atomic<std::uint32_t> rounds;            // In which all features have caught up.

  // Bytes ever claimed by the agent's threads, and bytes ever read and zeroed by the recorder.
  alignas(256) std::atomic<std::uint64_t> head;
  alignas(256) std::atomic<std::uint64_t> tail;

  alignas(256) std::atomic<std::uint32_t> timer_period;  // Part of the request, in nanoseconds.
  std::atomic<std::uint32_t> lost_ticks;
  std::atomic<std::uint32_t> lost_spans;
  std::atomic<std::uint32_t> moved_spans;  // Dropped, as they had no one thread of the kernel's.

  // Under kLiveObjects, the recorder asks for a safepoint of at most that many nanoseconds, and
  // ends it with 0. The agent says while it holds, and afterwards how long it took.
  std::atomic<std::int64_t> longest_pause;
  std::atomic<std::uint32_t> is_paused;
  std::atomic<std::int64_t> pause_length;

  // The recorder appends the hashes of the classes that its walks have seen.
  alignas(256) std::atomic<std::uint32_t> asked_class_count;
  std::atomic<std::uint32_t> asked_classes[kMaxAskedClasses];
};
// Agents of other releases look at these, so they never change. See other_agents.h.
static_assert(offsetof(Control, state) == 516 && offsetof(Control, conditions) == 524);
static_assert(State::kStarting == State{1} && State::kOn == State{2} && kSignalShared == 1);

enum class RecordType : std::uint32_t {
  kPadding = 1,  // No record wraps around the end of the ring.
  kAnswer = 2,
  kClass = 3,
  kCompiledCode = 4,
  kStub = 5,
  kCodeUnloaded = 6,
  kSurvivors = 10,  // See probe_call.h.
  kTick = 30,       // See timer_records.h.
  kApiSpan = 31,
};

// Starts each record, at a multiple of 8. Written last, in one store: zero means not yet.
struct alignas(8) RecordHeader {
  std::uint32_t size;  // Of the body that follows.
  RecordType type;
};

constexpr std::size_t record_span(std::size_t body_size) {
  return sizeof(RecordHeader) + ((body_size + 7) & ~std::size_t{7});
}

constexpr std::uint16_t kUnknownBci = 0xffff;
constexpr std::uint16_t kNativeBci = 0xfffe;

struct JavaFrame {
  std::uint64_t method : 48;  // A jmethodID, or 0 if the method has none.
  std::uint64_t bci : 16;
};
static_assert(sizeof(JavaFrame) == 8);

// AsyncGetCallTrace's codes, and below -100 the agent's own.
enum class AnswerCode : std::int32_t {
  kOk = 0,  // Also for a thread with no Java frames.
  kNoClassLoadEvent = -1,
  kInGc = -2,
  kUnknownFrameOutsideJava = -3,
  kNotWalkableOutsideJava = -4,
  kUnknownFrame = -5,
  kNotWalkable = -6,
  kUnknownState = -7,
  kThreadExiting = -8,
  kDeoptimising = -9,
  kAtSafepoint = -10,
  kNotJavaThread = -101,
  kBusy = -102,
  kInCallStub = -103,
};

// Bits of Answer::flags.
constexpr std::uint32_t kFromCaller = 1;     // The frames begin at the caller of the code at `ip`.
constexpr std::uint32_t kInInterpreter = 2;  // `ip` lies there.

// Followed by JavaFrames, leaf first.
struct Answer {
  std::uint64_t ip;
  std::uint64_t sp;
  std::int64_t time;  // CLOCK_MONOTONIC, in the JVM's time namespace.
  std::uint32_t tid;  // In the JVM's PID namespace.
  AnswerCode code;
  std::uint32_t flags;
  std::uint32_t duration;  // Nanoseconds in the signal handler, up to `time`.
};
static_assert(sizeof(Answer) == 40);

// A kClass record is unaligned, and a text in it is a u16 length and modified UTF-8:
//   text class signature, text source file, and then to the end of the record, for each method:
//   u64 jmethodID, text name, text descriptor, u16 count, that many LineEntry.
// A large class takes several records.
struct LineEntry {
  std::uint16_t bci;
  std::uint16_t line;
};

// Followed by ScopeChanges in kCompiledCode, by the name in kStub, by nothing in kCodeUnloaded.
struct Code {
  std::uint64_t address;
  std::uint64_t method;
  std::int64_t time;  // When the JVM told the agent, which is a little after the fact.
  std::uint32_t size;
  std::uint32_t compile_id;  // 0 if unknown.
};
static_assert(sizeof(Code) == 32);

// The inlining of the code that ends at `offset`: the outermost `kept` frames of the change before,
// and then the `added` JavaFrames that follow, outermost first.
struct ScopeChange {
  std::uint32_t offset;
  std::uint16_t kept;
  std::uint16_t added;
};

}  // namespace jvmbpf::channel
