#include "userspace/query/stable_name.h"

#include <re2/re2.h>

namespace jvmbpf {

std::string stable_name(std::string name) {
  // Each keeps its first group.
  static const RE2 patterns[] = {
      R"((\$\$Lambda|LambdaForm\$[A-Z]+)(?:\$\d+)?(?:[/.+]0x[0-9a-f]+|[/.]\d+)?)",
      R"((\w)/0x[0-9a-f]{8,})",                 // Any other hidden class.
      R"(((?:\blambda|\$anonfun)\$\w+)\$\d+)",  // javac and scalac number them through the class.
      R"((\$lambda)[$-]\d+)",                   // Kotlin.
      R"((\$Proxy|\bjdk[./]proxy|\bGenerated\w*Accessor|\$fn_|\$eval)_?\d+)",
      R"((\$\$\w*(?:CGLIB|ByGuice)\$\$)[0-9a-f]+)",
      R"((\$(?:HibernateProxy|ByteBuddy|MockitoMock|auxiliary)\$|_\$\$_(?:jvst|javassist))\w+)",
      // The copies and pieces of a function that GCC, LLVM and rustc make.
      R"(^([^.]+)(?:\.(?:isra|part|constprop|cold|lto_priv|llvm|localalias|__uniq)(?:\.\d+)*)+$)",
      R"((\S)(?: \[clone [^\]]*\])+)",
      R"((\w)::h[0-9a-f]{16}\b)",
  };
  for (const RE2& pattern : patterns) RE2::GlobalReplace(&name, pattern, R"(\1)");
  return name;
}

}  // namespace jvmbpf
