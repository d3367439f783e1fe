package io.pgfleet.drivers;

import static org.assertj.core.api.Assertions.assertThat;

import jakarta.persistence.Entity;
import jakarta.persistence.FetchType;
import jakarta.persistence.GeneratedValue;
import jakarta.persistence.Id;
import jakarta.persistence.LockModeType;
import jakarta.persistence.ManyToOne;
import jakarta.persistence.OneToMany;
import jakarta.persistence.Table;
import jakarta.persistence.Version;
import java.util.ArrayList;
import java.util.List;
import javax.sql.DataSource;
import org.hibernate.Session;
import org.hibernate.SessionFactory;
import org.hibernate.cfg.Configuration;
import org.hibernate.cfg.JdbcSettings;
import org.hibernate.cfg.SchemaToolingSettings;

/** A small Hibernate application that knows nothing of poolers. Every tenth request writes. */
final class HibernateShop {
  @Entity(name = "Customer")
  @Table(name = "jpa_customer")
  static class Customer {
    @Id int id;
    @Version int version;
    int visits;

    @OneToMany(mappedBy = "customer")
    List<Purchase> purchases = new ArrayList<>();
  }

  @Entity(name = "Purchase")
  @Table(name = "jpa_purchase")
  static class Purchase {
    @Id @GeneratedValue long id;
    int price;

    @ManyToOne(fetch = FetchType.LAZY)
    Customer customer;
  }

  private HibernateShop() {}

  /** Fails unless each request sees every earlier purchase. */
  static void run(DataSource source, int requests) {
    Configuration configuration =
        new Configuration()
            .addAnnotatedClass(Customer.class)
            .addAnnotatedClass(Purchase.class)
            .setProperty(SchemaToolingSettings.HBM2DDL_AUTO, "create-only");
    configuration.getProperties().put(JdbcSettings.JAKARTA_NON_JTA_DATASOURCE, source);
    try (SessionFactory shop = configuration.buildSessionFactory()) {
      shop.inTransaction(session -> session.persist(new Customer()));
      for (int request = 0; request < requests; request++) {
        int bought = request / 10 + 1;
        shop.inTransaction(
            request % 10 == 0 ? HibernateShop::buy : session -> browse(session, bought));
      }
    }
  }

  private static void buy(Session session) {
    Purchase purchase = new Purchase();
    purchase.customer = session.find(Customer.class, 0, LockModeType.PESSIMISTIC_WRITE);
    purchase.customer.visits++;
    purchase.price = 3;
    session.persist(purchase);
  }

  private static void browse(Session session, int bought) {
    Customer customer = session.find(Customer.class, 0);
    assertThat(customer.visits).isEqualTo(bought);
    assertThat(customer.purchases).hasSize(bought);
    assertThat(
            session
                .createSelectionQuery(
                    "select sum(price) from Purchase where customer = :who", Long.class)
                .setParameter("who", customer)
                .getSingleResult())
        .isEqualTo(3L * bought);
    assertThat(
            session
                .createSelectionQuery(
                    "from Purchase p join fetch p.customer order by p.id desc", Purchase.class)
                .setMaxResults(5)
                .getResultList())
        .hasSize(Math.min(5, bought));
  }
}
