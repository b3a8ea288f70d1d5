#include "symbolizer/kernel/kernel_symbols.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <charconv>
#include <fstream>
#include <map>
#include <optional>
#include <vector>

#include "base/clock.h"
#include "symbolizer/elf/symbol_name.h"

namespace jvmbpf {

// One reading of /proc/kallsyms, which gives starts but no sizes.
class KallsymsTable {
 public:
  struct Match {
    std::string_view name;
    std::string_view module;  // Empty for the kernel itself.
  };

  KallsymsTable() = default;
  explicit KallsymsTable(std::istream& lines) {
    for (std::string line; std::getline(lines, line);) add(line);
    std::ranges::sort(symbols_, {}, &Symbol::address);
    symbols_.shrink_to_fit();
    names_.shrink_to_fit();
  }

  [[nodiscard]] std::optional<Match> find(std::uint64_t address) const {
    const auto next = std::ranges::upper_bound(symbols_, address, {}, &Symbol::address);
    if (next == symbols_.begin()) return std::nullopt;
    const Symbol& nearest = *(next - 1);
    // The last function of a module or program is only known to reach the end of its page.
    const bool is_bounded = next != symbols_.end() && next->module == nearest.module &&
                            next->address - nearest.address <= kMaxFunctionBytes;
    if (!is_bounded && address > (nearest.address | (kPageBytes - 1))) return std::nullopt;
    std::string_view best;
    for (auto alias = next; alias != symbols_.begin() && (--alias)->address == nearest.address;) {
      if (is_better_alias(&names_[alias->name], best)) best = &names_[alias->name];
    }
    if (best.empty()) return std::nullopt;
    return Match{best, &names_[nearest.module]};
  }

  [[nodiscard]] bool empty() const { return symbols_.empty(); }
  [[nodiscard]] std::size_t memory_bytes() const {
    return symbols_.capacity() * sizeof(Symbol) + names_.capacity();
  }

 private:
  static constexpr std::uint64_t kMaxFunctionBytes = 128 << 10;
  static constexpr std::uint64_t kPageBytes = 4096;

  struct Symbol {
    std::uint64_t address;
    std::uint32_t name;  // Offsets in `names_`. With no name, it only ends the function before it.
    std::uint32_t module;
  };

  std::uint32_t keep(std::string_view name) {
    if (name.empty()) return 0;
    const auto offset = static_cast<std::uint32_t>(names_.size());
    names_.append(name).push_back('\0');
    return offset;
  }

  // "ADDRESS TYPE NAME", and for loaded code a tab and "[MODULE]".
  void add(std::string_view line) {
    std::uint64_t address = 0;
    const char* end = std::from_chars(line.data(), line.data() + line.size(), address, 16).ptr;
    line.remove_prefix(static_cast<std::size_t>(end - line.data()));
    if (address == 0 || line.size() < 4) return;
    const std::size_t tab = line.find("\t[");
    const std::string_view name = line.substr(3, tab - 3);
    const std::string_view module =
        tab == std::string_view::npos ? "" : line.substr(tab + 2, line.size() - tab - 3);
    // Padding before each function, and Arm's marks for code and data.
    if (name.starts_with("__pfx_") || name.starts_with("__cfi_") || name.starts_with('$')) return;
    const bool is_code = std::string_view{"tTwW"}.find(line[1]) != std::string_view::npos &&
                         name != "_etext" && name != "_einittext";
    if (!is_code && module.empty() && !symbols_.empty() && symbols_.back().name == 0) return;
    if (module != &names_[last_module_]) last_module_ = keep(module);
    symbols_.push_back({address, is_code ? keep(name) : 0, last_module_});
  }

  std::vector<Symbol> symbols_;
  std::string names_ = std::string(1, '\0');
  std::uint32_t last_module_ = 0;
};

class KernelSymbols::State {
 public:
  State(FrameTable& frames, AskKernel ask, std::string path)
      : frames_(frames), ask_(std::move(ask)), path_(std::move(path)) {}

  FrameId frame_at(VirtAddr address) {
    // Another module may have been loaded in one's place.
    if (ask_ && now() >= next_forgetting_) {
      cache_.clear();
      next_forgetting_ = now() + kLongestReloadWait;
    }
    if (const auto found = cache_.find(address); found != cache_.end()) return found->second;
    if (const auto frame = announced_at(address)) return *frame;
    const auto frame = ask_ ? ask_kernel(address) : look_up(address);
    if (!frame) {
      return frames_.intern(
          {.name = "[kernel]", .kind = FrameKind::kKernel, .flags = kFrameUnnamed});
    }
    if (cache_.size() >= kMaxCachedAddresses) cache_.clear();
    return cache_[address] = *frame;
  }

  void add_code(VirtAddr start, std::uint32_t size, std::string_view name) {
    if (announced_.size() >= kMaxAnnounced) announced_.clear();
    const VirtAddr end{raw(start) + size};
    announced_.erase(announced_.lower_bound(start), announced_.lower_bound(end));
    announced_[start] = {end, std::string{name}};
    absl::erase_if(cache_,
                   [&](const auto& entry) { return entry.first >= start && entry.first < end; });
  }

  void remove_code(VirtAddr start) { announced_.erase(start); }

  [[nodiscard]] bool hidden() const { return next_load_ != 0 && table_.empty(); }
  [[nodiscard]] std::size_t memory_bytes() const {
    return table_.memory_bytes() + cache_.capacity() * sizeof(decltype(cache_)::value_type);
  }

 private:
  static constexpr std::size_t kMaxCachedAddresses = 100'000;
  static constexpr std::size_t kMaxAnnounced = 50'000;
  static constexpr Nanos kLongestReloadWait = 60 * kSecond;

  struct Announced {
    VirtAddr end;
    std::string name;
  };

  // Those have a tag of sixteen hexadecimal digits, and the kernel's own functions don't.
  static bool is_bpf_program(std::string_view name) {
    constexpr std::string_view kPrefix = "bpf_prog_";
    const std::size_t tag_end = name.find_first_not_of("0123456789abcdef", kPrefix.size());
    return name.starts_with(kPrefix) && std::min(tag_end, name.size()) == kPrefix.size() + 16;
  }

  FrameId intern(std::string_view name, std::string_view module) {
    return frames_.intern({.name = name, .module = module, .kind = FrameKind::kKernel});
  }

  std::optional<FrameId> ask_kernel(VirtAddr address) {
    const std::string answer = ask_(raw(address));
    if (answer.empty() || answer.starts_with("0x")) return std::nullopt;
    const std::size_t bracket = answer.find(" [");
    if (bracket == std::string::npos) {
      return intern(answer, is_bpf_program(answer) ? "bpf" : "");
    }
    return intern(answer.substr(0, bracket),
                  answer.substr(bracket + 2, answer.size() - bracket - 3));
  }

  std::optional<FrameId> look_up(VirtAddr address) {
    auto match = table_.find(raw(address));
    // Outside the kernel proper, code may have come or gone since the list was read.
    if ((!match || !match->module.empty()) && reload_if_due()) match = table_.find(raw(address));
    return match ? std::optional{intern(match->name, match->module)} : std::nullopt;
  }

  std::optional<FrameId> announced_at(VirtAddr address) {
    auto code = announced_.upper_bound(address);
    if (code == announced_.begin() || address >= (--code)->second.end) return std::nullopt;
    // Programs come and go, each with a name of its own.
    return frames_.lease().intern(
        {.name = code->second.name, .module = "bpf", .kind = FrameKind::kKernel});
  }

  // The kernel takes about 50 ms to write the list, so each wait is longer than the last.
  bool reload_if_due() {
    if (now() < next_load_) return false;
    if (std::ifstream lines{path_}) {
      table_ = KallsymsTable{lines};
      cache_.clear();
    }
    next_load_ = now() + reload_wait_;
    reload_wait_ = std::min(reload_wait_ * 4, kLongestReloadWait);
    return true;
  }

  FrameTable& frames_;
  AskKernel ask_;
  std::string path_;
  KallsymsTable table_;
  std::map<VirtAddr, Announced> announced_;
  absl::flat_hash_map<VirtAddr, FrameId> cache_;
  Nanos next_forgetting_ = 0;
  Nanos next_load_ = 0;
  Nanos reload_wait_ = kSecond;
};

KernelSymbols::KernelSymbols(FrameTable& frames, AskKernel ask, std::string path)
    : state_(std::make_unique<State>(frames, std::move(ask), std::move(path))) {}
KernelSymbols::KernelSymbols(KernelSymbols&&) noexcept = default;
KernelSymbols& KernelSymbols::operator=(KernelSymbols&&) noexcept = default;
KernelSymbols::~KernelSymbols() = default;

FrameId KernelSymbols::frame_at(VirtAddr address) { return state_->frame_at(address); }
void KernelSymbols::add_code(VirtAddr start, std::uint32_t size, std::string_view name) {
  state_->add_code(start, size, name);
}
void KernelSymbols::remove_code(VirtAddr start) { state_->remove_code(start); }
bool KernelSymbols::hidden() const { return state_->hidden(); }
std::size_t KernelSymbols::memory_bytes() const { return state_->memory_bytes(); }

}  // namespace jvmbpf
