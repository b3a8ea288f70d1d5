package workloads;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;

/** Writes to a loopback TCP connection, and reads it back in small pieces. */
final class SocketRead implements Workload {
  private final byte[] buffer = new byte[16 << 10];
  private final Socket sender;
  private final Socket receiver;

  SocketRead() throws IOException {
    try (ServerSocket server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
      sender = new Socket(server.getInetAddress(), server.getLocalPort());
      receiver = server.accept();
    }
    sender.setTcpNoDelay(true);
  }

  @Override
  public void step() throws IOException {
    for (int i = 0; i < 20; i++) {
      sender.getOutputStream().write(buffer);
      receive();
    }
  }

  private void receive() throws IOException {
    for (int left = buffer.length; left > 0; ) {
      left -= receiver.getInputStream().read(buffer, 0, Math.min(left, 512));
    }
  }
}
