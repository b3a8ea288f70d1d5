package workloads;

import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.List;

/** For each number on standard input, loads classes with that many methods, and prints "done". */
public final class Methods {
  private static final int IN_A_CLASS = 1000;

  private static final class Loader extends ClassLoader {
    Class<?> prepare(byte[] bytes) throws ClassNotFoundException {
      return Class.forName(defineClass(null, bytes, 0, bytes.length).getName(), true, this);
    }
  }

  public static void main(String[] args) throws Exception {
    byte[] bytes = classOfNativeMethods();
    List<Class<?>> kept = new ArrayList<>();
    System.out.println("ready");
    BufferedReader orders = new BufferedReader(new InputStreamReader(System.in));
    for (String order; (order = orders.readLine()) != null && !order.equals("stop"); ) {
      kept.clear();
      for (int left = Integer.parseInt(order); left > 0; left -= IN_A_CLASS) {
        kept.add(new Loader().prepare(bytes));
      }
      System.out.println("done");
    }
  }

  private static byte[] classOfNativeMethods() throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    DataOutputStream out = new DataOutputStream(bytes);
    out.writeLong(0xCAFEBABE_00000034L);
    out.writeShort(6 + IN_A_CLASS); // Constants: three texts, the names, and two classes.
    for (String text : new String[] {"Many", "java/lang/Object", "()V"}) writeText(out, text);
    for (int i = 0; i < IN_A_CLASS; i++) writeText(out, "m" + i);
    out.write(new byte[] {7, 0, 1, 7, 0, 2});
    writeShorts(out, 0x21, 4 + IN_A_CLASS, 5 + IN_A_CLASS, 0, 0, IN_A_CLASS);
    for (int i = 0; i < IN_A_CLASS; i++) writeShorts(out, 0x108, 4 + i, 3, 0); // static native
    out.writeShort(0);
    return bytes.toByteArray();
  }

  private static void writeText(DataOutputStream out, String text) throws IOException {
    out.writeByte(1);
    out.writeUTF(text);
  }

  private static void writeShorts(DataOutputStream out, int... values) throws IOException {
    for (int value : values) out.writeShort(value);
  }
}
