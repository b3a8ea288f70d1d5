package workloads;

import java.util.Arrays;
import java.util.Random;
import java.util.zip.DataFormatException;
import java.util.zip.Deflater;
import java.util.zip.Inflater;

/** Nearly all of the time goes to zlib, under Inflater.inflate. */
final class Inflate implements Workload {
  private final byte[] plain = new byte[256 << 10];
  private final byte[] packed;
  private final Inflater inflater = new Inflater();

  Inflate() {
    Random random = new Random(1);
    for (int i = 0; i < plain.length; i++) plain[i] = (byte) ('a' + random.nextInt(16));
    Deflater deflater = new Deflater();
    deflater.setInput(plain);
    deflater.finish();
    byte[] buffer = new byte[plain.length];
    packed = Arrays.copyOf(buffer, deflater.deflate(buffer));
    deflater.end();
  }

  @Override
  public void step() throws DataFormatException {
    inflater.reset();
    inflater.setInput(packed);
    if (inflater.inflate(plain) != plain.length) throw new IllegalStateException("short inflate");
  }
}
