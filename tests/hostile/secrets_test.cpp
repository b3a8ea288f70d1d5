#include "base/secrets.h"

#include <gmock/gmock.h>
#include <zstd.h>

#include <cstring>

#include "base/file.h"
#include "tests/support/must.h"
#include "tests/support/recorder.h"
#include "tests/support/skip.h"
#include "tests/support/workloads.h"
#include "userspace/formats/recording/recording_format.h"

namespace jvmbpf::test {
namespace {

// Each secret holds "S3CR".
constexpr std::pair<const char*, const char*> kOptionsWithSecrets[] = {
    {"-Djavax.net.ssl.keyStorePassword=a,b=S3CR", "-Djavax.net.ssl.keyStorePassword=***"},
    {"-DAWS_SECRET=S3CR", "-DAWS_SECRET=***"},
    {"-Da=jdbc:pg://db/x?user=u&password=S3CR", "-Da=jdbc:pg://db/x?user=u&password=***"},
    {"-Db=amqp://user:S3@S3CR@host/", "-Db=amqp://***@host/"},
    {"-Dc=https://u:S3CR/key=1@host/", "-Dc=https://***"},
    {"-Dd=https://u:S3CR@host/?sig=S3CR", "-Dd=https://***@host/?sig=***"},
    {"-De=jdbc:oracle:thin:scott/S3CR@db:1521", "-De=jdbc:oracle:thin:***@db:1521"},
    {"-Df=root:S3CR@tcp(db:3306)/shop", "-Df=***@tcp(db:3306)/shop"},
    {"-Dg=port=1,apiKey=S3CR", "-Dg=port=1,apiKey=***"},
    {"-Dh=--user ann --password S3CR", "-Dh=--user ann --password ***"},
    {R"(-Di={"db":{"password": "S3CR"}})", R"(-Di={"db":{"password":***)"},
    {"-Dj=Authorization: Basic S3CR", "-Dj=Authorization:***"},
    {"-Dk=Bearer S3CR", "-Dk=Bearer ***"},
    {"-Dl=Login required password = \"S3CR\";", "-Dl=Login required password =***"},
    {"-Dm=ghp_S3CR0123456789abcdefgh", "-Dm=***"},
    {"-Dn=-----BEGIN RSA S3CR", "-Dn=***"},
    {"-Dslack.webhook=https://hooks.example/S3CR", "-Dslack.webhook=***"},
    {"-XX:OnError=notify -p S3CR", "-XX:OnError=notify ***"},
};

TEST(Secrets, AreMaskedWhereverTheyStand) {
  for (const auto& [option, masked] : kOptionsWithSecrets) EXPECT_EQ(mask_secrets(option), masked);
  EXPECT_EQ(mask_secrets("-javaagent:/a.jar=port=1,apiKey=k"),
            "-javaagent:/a.jar=port=1,apiKey=***");
}

TEST(Secrets, AreNotSeenInOrdinaryOptions) {
  for (const char* plain :
       {"-Xmx4g", "-XX:MaxGCPauseMillis=20", "-Dfile.encoding=UTF-8", "-XX:+UseSignalChaining",
        "-Durl=https://auth.example:8443/x", "-Dmail=ann@example.org", "-Xlog:gc*:file=/l/gc.log",
        "-javaagent:/opt/auth/a.jar=port=1", "--add-opens=java.base/java.lang=ALL-UNNAMED",
        "/system.slice/shop@1.service", "=", "@", ""}) {
    EXPECT_EQ(mask_secrets(plain), plain);
  }
}

// The chunks are parts of one stream.
std::string unpacked_recording(const std::string& path) {
  const std::string file = must(read_file(path));
  const std::unique_ptr<ZSTD_DCtx, DeleteWith<ZSTD_freeDCtx>> stream{ZSTD_createDCtx()};
  std::string all;
  recording::ChunkHeader chunk{};
  for (std::size_t at = recording::kHeaderSize; at < file.size(); at += chunk.size) {
    std::memcpy(&chunk, &file[at], sizeof(chunk));
    at += sizeof(chunk);
    std::string piece(chunk.full_size, '\0');
    ZSTD_inBuffer in{&file[at], chunk.size, 0};
    ZSTD_outBuffer out{piece.data(), piece.size(), 0};
    ZSTD_decompressStream(stream.get(), &out, &in);
    EXPECT_EQ(out.pos, piece.size());
    all += piece;
  }
  return all;
}

TEST(Secrets, OfAJvmAndOfTheCommandAreNowhereInTheRecording) {
  REQUIRE_BPF();
  const TempDir folder;
  Command flags{
      "@" + folder.write("options", "-Dfile.token=S3CR -Dfrom.file=shown"),
      "-Dlong.value=" + std::string(300, 'x') + "://u:S3CR" + std::string(300, 'x') + "@h"};
  for (const auto& [option, masked] : kOptionsWithSecrets) flags.emplace_back(option);
  const Command command =
      Command{"env", "API_TOKEN=S3CR", "JAVA_TOOL_OPTIONS=-Denv.password=S3CR -Dfrom.env=shown"} +
      java_workload(default_jdk(), "split", flags) + Command{"1", "--password", "S3CR"};
  const Outcome outcome = run_jvmbpf(Command{"record", "-o", folder / "out.data", "--"} + command);
  ASSERT_EQ(outcome.status, 0) << outcome;

  const std::string recording = unpacked_recording(folder / "out.data");
  for (const char* kept :
       {"-Dfrom.file=shown", "-Dfrom.env=shown", "-Dlong.value...", "workloads.Main"}) {
    EXPECT_NE(recording.find(kept), std::string::npos) << kept;
  }
  for (const auto& [option, masked] : kOptionsWithSecrets) {
    EXPECT_NE(recording.find(masked), std::string::npos) << masked;
  }
  EXPECT_EQ(recording.find("S3CR"), std::string::npos);
}

}  // namespace
}  // namespace jvmbpf::test
