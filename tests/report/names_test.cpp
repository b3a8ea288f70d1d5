// Names that other users control stay harmless text.

#include <gmock/gmock.h>
#include <re2/re2.h>

#include <nlohmann/json.hpp>

#include "tests/report/shown.h"
#include "tests/support/stacks.h"

namespace jvmbpf::test {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;

const std::string kSteering = "\x1b[2J\r\nforged\u202e\u009b\xff";

// The shop, with such text in every other place too, and findings that quote it.
Profile hostile_profile(int price_samples = 300) {
  ShopProfile shop{price_samples};
  Profile profile = std::move(shop.profile);
  RecordingInfo& info = profile.info;
  JvmInfo& jvm = *profile.processes[0].jvm;
  for (std::string* text :
       {&info.command_line, &info.jvmbpf_version, &info.host, &info.kernel, &info.architecture,
        &info.cpu_model, &info.clock_source, &jvm.version, &jvm.vm_name, &jvm.mode, &jvm.flags[0],
        &profile.processes[0].name, &profile.processes[0].cgroup, &profile.threads[2].name,
        &profile.cut_reasons[1], &profile.events[3].name, &profile.notes.emplace_back()}) {
    *text += kSteering + std::to_string(price_samples);
  }
  profile.lost[kSteering] = 1;
  profile.gauges.push_back({kGaugeThrottled, ProcessId{0}, kSecond, kSecond});
  return profile;
}

void expect_only_plain_lines(const std::string& text) {
  EXPECT_TRUE(RE2::FullMatch(text, R"((?:\PC|\n)+)")) << text;
  EXPECT_THAT(text, ::testing::Not(HasSubstr("\nforged")));
}

void expect_every_frame(const std::string& text) {
  expect_only_plain_lines(text);
  for (const HostileName& name : kHostileFrames) {
    EXPECT_THAT(text, HasSubstr(std::string{name.shown}));
  }
}

void expect_every_folded_frame(const std::string& text) {
  expect_only_plain_lines(text);
  for (const HostileName& name : kHostileFrames) {
    std::string frame{name.shown};
    std::ranges::replace(frame, ';', '_');
    EXPECT_THAT(text, HasSubstr(";" + frame + " 5"));
  }
}

// JSON escapes names, and so keeps them as they are.
void expect_every_json_frame(const std::string& text) {
  expect_only_plain_lines(text);
  const auto json = nlohmann::json::parse(text);
  std::vector<std::string> names;
  for (const auto& function : json.at("functions")) names.push_back(function.at("name"));
  for (const auto& [given, shown] : kHostileFrames) {
    EXPECT_THAT(names, Contains(std::string{given.starts_with("bad") ? shown : given}));
  }
}

TEST(HostileNames, InText) {
  const std::string text = report_of(hostile_profile(), "text", {.by = {GroupKey::kThread}});
  EXPECT_THAT(text, HasSubstr("held back by its CPU limit"));
  expect_every_frame(text);
  expect_only_plain_lines(written_by(write_summary, hostile_profile()));
}

TEST(HostileNames, InFoldedStacks) {
  const std::string text = report_of(hostile_profile(), "folded");
  expect_every_folded_frame(text);
  EXPECT_EQ(Stacks::parse(text).total(), 1000);
}

TEST(HostileNames, InJson) { expect_every_json_frame(report_of(hostile_profile(), "json")); }

TEST(HostileNames, InInfo) {
  const std::string text = written_by(write_info, hostile_profile());
  expect_only_plain_lines(text);
  EXPECT_THAT(text, HasSubstr("</script><b>_[2J\"进程\" (300"));
  const std::string json = written_by(write_json_info, hostile_profile());
  expect_only_plain_lines(json);
  EXPECT_EQ(nlohmann::json::parse(json)["processes"][2]["name"], "</script><b>\x1b[2J\"进程\"");
}

TEST(HostileNames, InADiff) {
  Diff diff = must(compare_profiles(hostile_profile(300), hostile_profile(100), {}));
  diff.before.label = kSteering;
  for (const Diff::Function& each : diff.functions) diff.causes.push_back({each.name, each.self});
  const auto as = [&](std::string_view format) {
    return must(
        write_to_string([&](Output& out) { return format_named(format)->write_diff(diff, out); }));
  };
  EXPECT_THAT(as("text"), HasSubstr("now runs with"));
  expect_every_frame(as("text"));
  expect_every_folded_frame(as("folded"));
  expect_every_json_frame(as("json"));
}

}  // namespace
}  // namespace jvmbpf::test
