package workloads;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.LongUnaryOperator;

/** The cases of Planted. Where a name begins with Arithmetic, heavy has no check and no load. */
final class PlantedCases {
  private static final Random RANDOM = new Random(7);

  /** Each element is the index of the next, in one cycle that defeats the caches. */
  private static int[] cycle(int size) {
    int[] next = new int[size];
    for (int i = 1; i < size; i++) {
      int other = RANDOM.nextInt(i);
      next[i] = next[other];
      next[other] = i;
    }
    return next;
  }

  private static String letters(int length) {
    StringBuilder text = new StringBuilder();
    while (text.length() < length) text.append((char) ('a' + RANDOM.nextInt(26)));
    return text.toString();
  }

  static class Arithmetic extends Planted {
    static long heavy(long x) { return mix(mix(mix(mix(mix(mix(mix(mix(x)))))))); }
    long request(long x) { x = heavy(x); return x + cheap(x); }
  }

  static class ArithmeticAsArgument extends Planted {
    long request(long x) { return cheapCheck(Arithmetic.heavy(x)); }
  }

  static class ArithmeticBetweenChecks extends Planted {
    long request(long x) { x = Arithmetic.heavy(x + cheapCheck(x)); return x + cheapCheck(x); }
  }

  static class ArithmeticInCallersLoop extends Planted {
    final int[] table = new int[1021];
    int rounds = 50;
    long cheapIndex(long x) { return table[(int) (x >>> 55)]; }
    long request(long x) {
      for (int i = 0; i < rounds; i++) { x = Arithmetic.heavy(x); x += cheapIndex(x); }
      return x;
    }
  }

  static class ArithmeticLoop extends Planted {
    int rounds = 200;
    long heavy(long x) { for (int i = 0; i < rounds; i++) x = (x ^ x >>> 29) * ODD + i; return x; }
    long request(long x) { x = heavy(x + cheapCheck(x)); return x + cheap(x); }
  }

  static class Divide extends Planted {
    static final int[] DIVISORS = new int[4096];
    static long heavy(long x) {
      for (int i = 0; i < 8; i++) x = x / (DIVISORS[(int) (x & 4095)] | 3) + ODD;
      return x;
    }
    long request(long x) { x = heavy(x); return x + cheap(x); }
  }

  /** The JIT puts all the checks for zero first, and then the divisions. */
  static class DivideOften extends Planted {
    int units = 7;
    long heavy(long x) {
      long share = x / units / (units + 1) / (units + 2) % (units + 97);
      return (x + share) / (units + 3) / (units + 4) / (units + 5) + x % (units + 6);
    }
    long request(long x) { x = heavy(x) * ODD; return x + cheap(x); }
  }

  static class CheckThenWork extends Planted {
    long[] seeds = new long[64];
    long heavy(long x) { return mix(mix(mix(mix(mix(mix(x + seeds[(int) (x >>> 58)])))))); }
    long request(long x) { x = heavy(x); return x + cheap(x); }
  }

  static class WorkThenCheck extends Planted {
    long[] seeds = new long[64];
    long heavy(long x) { x = mix(mix(mix(mix(mix(mix(x)))))); return x + seeds[(int) (x >>> 58)]; }
    long request(long x) { return heavy(x + cheapCheck(x)); }
  }

  /** The JIT knows the table's length, so these loads need no check. */
  abstract static class Unchecked extends Planted {
    static final int[] NEXT = cycle(1 << 22);
    static long chase(long x) { return NEXT[(int) x & NEXT.length - 1]; }
  }

  static class UncheckedLoad extends Unchecked {
    static long heavy(long x) { return NEXT[(int) (x >>> 40) & NEXT.length - 1] * ODD; }
    long request(long x) { x = heavy(x); return x + cheapCheck(x); }
  }

  static class UncheckedLoop extends Unchecked {
    static long heavy(long x) { for (int i = 0; i < 300; i++) x = x * 31 + chase(x & 1023); return x; }
    long request(long x) { x = heavy(x + cheapCheck(x)); return x + cheap(x); }
  }

  static class HashLookup extends Planted {
    final Integer[] keys = new Integer[1 << 18];
    final Map<Integer, long[]> map = new HashMap<>();
    { for (int i = 0; i < keys.length; i++) map.put(keys[i] = RANDOM.nextInt(), new long[] {i}); }
    long heavy(long x) { return map.get(keys[(int) (x >>> 46)])[0]; }
    long request(long x) { x += heavy(x) * ODD; return x + cheap(x); }
  }

  static class TreeLookup extends Planted {
    final TreeMap<Long, Long> map = new TreeMap<>();
    { for (long i = 0; i < 50_000; i++) map.put(i == 0 ? Long.MIN_VALUE : RANDOM.nextLong(), i); }
    long heavy(long x) { return map.floorEntry(x).getValue(); }
    long request(long x) { x += heavy(x); return x + cheap(x); }
  }

  static class LinkedNodes extends Planted {
    static final class Node { Node next; long value; }
    Node at;
    {
      List<Node> nodes = new ArrayList<>();
      for (int i = 0; i < 1 << 18; i++) nodes.add(new Node());
      Collections.shuffle(nodes, RANDOM);
      for (int i = 0; i < nodes.size(); i++) nodes.get(i).next = nodes.get((i + 1) % nodes.size());
      at = nodes.get(0);
    }
    long heavy() {
      Node node = at;
      for (int i = 0; i < 64; i++) node = node.next;
      return (at = node).value;
    }
    long request(long x) { x += heavy(); return x + cheap(x); }
  }

  /** One load that misses the caches. */
  abstract static class Miss extends Planted {
    final int[] next = cycle(1 << 24);
    long heavy(long x) { return next[(int) (x >>> 40)] * ODD; }
  }

  static class MissFirst extends Miss {
    long request(long x) { x = heavy(x); x += cheapCheck(x); return x + cheap(x); }
  }

  static class MissInTheMiddle extends Miss {
    long request(long x) { x = heavy(x + cheapCheck(x)); return x + cheap(x); }
  }

  static class MissLast extends Miss {
    long request(long x) { x += cheap(x); return heavy(x + cheapCheck(x)); }
  }

  static class MissAsArgument extends Planted {
    final int[] next = cycle(1 << 24);
    int heavy(long x) { return next[(int) (x >>> 40)]; }
    int cheapIndex(int i) { return smallTable[i & 15] + i; }
    long request(long x) { return cheapIndex(heavy(x)) * ODD; }
  }

  static class DeepInlining extends Miss {
    long one(long x) { return two(x) + 1; }
    long two(long x) { return three(x + 2); }
    long three(long x) { return four(x) ^ 3; }
    long four(long x) { x = heavy(x); return x + cheapCheck(x); }
    long request(long x) { x = one(x); return x + cheap(x); }
  }

  static class BinarySearch extends Planted {
    final int[] sorted = RANDOM.ints(1 << 18).sorted().toArray();
    int heavy(int key) {
      int low = 0;
      for (int high = sorted.length - 1; low <= high; ) {
        int middle = (low + high) >>> 1;
        if (sorted[middle] < key) low = middle + 1; else high = middle - 1;
      }
      return low;
    }
    long request(long x) { x += heavy((int) (x >>> 32)); return x + cheap(x); }
  }

  static class LinearSearch extends Planted {
    final int[] values = cycle(1024);
    int heavy(int key) {
      for (int i = 0; i < values.length; i++) if (values[i] == key) return i;
      return -1;
    }
    long request(long x) { x += heavy((int) (x >>> 54)); return x + cheap(x); }
  }

  static class CountedLoop extends Planted {
    final int[] values = cycle(2000);
    long heavy(long x) { for (int value : values) x = x * 31 + value; return x; }
    long request(long x) { x = heavy(x + cheapCheck(x)); return x + cheap(x); }
  }

  static class VectorLoop extends Planted {
    final int[] from = cycle(4096), to = new int[4096];
    void heavy(int step) { for (int i = 0; i < to.length; i++) to[i] += from[i] * step; }
    long request(long x) { heavy((int) x); return x + cheap(x); }
  }

  static class NestedLoops extends Planted {
    final double[][] matrix = new double[40][40];
    final double[] vector = new double[40];
    double heavy() {
      double sum = 0;
      for (double[] row : matrix) for (int j = 0; j < row.length; j++) sum += row[j] * vector[j];
      return sum;
    }
    long request(long x) { x += (long) heavy(); return x + cheap(x); }
  }

  static class LoopInCallersLoop extends Planted {
    final int[][] rows = new int[16][500];
    static long heavy(int[] row, long x) { for (int value : row) x = x * 31 + value; return x; }
    long request(long x) {
      for (int[] row : rows) { x = heavy(row, x); x += cheapCheck(x); }
      return x;
    }
  }

  static class StringScan extends Planted {
    final String[] texts = {letters(400), letters(500)};
    static int heavy(String text) {
      int hash = 0;
      for (int i = 0; i < text.length(); i++) hash = hash * 33 ^ text.charAt(i);
      return hash;
    }
    long request(long x) { x += heavy(texts[(int) x & 1]); return x + cheap(x); }
  }

  static class StringBuilding extends Planted {
    final StringBuilder text = new StringBuilder();
    int heavy(long x) { text.setLength(0); return text.append(x).append('/').append(~x).length(); }
    long request(long x) { x += heavy(x); return x + cheap(x); }
  }

  static class Stream extends Planted {
    final int[] values = cycle(300);
    long heavy(long x) { return Arrays.stream(values).filter(v -> v % 3 != 0).mapToLong(v -> v * x).sum(); }
    long request(long x) { x += heavy(x); return x + cheap(x); }
  }

  static class Lambdas extends Miss {
    final LongUnaryOperator first = this::heavy, second = x -> x + cheap(x);
    long request(long x) { return second.applyAsLong(first.applyAsLong(x)); }
  }

  static class AllocateArray extends Planted {
    long[] kept;
    void heavy(long x) { kept = new long[200 + (int) (x & 15)]; }
    long request(long x) { heavy(x); return x + cheap(x); }
  }

  static class AllocateObjects extends Planted {
    static final class Link {
      final Link next;
      final long value;
      Link(Link next, long value) { this.next = next; this.value = value; }
    }
    Link kept;
    static Link heavy(long x) {
      Link list = null;
      for (int i = 0; i < 40; i++) list = new Link(list, x + i);
      return list;
    }
    // Seldom, for once this object is old, G1's barrier waits here for all of heavy's stores.
    long request(long x) {
      Link list = heavy(x);
      if ((x & 255) == 0) kept = list;
      return x + cheap(x);
    }
  }

  static class VolatileStores extends Planted {
    volatile long first, second;
    void heavy(long x) { first = x; smallTable[(int) x & 15] = 0; second = x; }
    long request(long x) { heavy(x); return x + cheap(x); }
  }

  static class CopyIntrinsic extends Planted {
    final byte[] from = new byte[20_000], to = new byte[20_000];
    void heavy(long x) { System.arraycopy(from, 0, to, (int) x & 63, 19_000); }
    long request(long x) { heavy(x); return x + cheap(x); }
  }

  static class EqualsIntrinsic extends Planted {
    final byte[][] arrays = new byte[3][8000];
    boolean heavy(long x) { return Arrays.equals(arrays[(int) x & 1], arrays[2]); }
    long request(long x) { x += heavy(x) ? 1 : 2; return x + cheap(x); }
  }

  static class SearchIntrinsic extends Planted {
    final String[] texts = {letters(3000) + "needle", letters(4000) + "needle"};
    int heavy(long x) { return texts[(int) x & 1].indexOf("needle"); }
    long request(long x) { x += heavy(x); return x + cheap(x); }
  }

  static class Atomics extends Planted {
    final AtomicLong[] counters = new AtomicLong[64];
    { Arrays.setAll(counters, i -> new AtomicLong()); }
    long heavy(long x) {
      for (int i = 0; i < 32; i++) x += counters[(int) (x >>> i) & 63].incrementAndGet();
      return x;
    }
    long request(long x) { x = heavy(x); return x + cheap(x); }
  }
}
