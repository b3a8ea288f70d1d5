#include "userspace/views/web/source_files.h"

#include <gmock/gmock.h>
#include <sys/stat.h>

#include <filesystem>

#include "tests/support/child.h"
#include "tests/support/jdk.h"
#include "tests/support/must.h"
#include "tests/support/temp_dir.h"

namespace jvmbpf::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// Each runs on a folder, and on a jar of it.
class Sources : public testing::TestWithParam<bool> {
 protected:
  SourceFiles open() {
    if (!GetParam()) return must(SourceFiles::open({folder_ / "in"}));
    output_of({default_jdk().tool("jar"), "cf", folder_ / "in.jar", "-C", folder_ / "in", "."});
    return must(SourceFiles::open({folder_ / "in.jar"}));
  }

  static std::string path_of(SourceFiles& files, const SourceName& name) {
    return files.find(name).value_or(SourceFile{}).path;
  }

  TempDir folder_;
};

TEST_P(Sources, AreFoundByPackageOrByTheEndOfTheirPath) {
  folder_.write("in/app/src/main/java/shop/Cart.java", "// Ours.\r\npackage shop;\r\n");
  folder_.write("in/lib/src/main/java/old/shop/Cart.java", "package old.shop;");
  folder_.write("in/kotlin/Till.kt", "\xEF\xBB\xBFpackage shop.pay\n\nclass Till");
  folder_.write("in/Till.scala", "package shop\npackage pay\n");
  folder_.write("in/Main.java", "class Main {}");
  folder_.write("in/net/io.c", "int net;");
  folder_.write("in/disk/io.c", "int disk;");
  SourceFiles files = open();
  EXPECT_EQ(path_of(files, {"Cart.java", "shop"}), "app/src/main/java/shop/Cart.java");
  EXPECT_EQ(files.find({"Cart.java", "old.shop"}).value().text, "package old.shop;");
  EXPECT_EQ(path_of(files, {"Cart.java", "other"}), "");
  EXPECT_EQ(path_of(files, {"Till.kt", "shop.pay"}), "kotlin/Till.kt");
  EXPECT_EQ(path_of(files, {"Till.scala", "shop.pay"}), "Till.scala");
  EXPECT_EQ(path_of(files, {"Main.java", ""}), "Main.java");
  EXPECT_EQ(path_of(files, {"/build/7/disk/io.c"}), "disk/io.c");
  EXPECT_EQ(path_of(files, {"/build/7/ramdisk/io.c"}), "");
  EXPECT_THAT(files.notes(), ElementsAre());
}

TEST_P(Sources, ArePassedOverIfInDoubtOrTooLarge) {
  folder_.write("in/v1/Cart.java", "package shop; // 1");
  folder_.write("in/v2/Cart.java", "package shop; // 2");
  folder_.write("in/src/Item.java", "package shop;");
  folder_.write("in/target/Item.java", "package shop;");
  folder_.write("in/Huge.java", std::string(3 << 20, ' '));
  SourceFiles files = open();
  EXPECT_EQ(path_of(files, {"Cart.java", "shop"}), "");
  EXPECT_NE(path_of(files, {"Item.java", "shop"}), "");
  EXPECT_EQ(path_of(files, {"Huge.java", ""}), "");
  EXPECT_THAT(files.notes(), ElementsAre(HasSubstr("differ"), HasSubstr("Huge.java was not read")));
}

INSTANTIATE_TEST_SUITE_P(, Sources, testing::Bool(),
                         [](const auto& each) { return each.param ? "jar" : "folder"; });

TEST(SourceFolder, GivesNothingFromOutsideIt) {
  const TempDir folder;
  const std::string outside = folder.write("out/Private.java", "class Private {}");
  folder.write("in/.git/config", "[remote]");
  folder.write("in/.env", "KEY=1");
  std::filesystem::create_symlink(outside, folder / "in/Private.java");
  std::filesystem::create_directory_symlink(folder / "out", folder / "in/out");
  ASSERT_EQ(::mkfifo((folder / "in/Pipe.java").c_str(), 0600), 0);
  SourceFiles files = must(SourceFiles::open({folder / "in"}));
  for (const std::string& name : {outside, std::string{"../out/Private.java"}}) {
    EXPECT_FALSE(files.find({name})) << name;
  }
  for (const char* name :
       {"Private.java", "out/Private.java", "Pipe.java", ".git/config", ".env"}) {
    EXPECT_FALSE(files.find({name})) << name;
    EXPECT_FALSE(files.find({name, ""})) << name;
  }
}

TEST(SourceFolder, GivesOnlySource) {
  const TempDir folder;
  folder.write("deploy/settings.yaml", "key: 1");
  SourceFiles files = must(SourceFiles::open({folder.path()}));
  EXPECT_FALSE(files.find({"deploy/settings.yaml"}));
  EXPECT_FALSE(files.find({"settings.yaml", ""}));
}

TEST(SourceFolder, ThatIsNamedFirstWins) {
  const TempDir folder;
  folder.write("a/Main.java", "a");
  folder.write("b/Main.java", "b");
  EXPECT_EQ(
      must(SourceFiles::open({folder / "b", folder / "a"})).find({"Main.java", ""}).value().text,
      "b");
}

TEST(SourceJar, ThatIsMissingOrCutIsRefused) {
  const TempDir folder;
  EXPECT_THAT(SourceFiles::open({folder / "absent"}).error().text(), HasSubstr("No such file"));
  EXPECT_THAT(SourceFiles::open({folder.write("cut.jar", "PK\3\4 and no more")}).error().text(),
              HasSubstr("neither a folder nor a whole zip file"));
}

}  // namespace
}  // namespace jvmbpf::test
