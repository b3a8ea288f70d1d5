#include "userspace/record/jvm/jvm.h"

#include <cerrno>

#include "base/clock.h"
#include "symbolizer/hotspot/walk_layout.h"
#include "userspace/record/jvm/java_command.h"
#include "userspace/record/jvm/jvm_facts.h"

namespace jvmbpf {
namespace {

// Names can be read only while their code and their process live. So each sample is read at once
// while a JVM is new to us, and for a while after its code was unloaded faster than we read it.
constexpr Nanos kEagerFor = 3 * kSecond;

static_assert(JavaNamer::kNoEpoch == NO_EPOCH);

}  // namespace

Jvm::Jvm(Pid pid, const MappedRange& code, const MappedFile& libjvm, const RecordOptions& options,
         FrameTable& frames)
    : pid_(pid),
      options_(options),
      frames_(frames),
      memory_(ProcessMemory::open(pid)),
      libjvm_(libjvm.open_elf()),
      first_seen_(now()),
      main_(main_class_or_jar(pid)),
      eager_until_(first_seen_ + kEagerFor) {
  if (!libjvm_) return;
  for (const Elf64_Phdr& segment : libjvm_->segments()) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
    load_bias_ = raw(code.start) - raw(code.offset) + segment.p_offset - segment.p_vaddr;
    break;
  }
}

Result<void> Jvm::read_layout() {
  if (!memory_) return memory_.error();
  if (!libjvm_) return libjvm_.error();
  if (!vm_) {
    TRY_VALUE(vm, VmStructs::read(*memory_, *libjvm_, load_bias_));
    vm_.emplace(std::move(vm));
  }
  TRY_VALUE(layout, read_walk_layout(*vm_, *memory_));
  TRY_VALUE(namer, JavaNamer::create(*vm_, *memory_, frames_));
  layout_ = layout;
  namer_.emplace(std::move(namer));
  return {};
}

void Jvm::make_plan() {
  const auto read = read_layout();
  if ((!read && read.error().code() == EAGAIN) || !memory_) return;
  JvmFacts facts = read_jvm_facts(pid_, vm_ ? &*vm_ : nullptr, *memory_);
  facts.layout_known = static_cast<bool>(read);
  plan_ = plan_java_profiling(facts, {.mode = options_.java});
  if (vm_) {
    description_ = describe_jvm(*vm_, *memory_);
    if (plan_->precise_inlining) {
      if (auto on = DebugInfoSwitch::turn_on(pid_, *vm_, *memory_))
        debug_info_.emplace(std::move(*on));
    }
  }
  entry_outdated_ = has_news_ = true;
}

bool Jvm::begin_round(std::uint64_t round) {
  if (std::exchange(round_, round) != round) {
    if (!plan_) make_plan();
    if (namer_) namer_->begin_batch();
  }
  return std::exchange(entry_outdated_, false);
}

void Jvm::finish() { debug_info_.reset(); }

const hotspot_layout* Jvm::layout() const {
  return layout_ && plan_ && plan_->mode != JavaMode::kOff ? &*layout_ : nullptr;
}

void Jvm::fill(process_entry& entry) const {
  entry.eager_until = static_cast<__u64>(eager_until_);
  const hotspot_layout* walked = layout();
  if (walked == nullptr || !namer_) return;
  entry.has_jvm = 1;
  entry.jvm = *walked;
  entry.epoch_address = namer_->epoch_address();
}

void Jvm::name(const raw_frame& frame, const sample_record& sample, std::vector<FrameId>& out) {
  if (!namer_ || namer_->append(frame, sample.epoch, out)) return;
  if (const auto time = static_cast<Nanos>(sample.time); time > eager_until_ - kSecond) {
    eager_until_ = time + 10 * kEagerFor;
    entry_outdated_ = true;
  }
}

std::optional<std::string> Jvm::thread_name(Pid inner_tid, std::string_view comm) {
  if (!vm_ || !memory_) return std::nullopt;
  if (!thread_names_) {
    auto names = JavaThreadNames::create(*vm_, *memory_);
    if (!names) return std::nullopt;
    thread_names_.emplace(std::move(*names));
  }
  return thread_names_->name(raw(inner_tid), comm);
}

void Jvm::describe(Process& process) const {
  if (main_ || !description_.main.empty()) process.name = main_.value_or(description_.main);
  process.jvm = JvmInfo{.version = description_.version,
                        .vm_name = description_.vm_name,
                        .mode = std::string{to_string(plan_ ? plan_->mode : options_.java)},
                        .flags = description_.flags};
  if (plan_ && !plan_->warning.empty()) process.notes.push_back(plan_->warning);
}

}  // namespace jvmbpf
