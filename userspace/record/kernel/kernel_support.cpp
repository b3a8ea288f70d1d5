#include "userspace/record/kernel/kernel_support.h"

#include <bpf/bpf.h>
#include <fmt/core.h>
#include <linux/capability.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include <array>
#include <cstdio>
#include <string>

#include "base/file.h"

namespace jvmbpf {
namespace {

std::optional<KernelVersion> parse_kernel_version(std::string_view text) {
  int major = 0, minor = 0, patch = 0;
  if (std::sscanf(std::string{text}.c_str(), "%4d.%4d.%4d", &major, &minor, &patch) < 2) {
    return std::nullopt;
  }
  return KernelVersion{major, minor, patch};
}

bool has_capability(int capability) {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3, .pid = 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  return ::syscall(SYS_capget, &header, sets.data()) == 0 &&
         (sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability)) != 0;
}

// Reading user memory in the sampling interrupt can deadlock these kernels on the vmap lock.
bool user_reads_can_hang(const KernelVersion& version) {
  using V = KernelVersion;
  return (version >= V{5, 19, 0} && version < V{6, 1, 36}) ||
         (version >= V{6, 2, 0} && version < V{6, 3, 10});
}

// Whether a program loads that calls the helper with (a buffer, its size, 0).
bool accepts_call_of(bpf_func_id helper) {
  const std::array<bpf_insn, 7> program{{
      {.code = BPF_ALU64 | BPF_MOV | BPF_X, .dst_reg = BPF_REG_1, .src_reg = BPF_REG_10},
      {.code = BPF_ALU64 | BPF_ADD, .dst_reg = BPF_REG_1, .imm = -8},
      {.code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_2, .imm = 8},
      {.code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_3},
      {.code = BPF_JMP | BPF_CALL, .imm = helper},
      {.code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_0},
      {.code = BPF_JMP | BPF_EXIT},
  }};
  return static_cast<bool>(Fd{bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, nullptr, "GPL",
                                            program.data(), program.size(), nullptr)});
}

}  // namespace

std::string kernel_name(const KernelVersion& version) {
  const auto& [major, minor, patch] = version;
  return fmt::format("Linux {}.{}.{}", major, minor, patch);
}

KernelVersion upstream_version(std::string_view release, std::string_view version,
                               std::string_view signature) {
  constexpr std::string_view kDebian = " Debian ";
  std::optional<KernelVersion> found;
  if (const auto last = signature.rfind(' '); last != std::string_view::npos) {
    found = parse_kernel_version(signature.substr(last + 1));
  } else if (const auto at = version.find(kDebian); at != std::string_view::npos) {
    found = parse_kernel_version(version.substr(at + kDebian.size()));
  }
  return found.value_or(parse_kernel_version(release).value_or(KernelVersion{}));
}

KernelVersion running_kernel_version() {
  utsname names{};
  ::uname(&names);
  const auto signature = read_file("/proc/version_signature");
  return upstream_version(names.release, names.version, signature ? *signature : "");
}

Result<void> check_privileges() {
  if (has_capability(CAP_SYS_ADMIN) || (has_capability(CAP_BPF) && has_capability(CAP_PERFMON))) {
    return {};
  }
  return Error{"recording needs root, to load BPF programs"}.with_hint(
      ::geteuid() == 0 ? "this container lacks CAP_BPF and CAP_PERFMON: start it with --privileged"
                       : "run it again with sudo");
}

Result<void> check_btf() {
  if (::access("/sys/kernel/btf/vmlinux", R_OK) == 0) return {};
  return Error{"this kernel offers no BTF (/sys/kernel/btf/vmlinux)"}.with_hint(
      "boot one built with CONFIG_DEBUG_INFO_BTF=y, or in a container mount the host's /sys");
}

Result<void> check_kernel_version(const KernelVersion& version) {
  if (version >= KernelVersion{5, 8, 0}) return {};
  return Error{kernel_name(version) + " is too old for jvmbpf's BPF programs"}.with_hint(
      "upgrade to 5.8 or later");
}

Result<void> check_walker_version(const KernelVersion& version) {
  if (version < KernelVersion{5, 17, 0}) {
    return Error{kernel_name(version) + " is too old to walk stacks in BPF"}.with_hint(
        "upgrade to 6.1.36 or later");
  }
  if (user_reads_can_hang(version)) {
    return Error{kernel_name(version) + " can freeze when BPF reads a stack"}.with_hint(
        "upgrade to 6.1.36, 6.3.10, 6.4 or later");
  }
  return {};
}

Result<void> check_lockdown() {
  // Before 5.13 a program that reads the kernel loads, and reads zeros. Containers lack the file.
  const auto modes = read_file("/sys/kernel/security/lockdown");
  const bool is_shown = modes && modes->find("[confidentiality]") != std::string::npos;
  const bool is_felt =
      !accepts_call_of(BPF_FUNC_probe_read_kernel) && accepts_call_of(BPF_FUNC_ktime_get_ns);
  if (!is_shown && !is_felt) return {};
  return Error{"kernel lockdown is set to confidentiality, which keeps BPF from reading the kernel"}
      .with_hint("boot with lockdown=integrity");
}

Result<void> check_kernel_support() {
  TRY(check_privileges());
  TRY(check_kernel_version(running_kernel_version()));
  TRY(check_btf());
  return check_lockdown();
}

std::optional<unsigned> nested_pid_namespace() {
  constexpr unsigned kInitialPidNamespace = 0xeffffffc;  // PROC_PID_INIT_INO, which is ABI.
  struct stat status {};
  if (::stat("/proc/self/ns/pid", &status) != 0 || status.st_ino == kInitialPidNamespace) {
    return std::nullopt;
  }
  return static_cast<unsigned>(status.st_ino);
}

}  // namespace jvmbpf
