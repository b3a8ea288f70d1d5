#include <gtest/gtest.h>

#include "tests/formats/shop_profile.h"
#include "tests/support/child.h"
#include "tests/support/paths.h"
#include "tests/support/skip.h"
#include "userspace/profile/input.h"

namespace jvmbpf::test {
namespace {

// One test writes every page, because starting a browser costs more than all that it does there.
TEST(Viewer, WorksInChromium) {
  SKIP_UNLESS(on_path("chromium") || on_path("chromium-browser"), "needs Chromium");
  SKIP_UNLESS(exists(source_path("node_modules/playwright-core")), "needs `npm ci`");
  ShopProfile shop;
  (void)shop.save("shop.html");
  (void)shop.save("empty.html", {.include = {"absent"}});
  (void)shop.save("cache.html", {.where = {{GroupKey::kContainer, "cache"}}, .reverse = true});

  Diff diff = must(compare_profiles(shop.profile, ShopProfile{600}.profile, {.by = {}}));
  diff.before.label = "old.data";
  diff.after.label = "<b>new</b>.data";
  shop.folder.write("diff.html",
                    must(write_to_string([&](Output& out) { return write_html_diff(diff, out); })));

  std::string deep = "main";
  for (int i = 0; i < 2047; ++i) deep += ";descend";
  shop.profile =
      must(load_profile({shop.folder.write("deep.folded", deep + ";bottom 3\nmain 1\n")}));
  (void)shop.save("deep.html", {.by = {}});

  const Outcome outcome = Child{
      {source_path("tools/run-typescript"), source_path("tests/viewer/pages.ts"),
       shop.folder.path()}}.wait(4 * kPatience);
  EXPECT_EQ(outcome.status, 0) << outcome;
}

}  // namespace
}  // namespace jvmbpf::test
