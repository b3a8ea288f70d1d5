package workloads;

import java.time.LocalDateTime;
import java.time.format.DateTimeFormatter;
import java.util.Locale;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Formats the lines of a web server's log, and parses them again. */
final class Text implements Workload {
  private static final Pattern LINE = Pattern.compile("(\\S+) (GET|PUT) (\\S+) ([0-9.]+)ms");
  private final Random random = new Random(7);

  private String format() {
    LocalDateTime time = LocalDateTime.of(2020, 1, 1, 0, 0).plusSeconds(random.nextInt(1 << 24));
    return String.format(Locale.ROOT, "%s %s /Shop/item%d/%x %.2fms",
        DateTimeFormatter.ISO_DATE_TIME.format(time), random.nextBoolean() ? "GET" : "PUT",
        random.nextInt(20), random.nextLong(), random.nextDouble() * 100);
  }

  @Override
  public void step() {
    Map<String, Double> totals = new TreeMap<>();
    for (int i = 0; i < 100; i++) {
      Matcher line = LINE.matcher(format());
      if (!line.matches()) throw new IllegalStateException("a line does not parse");
      String key = LocalDateTime.parse(line.group(1)).getDayOfWeek()
          + line.group(3).split("/")[2].toUpperCase(Locale.ROOT);
      totals.merge(key, Double.parseDouble(line.group(4)), Double::sum);
    }
    Planted.sink = totals.toString().length();
  }
}
