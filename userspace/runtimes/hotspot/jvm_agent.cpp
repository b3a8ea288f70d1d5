#include "userspace/runtimes/hotspot/jvm_agent.h"

#include <algorithm>

#include "base/clock.h"
#include "symbolizer/stitch/top_method.h"
#include "symbolizer/unwind/host_walker.h"

namespace jvmbpf {
namespace {

constexpr Nanos kAnswerPatience = 2 * kSecond;  // A system call gets as long as it takes.
constexpr Nanos kQuestionDisorder = 100 * kMillisecond;
constexpr Nanos kRememberAskedFrames = 30 * kSecond;  // An unused id can be another's after 60.
constexpr std::size_t kMaxWaitingSites = 1 << 19;

// Whether the walk was lost in native code, so that more native frames lie above the Java ones.
bool was_cut_in_native_code(std::string_view reason) {
  return !reason.empty() &&
         std::ranges::none_of(
             std::initializer_list<stop_reason>{STOP_JAVA_OFF, STOP_JAVA_UNKNOWN_CODE,
                                                STOP_JAVA_TOP_FRAME, STOP_JAVA_BAD_FRAME},
             [&](stop_reason stop) { return reason == cut_reason(stop); });
}

}  // namespace

JvmAgent::JvmAgent(Pid pid, AgentOptions options, FrameTable& frames)
    : frames_(frames),
      link_(pid, options),
      stitcher_([this](const Site& site) { return is_java(site); }, Site::named) {}

bool JvmAgent::is_java(const Site& site) const {
  return site.kind == Site::Kind::kGenerated ||
         (site.kind == Site::Kind::kNamed &&
          is_java_frame(frames_[static_cast<FrameId>(site.value)].kind));
}

void JvmAgent::add_waiting(StagedSample sample, const sample_record& header, bool only_audit) {
  const Question question{header.inner_tid, header.user_ip, header.user_sp, sample.time};
  latest_question_ = std::max(latest_question_, question.time);
  waiting_sites_ += sample.sites.size();
  waiting_.push_back(
      {question, (header.flags & SAMPLE_IN_SYSCALL) != 0, only_audit, std::move(sample)});
}

void JvmAgent::await_frames(StagedSample sample, const sample_record& header) {
  files_.add(sample);
  add_waiting(std::move(sample), header, false);
}

void JvmAgent::await_audit(const StagedSample& sample, const sample_record& header) {
  if (sample.time >= asked_since_ + kRememberAskedFrames) {
    asked_for_ = {};
    asked_since_ = sample.time;
  }
  for (const Site& site : sample.sites) {
    if (site.kind != Site::Kind::kNamed) continue;
    const auto id = static_cast<FrameId>(site.value);
    if (!asked_for_.insert(id).second) continue;
    const Frame frame = frames_[id];
    if (is_java_frame(frame.kind)) link_.ask_for_class(frame.name.substr(0, frame.name.rfind('.')));
  }
  add_waiting(sample, header, true);
}

void JvmAgent::audit(const Waiting& waiting, const AgentAnswer& answer) {
  NamedStack walk{.cut = waiting.sample.cut_reason};
  for (const Site& site : waiting.sample.sites) {
    if (site.kind == Site::Kind::kNamed) walk.frames.push_back(static_cast<FrameId>(site.value));
  }
  score_.add(stacks_agree(walk, namer_->java_frames(answer), frames_));
}

bool JvmAgent::lacks_delayed_names(const NamedStack& java) const {
  const channel::Control* control = link_.control();
  return control != nullptr && (control->conditions & channel::kNamesDelayed) != 0 &&
         std::ranges::any_of(java.frames,
                             [&](FrameId id) { return (frames_[id].flags & kFrameUnnamed) != 0; });
}

std::vector<FrameId> JvmAgent::walked_java_frames(const StagedSample& sample) const {
  std::vector<FrameId> java;
  for (const Site& site : sample.sites) {
    if (site.kind == Site::Kind::kNamed && is_java(site))
      java.push_back(static_cast<FrameId>(site.value));
  }
  return java;
}

void JvmAgent::complete(Waiting& waiting, const AgentAnswer* answer) {
  StagedSample& sample = waiting.sample;
  const auto first_java =
      std::ranges::find_if(sample.sites, [&](const Site& site) { return is_java(site); });
  const bool has_java = first_java != sample.sites.end();
  if (!has_java && sample.cut_reason.empty()) return;  // The JVM's own threads run stubs too.
  const bool has_gap = !has_java && was_cut_in_native_code(sample.cut_reason);
  if (has_gap && (answer == nullptr || answer->frames.empty())) return;

  NamedStack java{.cut = waiting.in_system_call ? "still in a system call"
                                                : "no answer from the agent"};
  if (answer != nullptr) java = namer_->java_frames(*answer);
  if (sample.cut_reason.empty() && lacks_delayed_names(java)) return;  // The walk is better.
  mend_top_method(java, walked_java_frames(sample), sample.cut_reason.empty(), frames_);
  const VirtAddr code{has_java ? first_java->value : 0};
  if (has_java && first_java->kind == Site::Kind::kGenerated) {
    if (const auto stub = namer_->name_stub(code, sample.time)) {
      java.frames.insert(java.frames.begin(), *stub);
    }
  }
  if (has_gap) {
    java.frames.insert(java.frames.begin(),
                       frames_.intern({.name = "[missing frames]", .flags = kFrameUnnamed}));
  } else if (java.frames.empty()) {
    java.frames.push_back(
        frames_.intern({.name = "[jit]", .kind = FrameKind::kC2, .flags = kFrameUnnamed}));
  }
  stitcher_.stitch(sample.sites, sample.cut_reason.empty(), waiting.question.inner_tid, java);
  if (!has_gap) sample.cut_reason = java.cut;
}

void JvmAgent::poll(Batch& batch, bool at_end) {
  link_.poll();
  AgentFeed* feed = link_.feed();
  if (feed == nullptr) return;  // So nothing has been signalled.
  if (!namer_) namer_.emplace(*feed, frames_);

  const Nanos time = now();
  std::erase_if(waiting_, [&](Waiting& waiting) {
    const Pairing pairing = feed->answers.pair(waiting.question);
    const bool overdue = !waiting.in_system_call && waiting.question.time < time - kAnswerPatience;
    if (!pairing.settled && !overdue && !at_end && waiting_sites_ <= kMaxWaitingSites) return false;
    waiting_sites_ -= waiting.sample.sites.size();
    waiting.in_system_call &= !pairing.settled;
    if (!waiting.only_audit) {
      complete(waiting, pairing.answer);
      batch.samples.push_back(std::move(waiting.sample));
    } else if (pairing.answer != nullptr) {
      audit(waiting, *pairing.answer);
    }
    return true;
  });
  feed->answers.forget_before(
      std::max(latest_question_ - kQuestionDisorder, time - kAnswerPatience));
  if (time >= next_cleaning_) {
    feed->code.forget_before(time - 2 * kAnswerPatience);
    next_cleaning_ = time + kSecond;
  }
}

}  // namespace jvmbpf
