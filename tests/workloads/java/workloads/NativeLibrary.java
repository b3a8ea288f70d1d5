package workloads;

import java.io.File;

/** Loads native/jni.c, which is built beside the class directory. */
final class NativeLibrary {
  static void load() {
    File classes = new File(System.getProperty("java.class.path")).getAbsoluteFile();
    System.load(new File(classes.getParentFile(), "libworkloads_jni.so").getPath());
  }
}
