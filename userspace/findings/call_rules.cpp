#include "userspace/findings/call_rules.h"

#include <algorithm>

namespace jvmbpf {
namespace {

using enum CallScope;

// clang-format off
constexpr CallRule kCallRules[] = {
    {"regex-compile", "Compiling regular expressions", 0.05, kAll,
     R"(java\.util\.regex\.Pattern\.(compile|<init>))",
     "Keep the Pattern in a static field. String's matches, replaceAll and most splits compile one "
     "on each call."},
    {"regex-match", "Matching regular expressions", 0.20, kWork,
     R"(java\.util\.regex\.Matcher\.\w+)",
     "Anchor the pattern and avoid nested repeats, or use indexOf or startsWith."},
    {"boxing", "Boxing numbers", 0.05, kAll,
     R"(java\.lang\.(Integer|Long|Double|Float|Short|Character)\.valueOf)",
     "Use primitive variables, arrays and streams, or a collection of primitives."},
    {"logging", "Logging", 0.05, kAll,
     R"((ch\.qos\.logback\.(classic\.Logger|core\.(\w+\.)?\w*Appender\w*))"
     R"(|org\.apache\.logging\.(slf4j\.Log4jLogger|log4j\.(spi\.AbstractLogger|core\.(Logger|config\.(LoggerConfig|AppenderControl)))))"
     R"(|org\.apache\.log4j\.Category|org\.jboss\.logmanager\.Logger|org\.slf4j\.\w+\.SimpleLogger)"
     R"(|java\.util\.logging\.(Logger|\w+Handler))\.\w+)",
     "Raise that logger's level or log less often, and keep the caller's method and line out of "
     "the layout."},
    {"printing", "Printing", 0.10, kAll,
     R"(java\.io\.PrintStream\.print(ln)?|java\.lang\.Throwable\.printStackTrace)",
     "Print less, or through a buffer: System.out makes a system call for each line."},
    {"reflection", "Reflection", 0.05, kItself,
     R"(java\.lang\.reflect\.(Method|Field|Constructor|AccessibleObject|Executable)\.\w+)"
     R"(|java\.lang\.Class\.(get(Declared)?(Method|Field|Constructor|Annotation)s?|newInstance))",
     "Look the member up once and keep it, or call it through an interface or a MethodHandle in a "
     "static final field."},
    {"resizing", "Growing maps and lists", 0.05, kAll,
     R"(java\.util\.((Identity|Weak)?HashMap\.resize|Hashtable\.rehash|concurrent\.ConcurrentHashMap\.transfer)"
     R"(|(ArrayList|ArrayDeque|Vector|PriorityQueue)\.(grow|doubleCapacity)))"
     R"(|java\.io\.ByteArrayOutputStream\.ensureCapacity)",
     "Give it its size when it is made, or reuse it. A HashMap needs 4/3 of its entries."},
    {"hash-collisions", "Searching keys with equal hashes", 0.05, kAll,
     R"(java\.util\.(concurrent\.Concurrent)?HashMap\$Tree(Node|Bin)\.\w+)",
     "Give the keys a hashCode that spreads them, or make them Comparable."},
    {"linear-search", "Searching lists", 0.10, kAll,
     R"(java\.util\.((ArrayList|Arrays\$ArrayList|LinkedList|Vector|concurrent\.CopyOnWriteArrayList)\.(contains|indexOf|lastIndexOf))"
     R"(|LinkedList\.node))",
     "Each call walks the list. Use a HashSet or a HashMap, or an iterator."},
    {"formatting", "Formatting", 0.05, kUntilOwnCode,
     R"(java\.lang\.String\.format(ted)?|java\.util\.Formatter\.format)"
     R"(|java\.text\.(Simple)?(Date|Decimal|Number|Message)?Format\.(format|parse|<init>))"
     R"(|java\.time\.format\.DateTimeFormatter\.(format|parse|ofPattern))",
     "Keep the formatter, or join the parts with +: String.format parses its pattern on each call."},
    {"string-building", "Building strings", 0.20, kWork,
     R"(java\.lang\.(String(Builder|Buffer)\.(append|insert|toString)|StringConcatHelper\.\w+|String\.concat))",
     "In a loop, append to one StringBuilder of the right size: each + copies all the text so far."},
    {"interning", "Interning strings", 0.05, kAll,
     R"(java\.lang\.String\.intern)",
     "Use a ConcurrentHashMap of your own, or -XX:+UseStringDeduplication."},
    {"serialization", "Java serialization", 0.10, kUntilOwnCode,
     R"(java\.io\.Object(Output|Input)Stream\.(writeObject|readObject|<init>))",
     "Write the fields yourself or use a format with a schema, and don't copy objects this way."},
    {"json", "Reading and writing JSON", 0.20, kWork,
     R"((com\.fasterxml\.jackson|tools\.jackson|com\.google\.gson|org\.json|com\.alibaba\.fastjson2?)\..+)",
     "Share one mapper, convert each value once, and leave out the fields that nobody reads."},
    {"xml", "Reading and writing XML", 0.20, kWork,
     R"((javax\.xml\.(parsers|stream|transform|xpath|validation)|(javax|jakarta)\.xml\.bind)"
     R"(|com\.sun\.org\.apache\.(xerces|xalan|xpath)|org\.apache\.(xerces|xalan)|com\.ctc\.wstx)\..+)",
     "Make each factory, JAXBContext and compiled XPath once, and stream large documents."},
    {"compression", "Compression", 0.20, kWork,
     R"(java\.util\.zip\.(Deflater|Inflater)\.(deflate|inflate|<init>))",
     "Use a lower level or a faster codec (LZ4, zstd), and keep results that don't change."},
    {"cryptography", "Cryptography", 0.20, kWork,
     R"((javax\.crypto\.(Cipher|Mac|KeyAgreement|SecretKeyFactory))"
     R"(|java\.security\.(MessageDigest|Signature|KeyPairGenerator|SecureRandom)|.+\.BCrypt)\.\w+)",
     "Reuse connections and sessions to spare handshakes, and keep what is derived or verified."},
    {"class-loading", "Loading classes", 0.10, kUntilOwnCode,
     R"(java\.lang\.(ClassLoader\.(loadClass|defineClass)|Class\.forName|reflect\.Proxy\$Proxy(Builder|ClassFactory)\.\w+))",
     "While a JVM starts, a class archive (-XX:SharedArchiveFile) helps. Later, keep the classes "
     "that are looked up or generated, and remember those that are missing."},
    {"stack-traces", "Filling in stack traces", 0.05, kAll,
     R"(.*Throwable(\.fillInStackTrace|::fill_in_stack_trace))",
     "Throw less often, or make the exception without a trace (writableStackTrace = false)."},
    {"stack-walking", "Reading stack traces", 0.05, kUntilOwnCode,
     R"(java\.lang\.((Thread|Throwable)\.getStackTrace|StackWalker\.(walk|forEach)))",
     "Pass the caller's name in, or take only the frames that you need with StackWalker."},
    {"finalizers", "Finalization", 0.05, kAll,
     R"(InstanceKlass::register_finalizer|java\.lang\.ref\.Finalizer\.(register|runFinalizer))"
     R"(|jdk\.internal\.ref\.CleanerImpl\.run)",
     "Close such objects with try-with-resources, and remove finalize(): each lives through an "
     "extra collection."},
    {"thread-churn", "Starting and ending threads", 0.05, kAll,
     R"(java\.lang\.Thread\.start|JavaThread::(exit|post_run))",
     "Run the tasks in a pool that keeps its threads, or on virtual threads."},
    {"subprocesses", "Starting processes", 0.05, kAll,
     R"(java\.lang\.ProcessBuilder\.start)",
     "Do that work in the JVM, or keep one process and talk to it."},
    {"deoptimization", "Deoptimising", 0.05, kAll,
     R"(Deoptimization::(uncommon_trap|fetch_unroll_info|unpack_frames|deoptimize_all_marked)\w*)"
     R"(|java\.lang\.invoke\.MethodHandleNatives\.setCallSiteTarget\w+)",
     "Look for a call site that is relinked, or classes that are redefined, all the time. If the "
     "JIT compiler is at fault, -XX:CompileCommand=dontinline or a newer JDK can end it."},
    {"locking", "Taking locks", 0.10, kAll,
     R"(ObjectMonitor::(enter|exit)|java\.util\.concurrent\.locks\.Reentrant(Lock|ReadWriteLock\$\w+Lock)\.(lock|unlock))",
     "-e lock shows which lock is contended, and who holds it."},
    {"thread-switches", "Parking and waking threads", 0.30, kAll,
     R"(java\.util\.concurrent\.locks\.LockSupport\.(park\w*|unpark)|java\.lang\.(Object\.(wait|notify(All)?)|Thread\.(sleep|yield)))",
     "Hand work over in larger pieces, and wait for a signal where the code now polls."},
};
// clang-format on

}  // namespace

std::span<const CallRule> call_rules() { return kCallRules; }

const CallRule& call_rule_named(std::string_view name) {
  return *std::ranges::find(kCallRules, name, &CallRule::name);
}

}  // namespace jvmbpf
