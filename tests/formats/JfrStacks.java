import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordedFrame;
import jdk.jfr.consumer.RecordedStackTrace;
import jdk.jfr.consumer.RecordedThread;
import jdk.jfr.consumer.RecordingFile;

/** For each FILE, writes what the JDK reads in it to FILE.folded, under the event and the thread. */
public final class JfrStacks {
  public static void main(String[] files) throws Exception {
    for (String file : files) {
      Map<String, Long> totals = new TreeMap<>();
      for (RecordedEvent event : RecordingFile.readAllEvents(Paths.get(file))) add(event, totals);
      List<String> lines = new ArrayList<>();
      totals.forEach((stack, total) -> lines.add(stack + " " + total));
      Files.write(Paths.get(file + ".folded"), lines);
    }
  }

  static void add(RecordedEvent event, Map<String, Long> totals) {
    String name, leaf = null;
    long value = event.getDuration().toNanos();
    switch (event.getEventType().getName()) {
      case "jdk.ExecutionSample": name = "cpu"; value = 1; break;
      case "jdk.NativeMethodSample": name = "native"; value = 1; break;
      case "jdk.ObjectAllocationInNewTLAB": name = "alloc"; value = event.getLong("tlabSize"); leaf = "objectClass"; break;
      case "jdk.ObjectAllocationOutsideTLAB": name = "alloc"; value = event.getLong("allocationSize"); leaf = "objectClass"; break;
      case "jdk.ObjectAllocationSample": name = "alloc-sampled"; value = event.getLong("weight"); leaf = "objectClass"; break;
      case "jdk.JavaExceptionThrow": name = "exceptions"; value = 1; leaf = "thrownClass"; break;
      case "jdk.JavaMonitorEnter": name = "lock"; leaf = "monitorClass"; break;
      case "jdk.JavaMonitorWait": case "jdk.ThreadSleep": name = "wait"; break;
      case "jdk.ThreadPark":
        boolean isLock = event.getClass("parkedClass") != null && event.getClass("parkedClass").getName().matches("java.*Lock\\$.*Sync");
        name = isLock ? "lock" : "wait";
        leaf = isLock ? "parkedClass" : null;
        break;
      case "jdk.SocketRead": case "jdk.SocketWrite": name = "io"; break;
      case "jdk.GCPhasePause": totals.merge("pauses", value, Long::sum); return;
      default: return;
    }
    List<String> frames = new ArrayList<>();
    if (leaf != null) frames.add(className(event.getClass(leaf).getName()));
    if (name.equals("io")) frames.add(event.getString("address") + ":" + event.getInt("port"));
    RecordedStackTrace stack = event.getStackTrace();
    for (RecordedFrame frame : stack == null ? List.<RecordedFrame>of() : stack.getFrames()) {
      frames.add(className(frame.getMethod().getType().getName()) + "." + frame.getMethod().getName()
          + (frame.getLineNumber() > 0 ? ":" + frame.getLineNumber() : "")
          + (frame.getType().equals("Interpreted") ? "_[0]" : frame.getType().equals("Inlined") ? "_[i]" : "_[j]"));
    }
    if (stack == null || stack.getFrames().isEmpty()) frames.add("[cut: no stack]");
    else if (stack.isTruncated()) frames.add("[cut: truncated]");
    RecordedThread thread = event.getThread(event.hasField("sampledThread") ? "sampledThread" : "eventThread");
    frames.add(thread == null ? "[unknown]" : thread.getJavaName() != null ? thread.getJavaName() : thread.getOSName());
    frames.add(name);
    Collections.reverse(frames);
    if (value > 0) totals.merge(String.join(";", frames), value, Long::sum);
  }

  static String className(String name) {
    if (name.startsWith("[L")) return className(name.substring(2, name.length() - 1)) + "[]";
    if (name.startsWith("[[")) return className(name.substring(1)) + "[]";
    if (name.startsWith("[")) return "byte char double float int long short boolean".split(" ")["BCDFIJSZ".indexOf(name.charAt(1))] + "[]";
    return name.replaceAll("([./+]0x\\p{XDigit}+|[./]\\d+)+$", "").replaceAll("\\$\\$Lambda\\$\\d+$", "\\$\\$Lambda");
  }
}
