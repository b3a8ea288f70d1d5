#include "symbolizer/python/qualified_names.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <deque>

#include "base/clock.h"

namespace jvmbpf {
namespace {

using Type = PythonObjects::Type;

constexpr std::size_t kMostSearched = 10'000, kMostItems = 4096, kMostKept = 100'000;
constexpr std::size_t kMostConstants = 512, kMostWrapperWords = 16;
constexpr int kMostSteps = 7;  // A class, its dict, a property, a wrapper, its closure, a cell.
constexpr int kMostNesting = 6;
constexpr std::uint32_t kIsFunctionCode = 1;  // CO_OPTIMIZED, which a class's body lacks.

bool is_comprehension(std::string_view name) {
  return name.ends_with("comp>") || name.ends_with("<genexpr>");
}

bool may_hold_functions(Type type) {
  return type == Type::kFunction || type == Type::kTuple || type == Type::kDict ||
         type == Type::kType || type == Type::kOther;
}

bool qualifies(const std::string& qualified, const std::string& name) {
  return qualified == name || qualified.ends_with("." + name);
}

}  // namespace

std::string QualifiedNames::name_of(Object code) {
  return objects_.string(objects_.word(code + objects_.release().walk.code.name));
}

std::string QualifiedNames::name_of_function(Object function) {
  const auto& offsets = objects_.release().unqualified;
  std::string name = objects_.string(objects_.word(function + offsets.function_name));
  const auto dict =
      objects_.items(objects_.word(function + offsets.function_dict), kMostWrapperWords);
  const bool is_its_own = qualifies(name, name_of(objects_.word(function + offsets.function_code)));
  return is_its_own && objects_.find(dict, "__wrapped__").value == 0 ? name : "";
}

std::vector<QualifiedNames::Object> QualifiedNames::nested_code(Object code) {
  const Object constants = objects_.word(code + objects_.release().unqualified.code_constants);
  std::vector<Object> nested = objects_.tuple(constants, kMostConstants);
  std::erase_if(nested, [&](Object each) { return objects_.type_of(each) != Type::kCode; });
  return nested;
}

// Breadth first, so that the limit cuts off what is least likely.
QualifiedNames::FunctionByCode QualifiedNames::search(Object globals) {
  const PythonRelease& release = objects_.release();
  const std::string module =
      objects_.string(objects_.find(objects_.items(globals, 8), "__name__").value);
  struct Step {
    Object object;
    int steps;
    Object function;  // In whose code it is nested, if it is code.
  };
  std::deque<Step> open{{globals, 0, 0}};
  absl::flat_hash_set<Object> seen{0, globals};
  FunctionByCode found;
  for (; !open.empty(); open.pop_front()) {
    const Step step = open.front();
    const Object object = step.object;
    const auto add = [&](Object next, Object function = 0) {
      if (function != 0) found.try_emplace(next, function);
      if ((function != 0 || step.steps < kMostSteps) && seen.size() < kMostSearched &&
          seen.insert(next).second) {
        open.push_back({next, step.steps + 1, function});
      }
    };
    const Type type = objects_.type_of(object);
    if (type == Type::kCode && step.function != 0) {
      for (const Object nested : nested_code(object)) add(nested, step.function);
    } else if (type == Type::kDict) {
      // Others' globals and the built-ins begin like this, and hold nothing of the module's.
      const auto items = objects_.items(object, kMostItems);
      if (object != globals && !items.empty() && objects_.string(items[0].key) == "__name__" &&
          objects_.find(items, "__wrapped__").value == 0) {
        continue;
      }
      for (const auto& item : items) add(item.value);
    } else if (type == Type::kType) {
      const Object dict = objects_.field(object, PythonObjects::kTypeDict);
      if (objects_.string(objects_.find(objects_.items(dict, 1), "__module__").value) == module)
        add(dict);
    } else if (type == Type::kTuple) {
      for (const Object item : objects_.tuple(object, kMostWrapperWords)) add(item);
    } else if (type == Type::kFunction || type == Type::kOther) {
      if (type == Type::kFunction && !name_of_function(object).empty())
        add(objects_.word(object + release.unqualified.function_code), object);
      // Such as a property, a cell, a cache or a function's closure: any word may be the way on.
      const std::uint64_t size =
          objects_.field(objects_.class_of(object), PythonObjects::kTypeSize);
      for (std::uint32_t at = 0; at + release.object_header < size && at < 8 * kMostWrapperWords;
           at += 8) {
        const Object next = objects_.field(object, at);
        if (may_hold_functions(objects_.type_of(next))) add(next);
      }
    }
  }
  return found;
}

std::string QualifiedNames::name_within(Object outer, const std::string& outer_name, Object code,
                                        int depth) {
  if (outer == code) return outer_name;
  if (depth == kMostNesting) return "";
  const std::uint64_t flags = objects_.word(outer + objects_.release().unqualified.code_flags);
  const bool has_locals = (flags & kIsFunctionCode) != 0 && !is_comprehension(outer_name);
  for (const Object nested : nested_code(outer)) {
    if (++visited_ > kMostSearched) break;
    const std::string name = outer_name + (has_locals ? ".<locals>." : ".") + name_of(nested);
    if (std::string found = name_within(nested, name, code, depth + 1); !found.empty())
      return found;
  }
  return "";
}

std::string QualifiedNames::name_through(Object function, Object code) {
  if (objects_.type_of(function) != Type::kFunction) return "";
  const Object outer = objects_.word(function + objects_.release().unqualified.function_code);
  const std::string name = name_of_function(function);
  visited_ = 0;
  return name.empty() ? "" : name_within(outer, name, code, 0);
}

std::optional<std::string> QualifiedNames::of(Object code, const std::string& name,
                                              Object globals) {
  if (name == "<module>") return name;
  if (kept_ > kMostKept) modules_.clear(), kept_ = 0;
  Module& module = modules_[globals];
  const auto look_up = [&] {
    const auto found = module.functions.find(code);
    return found != module.functions.end() ? name_through(found->second, code) : "";
  };
  std::string qualified = look_up();
  if (qualified.empty()) {
    const Nanos start = now();
    if (start < module.next_search) return std::nullopt;
    module.functions = search(globals);
    module.next_search = now() + 10 * (now() - start);
    kept_ += module.functions.size() + 1;
    qualified = look_up();
  }
  return qualifies(qualified, name) ? qualified : name;
}

}  // namespace jvmbpf
