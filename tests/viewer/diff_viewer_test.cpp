#include <gtest/gtest.h>

#include "base/file.h"
#include "tests/report/drawn_profile.h"
#include "tests/support/child.h"
#include "tests/support/must.h"
#include "tests/support/paths.h"
#include "tests/support/skip.h"
#include "tests/support/temp_dir.h"
#include "userspace/views/format_table.h"

namespace jvmbpf::test {
namespace {

TEST(Viewer, ComparesInChromium) {
  SKIP_UNLESS(on_path("chromium") || on_path("chromium-browser"), "needs Chromium");
  SKIP_UNLESS(exists(source_path("node_modules/playwright-core")), "needs `npm ci`");
  const auto shop = [](std::uint32_t seed, std::string_view stack, double cores) {
    DrawnProfile drawn{seed, 10 * kSecond, 999};
    return std::move(drawn.add("shop.Main.run;shop.Order.parse", 0.6).add(stack, cores).profile);
  };
  const Profile before = shop(1, "shop.Main.run;shop.Cart.total;shop.Item.tax", 0.2);
  const Profile again = shop(2, "shop.Main.run;shop.Cart.total;shop.Item.tax", 0.2);
  const Profile after = shop(3, "shop.Main.run;shop.Audit.log", 0.4);
  const TempDir folder;
  const auto save = [&](const std::string& name, const Profile& other, bool reverse) {
    const Diff diff = must(compare_profiles(before, other, {.by = {}, .reverse = reverse}));
    folder.write(name, must(write_to_string([&](Output& out) {
                   return format_named("html")->write_diff(diff, out);
                 })));
  };
  save("changed.html", after, false);
  save("reversed.html", after, true);
  save("equal.html", again, false);

  const Outcome outcome = Child{
      {source_path("tools/run-typescript"), source_path("tests/viewer/diff_pages.ts"),
       folder.path()}}.wait(4 * kPatience);
  EXPECT_EQ(outcome.status, 0) << outcome;
}

}  // namespace
}  // namespace jvmbpf::test
