#include "symbolizer/python/qualified_names.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <deque>

namespace jvmbpf {
namespace {

using Type = PythonObjects::Type;

constexpr std::size_t kMostLooks = 6000, kMostItems = 2048, kMostKept = 100'000;
constexpr std::size_t kMostConstants = 512, kMostWrapperWords = 16;
constexpr int kMostNesting = 6;
constexpr std::uint32_t kIsFunctionCode = 1;  // CO_OPTIMIZED, which the body of a class lacks.

bool is_comprehension(std::string_view name) {
  return name.ends_with("comp>") || name.ends_with("<genexpr>");
}

bool qualifies(const std::string& qualified, const std::string& name) {
  return qualified == name || qualified.ends_with("." + name);
}

}  // namespace

// For one code object. It looks at a module's functions and classes first, and only then into
// functions and other objects.
class QualifiedNames::Search {
 public:
  Search(QualifiedNames& names, Object code)
      : objects_(names.objects_), functions_(names.functions_), code_(code) {}

  // Empty unless the code is that function's, or is nested in it.
  std::string name_through(Object function) {
    if (objects_.type_of(function) != Type::kFunction) return "";
    const Object outer = objects_.word(function + offsets_.function_code);
    const std::string name = objects_.string(objects_.word(function + offsets_.function_name));
    const std::string found = name_within(outer, name, 0);
    if (found.empty()) return "";
    // A wrapper has been given another's name.
    const auto dict =
        objects_.items(objects_.word(function + offsets_.function_dict), kMostWrapperWords);
    const bool is_wrapper = objects_.find(dict, "__wrapped__").value != 0;
    return !is_wrapper && qualifies(name, name_of(outer)) ? found : "";
  }

  std::string run(Object globals) {
    const auto items = objects_.items(globals, kMostItems);
    module_ =
        objects_.string(objects_.find({items.data(), items.empty() ? 0U : 1U}, "__name__").value);
    seen_ = {0, globals};
    for (const auto& item : items) meet(item.value);
    for (; found_.empty() && looks_ < kMostLooks && !open_.empty(); ++looks_) {
      const auto [object, type] = open_.front();
      open_.pop_front();
      look_into(object, type);
    }
    return found_;
  }

 private:
  std::string name_of(Object code) {
    return objects_.string(objects_.word(code + objects_.release().walk.code.name));
  }

  std::string name_within(Object outer, const std::string& outer_name, int depth) {
    if (outer == code_) return outer_name;
    if (depth == kMostNesting) return "";
    const Object constants = objects_.word(outer + offsets_.code_constants);
    for (const Object nested : objects_.tuple(constants, kMostConstants)) {
      if (++looks_ > 2 * kMostLooks) break;
      if (objects_.type_of(nested) != Type::kCode) continue;
      const bool has_locals = (objects_.word(outer + offsets_.code_flags) & kIsFunctionCode) != 0 &&
                              !is_comprehension(outer_name);
      const std::string name = outer_name + (has_locals ? ".<locals>." : ".") + name_of(nested);
      if (std::string found = name_within(nested, name, depth + 1); !found.empty()) return found;
    }
    return "";
  }

  void try_function(Object function) {
    found_ = name_through(function);
    if (!found_.empty()) functions_[code_] = function;
  }

  void meet(Object object, bool is_in_class = false) {
    if (!found_.empty() || looks_ >= kMostLooks || !seen_.insert(object).second) return;
    ++looks_;
    const Type type = objects_.type_of(object);
    if (type == Type::kFunction) {
      const Object code = objects_.word(object + offsets_.function_code);
      functions_[code] = object;
      if (code == code_) try_function(object);
    }
    if (type == Type::kType || (type == Type::kOther && is_in_class)) {
      open_.emplace_front(object, type);
    } else if (type == Type::kFunction || type == Type::kOther || type == Type::kDict ||
               type == Type::kTuple) {
      open_.emplace_back(object, type);
    }
  }

  void look_into(Object object, Type type) {
    if (type == Type::kType) {
      const Object dict = objects_.field(object, PythonObjects::kTypeDict);
      if (objects_.string(objects_.find(objects_.items(dict, 1), "__module__").value) != module_)
        return;
      for (const auto& item : objects_.items(dict, kMostItems)) meet(item.value, true);
    } else if (type == Type::kDict) {
      // A wrapper's attributes are few. Data, built-ins and others' globals are many.
      if (objects_.field(object, 0) > kMostWrapperWords) return;
      for (const auto& item : objects_.items(object, kMostWrapperWords)) meet(item.value);
    } else if (type == Type::kTuple) {
      for (const Object item : objects_.tuple(object, kMostWrapperWords)) meet(item);
    } else {
      if (type == Type::kFunction) try_function(object);
      // Such as a property, a cell, a cache or a function's closure: any word may be the way on.
      for (const Object word : objects_.words_of(object, kMostWrapperWords)) meet(word);
    }
  }

  PythonObjects& objects_;
  const decltype(PythonRelease::unqualified)& offsets_ = objects_.release().unqualified;
  absl::flat_hash_map<Object, Object>& functions_;
  const Object code_;
  std::string module_, found_;
  std::deque<std::pair<Object, Type>> open_;
  absl::flat_hash_set<Object> seen_;
  std::size_t looks_ = 0;
};

std::optional<std::string> QualifiedNames::of(Object code, const std::string& name,
                                              Object globals) {
  const std::uint64_t flags = objects_.word(code + objects_.release().unqualified.code_flags);
  if ((flags & kIsFunctionCode) == 0) return name;
  if (functions_.size() > kMostKept) functions_.clear();
  Search search{*this, code};
  const auto known = functions_.find(code);
  std::string qualified = known != functions_.end() ? search.name_through(known->second) : "";
  if (qualified.empty()) {
    if (searching_.is_used_up()) return std::nullopt;
    qualified = searching_.spend_on([&] { return search.run(globals); });
  }
  return qualifies(qualified, name) ? qualified : name;
}

}  // namespace jvmbpf
