#include "userspace/runtimes/hotspot/jvm_reader.h"

#include "base/clock.h"
#include "symbolizer/hotspot/walk_layout.h"

namespace jvmbpf {
namespace {

// A JVM that generates classes has new frames for ever.
constexpr std::size_t kMaxNamerFrames = 100'000;
// At 19 Hz, less would have much of a busy server's code decoded again and again.
constexpr Nanos kKeepUnusedCode = 600 * kSecond;

}  // namespace

JvmReader::JvmReader(const FoundRuntime& found, FrameTable& frames)
    : namer_frames_(frames.lease()),
      memory_(ProcessMemory::open(found.pid)),
      libjvm_(found.file.shared_elf()) {
  if (libjvm_) load_bias_ = (*libjvm_)->load_bias(found.code.start, found.code.offset).value_or(0);
}

Result<void> JvmReader::read_layout() {
  if (!memory_) return memory_.error();
  if (!libjvm_) return libjvm_.error();
  if (!vm_) {
    TRY_VALUE(vm, VmStructs::read(*memory_, **libjvm_, load_bias_));
    vm_.emplace(std::move(vm));
  }
  TRY_VALUE(layout, read_walk_layout(*vm_, *memory_));
  TRY_VALUE(namer, JavaNamer::create(*vm_, *memory_, namer_frames_));
  layout_ = layout;
  namer_.emplace(std::move(namer));
  return {};
}

void JvmReader::renew_namer() {
  auto namer = JavaNamer::create(*vm_, *memory_, namer_frames_);
  if (!namer) return;
  namer_.emplace(std::move(*namer));
  namer_frames_ = namer_frames_.lease();
}

void JvmReader::begin_round() {
  if (namer_frames_.leased() > kMaxNamerFrames) renew_namer();
  batch_began_ = now();
  if (namer_) namer_->begin_batch();
}

void JvmReader::catch_up_with(Nanos sample_time) {
  if (!namer_ || sample_time <= batch_began_) return;
  batch_began_ = now();
  namer_->begin_batch();
}

void JvmReader::forget_unused_code(Nanos time) {
  if (!namer_ || time < next_forgetting_) return;
  namer_->forget_unused_code();
  next_forgetting_ = time + kKeepUnusedCode;
}

JvmMemoryReader* JvmReader::memory_reader() {
  if (!memory_reader_ && vm_) memory_reader_.emplace(*vm_, *memory_);
  return memory_reader_ ? &*memory_reader_ : nullptr;
}

// A starting JVM has not loaded the classes yet.
JavaThreadNames* JvmReader::thread_names() {
  if (!thread_names_ && vm_ && memory_) {
    if (auto names = JavaThreadNames::create(*vm_, *memory_))
      thread_names_.emplace(std::move(*names));
  }
  return thread_names_ ? &*thread_names_ : nullptr;
}

HeapReaders* JvmReader::heap() {
  if (heap_ || !layout_ || thread_names() == nullptr) return heap_.get();
  if (const auto names = NameLayout::read(*vm_, *memory_)) {
    heap_ =
        std::make_unique<HeapReaders>(*vm_, *memory_, *names, thread_names_->layout(), *layout_);
  }
  return heap_.get();
}

}  // namespace jvmbpf
