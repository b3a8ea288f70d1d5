#include "userspace/system/kernel_support.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fmt/core.h>
#include <linux/capability.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <span>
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

bool accepts(std::span<const bpf_insn> program) {
  return static_cast<bool>(Fd{bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, nullptr, "GPL",
                                            program.data(), program.size(), nullptr)});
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
  return accepts(program);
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

bool has_capability(int capability) {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3, .pid = 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  return ::syscall(SYS_capget, &header, sets.data()) == 0 &&
         (sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability)) != 0;
}

Result<void> check_privileges() {
  if (has_capability(CAP_SYS_ADMIN) || (has_capability(CAP_BPF) && has_capability(CAP_PERFMON))) {
    return {};
  }
  if (::geteuid() != 0) {
    return Error{"recording needs root, to load BPF programs"}.with_hint("run it again with sudo");
  }
  const char* missing = has_capability(CAP_BPF)       ? "CAP_PERFMON"
                        : has_capability(CAP_PERFMON) ? "CAP_BPF"
                                                      : "CAP_BPF and CAP_PERFMON";
  return Error{fmt::format("root lacks {} here, and so can't load BPF programs", missing)}
      .with_hint("grant that with --cap-add, in securityContext or in CapabilityBoundingSet");
}

Result<void> check_btf() {
  if (::access("/sys/kernel/btf/vmlinux", R_OK) == 0) return {};
  return Error{"this kernel offers no BTF (/sys/kernel/btf/vmlinux)"}.with_hint(
      "boot one built with CONFIG_DEBUG_INFO_BTF=y, or in a container mount the host's /sys");
}

Result<void> check_bpf_ring() {
  if (libbpf_probe_bpf_map_type(BPF_MAP_TYPE_RINGBUF, nullptr) != 0 || errno != EINVAL) return {};
  return Error{kernel_name(running_kernel_version()) + " is too old: its BPF has no ring buffer"}
      .with_hint("upgrade to 5.8 or later, or to a kernel with its backports");
}

bool has_task_helpers() {
  static const bool has_all =
      std::getenv("JVMBPF_OLD_KERNEL") == nullptr &&
      std::ranges::all_of(std::array{BPF_FUNC_get_current_task_btf, BPF_FUNC_task_pt_regs,
                                     BPF_FUNC_task_storage_get, BPF_FUNC_get_attach_cookie},
                          [](bpf_func_id helper) {
                            return libbpf_probe_bpf_helper(BPF_PROG_TYPE_KPROBE, helper, nullptr) ==
                                   1;
                          });
  return has_all;
}

// Where it would warn, the verifier refuses a perf_event program that mentions such a map.
bool lets_probes_allocate() {
  const bpf_map_create_opts options{.sz = sizeof(options), .map_flags = BPF_F_NO_PREALLOC};
  const Fd map{bpf_map_create(BPF_MAP_TYPE_HASH, nullptr, 4, 4, 1, &options)};
  const std::array<bpf_insn, 4> program{{
      {.code = BPF_LD | BPF_DW,
       .dst_reg = BPF_REG_1,
       .src_reg = BPF_PSEUDO_MAP_FD,
       .imm = map.get()},
      {},
      {.code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_0},
      {.code = BPF_JMP | BPF_EXIT},
  }};
  return accepts(program);
}

bool asks_selinux_at_each_read(const KernelVersion& version) {
  using V = KernelVersion;
  return (version >= V{5, 6, 0} && version < V{5, 10, 43}) ||
         (version >= V{5, 11, 0} && version < V{5, 12, 10});
}

Result<void> check_lockdown() {
  if (const KernelVersion version = running_kernel_version();
      asks_selinux_at_each_read(version) && ::access("/sys/fs/selinux/class/lockdown", F_OK) == 0) {
    return Error{kernel_name(version) + " can deadlock under SELinux when BPF reads the kernel"}
        .with_hint("upgrade to 5.10.43, 5.12.10 or later");
  }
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
  TRY(check_bpf_ring());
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
