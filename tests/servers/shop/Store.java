package shop;

import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpFilter;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.UUID;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.catalina.Context;
import org.apache.catalina.startup.Tomcat;
import org.apache.tomcat.util.descriptor.web.FilterDef;
import org.apache.tomcat.util.descriptor.web.FilterMap;

/** A shop in Tomcat, on port 8080 of the loopback address. Its argument is a folder to work in. */
public final class Store extends HttpServlet {
  private final ExecutorService payments = Executors.newFixedThreadPool(4);
  private final Object stock = new Object();

  @Override
  protected void service(HttpServletRequest request, HttpServletResponse response)
      throws IOException {
    String[] path = request.getRequestURI().split("/");
    int id = Integer.parseInt(path[2]);
    response.getWriter().print(path[1].equals("orders") ? checkOut(id) : listProducts(id));
  }

  private String listProducts(int page) {
    return IntStream.range(page, page + 200)
        .mapToObj(product -> "<li>product " + product + "</li>")
        .collect(Collectors.joining());
  }

  private String checkOut(int customer) {
    String coupon = Discounts.bestCoupon(customer);
    reserve();
    return coupon + CompletableFuture.supplyAsync(Store::charge, payments).join();
  }

  private void reserve() {
    synchronized (stock) {
      LockSupport.parkNanos(1_000_000);
    }
  }

  private static String charge() {
    LockSupport.parkNanos(3_000_000);
    return " paid";
  }

  private static final class RequestIds extends HttpFilter {
    @Override
    protected void doFilter(HttpServletRequest request, HttpServletResponse response,
        FilterChain chain) throws IOException, ServletException {
      response.setHeader("X-Request-Id", UUID.randomUUID().toString());
      chain.doFilter(request, response);
    }
  }

  public static void main(String[] arguments) throws Exception {
    Tomcat tomcat = new Tomcat();
    tomcat.setBaseDir(arguments[0]);
    tomcat.getConnector().setProperty("address", "127.0.0.1");
    Context context = tomcat.addContext("", null);
    Tomcat.addServlet(context, "store", new Store()).addMapping("/*");
    FilterDef filter = new FilterDef();
    filter.setFilterName("ids");
    filter.setFilter(new RequestIds());
    context.addFilterDef(filter);
    FilterMap everywhere = new FilterMap();
    everywhere.setFilterName("ids");
    everywhere.addURLPattern("/*");
    context.addFilterMap(everywhere);
    tomcat.start();
    tomcat.getServer().await();
  }
}
