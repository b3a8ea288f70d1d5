package workloads;

import java.io.ByteArrayOutputStream;
import java.io.OutputStream;
import java.net.URI;
import java.util.Collections;
import javax.tools.FileObject;
import javax.tools.ForwardingJavaFileManager;
import javax.tools.JavaCompiler;
import javax.tools.JavaFileManager;
import javax.tools.JavaFileObject;
import javax.tools.SimpleJavaFileObject;
import javax.tools.ToolProvider;

/** The JDK's compiler in a loop, from memory to memory: a large program with deep stacks. */
final class Javac implements Workload {
  private static final String METHOD =
      "<T extends Comparable<T>> Map<String, List<T>> groupN(Collection<? extends T> items) {\n"
          + "  Map<String, List<T>> groups = new TreeMap<>(Comparator.comparing(s -> s + N));\n"
          + "  for (T item : items.stream().filter(Objects::nonNull).sorted()\n"
          + "      .collect(Collectors.toList())) {\n"
          + "    try { switch (item.toString()) {\n"
          + "      case \"skip\": continue;\n"
          + "      default: groups.computeIfAbsent(\"k\" + item, k -> new ArrayList<>()).add(item);\n"
          + "    } } catch (IllegalStateException | NullPointerException e) {\n"
          + "      new Runnable() { public void run() { groups.remove(e.getMessage()); } }.run();\n"
          + "    }\n"
          + "  }\n"
          + "  return groups;\n"
          + "}\n";

  private static final class MemoryFile extends SimpleJavaFileObject {
    private final String text;

    MemoryFile(String name, Kind kind, String text) {
      super(URI.create("memory:///" + name + kind.extension), kind);
      this.text = text;
    }

    @Override
    public CharSequence getCharContent(boolean ignoreErrors) {
      return text;
    }

    @Override
    public OutputStream openOutputStream() {
      return new ByteArrayOutputStream();
    }
  }

  private final JavaCompiler compiler = ToolProvider.getSystemJavaCompiler();
  private final JavaFileObject source;
  private final JavaFileManager files =
      new ForwardingJavaFileManager<JavaFileManager>(
          compiler.getStandardFileManager(null, null, null)) {
        @Override
        public JavaFileObject getJavaFileForOutput(
            Location location, String name, JavaFileObject.Kind kind, FileObject sibling) {
          return new MemoryFile(name, kind, "");
        }
      };

  Javac() {
    StringBuilder text = new StringBuilder("import java.util.*; import java.util.stream.*;\n");
    text.append("class Generated {\n");
    for (int i = 0; i < 8; i++) text.append(METHOD.replaceAll("N\\b", Integer.toString(i)));
    source = new MemoryFile("Generated", JavaFileObject.Kind.SOURCE, text + "}\n");
  }

  @Override
  public void step() {
    Iterable<String> options = Collections.singleton("-proc:none");
    if (!compiler.getTask(null, files, null, options, null, Collections.singleton(source)).call()) {
      throw new IllegalStateException("the generated source doesn't compile");
    }
  }
}
