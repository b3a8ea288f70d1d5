package shop;

import java.util.Map;
import org.opensearch.ingest.AbstractProcessor;
import org.opensearch.ingest.IngestDocument;
import org.opensearch.ingest.Processor;
import org.opensearch.plugins.IngestPlugin;
import org.opensearch.plugins.Plugin;

/** Gives OpenSearch the ingest processor "coupon". */
public final class CouponPlugin extends Plugin implements IngestPlugin {
  @Override
  public Map<String, Processor.Factory> getProcessors(Processor.Parameters parameters) {
    return Map.of("coupon", (factories, tag, description, config) -> new Step(tag, description));
  }

  private static final class Step extends AbstractProcessor {
    Step(String tag, String description) {
      super(tag, description);
    }

    @Override
    public IngestDocument execute(IngestDocument order) {
      int customer = order.getFieldValue("customer", Integer.class);
      order.setFieldValue("coupon", Discounts.bestCoupon(customer));
      return order;
    }

    @Override
    public String getType() {
      return "coupon";
    }
  }
}
