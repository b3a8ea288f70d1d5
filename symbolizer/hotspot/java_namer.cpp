#include "symbolizer/hotspot/java_namer.h"

#include <absl/container/flat_hash_map.h>

#include "symbolizer/hotspot/aging_map.h"
#include "symbolizer/hotspot/class_history.h"
#include "symbolizer/hotspot/compiled_method.h"
#include "symbolizer/hotspot/method_names.h"
#include "symbolizer/hotspot/stub_names.h"

namespace jvmbpf {
namespace {

constexpr std::size_t kCodeCacheBudget = 3 << 20;
// Each fills a hash table's power of two to its load limit.
constexpr std::size_t kMaxCallSites = 28'000;
constexpr std::size_t kMaxSingleFrames = 14'000;
constexpr std::size_t kMaxCallSiteFrames = 4 * kMaxCallSites;
// A redefined method or a freed stub leaves no sign in a sample, so each is looked at again.
constexpr std::uint32_t kBatchesUntilRecheck = 32;

}  // namespace

class JavaNamer::State {
 public:
  State(const VmStructs& vm, const Memory& memory, const NameLayout& layout, FrameTable& frames)
      : memory_(memory),
        layout_(layout),
        frames_(frames),
        history_(vm, memory, layout_),
        methods_(memory, layout_, history_, frames),
        stubs_(vm, memory, layout_) {}

  ClassHistory& history() { return history_; }

  bool append(const raw_frame& frame, std::uint64_t epoch, std::vector<FrameId>& out) {
    const std::size_t start = out.size();
    const bool named = frame.kind == FRAME_COMPILED ? append_compiled(frame, epoch, out)
                                                    : append_single(frame, epoch, out);
    if (!named) {
      out.resize(start);
      const FrameKind kind = frame.kind == FRAME_COMPILED      ? FrameKind::kC2
                             : frame.kind == FRAME_INTERPRETED ? FrameKind::kInterpreted
                                                               : FrameKind::kJvm;
      out.push_back(frames_.intern({.name = "[unloaded]", .kind = kind, .flags = kFrameUnnamed}));
    }
    return named;
  }

 private:
  using Key = std::pair<std::uint64_t, std::uint64_t>;
  struct CallSite {
    std::uint32_t first, count;  // In call_site_frames_.
  };
  struct Single {
    std::uint64_t moment_key;
    std::uint32_t batch;
    FrameId frame;
  };

  Moment moment_of(std::uint64_t epoch) {
    return history_.moment_of(epoch == kNoEpoch ? std::nullopt : std::optional{epoch});
  }

  // An interpreted method or a stub.
  bool append_single(const raw_frame& frame, std::uint64_t epoch, std::vector<FrameId>& out) {
    const bool is_stub = frame.kind != FRAME_INTERPRETED;
    const Moment moment = is_stub ? Moment{} : moment_of(epoch);
    const Key key{std::uint64_t{frame.address}, frame.detail};
    const auto found = singles_.find(key);
    const bool known = found != singles_.end() && found->second.moment_key == moment.key;
    if (known && history_.batch() - found->second.batch < kBatchesUntilRecheck) {
      out.push_back(found->second.frame);
      return true;
    }
    auto id = is_stub ? name_stub(frame)
                      : methods_.name({.method = frame.address,
                                       .moment = moment,
                                       .kind = FrameKind::kInterpreted,
                                       .bytecode_pointer = frame.detail,
                                       .fresh_since = history_.batch()});
    if (!id && known) id = found->second.frame;  // The JVM has exited.
    if (!id) return false;
    if (singles_.size() >= kMaxSingleFrames) singles_.clear();
    singles_[key] = {moment.key, history_.batch(), *id};
    out.push_back(*id);
    return true;
  }

  std::optional<FrameId> name_stub(const raw_frame& frame) {
    const auto name = stubs_.name(frame.address, frame.detail);
    if (!name) return std::nullopt;
    return frames_.intern({.name = *name, .kind = FrameKind::kJvm});
  }

  // A compile id is never used twice, so these need no epoch once they are named.
  bool append_compiled(const raw_frame& frame, std::uint64_t epoch, std::vector<FrameId>& out) {
    // Interrupted instructions are too many to remember one by one.
    if (frame.flags != 0) return append_scopes(frame, epoch, out);
    const Key key{std::uint64_t{frame.address}, frame.detail};
    if (const auto site = call_sites_.find(key); site != call_sites_.end()) {
      const auto first = call_site_frames_.begin() + site->second.first;
      out.insert(out.end(), first, first + site->second.count);
      return true;
    }
    const auto start = static_cast<std::ptrdiff_t>(out.size());
    if (!append_scopes(frame, epoch, out)) return false;
    if (call_sites_.size() >= kMaxCallSites || call_site_frames_.size() >= kMaxCallSiteFrames) {
      call_sites_.clear();
      call_site_frames_.clear();
    }
    call_sites_[key] = {static_cast<std::uint32_t>(call_site_frames_.size()),
                        static_cast<std::uint32_t>(out.size() - start)};
    call_site_frames_.insert(call_site_frames_.end(), out.begin() + start, out.end());
    return true;
  }

  CompiledMethod* find_code(std::uint64_t address, std::uint32_t compile_id) {
    const Key key{address, compile_id};
    if (CompiledMethod* code = code_.find(key)) return code;
    auto code = CompiledMethod::read(memory_, layout_, address, compile_id);
    if (!code) return nullptr;
    code->read_in_batch = history_.batch();
    return &code_.put(key, std::move(*code));
  }

  bool append_scopes(const raw_frame& frame, std::uint64_t epoch, std::vector<FrameId>& out) {
    const std::uint64_t address = frame.address;
    const auto compile_id = static_cast<std::uint32_t>(frame.detail >> 32);
    CompiledMethod* code = find_code(address, compile_id);
    if (code == nullptr) return false;
    const auto append_method = [&](FrameId& id, std::uint64_t method, FrameKind kind,
                                   std::optional<std::uint32_t> bci) {
      if (id == CompiledMethod::kNotNamed) {
        const auto is_pinned = [&] {
          return CompiledMethod::is_alive(memory_, layout_, address, compile_id);
        };
        id = methods_.name({method, moment_of(epoch), kind, bci, 0, code->read_in_batch, is_pinned})
                 .value_or(id);
      }
      out.push_back(id);
      return id != CompiledMethod::kNotNamed;
    };

    const std::size_t top = out.size();
    const bool outer_only = (frame.flags & FRAME_OUTER_ONLY) != 0;
    const auto pc_offset = static_cast<std::uint32_t>(frame.detail);
    std::uint32_t index = outer_only ? CompiledMethod::kNoScope : code->scope_at(pc_offset);
    if (index == CompiledMethod::kNoScope &&
        !append_method(code->outer_frame, code->outer_method, code->tier, std::nullopt)) {
      return false;
    }
    while (index != CompiledMethod::kNoScope) {
      CompiledMethod::Scope& scope = code->scopes[index];
      index = scope.caller;
      const FrameKind kind = index == CompiledMethod::kNoScope ? code->tier : FrameKind::kInlined;
      if (!append_method(scope.frame, code->methods[scope.method], kind, scope.bci)) return false;
    }
    if (!outer_only && !code->is_precise_at(pc_offset)) {
      Frame imprecise = frames_[out[top]];
      imprecise.flags |= kFrameImprecise;
      out[top] = frames_.intern(imprecise);
    }
    return true;
  }

  const Memory& memory_;
  const NameLayout layout_;
  FrameTable& frames_;
  ClassHistory history_;
  MethodNames methods_;
  StubNames stubs_;
  AgingMap<Key, CompiledMethod> code_{kCodeCacheBudget};
  absl::flat_hash_map<Key, CallSite> call_sites_;
  std::vector<FrameId> call_site_frames_;
  absl::flat_hash_map<Key, Single> singles_;
};

Result<JavaNamer> JavaNamer::create(const VmStructs& vm, const Memory& memory, FrameTable& frames) {
  TRY_VALUE(layout, NameLayout::read(vm, memory));
  return JavaNamer{std::make_unique<State>(vm, memory, layout, frames)};
}

JavaNamer::JavaNamer(std::unique_ptr<State> state) : state_(std::move(state)) {}
JavaNamer::JavaNamer(JavaNamer&&) noexcept = default;
JavaNamer& JavaNamer::operator=(JavaNamer&&) noexcept = default;
JavaNamer::~JavaNamer() = default;

std::uint64_t JavaNamer::epoch_address() const { return state_->history().epoch_address(); }

void JavaNamer::begin_batch() { state_->history().begin_batch(); }

bool JavaNamer::append(const raw_frame& frame, std::uint64_t epoch, std::vector<FrameId>& out) {
  return state_->append(frame, epoch, out);
}

}  // namespace jvmbpf
