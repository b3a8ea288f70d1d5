package shop;

import java.math.BigDecimal;
import java.util.TreeMap;

/** The planted method. Nearly all of its time is in the JDK, so no list by self time has it. */
public final class Discounts {
  public static String bestCoupon(int customer) {
    TreeMap<BigDecimal, String> offers = new TreeMap<>();
    for (int coupon = 0; coupon < 300; coupon++) {
      String code = String.format("C-%05d-%x", customer, coupon);
      offers.put(BigDecimal.valueOf(code.hashCode() % 10_000, 2), code);
    }
    return offers.lastEntry().getValue();
  }
}
