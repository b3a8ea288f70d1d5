#include "userspace/system/kernel_freeze.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <bpf/bpf.h>
#include <bpf/btf.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <set>

#include "base/file.h"
#include "skeletons/kernel_reader_bpf.h"
#include "userspace/system/bpf_programs.h"

namespace jvmbpf {
namespace {

// The targets of all that could be a direct call or jump. Only exact matches are looked for.
void add_branch_targets(std::string_view code, std::uint64_t address,
                        std::set<std::uint64_t>& targets) {
  for (std::size_t at = 0; at + 4 <= code.size(); ++at) {
    std::int32_t word = 0;
    std::memcpy(&word, code.data() + at, sizeof(word));
#ifdef __x86_64__
    if (at > 0 && (code[at - 1] & 0xfe) == 0xe8) targets.insert(address + at + 4 + word);
#else
    if (at % 4 == 0 && (word >> 26 & 0x1f) == 5) targets.insert(address + at + (word << 6 >> 4));
#endif
  }
}

class KernelCode {
 public:
  Result<void> open() {
    TRY_VALUE(text, read_file("/proc/kallsyms", std::size_t{256} << 20));
    for (const absl::string_view line : absl::StrSplit(text, '\n')) {
      constexpr std::size_t kDigits = 16, kNameAt = kDigits + 3;
      std::uint64_t address = 0;
      if (line.size() <= kNameAt || !absl::SimpleHexAtoi(line.substr(0, kDigits), &address))
        continue;
      // The compiler splits functions, and calls the parts NAME.part.0 or NAME.cold.
      const absl::string_view name = line.substr(kNameAt);
      if (address != 0) symbols_.emplace(address, name.substr(0, name.find('.')));
    }
    TRY_VALUE(reader, BpfPrograms<kernel_reader_bpf>::open());
    reader_ = std::move(reader);
    return reader_.load();
  }

  // The names of the functions that `function` calls. Absent if its code can't be read.
  [[nodiscard]] std::optional<std::set<std::string>> callees(std::string_view function) const {
    std::set<std::uint64_t> targets;
    for (const auto& [start, name] : symbols_) {
      if (name != function) continue;
      const auto next = symbols_.upper_bound(start);
      const auto code = next == symbols_.end() ? std::nullopt : read(start, next->first - start);
      if (!code) return std::nullopt;
      add_branch_targets(*code, start, targets);
    }
    std::set<std::string> names;
    for (const std::uint64_t target : targets) {
      for (auto [at, end] = symbols_.equal_range(target); at != end; ++at) names.insert(at->second);
    }
    return names;
  }

  [[nodiscard]] bool has(std::string_view function) const {
    return std::ranges::any_of(symbols_, [&](const auto& each) { return each.second == function; });
  }

 private:
  [[nodiscard]] std::optional<std::string> read(std::uint64_t start, std::size_t size) const {
    std::string code;
    while (code.size() < size) {
      const std::uint64_t address = start + code.size();
      bpf_test_run_opts run{.sz = sizeof(run), .ctx_in = &address, .ctx_size_in = sizeof(address)};
      if (bpf_prog_test_run_opts(bpf_program__fd(reader_->progs.read_piece), &run) != 0 ||
          run.retval != 0) {
        return std::nullopt;
      }
      code.append(std::begin(reader_->bss->piece), std::end(reader_->bss->piece));
    }
    return code.substr(0, size);
  }

  std::multimap<std::uint64_t, std::string> symbols_;
  BpfPrograms<kernel_reader_bpf> reader_;
};

bool is_fixed_upstream(const KernelVersion& version) {
  using V = KernelVersion;
  return version >= V{6, 3, 10} || (version >= V{6, 1, 36} && version < V{6, 2, 0});
}

bool has_folios() {
  const std::unique_ptr<btf, DeleteWith<btf__free>> types{btf__load_vmlinux_btf()};
  return !types || btf__find_by_name_kind(types.get(), "folio", BTF_KIND_STRUCT) > 0;
}

}  // namespace

std::optional<UserCopyCode> read_user_copy_code() {
  KernelCode kernel;
  if (!kernel.open() || !kernel.has("copy_from_user_nofault")) return std::nullopt;
  const auto copy = kernel.callees("copy_from_user_nofault");
  const auto check = kernel.callees("__check_object_size");
  const auto heap_check = kernel.callees("check_heap_object");
  if (!copy || !check || !heap_check) return std::nullopt;
  const auto locks = [](const std::set<std::string>& callees) {
    return callees.contains("find_vmap_area") || callees.contains("find_vm_area") ||
           callees.contains("_raw_spin_lock");
  };
  // The fix also added this call, which only x86 has.
  return UserCopyCode{locks(*check) || locks(*heap_check), copy->contains("nmi_uaccess_okay")};
}

bool can_freeze(const KernelVersion& version, bool has_folios,
                std::optional<UserCopyCode> (*read_code)()) {
  if (is_fixed_upstream(version) || !has_folios) return false;
  const auto code = read_code();
  return !code || (code->takes_vmap_lock && !code->has_fix);
}

Result<void> check_user_reads_are_safe() {
  const KernelVersion version = running_kernel_version();
  if (is_fixed_upstream(version) || !can_freeze(version, has_folios(), read_user_copy_code))
    return {};
  return Error{kernel_name(version) + " can freeze when BPF reads a stack"}.with_hint(
      "upgrade to 6.1.36, 6.3.10, 6.4 or later");
}

}  // namespace jvmbpf
