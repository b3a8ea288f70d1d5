// The table of costly calls, and how findings are ranked.

#include "tests/findings/made_jvm.h"
#include "userspace/findings/call_rules.h"

namespace jvmbpf::test {
namespace {

using Calls = MadeJvm;

TEST_F(Calls, EachRuleFiresFromItsShareOn) {
  const std::map<std::string_view, std::string> frames{
      {"regex-compile", "java.util.regex.Pattern.compile"},
      {"regex-match", "java.util.regex.Matcher.find"},
      {"boxing", "java.lang.Long.valueOf"},
      {"logging", "ch.qos.logback.classic.Logger.info"},
      {"printing", "java.io.PrintStream.println"},
      {"reflection", "java.lang.Class.getMethod"},
      {"resizing", "java.util.HashMap.resize"},
      {"hash-collisions", "java.util.HashMap$TreeNode.find"},
      {"linear-search", "java.util.ArrayList.contains"},
      {"formatting", "java.text.SimpleDateFormat.<init>"},
      {"string-building", "java.lang.StringBuilder.append"},
      {"interning", "java.lang.String.intern"},
      {"serialization", "java.io.ObjectInputStream.readObject"},
      {"json", "com.fasterxml.jackson.databind.ObjectMapper.readValue"},
      {"xml", "javax.xml.parsers.SAXParser.parse"},
      {"compression", "java.util.zip.Deflater.deflate"},
      {"cryptography", "javax.crypto.Cipher.doFinal"},
      {"class-loading", "java.lang.Class.forName"},
      {"stack-traces", "java.lang.Throwable.fillInStackTrace"},
      {"stack-walking", "java.lang.StackWalker.walk"},
      {"finalizers", "java.lang.ref.Finalizer.register"},
      {"thread-churn", "java.lang.Thread.start"},
      {"subprocesses", "java.lang.ProcessBuilder.start"},
      {"deoptimization", "Deoptimization::uncommon_trap"},
      {"locking", "ObjectMonitor::enter"},
      {"thread-switches", "java.util.concurrent.locks.LockSupport.unpark"}};
  for (const CallRule& rule : call_rules()) {
    SCOPED_TRACE(rule.name);
    const Nanos share = std::lround(5000 * rule.share);
    made_.samples.clear();
    run("shop.Cart.total", 5000 - share);
    run("shop.Main.serve;shop.Cart.add;" + frames.at(rule.name) + ";leaf", share - 10);
    EXPECT_THAT(rules(), IsEmpty());
    run("shop.Main.serve;shop.Cart.add;" + frames.at(rule.name), 20);
    ASSERT_THAT(rules(), ElementsAre(rule.name));
    EXPECT_EQ(first().site, "shop.Cart.add:12");
    EXPECT_EQ(first().cost, (share + 10) * kMillisecond);
  }
}

TEST_F(Calls, AFindingNamesTheLineAndWhatItCalls) {
  run("shop.Cart.add;java.lang.String.replaceAll;java.util.regex.Pattern.compile", 750);
  run("shop.Cart.drop;java.util.regex.Pattern.compile", 250);
  EXPECT_EQ(first().title, "Compiling regular expressions takes 20.0% of shop (1)");
  EXPECT_EQ(first().evidence,
            "1.00 s of its 5.00 s of CPU time went to java.util.regex.Pattern.compile. 75% of that "
            "was under shop.Cart.add:12, which calls java.lang.String.replaceAll.");
  EXPECT_THAT(view_of_first(), HasSubstr(R"(--include '^java\.util\.regex\.Pattern\.compile$')"));
}

TEST_F(Calls, TheOutermostCallHasTheTime) {
  run("shop.Cart.add;java.util.logging.Logger.log;shop.Cart.toString;java.lang.String.format",
      1000);
  EXPECT_THAT(rules(), ElementsAre("logging"));
  EXPECT_EQ(first().site, "shop.Cart.add:12");
}

TEST_F(Calls, WhatAFrameworkOnlyCallsIsNotItsTime) {
  const std::string invoke =
      "java.lang.reflect.Method.invoke;jdk.internal.reflect.Accessor.invoke;";
  run(invoke + "shop.Cart.add", 2000, "a");
  run(invoke + "org.h2.Parser.parse", 2000, "b");
  run(invoke + "com.sun.tools.javac.Main.compile", 2000, "c");
  run("javax.xml.parsers.SAXParser.parse;shop.Import.startElement", 4000, "d");
  run("java.lang.Class.forName;shop.Tables.<clinit>", 2000, "e");
  run("org.apache.logging.log4j.web.Log4jServletFilter.doFilter;shop.Cart.add", 2000, "f");
  EXPECT_THAT(rules(), IsEmpty());
}

TEST_F(Calls, WasteInsideALibrarysWorkIsNamedAsSuch) {
  run("shop.Cart.add;com.google.gson.Gson.fromJson;java.lang.Throwable.fillInStackTrace", 2000);
  EXPECT_THAT(rules(), ElementsAre("stack-traces"));
}

TEST_F(Calls, WithNoFrameOfTheUsersALibrarysIsNamed) {
  run("java.lang.Thread.run;com.zaxxer.Pool.check;java.util.regex.Pattern.compile", 1000);
  EXPECT_EQ(first().site, "com.zaxxer.Pool.check:12");
}

TEST_F(Calls, InWallOnlyRunningTimeCounts) {
  record_wall();
  wait("shop.Cart.add;java.util.logging.Logger.log", 90'000);
  EXPECT_THAT(rules(), IsEmpty());
  run("shop.Cart.add;java.util.logging.Logger.log", 1000);
  EXPECT_EQ(first().title, "Logging takes 20.0% of shop (1)");
  EXPECT_THAT(view_of_first(), HasSubstr("state=running"));
}

TEST_F(Calls, AllocationsCostTheirShareOfCollecting) {
  const EventId alloc = add_event({"alloc", "bytes", 0, Quantity::kAllocatedHeap});
  const auto allocate = [&](const std::string& frames, std::uint64_t bytes) {
    made_.samples.push_back(
        {.weight = bytes, .count = 100, .stack = stack(frames), .event = alloc});
  };
  pauses("G1 Young", "G1 Evacuation Pause", 40, 10);
  allocate("shop.Cart.add;=shop.Item", 900 * kMb);
  allocate("shop.Cart.count;java.lang.Long.valueOf;=java.lang.Long", 100 * kMb);
  EXPECT_THAT(rules(), IsEmpty());
  allocate("shop.Cart.count;java.lang.Long.valueOf;=java.lang.Long", 800 * kMb);
  ASSERT_THAT(rules(), ElementsAre("boxing"));
  EXPECT_NEAR(first().cost, 200 * kMillisecond, 1);
  EXPECT_EQ(first().title, "Boxing numbers makes 50.0% of the allocations of shop (1)");
  made_.spans.resize(5);
  EXPECT_THAT(rules(), IsEmpty());
  pauses("G1 Young", "G1 Evacuation Pause", 36, 10);

  run("shop.Cart.count;java.lang.Long.valueOf", 1000);
  ASSERT_THAT(rules(), ElementsAre("boxing"));
  EXPECT_EQ(first().event, "cpu");
}

TEST_F(Calls, CausesAreRankedByCostThenSymptomsThenRemarks) {
  made_.processes[0].jvm->flags = {"-Xcheck:jni"};
  run("shop.Cart.add;java.lang.Long.valueOf", 500);
  run("shop.Cart.add;java.util.HashMap.resize", 1000);
  pauses("G1 Full", "System.gc()", 7, 100);
  EXPECT_THAT(rules(), ElementsAre("resizing", "system-gc", "boxing", "pauses", "jvm-flag"));
}

TEST_F(Calls, AFloodOfExceptionsHasItsThrowerAndACost) {
  const EventId thrown = add_event({"exceptions", "count", 1, Quantity::kExceptions});
  made_.samples.push_back({.weight = 9000,
                           .stack = stack("shop.Cart.add;shop.Sold.<init>;=shop.Sold"),
                           .event = thrown});
  EXPECT_THAT(rules(), IsEmpty());
  made_.samples.back().weight = 100'000;
  EXPECT_EQ(first().site, "shop.Cart.add:12");
  EXPECT_EQ(first().cost, 15 * kMillisecond);
}

}  // namespace
}  // namespace jvmbpf::test
