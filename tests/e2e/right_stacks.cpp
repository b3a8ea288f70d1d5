#include "tests/e2e/right_stacks.h"

#include <algorithm>
#include <map>

namespace jvmbpf::test {
namespace {

constexpr std::string_view kWorkloadPackage = "workloads.";

struct RightProfile {
  // Every path of calls among the workload's own methods, from Runner.run on.
  std::vector<Patterns> call_paths;
  Patterns working_frames;
};

Patterns recursion_path() {
  Patterns path{"Recursion.step"};
  path.resize(1 + 1500, "Recursion.descend");
  path.emplace_back("Recursion.bottom");
  return path;
}

const RightProfile& right_profile(const std::string& workload) {
  static const RightProfile shapes{
      {{"Shapes.step", "Shapes.callInLane", "Shapes.lane*", "Shape*.applyAsLong", "Shape*.leaf*"},
       {"Shapes.step", "Shapes.loadNext", "Shapes$Loader.*", "Shapes$Loader.*"},
       {"Shapes.step", "Shapes.loadNext", "Shape*.<init>"}},
      {"*.Shapes.lane*", "*.Shape*.applyAsLong"}};
  static const std::map<std::string, RightProfile> profiles = {
      {"arraycopy", {{{"ArrayCopy.step", "ArrayCopy.copy"}}, {"*.ArrayCopy.step", "*opy*"}}},
      {"callback",
       {{{"Callback.step", "Callback.viaC", "Callback.inner"}},
        {"*.Callback.step", "*.Callback.viaC", "Java_workloads_Callback_viaC",
         "call_back_into_java", "*.Callback.inner"}}},
      {"churn", shapes},
      {"dispatch",
       {{{"Dispatch.step", "Dispatch.applyAll", "Dispatch$Ops$*.apply"}}, {"*.Dispatch.applyAll"}}},
      {"foreign",
       {{{"Foreign.step", "Foreign.inner"}},
        {"*.Foreign.step", "foreign_apply", "*.Foreign.inner"}}},
      {"javac",
       {{{"Javac.step", "Javac$*", "Javac$*"}}, {"*.Javac.step", "*.main.JavaCompiler.compile"}}},
      {"jni", {{{"JniCalls.step", "JniCalls.mix"}}, {"*.JniCalls.step", "*.JniCalls.mix"}}},
      {"recursion", {{recursion_path()}, {"*.Recursion.bottom"}}},
      {"socket",
       {{{"SocketRead.step", "SocketRead.receive"}}, {"*.SocketRead.step", "Java_*", "tcp_*"}}},
      {"unload", shapes}};
  return profiles.at(workload);
}

std::vector<std::string> own_methods(const FoldedStack& stack) {
  std::vector<std::string> methods;
  const auto runner = std::find(stack.frames.begin(), stack.frames.end(), "workloads.Runner.run");
  for (auto frame = runner + 1; frame != stack.frames.end(); ++frame) {
    // A class that was gone before it was named is marked so, which is not a wrong name.
    if (*frame == "[unloaded]" && !methods.empty() && methods[0] == "Shapes.step") break;
    if (frame->starts_with(kWorkloadPackage))
      methods.push_back(frame->substr(kWorkloadPackage.size()));
  }
  return methods;
}

// ShapeN is called only by lane(N mod 7), and calls only its own leafN.
bool shape_names_agree(const std::vector<std::string>& methods) {
  if (methods.size() < 4 || !matches("Shape*.applyAsLong", methods[3])) return true;
  const std::string serial = methods[3].substr(std::string_view{"Shape"}.size(), 6);
  return methods[2] == "Shapes.lane" + std::to_string(std::stoi(serial) % 7) &&
         (methods.size() == 4 || methods[4] == "Shape" + serial + ".leaf" + serial);
}

}  // namespace

bool is_possible_stack(const std::string& workload, const FoldedStack& stack) {
  if (stack.frames.size() == 2 && stack.frames[1] == "[jvmbpf]") return true;  // An audit.
  if (!stack.has_in_order({"start_thread", "java.lang.Thread.run", "workloads.Runner.run"})) {
    return false;
  }
  const auto methods = own_methods(stack);
  const auto begins_so = [&](const Patterns& path) {
    return methods.size() <= path.size() &&
           std::equal(path.begin(), path.begin() + std::ssize(methods), methods.begin(), matches);
  };
  const auto& paths = right_profile(workload).call_paths;
  return std::any_of(paths.begin(), paths.end(), begins_so) && shape_names_agree(methods);
}

Patterns working_frames(const std::string& workload) {
  return right_profile(workload).working_frames;
}

}  // namespace jvmbpf::test
