package workloads;

import com.sun.management.OperatingSystemMXBean;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.math.BigDecimal;
import java.math.RoundingMode;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.regex.Pattern;

/**
 * Usage: Invoices BATCHES [METHOD]. A batch job that does a fixed amount of ordinary work, so its
 * time varies with the machine, the JIT compiler and the collector. METHOD, which is parse, price,
 * group, render or sign, repeats its work until that has added 10% to the process's CPU time.
 */
public final class Invoices {
  private static final Pattern LINE = Pattern.compile("[a-z0-9]+,\\d+,\\d+\\.\\d\\d");
  private static final BigDecimal TAX = new BigDecimal("1.0725");
  private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
  private static final OperatingSystemMXBean SYSTEM =
      (OperatingSystemMXBean) ManagementFactory.getOperatingSystemMXBean();

  private static String slowMethod;
  private static long owed;
  private static long added;
  private static long repeatingSince;

  private static final class Item {
    String customer;
    int count;
    BigDecimal each;
    BigDecimal price;
  }

  public static void main(String[] args) {
    slowMethod = args.length > 1 ? args[1] : "";
    Random random = new Random(1);
    long signature = 0;
    for (int batch = Integer.parseInt(args[0]); batch > 0; batch--) {
      if (batch % 16 == 1) owed = (SYSTEM.getProcessCpuTime() - added) / 10;
      List<Item> items = parse(read(random));
      price(items);
      signature += sign(render(group(items)).getBytes(StandardCharsets.UTF_8));
    }
    System.out.println(signature);
  }

  private static boolean repeats(String method) {
    if (!method.equals(slowMethod)) return false;
    long now = THREADS.getCurrentThreadCpuTime();
    if (repeatingSince != 0) added += now - repeatingSince;
    repeatingSince = added < owed ? now : 0;
    return added < owed;
  }

  private static List<String> read(Random random) {
    List<String> lines = new ArrayList<>();
    for (int i = 0; i < 1000; i++) {
      String customer = Integer.toString(random.nextInt(400), 36);
      lines.add(customer + "," + random.nextInt(50) + "," + random.nextInt(900) + ".95");
    }
    return lines;
  }

  private static List<Item> parse(List<String> lines) {
    List<Item> items = new ArrayList<>();
    do {
      items.clear();
      for (String line : lines) {
        if (!LINE.matcher(line).matches()) throw new IllegalArgumentException(line);
        String[] fields = line.split(",");
        Item item = new Item();
        item.customer = fields[0];
        item.count = Integer.parseInt(fields[1]);
        item.each = new BigDecimal(fields[2]);
        items.add(item);
      }
    } while (repeats("parse"));
    return items;
  }

  private static void price(List<Item> items) {
    do {
      for (Item item : items) {
        BigDecimal price = item.each.multiply(BigDecimal.valueOf(item.count));
        for (int year = 0; year < 10; year++) {
          price = price.multiply(TAX).setScale(2, RoundingMode.HALF_EVEN);
        }
        item.price = price;
      }
    } while (repeats("price"));
  }

  private static Map<String, BigDecimal> group(List<Item> items) {
    Map<String, BigDecimal> sums = new TreeMap<>(Comparator.reverseOrder());
    do {
      sums.clear();
      for (Item item : items) sums.merge(item.customer, item.price, BigDecimal::add);
    } while (repeats("group"));
    return sums;
  }

  private static String render(Map<String, BigDecimal> sums) {
    StringBuilder text = new StringBuilder();
    do {
      text.setLength(0);
      for (Map.Entry<String, BigDecimal> sum : sums.entrySet()) {
        text.append(String.format("%-8s %12s%n", sum.getKey(), sum.getValue()));
      }
    } while (repeats("render"));
    return text.toString();
  }

  private static long sign(byte[] text) {
    long hash = 0;
    do {
      for (int round = 0; round < 16; round++) {
        for (byte each : text) hash = (hash ^ hash >>> 29 ^ each) * 0x100000001b3L;
      }
    } while (repeats("sign"));
    return hash;
  }
}
