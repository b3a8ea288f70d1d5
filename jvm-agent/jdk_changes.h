#pragma once

// What differs between JDKs, for the agent and the recorder. Each row has the file that shows it,
// under src/hotspot/share unless it is Java.

#include <array>
#include <string_view>

namespace jvmbpf::jdk {

// The release that brought a change.
// clang-format off
// JDK 8 has its Unsafe in sun/misc, no Java modules, and notes a monitor's waiter only after the
// event (runtime/objectMonitor.cpp). Those are tested for as `release == 8`.
constexpr int kMirrorHandles = 10;  // oops/klass.hpp
constexpr int kHeapSampler = 11;            // runtime/threadHeapSampler.cpp
constexpr int kSamplerDrawsAfresh = 14;     // runtime/threadHeapSampler.cpp
constexpr int kRewrittenLocks = 14;         // java/util/concurrent/locks/AbstractQueuedSynchronizer.java
constexpr int kObjectsInHandles = 16;       // runtime/objectMonitor.hpp, runtime/thread.hpp
constexpr int kSafeStubEvents = 17;         // code/vtableStubs.cpp: JDK-8212155
constexpr int kG1LogsHeapLate = 17;         // gc/g1/g1CollectedHeap.cpp: seen in that one only.
constexpr int kWideObjectSizes = 18;        // prims/jvmtiExport.cpp
constexpr int kVirtualThreads = 19;         // java/lang/Thread.java, java/lang/Object.java
constexpr int kRenewsClassBytes = 20;       // prims/jvmtiRedefineClasses.cpp
constexpr int kNoZerosInStreams = 20;       // utilities/unsigned5.hpp
constexpr int kWarnsOfAgents = 21;          // prims/jvmtiAgent.cpp
constexpr int kTwoFormsOfZgc = 21;          // gc/x
constexpr int kRetransformKeepsCode = 23;   // prims/jvmtiRedefineClasses.cpp: JDK-8324241
constexpr int kPackedArrays = 23;           // oops/arrayOop.hpp
constexpr int kOnlyGenerationalZgc = 24;    // gc/z
constexpr int kMonitorsDoNotPin = 24;       // runtime/objectMonitor.cpp
constexpr int kSamplerCountsRight = 25;     // gc/shared/memAllocator.cpp
constexpr int kMethodIdsAreNumbers = 26;    // oops/jmethodIDTable.cpp
// 26 also shortens threads' names in the middle (os/linux/os_linux.cpp), and 27 renames its stubs
// (runtime/stubInfo.cpp) and can have a fourth code heap (code/codeCache.cpp). Both forms are taken.
constexpr int kNewestKnownChunk = 27;       // runtime/continuationJavaClasses.hpp: the last one seen.

constexpr int kSafeCodeEventsInJdk8 = 382;  // An update. code/nmethod.cpp: JDK-8305165

// The names of one field in the JVM's tables, newest first. runtime/vmStructs.cpp has them.
using Spellings = std::array<std::string_view, 3>;
constexpr Spellings kArrayLength{"GrowableArrayBase::_len", "GenericGrowableArray::_len"};
constexpr Spellings kFlags{"JVMFlag::flags", "Flag::flags"};
constexpr Spellings kFlagCount{"JVMFlag::numFlags", "Flag::numFlags"};
constexpr Spellings kFlagName{"JVMFlag::_name", "Flag::_name"};
constexpr Spellings kFlagValue{"JVMFlag::_addr", "Flag::_addr"};
constexpr Spellings kOopBase{"CompressedOops::_base", "CompressedOops::_narrow_oop._base"};
constexpr Spellings kOopShift{"CompressedOops::_shift", "CompressedOops::_narrow_oop._shift"};
constexpr Spellings kOsThread{"JavaThread::_osthread", "Thread::_osthread"};
constexpr Spellings kStackBase{"JavaThread::_stack_base", "Thread::_stack_base"};
constexpr Spellings kStackSize{"JavaThread::_stack_size", "Thread::_stack_size"};
constexpr Spellings kPendingMonitor{"JavaThread::_current_pending_monitor", "Thread::_current_pending_monitor"};
constexpr Spellings kWaitingMonitor{"JavaThread::_current_waiting_monitor", "Thread::_current_waiting_monitor"};
constexpr Spellings kNmethodMethod{"nmethod::_method", "CompiledMethod::_method"};
constexpr Spellings kMethodFlags{"ConstMethod::_flags._flags", "ConstMethod::_flags"};

// Places in a blob, which some releases keep as a pointer and others as a distance. code/nmethod.hpp
struct BlobPlace {
  std::string_view pointer;
  Spellings distance;
};
constexpr BlobPlace kCode{"CodeBlob::_code_begin", {"CodeBlob::_code_offset"}};
constexpr BlobPlace kVerifiedEntry{"nmethod::_verified_entry_point", {"nmethod::_verified_entry_offset"}};
constexpr BlobPlace kDeoptHandler{"CompiledMethod::_deopt_handler_begin", {"nmethod::_deopt_handler_entry_offset", "nmethod::_deopt_handler_offset", "nmethod::_deoptimize_offset"}};
constexpr BlobPlace kDeoptMhHandler{"CompiledMethod::_deopt_mh_handler_begin", {"nmethod::_deopt_mh_handler_offset", "nmethod::_deoptimize_mh_offset"}};  // Gone in 26.
// clang-format on

}  // namespace jvmbpf::jdk
