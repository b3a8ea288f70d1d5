#include "tests/fuzz/targets/shown_profile.h"

#include <algorithm>

#include "base/text.h"
#include "tests/fuzz/targets/targets.h"
#include "tests/support/must.h"
#include "userspace/formats/recording/recording_reader.h"
#include "userspace/formats/recording/rewrite.h"
#include "userspace/query/call_tree.h"
#include "userspace/query/prepare.h"
#include "userspace/views/format_table.h"
#include "userspace/views/summary.h"

namespace jvmbpf::test {
namespace {

enum OtherOutput : std::uint8_t { kInfo, kJsonInfo, kSummary, kDiff, kRewritten, kOtherOutputs };

void check_profile(const Profile& p) {
  const auto check_text = [](std::string_view text) {
    promise(to_valid_utf8(text) == text, "every string is valid UTF-8");
  };
  const auto check_id = [](auto id, const auto& table) {
    promise(static_cast<std::size_t>(id) < table.size(), "every id is in range");
  };
  for (std::uint32_t id = 0; id < p.frames.size(); ++id) check_text(p.frames[FrameId{id}].name);
  for (const Thread& thread : p.threads) {
    check_id(thread.process, p.processes);
    check_text(thread.name);
  }
  for (std::size_t node = 1; node < p.stacks.size(); ++node) {
    promise(raw(p.stacks[node].parent) < node, "a node's parent has a lower number");
    check_id(p.stacks[node].frame, p.frames);
  }
  for (const Sample& sample : p.samples) {
    check_id(sample.stack, p.stacks);
    check_id(sample.wakers, p.wakers);
    for (const Waker& waker : p.wakers_of(sample)) {
      check_id(waker.stack, p.stacks);
      if (waker.thread) check_id(*waker.thread, p.threads);
    }
    check_id(sample.labels, p.labels);
    check_id(sample.thread, p.threads);
    check_id(sample.event, p.events);
    check_id(sample.cut, p.cut_reasons);
  }
}

View view_of(const Profile& profile, Showing showing) {
  unsigned options = showing.options;
  const auto chosen = [&] { return (std::exchange(options, options >> 1) & 1) != 0; };
  View view;
  if (showing.event < profile.events.size()) view.event = profile.events[showing.event].name;
  for (bool* flag :
       {&view.lines, &view.signatures, &view.annotate, &view.reverse, &view.count, &view.no_idle}) {
    *flag = chosen();
  }
  if (chosen()) view.by = {GroupKey::kContainer, GroupKey::kThread, GroupKey::kState};
  if (chosen()) view.where = {{GroupKey::kThread, "a"}};
  if (chosen()) view.exclude = {"^read"};
  if (chosen()) view.from = "0.5";
  if (chosen()) view.to = "-0.5";
  if (chosen()) view.during = "*";
  view.follow = chosen();
  if (chosen()) view.by = {GroupKey::kHolder, GroupKey::kEntry, GroupKey::kPool};
  return view;
}

void check_rewritten(const Profile& profile) {
  Profile again;
  RecordingReader reader{again};
  must(write_as_recording(profile, [&](std::string_view bytes) { return reader.feed(bytes); }));
  must(reader.finish("rewritten"));
  promise(again.warnings.empty() && std::ranges::equal(again.samples, profile.samples, {},
                                                       &Sample::weight, &Sample::weight),
          "what was read can be written and read again");
}

Result<void> show(const Profile& profile, const View& view, std::size_t output, Output& out) {
  switch (output) {
    case kInfo:
      return write_info(profile, out);
    case kJsonInfo:
      return write_json_info(profile, out);
    case kSummary:
      return write_summary(profile, out);
    case kDiff: {
      TRY_VALUE(diff, compare_profiles(profile, profile, view));
      TRY(format_named("text")->write_diff(diff, out));
      return format_named("json")->write_diff(diff, out);
    }
    case kRewritten:
      if (!profile.imported) check_rewritten(profile);  // `merge` refuses those.
      return {};
    default:
      return report_formats()[output - kOtherOutputs].write(profile, view, out);
  }
}

}  // namespace

std::uint8_t output_count() {
  return static_cast<std::uint8_t>(kOtherOutputs + report_formats().size());
}

void check_and_show(Profile& profile, Showing showing) {
  check_profile(profile);
  const View view = view_of(profile, showing);
  if (!prepare_for_view(profile, view)) return;
  if (const auto selection = select_samples(profile, view)) {
    promise(build_call_tree(*selection).nodes[0].total == selection->total,
            "folding loses no weight");
  }
  Output nowhere{[](std::string_view) { return Result<void>{}; }};
  (void)show(profile, view, showing.output % output_count(), nowhere);  // A refusal is fine.
}

}  // namespace jvmbpf::test
