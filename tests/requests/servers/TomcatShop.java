import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import org.apache.catalina.Context;
import org.apache.catalina.connector.Connector;
import org.apache.catalina.startup.Tomcat;
import workloads.WebShop;

/** Tomcat with a fixed number of workers. Its argument is a folder for it to work in. */
public final class TomcatShop {
  public static void main(String[] arguments) throws Exception {
    Tomcat tomcat = new Tomcat();
    tomcat.setBaseDir(arguments[0]);
    tomcat.setPort(0);
    Connector connector = tomcat.getConnector();
    connector.setProperty("address", "127.0.0.1");
    connector.setProperty("maxThreads", "" + WebShop.WORKERS);
    connector.setProperty("minSpareThreads", "2");
    connector.setProperty("maxKeepAliveRequests", "-1");
    Context context = tomcat.addContext("", null);
    Tomcat.addServlet(context, "shop", new Servlet());
    context.addServletMappingDecoded("/*", "shop");
    tomcat.start();
    WebShop.announce(connector.getLocalPort());
    tomcat.getServer().await();
  }

  public static final class Servlet extends HttpServlet {
    @Override
    protected void service(HttpServletRequest request, HttpServletResponse response)
        throws IOException {
      response.getOutputStream().write(WebShop.handle(request.getRequestURI()));
    }
  }
}
