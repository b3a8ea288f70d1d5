package jvmbpf.probes;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.util.zip.ZipEntry;
import java.util.zip.ZipInputStream;

/** Holds the rewriter and ASM, apart from the application and any copy of ASM that it has. */
final class PrivateLoaderBUILDTAG extends ClassLoader {
  private final byte[][] jars;

  private PrivateLoaderBUILDTAG(byte[]... jars) {
    super(null);
    this.jars = jars;
  }

  /** Gives the rewriter's class. */
  static Class<?> install(Class<?> probe, byte[] rewriter, byte[] asm) throws Exception {
    // The JVM prints a warning unless a boot class asks for the natives of java.base to be bound.
    bind(probe);
    return Class.forName("jvmbpf.probes.Rewriter", true, new PrivateLoaderBUILDTAG(rewriter, asm));
  }

  private static native void bind(Class<?> probe);

  // Ours come first, as the application may have put its ASM on the boot class path.
  @Override
  protected synchronized Class<?> loadClass(String name, boolean resolve)
      throws ClassNotFoundException {
    if (name.startsWith("java.")) return super.loadClass(name, resolve);
    Class<?> loaded = findLoadedClass(name);
    if (loaded != null) return loaded;
    try {
      for (byte[] jar : jars) {
        byte[] bytes = read(jar, name.replace('.', '/').concat(".class"));
        if (bytes != null) return defineClass(name, bytes, 0, bytes.length);
      }
    } catch (IOException damaged) {
      throw new ClassNotFoundException(name, damaged);
    }
    return super.loadClass(name, resolve);
  }

  private static byte[] read(byte[] jar, String path) throws IOException {
    try (ZipInputStream in = new ZipInputStream(new ByteArrayInputStream(jar))) {
      for (ZipEntry entry; (entry = in.getNextEntry()) != null; ) {
        if (!entry.getName().equals(path)) continue;
        ByteArrayOutputStream out = new ByteArrayOutputStream();
        byte[] buffer = new byte[4096];
        for (int size; (size = in.read(buffer)) > 0; ) out.write(buffer, 0, size);
        return out.toByteArray();
      }
    }
    return null;
  }
}
