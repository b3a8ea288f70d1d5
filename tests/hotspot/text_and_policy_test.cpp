#include <gtest/gtest.h>

#include <algorithm>

#include "symbolizer/hotspot/jvm_description.h"
#include "symbolizer/hotspot/naming/method_names.h"
#include "symbolizer/jit/java_names.h"
#include "userspace/runtimes/hotspot/java_command.h"
#include "userspace/runtimes/hotspot/policy.h"

namespace jvmbpf {
namespace {

using namespace std::string_literals;

TEST(JavaNames, HiddenClassesLoseAddressAndCounter) {
  for (const char* name :
       {"a/B$$Lambda$7", "a/B$$Lambda$2+0x00007f1698000c30", "a/B$$Lambda+0x0000000801",
        "La/B$$Lambda$7/1831932724;", "La/B$$Lambda$7.0x0000000800c01;", "a.B$$Lambda/0x08c0"}) {
    EXPECT_EQ(java_class_name(name), "a.B$$Lambda") << name;
  }
  EXPECT_EQ(java_class_name("java/lang/invoke/LambdaForm$MH+0x08"),
            "java.lang.invoke.LambdaForm$MH");
  EXPECT_EQ(java_frame_name("a/B$1", "lambda$run$0"), "a.B$1.lambda$run$0");
  EXPECT_EQ(java_class_name("List"), "List");
}

TEST(JavaNames, ModifiedUtf8BecomesUtf8) {
  EXPECT_EQ(from_modified_utf8("a\xed\xa0\xbd\xed\xba\x9aé\xc0\x80"), "a🚚é\0"s);
  EXPECT_EQ(from_modified_utf8("\xed\xa0\xbd\xed"), "\xed\xa0\xbd\xed");
}

TEST(LineTable, TakesTheNearestRowInAnyOrder) {
  // bci 0 is line 10, bci 8 is line 12, and then bci 4 is line 11.
  const std::string table = "\xff\x00\x14\x42\xff\x07\x01\x00"s;
  EXPECT_EQ(line_of_bytecode(table, 0, 3), 10);
  EXPECT_EQ(line_of_bytecode(table, 0, 4), 11);
  EXPECT_EQ(line_of_bytecode(table, 0, 9), 12);
  EXPECT_EQ(line_of_bytecode(table.substr(0, 6), 0, 4), 10);
  EXPECT_EQ(line_of_bytecode("", 0, 4), 0);
  EXPECT_EQ(line_of_bytecodes(table, 0, 0, 3), 10);
  EXPECT_EQ(line_of_bytecodes(table, 0, 3, 4), 0);
}

std::optional<std::string> main_of(std::string line, const std::string& argument_file = "") {
  std::replace(line.begin(), line.end(), ' ', '\0');
  return main_class_or_jar(line + '\0', [&](const std::string& path) {
    return path == "args" ? std::optional{argument_file} : std::nullopt;
  });
}

TEST(MainClass, IsTheFirstWordThatNoOptionTakes) {
  EXPECT_EQ(main_of("/usr/bin/java -Xmx1g -cp a.jar:b.jar shop.Main -jar x.jar"), "shop.Main");
  EXPECT_EQ(main_of("java -jar -Dx=1 /srv/shop.jar run"), "shop.jar");
  EXPECT_EQ(main_of("java --add-opens a/b=c -p mods -m shop/shop.Main"), "shop.Main");
  EXPECT_EQ(main_of("java --module=shop.app"), "shop.app");
  EXPECT_EQ(main_of("java --source 21 src/Shop.java"), "Shop.java");
  EXPECT_EQ(main_of("java shop/Main"), "shop.Main");
  EXPECT_EQ(main_of("java -version"), std::nullopt);
  EXPECT_EQ(main_of("python3 shop.py"), std::nullopt);
  EXPECT_EQ(main_class_or_jar(""), std::nullopt);
}

TEST(MainClass, IsFoundInAndAfterArgumentFiles) {
  EXPECT_EQ(main_of("java @args", "# a.B\r\n-cp \"my dir:\\\r\n  other\"\r\n\r\nshop.Main"),
            "shop.Main");
  EXPECT_EQ(main_of("java @args shop.Main", "-cp lib\n"), "shop.Main");
  EXPECT_EQ(main_of("java @deleted shop.Main"), "shop.Main");
  EXPECT_EQ(main_of("java -cp @deleted shop.Main"), "shop.Main");
  EXPECT_EQ(main_of("java @args shop.Main", "@args"), "shop.Main");
}

TEST(MainClass, IsNeverAnArgumentOfTheProgram) {
  for (const char* line : {"java @deleted hunter2", "java @deleted --user ann",
                           "java @deleted --password my.Secret", "java @deleted pa$$.Word!"}) {
    EXPECT_EQ(main_of(line), std::nullopt) << line;
  }
  EXPECT_EQ(main_of("java @deleted -Ddb.password=x -jar /srv/shop.jar"), "shop.jar");
}

// "auto+load!": the mode, what happens to the agent, and whether the user is warned.
std::string plan_of(const JvmFacts& jvm, const JavaRequest& request = {}) {
  const JavaPlan plan = plan_java_profiling(jvm, request);
  return std::string{to_string(plan.mode)} +
         (plan.load_agent  ? "+load"
          : plan.use_agent ? "+use"
                           : "") +
         (plan.warning.empty() ? "" : "!");
}

TEST(JavaPolicy, AutoLoadsTheAgentOnlyWhereThatIsHarmless) {
  EXPECT_EQ(plan_of({.release = 17, .layout_known = true}), "auto+load");
  EXPECT_EQ(plan_of({.release = 8, .update = 382, .layout_known = true}), "auto+load");
  EXPECT_EQ(plan_of({.release = 8, .update = 372, .layout_known = true}), "auto");
  EXPECT_EQ(plan_of({.release = 21, .layout_known = true}), "auto");
  EXPECT_EQ(plan_of({.release = 17, .layout_known = true, .near_memory_limit = true}), "auto");
  EXPECT_EQ(plan_of({.release = 17, .layout_known = true, .attach_disabled = true}), "auto");
  EXPECT_EQ(plan_of({.release = 17, .layout_known = true}, {.watching = true}), "auto");
  EXPECT_EQ(
      plan_of({.release = 17, .layout_known = true, .agent_loaded = true}, {.watching = true}),
      "auto");
  EXPECT_EQ(plan_of({.release = 25, .layout_known = true, .agent_loaded = true}), "auto+use");
}

TEST(JavaPolicy, SaysSoWhenItMustLoadOrCannot) {
  EXPECT_EQ(plan_of({.release = 17}), "agct+load");
  EXPECT_EQ(plan_of({.release = 29}), "agct+load!");
  EXPECT_EQ(plan_of({.release = 21, .layout_known = true}, {.event_needs_agent = true}),
            "auto+load!");
  EXPECT_EQ(plan_of({.release = 17, .layout_known = true}, {JavaMode::kAgct}), "agct+load");
  EXPECT_EQ(plan_of({.layout_known = true, .attach_disabled = true}, {JavaMode::kAgct}), "auto!");
  EXPECT_EQ(plan_of({.attach_disabled = true}), "off!");
  EXPECT_EQ(plan_of({.agent_loaded = true, .attach_disabled = true}), "agct+use");
  EXPECT_EQ(plan_of({.release = 17}, {JavaMode::kOutside}), "off!");
}

TEST(JavaPolicy, OutsideOffAndOpenJ9AreNeverTouched) {
  for (unsigned bits = 0; bits < 128; ++bits) {
    const auto bit = [&](int n) { return (bits >> n & 1) != 0; };
    const JvmFacts jvm{17, 0, bit(0), bit(1), bit(2), bit(3), bit(4)};
    for (const char* name : {"auto", "agct", "outside", "off"}) {
      const JavaMode mode = parse_java_mode(name).value_or(JavaMode{});
      ASSERT_EQ(to_string(mode), name);
      const JavaPlan plan = plan_java_profiling(jvm, {mode, bit(5), bit(6)});
      EXPECT_FALSE(plan.reason.empty());
      EXPECT_FALSE(plan.walks() && !jvm.layout_known);
      EXPECT_FALSE(plan.load_agent && (jvm.attach_disabled || jvm.agent_loaded));
      if (jvm.is_openj9 || mode == JavaMode::kOutside || mode == JavaMode::kOff) {
        EXPECT_FALSE(plan.use_agent || plan.load_agent);
      }
    }
  }
}

}  // namespace
}  // namespace jvmbpf
