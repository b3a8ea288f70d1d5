package jvmbpf;

import java.io.BufferedReader;
import java.io.File;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;
import java.net.URISyntaxException;
import java.nio.charset.StandardCharsets;
import java.security.CodeSource;
import java.util.ArrayList;
import java.util.List;

/** One run of the program jvmbpf. It ends when its input does, so it can't outlive the JVM. */
final class Program {
  private final Process process;
  private final BufferedReader output;
  private String lastLine = "jvmbpf gave no reason";

  private Program(Process process) {
    this.process = process;
    output = new BufferedReader(new InputStreamReader(process.getInputStream(), StandardCharsets.UTF_8));
  }

  static Program start(List<String> arguments) {
    List<String> command = new ArrayList<>(arguments);
    command.add(0, System.getProperty("jvmbpf.program", besideTheJar()));
    try {
      return new Program(new ProcessBuilder(command).redirectErrorStream(true).start());
    } catch (IOException e) {
      throw new UncheckedIOException(
          "cannot run " + command.get(0)
              + "; put it beside jvmbpf.jar or on the PATH, or name it with -Djvmbpf.program=FILE",
          e);
    }
  }

  /** Throws if it ends without printing that. */
  void awaitLine(String expected) {
    if (!readUntil(expected)) throw failure(awaitStatus());
  }

  /** Ends its input and waits for it. Throws if it has failed. */
  void finish() {
    try {
      process.getOutputStream().close();
    } catch (IOException e) {
      process.destroy();
    }
    readUntil(null);
    int status = awaitStatus();
    if (status != 0) throw failure(status);
  }

  private boolean readUntil(String expected) {
    try {
      for (String line; (line = output.readLine()) != null; lastLine = line) {
        if (line.equals(expected)) return true;
      }
    } catch (IOException e) {
      process.destroy();
    }
    return false;
  }

  private int awaitStatus() {
    for (boolean interrupted = false; ; interrupted = true) {
      try {
        int status = process.waitFor();
        process.destroy(); // Closes its pipes.
        if (interrupted) Thread.currentThread().interrupt();
        return status;
      } catch (InterruptedException e) {
        // Passed on once the program has ended, which it is about to.
      }
    }
  }

  private UncheckedIOException failure(int status) {
    String message = lastLine + " (status " + status + ")";
    return new UncheckedIOException(message, new IOException(message));
  }

  private static String besideTheJar() {
    CodeSource source = Program.class.getProtectionDomain().getCodeSource();
    if (source == null || source.getLocation() == null) return "jvmbpf";
    try {
      File program = new File(new File(source.getLocation().toURI()).getParentFile(), "jvmbpf");
      return program.isFile() && program.canExecute() ? program.getPath() : "jvmbpf";
    } catch (URISyntaxException | IllegalArgumentException notAFile) {
      return "jvmbpf";
    }
  }
}
