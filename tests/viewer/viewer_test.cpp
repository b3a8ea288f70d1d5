#include <gtest/gtest.h>
#include <unistd.h>

#include "base/file.h"
#include "tests/formats/shop_profile.h"
#include "tests/support/child.h"
#include "tests/support/namespaces.h"
#include "tests/support/paths.h"
#include "tests/support/skip.h"
#include "tests/viewer/server_profile.h"
#include "userspace/formats/input.h"

namespace jvmbpf::test {
namespace {

void write_server_page(const TempDir& folder) {
  folder.write("code/src/shop/web/Orders.java",
               "package shop.web;\r\n" + std::string(8, '\n') +
                   "\tlines.forEach(Line::price);\r\n\tstock.get();\r\n\tprint(\"<img src=x>\");");
  const View view{.source = {folder / "code"}};
  const auto write = [&](Output& out) {
    return format_named("html")->write(ServerProfile{}.profile, view, out);
  };
  folder.write("server.html", must(write_to_string(write)));
}

// Two more workers do for 2.5 s what the first does.
void write_pool_page(const TempDir& folder) {
  ShopProfile shop;
  Profile& profile = shop.profile;
  profile.events.resize(1);
  std::erase_if(profile.samples, [](const Sample& each) { return each.event != EventId{}; });
  for (const std::uint32_t number : {3, 4}) {
    const auto thread = static_cast<ThreadId>(profile.threads.size());
    profile.threads.push_back({ProcessId{}, Pid{110 + number}, fmt::format("worker-{}", number)});
    for (std::size_t i = 0; i < 250; ++i)
      profile.samples.emplace_back(Sample{profile.samples[i]}).thread = thread;
  }
  folder.write("pool.html", must(read_file(shop.save("pool.html"))));
}

// One test writes every page, because starting a browser costs more than all that it does in one.
void drive_pages(const char* browser) {
  ShopProfile shop;
  (void)shop.save("shop.html");
  (void)shop.save("empty.html", {.include = {"absent"}});
  (void)shop.save("cache.html", {.where = {{GroupKey::kContainer, "cache"}}, .reverse = true});

  ShopProfile timeline;
  const ProcessId jvm{0};
  timeline.profile.spans = {
      {"settings", "G1", jvm, {}, 0, 0, {{"MaxHeapSize", "67108864"}}},
      {"deopt", "shop.Cart.total", jvm, {}, 2 * kSecond, 0, {{"reason", "unstable_if"}}},
      {"gc",
       "G1 Full",
       jvm,
       {},
       5 * kSecond,
       500 * kMillisecond,
       {{"cause", "System.gc()"}, {"heap_before", "50331648"}, {"heap_after", "8388608"}}}};
  for (std::int64_t i = 1; i <= 10; ++i) {
    timeline.profile.gauges.push_back({"memory.rss", jvm, i * kSecond, 10 * i << 20});
    timeline.profile.gauges.push_back({"memory.of.code cache", jvm, i * kSecond, 1 << 20});
    timeline.profile.gauges.push_back({"memory.of.<b>stacks", jvm, i * kSecond, 3 * i << 20});
  }
  shop.folder.write("timeline.html", must(read_file(timeline.save("timeline.html"))));

  // A part of a `watch` directory, in which the JVM only paused.
  timeline.profile.origin = Origin::kWatchDirectory;
  timeline.profile.samples.clear();
  shop.folder.write("paused.html", must(read_file(timeline.save("paused.html"))));

  ShopProfile inlined;
  for (auto& node : inlined.profile.stacks) {
    Frame frame = inlined.profile.frames[node.frame];
    if (frame.name != "shop.Item.price") continue;
    frame.flags = kFrameMayHideInlined;
    node.frame = inlined.profile.frames.intern(frame);
  }
  shop.folder.write("inlined.html", must(read_file(inlined.save("inlined.html"))));

  Diff diff = must(compare_profiles(shop.profile, ShopProfile{600}.profile, {.by = {}}));
  diff.before.label = "old.data";
  diff.after.label = "<b>new</b>.data";
  shop.folder.write("diff.html", must(write_to_string([&](Output& out) {
                      return format_named("html")->write_diff(diff, out);
                    })));

  std::string deep = "main";
  for (int i = 0; i < 2047; ++i) deep += ";descend";
  shop.profile =
      must(load_profile({shop.folder.write("deep.folded", deep + ";bottom 3\nmain 1\n")}));
  (void)shop.save("deep.html", {.by = {}});

  write_pool_page(shop.folder);
  write_server_page(shop.folder);
  const Outcome outcome = Child{
      {source_path("tools/run-typescript"), source_path("tests/viewer/pages.ts"),
       shop.folder.path(),
       browser}}.wait(4 * kPatience);
  EXPECT_EQ(outcome.status, 0) << outcome;
}

TEST(Viewer, WorksInChromium) {
  SKIP_UNLESS(on_path("chromium") || on_path("chromium-browser"), "needs Chromium");
  SKIP_UNLESS(exists(source_path("node_modules/playwright-core")), "needs `npm ci`");
  drive_pages("chromium");
}

TEST(Viewer, WorksInFirefox) {
  SKIP_UNLESS(on_path("firefox-esr") || on_path("firefox"), "needs Firefox");
  SKIP_UNLESS(exists(source_path("node_modules/playwright-core")), "needs `npm ci`");
  REQUIRE_ROOT();
  IN_OWN_NAMESPACES();
  drive_pages("firefox");
}

TEST(Viewer, ShortensAndFindsNames) {
  SKIP_UNLESS(on_path("node"), "needs Node.js");
  const Outcome outcome =
      run({source_path("tools/run-typescript"), source_path("tests/viewer/text_forms.ts")});
  EXPECT_EQ(outcome.status, 0) << outcome;
}

}  // namespace
}  // namespace jvmbpf::test
