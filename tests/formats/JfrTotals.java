import java.nio.file.Paths;
import java.util.Map;
import java.util.TreeMap;
import jdk.jfr.consumer.RecordedClass;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordedFrame;
import jdk.jfr.consumer.RecordedMethod;
import jdk.jfr.consumer.RecordingFile;

/** Prints a line for each distinct event type, thread and stack, with its total. */
public final class JfrTotals {
  public static void main(String[] arguments) throws Exception {
    Map<String, Long> totals = new TreeMap<>();
    for (RecordedEvent event : RecordingFile.readAllEvents(Paths.get(arguments[0]))) {
      String type = event.getEventType().getName();
      if (!event.hasField("stackTrace")) continue;
      String thread = event.hasField("sampledThread") ? "sampledThread" : "eventThread";
      StringBuilder key = new StringBuilder(type + "|" + event.getThread(thread).getJavaName());
      long value = 1;
      if (event.hasField("weight")) {
        value = event.getLong("weight");
        key.append("|").append(event.<RecordedClass>getValue("objectClass").getName());
      } else if (event.hasField("monitorClass")) {
        value = event.getDuration().toNanos();
        key.append("|").append(event.getClass("monitorClass").getName());
      } else if (event.hasField("value")) {
        value = event.getLong("value");
        key.append("|").append(event.getString("event") + " " + event.getString("state"));
      }
      for (RecordedFrame frame : event.getStackTrace().getFrames()) {
        RecordedMethod method = frame.getMethod();
        key.append("|").append(method.getType().getName() + "#" + method.getName());
        key.append(":" + frame.getLineNumber() + " " + frame.getType());
      }
      if (event.getStackTrace().isTruncated()) key.append("|truncated");
      totals.merge(key.toString(), value, Long::sum);
    }
    for (Map.Entry<String, Long> total : totals.entrySet()) {
      System.out.write((total.getKey() + " = " + total.getValue() + "\n").getBytes("UTF-8"));
    }
    System.out.flush();
  }
}
