#include "tests/formats/imported.h"

namespace jvmbpf::test {
namespace {

std::string refolded(const std::string& stack, const View& view = {}) {
  std::string text = folded_of(must(load_bytes(stack + " 1\n")), view);
  return text.substr(0, text.size() - 3);
}

TEST(Spelling, OtherToolsNamesBecomeOurs) {
  const std::pair<const char*, const char*> names[] = {
      {"com/x/Y.m", "com.x.Y.m"},
      {"Library/Foo.bar_[j]", "Library.Foo.bar"},
      {"com/x/Y$Z.<init>_[j]", "com.x.Y$Z.<init>"},
      {"com/x/Y:::m", "com.x.Y.m"},
      {"Lcom/x/Y:::m", "com.x.Y.m"},
      {"com/x/Y:.m", "com.x.Y.m"},
      {"com/x/Y::m", "com.x.Y.m"},
      {"LMain:::run", "Main.run"},
      {"com/x/Y.m(Ljava/lang/String|I)V", "com.x.Y.m"},
      {"com/x/Y.m:12_[i]", "com.x.Y.m"},
      {"int[] com.x.Y.m(int, java.lang.String)", "com.x.Y.m"},
      {"clojure/core$map.invoke", "clojure.core$map.invoke"},
      {"com/x/Y$$Lambda$12/0x0000000800c01234.run", "com.x.Y$$Lambda.run"},
      {"com.x.Y$$Lambda$12+0x0000000800c01234.1790421142.run", "com.x.Y$$Lambda.run"},
      {"com/x/Y$$Lambda.0x00007f0a1c000a00.run", "com.x.Y$$Lambda.run"},
      {"com/x/Y$$Lambda$3/1790421142.run", "com.x.Y$$Lambda.run"},
      {"vfs_read+0x9f_[k]", "vfs_read"},
      {"vfs_read+159", "vfs_read"},
      {"shop::Cart::total(int, char const*) const+0x1a40", "shop::Cart::total"},
      {"shop::Cart::operator()(int)", "shop::Cart::operator()"},
      {"std::pair<int, int> shop::split<long>(void (*)(int)) [clone .cold]", "shop::split<long>"},
      {"_ZN4shop4Cart5totalEi", "shop::Cart::total"},
      {"core::fmt::write::h0123456789abcdef", "core::fmt::write"},
      {"memcpy@@GLIBC_2.14", "memcpy"},
  };
  for (const auto& [theirs, ours] : names) EXPECT_EQ(refolded(theirs), ours) << theirs;
}

TEST(Spelling, LeavesAloneWhatOnlyLooksAlike) {
  for (const char* name : {"app/Models/User.php:10",
                           "src/App.js:12",
                           "user@HOST_1",
                           "net/http.(*Server).Serve",
                           "net/http.HandlerFunc.ServeHTTP",
                           "github.com/x/y.Run",
                           "encoding/json.Marshal",
                           "run (app.py:12)",
                           "app.py:12(run)",
                           "JS:~f /srv/App.js:1",
                           "libfoo.so+0x1a4",
                           "memcached+0x1a40",
                           "[vdso]+0x8a0",
                           "shop::Cart::operator()",
                           "(anonymous namespace)::f",
                           "StubRoutines (1)",
                           "Worker(3)",
                           "/var/log/App.log",
                           "read@plt",
                           "Lexer::next",
                           "non-virtual thunk to A::b(int)",
                           "10.0.0.1:5432",
                           "long[]"}) {
    EXPECT_EQ(refolded(name), name);
  }
}

TEST(Spelling, KeepsLinesAndParametersForTheOptionsThatShowThem) {
  View view = detailed_view();
  view.signatures = true;
  const std::string ours = "java.lang.Thread.run():840_[0];a.B.c(int, a.D[]):7_[i];f(char*) const";
  EXPECT_EQ(refolded(ours, view), ours);
  EXPECT_EQ(refolded("a/B.c(I[La/D|)V:7", view), "a.B.c(int, a.D[]):7_[j]");
}

TEST(Spelling, ADottedNameIsJavaOnlyBesideOtherJava) {
  EXPECT_EQ(
      refolded("shop.jar;shop.Main.main;java.util.HashMap.get;JVM_Sleep.cold", detailed_view()),
      "shop.jar;shop.Main.main_[j];java.util.HashMap.get_[j];JVM_Sleep.cold");
  EXPECT_EQ(refolded("runtime.main;main.Run.func1", detailed_view()),
            "runtime.main;main.Run.func1");
}

}  // namespace
}  // namespace jvmbpf::test
