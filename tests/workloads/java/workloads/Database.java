package workloads;

import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.Random;

/** Queries and updates in H2, in memory. Needs its jar on the class path. */
final class Database implements Workload {
  private static final int ROWS = 20_000;
  private final Random random = new Random(7);
  private final PreparedStatement byKey, byRange, update;

  Database() throws SQLException {
    Connection h2 = DriverManager.getConnection("jdbc:h2:mem:shop");
    h2.createStatement().execute(
        "create table orders(id int primary key, customer int, item varchar, price int)"
            + " as select x, mod(x * 7919, 2000), 'item ' || mod(x, 97), mod(x, 500)"
            + " from system_range(0, " + ROWS + "); create index on orders(customer)");
    byKey = h2.prepareStatement("select item, price from orders where id = ?");
    byRange = h2.prepareStatement(
        "select item, sum(price) from orders where customer between ?1 and ?1 + 5 group by item");
    update = h2.prepareStatement("update orders set price = price + 1 where id = ?");
  }

  private void query(PreparedStatement statement, int key) throws SQLException {
    statement.setInt(1, key);
    try (ResultSet rows = statement.executeQuery()) {
      while (rows.next()) Planted.sink = rows.getString(1).length() + rows.getLong(2);
    }
  }

  @Override
  public void step() throws SQLException {
    for (int i = 0; i < 20; i++) query(byKey, random.nextInt(ROWS));
    query(byRange, random.nextInt(2000));
    update.setInt(1, random.nextInt(ROWS));
    update.executeUpdate();
  }
}
