#include "symbolizer/hotspot/naming/java_namer.h"

#include <absl/container/flat_hash_map.h>

#include "symbolizer/hotspot/aging_map.h"
#include "symbolizer/hotspot/compiled_method.h"
#include "symbolizer/hotspot/inlining/scope_finder.h"
#include "symbolizer/hotspot/naming/class_history.h"
#include "symbolizer/hotspot/naming/method_names.h"
#include "symbolizer/hotspot/naming/stub_names.h"
#include "symbolizer/hotspot/page_cache.h"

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
        metadata_(memory, PageCache::kSmallPageSize),
        methods_(memory, metadata_, layout_, history_, frames),
        stubs_(vm, memory, layout_),
        scope_finder_(memory, metadata_, layout_, ScopeFinder::rule_for(vm, memory)) {}

  ClassHistory& history() { return history_; }

  void begin_batch() {
    history_.begin_batch();
    metadata_.clear();
  }

  void forget_unused_code() {
    code_.age();
    scope_finder_.age_cache();
  }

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

  // The methods of one sampled nmethod.
  struct SampledCode {
    CompiledMethod& code;
    std::uint64_t address;
    std::uint32_t compile_id;
    std::uint64_t epoch;
  };

  FrameId name_method(const SampledCode& in, std::uint64_t method, bool is_inlined,
                      std::uint16_t first_bci, std::uint16_t last_bci) {
    const auto is_pinned = [&] {
      return CompiledMethod::is_alive(memory_, layout_, in.address, in.compile_id);
    };
    const FrameKind kind = is_inlined ? FrameKind::kInlined : in.code.tier;
    return methods_
        .name({method, moment_of(in.epoch), kind, first_bci, 0, in.code.read_in_batch, is_pinned,
               last_bci})
        .value_or(CompiledMethod::kNotNamed);
  }

  // The method of `scope`, at any bytecodes. The frames that are most asked for are kept.
  FrameId name_scope(const SampledCode& in, std::uint32_t scope, std::uint16_t first_bci,
                     std::uint16_t last_bci) {
    CompiledMethod::Scope* own =
        scope == CompiledMethod::kNoScope ? nullptr : &in.code.scopes[scope];
    const bool is_inlined = own != nullptr && own->caller != CompiledMethod::kNoScope;
    const auto name = [&] {
      return name_method(in, in.code.method_of(scope), is_inlined, first_bci, last_bci);
    };
    const std::uint16_t kept_bci = own != nullptr ? own->bci : Attribution::kNoBci;
    if (first_bci != kept_bci || last_bci != kept_bci) return name();
    FrameId& kept = own != nullptr ? own->frame : in.code.outer_frame;
    if (kept == CompiledMethod::kNotNamed) kept = name();
    return kept;
  }

  FrameId name_top(const SampledCode& in, const Attribution& found) {
    const FrameId id = found.callee != 0
                           ? name_method(in, found.callee, true, found.first_bci, found.last_bci)
                           : name_scope(in, found.scope, found.first_bci, found.last_bci);
    if (id == CompiledMethod::kNotNamed || found.basis == Attribution::Basis::kRecorded) return id;
    const Frame top = frames_[id];
    const std::uint8_t basis =
        found.basis == Attribution::Basis::kInferred ? kFrameInferred : kFrameMayHideInlined;
    return frames_.intern_like(id, top.line, top.kind, top.flags | basis);
  }

  bool append_scopes(const raw_frame& frame, std::uint64_t epoch, std::vector<FrameId>& out) {
    const auto compile_id = static_cast<std::uint32_t>(frame.detail >> 32);
    CompiledMethod* code = find_code(frame.address, compile_id);
    if (code == nullptr) return false;
    const SampledCode in{*code, frame.address, compile_id, epoch};
    const Attribution found = scope_finder_.find(*code, frame);
    const auto add = [&](FrameId id) {
      out.push_back(id);
      return id != CompiledMethod::kNotNamed;
    };
    if (!add(name_top(in, found))) return false;
    if (found.callee != 0 && !add(name_scope(in, found.scope, found.call_bci, found.call_bci)))
      return false;
    for (std::uint32_t scope = found.scope; scope != CompiledMethod::kNoScope;) {
      scope = code->scopes[scope].caller;
      if (scope == CompiledMethod::kNoScope) break;
      const std::uint16_t bci = code->scopes[scope].bci;
      if (!add(name_scope(in, scope, bci, bci))) return false;
    }
    return true;
  }

  const Memory& memory_;
  const NameLayout layout_;
  FrameTable& frames_;
  ClassHistory history_;
  // Every sample of a batch is older than all of these pages.
  PageCache metadata_;
  MethodNames methods_;
  StubNames stubs_;
  ScopeFinder scope_finder_;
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

void JavaNamer::begin_batch() { state_->begin_batch(); }

void JavaNamer::forget_unused_code() { state_->forget_unused_code(); }

bool JavaNamer::append(const raw_frame& frame, std::uint64_t epoch, std::vector<FrameId>& out) {
  return state_->append(frame, epoch, out);
}

}  // namespace jvmbpf
