#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <filesystem>
#include <random>

#include "base/file.h"
#include "jvm-agent/channel.h"
#include "tests/hostile/bystanders.h"
#include "tests/hostile/mock.h"
#include "tests/support/must.h"
#include "tests/support/namespaces.h"
#include "tests/support/skip.h"
#include "userspace/runtimes/hotspot/agent/agent_channel.h"
#include "userspace/runtimes/hotspot/attach/attach.h"
#include "userspace/runtimes/hotspot/attach/library.h"

namespace jvmbpf::test {
namespace {

using testing::HasSubstr;

std::string write_false_libjvm(const TempDir& folder) {
  return folder.write("libjvm.so", must(read_file(workloads_dir() + "/libplugin.so")));
}

std::string attach_socket_of(int pid) { return "/tmp/.java_pid" + std::to_string(pid); }

Fd listen_at(const std::string& path) {
  Fd socket{::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof(address.sun_path) - 1);
  if (::bind(socket.get(), reinterpret_cast<sockaddr*>(&address), sizeof(address)) != 0 ||
      ::listen(socket.get(), 4) != 0) {
    throw_errno("cannot listen at", path);
  }
  return socket;
}

// The agent's end of the channel, which agrees to everything and then writes nonsense.
class ScribblingAgent {
 public:
  explicit ScribblingAgent(unsigned seals = F_SEAL_SHRINK) {
    if (::ftruncate(file_.get(), channel::kSize) != 0) throw_errno("ftruncate");
    ::fcntl(file_.get(), F_ADD_SEALS, seals);
  }

  // Well-framed records until the recorder has read `framed_bytes`, then anything anywhere.
  void scribble(std::uint64_t framed_bytes, Mock::Shared& shared) {
    if (shared.count >= framed_bytes) return scribble_everywhere();
    if (control().request == 0) return;
    control().granted = control().wanted.load();
    control().state = channel::State::kOn;
    control().accepted = control().request.load();
    shared.count = control().tail.load();
    for (int i = 0; i < 200 && control().head - control().tail < channel::kRingSize / 2; ++i) {
      append_random_record();
    }
  }

 private:
  channel::Control& control() { return *memory_.data<channel::Control>(); }
  std::uint64_t random_word() { return random_() >> (random_() % 64); }

  void append_random_record() {
    constexpr std::uint32_t kTypes[] = {1, 2, 3, 4, 5, 6, 10, 30, 31, 99};
    const std::size_t offset = control().head % channel::kRingSize;
    const std::size_t words =
        std::min<std::size_t>(random_() % 40, (channel::kRingSize - offset) / 8 - 1);
    std::uint64_t* record = memory_.data<std::uint64_t>() + (channel::kRingOffset + offset) / 8;
    for (std::size_t i = 1; i <= words; ++i) record[i] = random_word();
    record[0] = std::uint64_t{kTypes[random_() % std::size(kTypes)]} << 32 | words * 8;
    control().head += 8 + words * 8;
  }

  void scribble_everywhere() {
    const std::uint32_t accepted = control().accepted;
    for (int i = 0; i < 1000; ++i) {
      const std::size_t range = i == 0 ? sizeof(channel::Control) : channel::kSize;
      memory_.data<std::uint64_t>()[random_() % (range / 8)] = random_word();
    }
    control().head = random_word();
    control().accepted = accepted;  // Or the recorder would no longer look.
    // Under the recorder's mapping, the first fails and the second takes the pages away.
    if (::ftruncate(file_.get(), 0) == 0) throw std::runtime_error("the channel has shrunk");
    ::fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, channel::kRingOffset,
                channel::kRingSize / 2);
  }

  Fd file_{::memfd_create(tagged_name(channel::kName).c_str(), MFD_ALLOW_SEALING)};
  MappedMemory memory_ =
      must(MappedMemory::map(file_.get(), channel::kSize, PROT_READ | PROT_WRITE));
  std::mt19937_64 random_{7};
};

TEST(FakeJvms, NeitherDelayTheEndNorSpoilTheStacksOfOthers) {
  REQUIRE_BPF();
  IN_OWN_NAMESPACES();
  constexpr std::uint64_t kFramedBytes = 200'000;
  const TempDir folder;
  const std::string false_libjvm = write_false_libjvm(folder);
  const auto scribble_and_run = [&](Mock::Shared& shared, std::uint64_t framed_bytes) {
    become_mock_user();
    ScribblingAgent agent;
    run_generated_code(shared, [&] { agent.scribble(framed_bytes, shared); });
  };
  const Mock with_fifo{"fifo", [&](Mock::Shared& shared) {
                         map_as_code(false_libjvm);
                         mount_private_tmpfs("/tmp");
                         ::mkfifo(own_perf_map_path().c_str(), 0666);
                         scribble_and_run(shared, kFramedBytes);
                       }};
  const Mock with_link{"link", [&](Mock::Shared& shared) {
                         pose_as_a_started_jvm();
                         mount_private_tmpfs("/tmp");
                         write_file("/tmp/private", "1 7fffffffffff only_root_may_read_this\n");
                         ::chmod("/tmp/private", 0600);
                         std::filesystem::create_symlink("/tmp/private", own_perf_map_path());
                         scribble_and_run(shared, ~std::uint64_t{0});
                       }};
  const Mock with_silent_socket{"silent", [&](Mock::Shared& shared) {
                                  map_as_code(false_libjvm);
                                  mount_private_tmpfs("/tmp");
                                  become_mock_user();
                                  const Fd socket = listen_at(attach_socket_of(::getpid()));
                                  run_generated_code(shared);
                                }};
  // The same map as a plain file of its own, to show that it would have been used.
  const Mock honest{"honest", [&](Mock::Shared& shared) {
                      map_as_code(false_libjvm);
                      mount_private_tmpfs("/tmp");
                      become_mock_user();
                      write_file(own_perf_map_path(), "1 7fffffffffff named_by_its_map\n");
                      run_generated_code(shared);
                    }};
  const Bystanders bystanders;

  Recorder recorder{{"-a", "-d", "5", "-F", "499"}};
  expect_end_on_time(recorder, 5 * kSecond);
  const RecordingFacts facts = recorder.facts();

  bystanders.expect_right_stacks(recorder);
  for (const Mock* mock : {&with_fifo, &with_link, &with_silent_socket}) {
    EXPECT_GT(facts.process(mock->pid()).samples, 0);
    EXPECT_NE(facts.process(mock->pid()).jvm_mode, "");
  }
  EXPECT_GE(with_fifo.shared().count, kFramedBytes);
  EXPECT_GT(with_link.shared().count, 0U);
  EXPECT_THAT(facts.json, HasSubstr("its agent's channel is damaged"));
  const Stacks stacks = recorder.stacks();
  EXPECT_EQ(stacks.with("only_root_may_read_this").total(), 0);
  EXPECT_GT(stacks.with("named_by_its_map").total(), 0);
}

TEST(AgentMemory, IsRefusedIfItCouldShrinkUnderOurMapping) {
  const Mock unsealed{"unsealed", [](Mock::Shared& shared) {
                        const ScribblingAgent agent{0};
                        sleep_for_ever(shared);
                      }};
  const auto opened = AgentChannel::open(unsealed.pid(), {});
  ASSERT_FALSE(opened);
  EXPECT_EQ(opened.error().message(), "its agent's channel is not sealed memory");
}

// A fake JVM's attach socket leads to a listener of the test's.
class AttachSocket : public testing::Test {
 protected:
  void SetUp() override { REQUIRE_ROOT(); }

  // `arrange` gets the listener's path and the attach socket's. Gives the connections' bytes.
  std::vector<std::string> attach(
      const std::function<void(const std::string&, const std::string&)>& arrange) {
    const Mock jvm{"jvm", [&](Mock::Shared& shared) {
                     map_as_code(write_false_libjvm(folder_));
                     mount_private_tmpfs("/tmp");
                     become_mock_user();
                     sleep_for_ever(shared);
                   }};
    const std::string root = proc_path(jvm.pid(), "root");
    const Fd listener = listen_at(root + "/tmp/other");
    ::chmod((root + "/tmp/other").c_str(), 0777);
    arrange(root + "/tmp/other", root + attach_socket_of(static_cast<int>(jvm.pid())));
    const auto reply = load_agent(jvm.pid(), false, {});
    EXPECT_THAT(reply ? *reply : reply.error().text(), HasSubstr("is not its own attach socket"));
    std::vector<std::string> received;
    while (const Fd connection{::accept(listener.get(), nullptr, nullptr)}) {
      received.push_back(must(read_all(connection)));
    }
    return received;
  }

  TempDir folder_;
};

TEST_F(AttachSocket, OfAnotherUserIsNotConnectedTo) {
  EXPECT_THAT(attach([](auto& listener, auto& name) { std::filesystem::rename(listener, name); }),
              testing::IsEmpty());
}

TEST_F(AttachSocket, BehindALinkIsNotConnectedTo) {
  const auto link = [](const std::string& listener, const std::string& name) {
    std::filesystem::create_symlink("other", name);
    for (const auto& path : {listener, name}) ASSERT_EQ(::lchown(path.c_str(), kMockUser, 0), 0);
  };
  EXPECT_THAT(attach(link), testing::IsEmpty());
}

TEST_F(AttachSocket, OfAnotherProcessIsSentNothing) {
  const auto give_to_its_user = [](const std::string& listener, const std::string& name) {
    std::filesystem::rename(listener, name);
    ASSERT_EQ(::lchown(name.c_str(), kMockUser, 0), 0);
  };
  EXPECT_THAT(attach(give_to_its_user), testing::ElementsAre(""));
}

}  // namespace
}  // namespace jvmbpf::test
