package workloads;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Array;
import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.Optional;

/**
 * A foreign-function downcall that makes an upcall, on JDK 21 and later. Reflection lets one class
 * file serve 21, where the API is a preview, and the releases after it.
 */
final class Foreign implements Workload {
  private final MethodHandle downcall;
  private final long upcallAddress;
  private long state = 1;

  Foreign() throws ReflectiveOperationException {
    NativeLibrary.load();
    Object linker = call("Linker", "nativeLinker", null);
    Object noOptions = Array.newInstance(api("Linker$Option"), 0);
    Object lookup = call("SymbolLookup", "loaderLookup", null);
    Object function = ((Optional<?>) call("SymbolLookup", "find", lookup, "foreign_apply")).get();
    downcall =
        (MethodHandle) call("Linker", "downcallHandle", linker, function, ofLongs(2), noOptions);

    MethodType type = MethodType.methodType(long.class, long.class);
    MethodHandle inner = MethodHandles.lookup().findStatic(Foreign.class, "inner", type);
    Object arena = call("Arena", "global", null);
    Object stub = call("Linker", "upcallStub", linker, inner, ofLongs(1), arena, noOptions);
    upcallAddress = (Long) call("MemorySegment", "address", stub);
  }

  @Override
  public void step() throws Throwable {
    for (int i = 0; i < 500; i++) state = (long) downcall.invokeExact(upcallAddress, state);
  }

  static long inner(long x) {
    for (int i = 0; i < 500; i++) x = (x ^ x >>> 7) * 0x9E3779B97F4A7C15L;
    return x;
  }

  /** Describes a function from that many longs to a long. */
  private static Object ofLongs(int count) throws ReflectiveOperationException {
    Object layout = api("ValueLayout").getField("JAVA_LONG").get(null);
    Object[] parameters = (Object[]) Array.newInstance(api("MemoryLayout"), count);
    Arrays.fill(parameters, layout);
    return call("FunctionDescriptor", "of", null, layout, parameters);
  }

  private static Class<?> api(String type) throws ClassNotFoundException {
    return Class.forName("java.lang.foreign." + type);
  }

  private static Object call(String type, String name, Object receiver, Object... arguments)
      throws ReflectiveOperationException {
    for (Method method : api(type).getMethods()) {
      if (method.getName().equals(name) && method.getParameterCount() == arguments.length) {
        return method.invoke(receiver, arguments);
      }
    }
    throw new NoSuchMethodException(name);
  }
}
