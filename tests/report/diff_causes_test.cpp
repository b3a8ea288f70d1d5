// Which code `diff` names for a change, and what it takes for none.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/report/drawn_profile.h"
#include "tests/report/shown.h"

namespace jvmbpf::test {
namespace {

using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

using CoresByStack = std::map<std::string, double>;

Diff diff_of(const CoresByStack& before, const CoresByStack& after, std::uint8_t flags = 0,
             int frequency = 999) {
  DrawnProfile was{1, 10 * kSecond, frequency}, is{2, 10 * kSecond, frequency};
  for (const auto& [stack, cores] : before) was.add(stack, cores, {}, flags);
  for (const auto& [stack, cores] : after) is.add(stack, cores, {}, flags);
  return must(compare_profiles(was.profile, is.profile, {.by = {}}));
}

std::vector<std::string> marked_causes(const Diff& diff) {
  std::vector<std::string> names;
  for (const Diff::Cause& cause : diff.causes) {
    if (cause.change.rate_significant) names.push_back(diff.names[cause.name].text);
  }
  return names;
}

std::string text_of_diff(const Diff& diff) {
  return must(
      write_to_string([&](Output& out) { return format_named("text")->write_diff(diff, out); }));
}

const CoresByStack kCheckout{{"shop.Main.run;shop.Cart.total;shop.Item.price", 0.1},
                             {"shop.Main.run;shop.Cart.total;shop.Item.tax", 0.1},
                             {"shop.Main.run;shop.Page.render;java.lang.String.format", 0.3},
                             {"shop.Main.run;shop.Order.parse", 0.5}};

CoresByStack checkout_with(const CoresByStack& more) {
  CoresByStack all = kCheckout;
  for (const auto& [stack, cores] : more) all[stack] += cores;
  return all;
}

TEST(DiffCauses, AreTheChangedFunctionsWithTheirSizesAndNotTheirCallers) {
  const Diff diff =
      diff_of(kCheckout, checkout_with({{"shop.Main.run;shop.Cart.total;shop.Item.price", 0.2},
                                        {"shop.Main.run;shop.Cart.total;shop.Item.tax", -0.1},
                                        {"shop.Main.run;shop.Audit.log", 0.05}}));
  ASSERT_THAT(marked_causes(diff),
              ElementsAre("shop.Item.price", "shop.Item.tax", "shop.Audit.log"));
  EXPECT_NEAR(*diff.relative(diff.causes[0].change), 2, 0.3);
  EXPECT_EQ(diff.names[diff.functions[0].name].text, "shop.Item.price");
  EXPECT_THAT(text_of_diff(diff), ContainsRegex("gone .* shop.Item.tax\n.* new .* shop.Audit.log"));
  EXPECT_THAT(text_of_diff(diff), Not(HasSubstr("shop.Cart.total")));
}

TEST(DiffCauses, ALibrarysTimeLeadsToTheUsersFunctionThatAsksForIt) {
  const Diff diff = diff_of(
      kCheckout,
      checkout_with({{"shop.Main.run;shop.Cart.total;shop.Item.price;java.util.regex.Pattern."
                      "compile;java.util.regex.Pattern.atom",
                      0.1}}));
  EXPECT_THAT(marked_causes(diff), ElementsAre("shop.Item.price"));
  EXPECT_THAT(text_of_diff(diff),
              HasSubstr("shop.Item.price, in java.util.regex.Pattern.compile\n"));
}

TEST(DiffCauses, AChangeInALibraryIsNotLostInALargeCaller) {
  const CoresByStack before{{"a.App.main;org.h2.Query.run;org.h2.Index.find", 0.05},
                            {"a.App.main;org.h2.Query.run;org.h2.Row.read", 0.95}};
  CoresByStack after = before;
  after["a.App.main;org.h2.Query.run;org.h2.Index.find"] = 0.15;
  EXPECT_THAT(text_of_diff(diff_of(before, after)),
              HasSubstr("org.h2.Index.find, under a.App.main\n"));
}

TEST(DiffCauses, ManyCalleesThatGrewAlikeAreExplainedByTheirCaller) {
  CoresByStack before{{"main;other", 0.8}}, after = before;
  for (int i = 0; i < 20; ++i) {
    before[fmt::format("main;retry;step{}", i)] = 0.01;
    after[fmt::format("main;retry;step{}", i)] = 0.02;
  }
  EXPECT_THAT(marked_causes(diff_of(before, after)), ElementsAre("retry"));
}

TEST(DiffCauses, AFunctionThatIsMostOfTheProfileIsFound) {
  EXPECT_THAT(marked_causes(diff_of({{"main;big", 0.7}, {"main;small", 0.3}},
                                    {{"main;big", 1.05}, {"main;small", 0.3}})),
              ElementsAre("big"));
  EXPECT_THAT(marked_causes(diff_of({{"main;all", 0.3}}, {{"main;all", 0.9}})), ElementsAre("all"));
}

TEST(DiffCauses, AFunctionAndItsManyCalleesAreOneRow) {
  CoresByStack before{{"main;other", 0.8}, {"main;retry", 0.01}}, after = before;
  after["main;retry"] = 0.25;
  for (int i = 0; i < 20; ++i) {
    before[fmt::format("main;retry;step{}", i)] = 0.01;
    after[fmt::format("main;retry;step{}", i)] = 0.018;
  }
  const Diff diff = diff_of(before, after);
  ASSERT_THAT(marked_causes(diff), ElementsAre("retry"));
  EXPECT_NEAR(diff.causes[0].change.rate, 0.4, 0.04);
}

TEST(DiffCauses, RecursionCountsOnce) {
  const Diff diff = diff_of({{"main;walk;visit;walk", 0.1}, {"main;other", 0.9}},
                            {{"main;walk;visit;walk", 0.3}, {"main;other", 0.9}});
  ASSERT_EQ(marked_causes(diff).size(), 1);
  EXPECT_NEAR(diff.causes[0].change.rate, 0.2, 0.03);
  EXPECT_NEAR(diff.functions[0].total.rate, 0.2, 0.03);
}

TEST(DiffNoise, ASlowerMachineMarksNoCodeAndHidesNoRegression) {
  CoresByStack slower = kCheckout;
  for (auto& [stack, cores] : slower) cores *= stack.ends_with("tax") ? 1 : 1.4;
  const Diff diff = diff_of(kCheckout, slower);
  EXPECT_THAT(marked_causes(diff), IsEmpty());
  EXPECT_THAT(text_of_diff(diff), HasSubstr("but no code stands out"));
  EXPECT_NEAR(worst_regression(diff), 0.36, 0.05);

  slower["shop.Main.run;shop.Cart.total;shop.Item.price"] += 0.14;
  EXPECT_THAT(marked_causes(diff_of(kCheckout, slower)), ElementsAre("shop.Item.price"));
  EXPECT_THAT(text_of_diff(diff_of(kCheckout, slower)), HasSubstr("mostly spread over other code"));
}

// The sums of two real runs. The machine was faster in the second, whose `parse` did 10% more.
TEST(DiffNoise, ARegressionOnAFasterMachineIsStillFirst) {
  const auto run = [](const std::array<double, 6>& samples) {
    CoresByStack cores;
    const char* names[] = {"read", "parse", "price", "group", "render", "sign"};
    for (std::size_t i = 0; i < samples.size(); ++i) {
      cores[fmt::format("a.Job.main;a.Job.{}", names[i])] = samples[i] / 10'000;
    }
    return cores;
  };
  const Diff diff =
      diff_of(run({312, 954, 465, 310, 1165, 411}), run({219, 1189, 390, 250, 852, 415}));
  EXPECT_EQ(diff.names[diff.functions[0].name].text, "a.Job.parse");
  EXPECT_THAT(marked_causes(diff), Not(::testing::Contains("a.Job.render")));
}

TEST(DiffNoise, FewSamplesGiveNoFigureOfChange) {
  const Diff diff = diff_of({{"main;a", 0.03}}, {{"main;a", 0.05}}, 0, 99);
  ASSERT_GT(*diff.relative(diff.overall), 0.2);
  EXPECT_THAT(text_of_diff(diff), HasSubstr("Change   None"));
  EXPECT_THAT(text_of_diff(diff), Not(ContainsRegex("[+*]")));
  EXPECT_EQ(worst_regression(diff), 0);
}

TEST(DiffNoise, TheCompilersWorkMayDifferMoreThanTheProgramsDoes) {
  const auto causes_on = [](ThreadId thread) {
    DrawnProfile was{1, 10 * kSecond, 999}, is{2, 10 * kSecond, 999};
    was.add("shop.Main.run", 0.8).add("start;work", 0.2, thread);
    is.add("shop.Main.run", 0.8).add("start;work", 0.35, thread);
    return marked_causes(must(compare_profiles(was.profile, is.profile, {.by = {}})));
  };
  EXPECT_THAT(causes_on(DrawnProfile::kCompiler), IsEmpty());
  EXPECT_THAT(causes_on(ThreadId{0}), ElementsAre("work"));
}

TEST(DiffNoise, InterpretedCodeIsAChangeOnlyOnceTheCompilerIsDone) {
  const auto causes_while = [](double compiling) {
    DrawnProfile was{1, 10 * kSecond, 999}, is{2, 10 * kSecond, 999};
    for (DrawnProfile* run : {&was, &is}) {
      run->add("a.Job.parse", 0.5).add("a.Job.sign", 0.07);
      run->add("Compile::Compile", compiling, DrawnProfile::kCompiler);
    }
    is.java_kind = FrameKind::kInterpreted;
    is.add("a.Job.sign", 0.13);
    return marked_causes(must(compare_profiles(was.profile, is.profile, {.by = {}})));
  };
  EXPECT_THAT(causes_while(0.4), IsEmpty());
  EXPECT_THAT(causes_while(0.01), ElementsAre("a.Job.sign"));
}

TEST(DiffInlining, TimeThatMovesIntoACallerIsNoChange) {
  const CoresByStack called{{"main;total", 0.1},
                            {"main;total;price", 0.2},
                            {"main;total;price;round", 0.2},
                            {"main;total;wrap;check;malloc", 0.2},
                            {"main;other", 0.3}};
  const CoresByStack inlined{{"main;total", 0.5}, {"main;total;malloc", 0.2}, {"main;other", 0.3}};
  for (const Diff& diff : {diff_of(called, inlined), diff_of(inlined, called)}) {
    EXPECT_THAT(marked_causes(diff), IsEmpty()) << text_of_diff(diff);
    EXPECT_EQ(diff.inlined.size(), 4);
    EXPECT_THAT(text_of_diff(diff), HasSubstr("counts as total"));
    EXPECT_EQ(worst_regression(diff), 0);
  }
}

TEST(DiffInlining, HidesNeitherASlowdownNorAReplacedFunction) {
  const CoresByStack before{{"main;total", 0.1}, {"main;total;price", 0.2}, {"main;other", 0.7}};
  const Diff slower = diff_of(before, {{"main;total", 0.5}, {"main;other", 0.7}});
  ASSERT_THAT(marked_causes(slower), ElementsAre("total"));
  EXPECT_NEAR(slower.causes[0].change.rate, 0.2, 0.04);
  EXPECT_THAT(marked_causes(diff_of(
                  before, {{"main;total", 0.1}, {"main;total;quote", 0.25}, {"main;other", 0.7}})),
              ElementsAre("quote", "price"));
}

TEST(DiffInlining, ImpreciseTimeThatMovesToANeighbourIsNoChange) {
  const CoresByStack before{{"a.B.run;a.B.one", 0.4}, {"a.B.run;a.B.two", 0.1}, {"a.B.rest", 0.5}};
  const CoresByStack after{{"a.B.run;a.B.one", 0.1}, {"a.B.run;a.B.two", 0.4}, {"a.B.rest", 0.5}};
  EXPECT_THAT(marked_causes(diff_of(before, after, kFrameImprecise)), IsEmpty());
  EXPECT_EQ(marked_causes(diff_of(before, after)).size(), 2);
}

}  // namespace
}  // namespace jvmbpf::test
