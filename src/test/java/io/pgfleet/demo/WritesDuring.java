package io.pgfleet.demo;

import io.vertx.core.Future;
import io.vertx.core.Promise;
import io.vertx.core.Vertx;
import io.vertx.core.VertxOptions;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;

/** Writes through every node of the demo while a command runs, and then checks the rows. */
public final class WritesDuring {
  private static final int WRITERS_PER_NODE = 4;
  private static final long MARGIN_MILLIS = 2000;

  private final AtomicInteger acknowledged = new AtomicInteger();
  private final AtomicInteger errors = new AtomicInteger();
  private volatile boolean writing = true;

  private WritesDuring() {}

  /** The arguments are the nodes' ports, joined by commas, and then the command. */
  public static void main(String[] arguments) throws IOException, InterruptedException {
    List<String> command = List.of(arguments).subList(1, arguments.length);
    System.exit(new WritesDuring().run(arguments[0].split(","), command) ? 0 : 1);
  }

  private boolean run(String[] ports, List<String> command)
      throws IOException, InterruptedException {
    Vertx vertx = Vertx.vertx(new VertxOptions().setEventLoopPoolSize(1));
    DemoClients auditor = new DemoClients(vertx, ports[0], "shop", "audit", 1);
    auditor.run("create table orders (id serial)").await();
    List<Future<Void>> writers = new ArrayList<>();
    for (String port : ports) {
      DemoClients clients = new DemoClients(vertx, port, "shop", "shop", WRITERS_PER_NODE);
      for (int i = 0; i < WRITERS_PER_NODE; i++) {
        Promise<Void> stopped = Promise.promise();
        write(vertx, clients, stopped);
        writers.add(stopped.future());
      }
    }
    System.out.printf("%d clients write through %d nodes.%n%n", writers.size(), ports.length);
    Thread.sleep(MARGIN_MILLIS);
    int status = new ProcessBuilder(command).inheritIO().start().waitFor();
    Thread.sleep(MARGIN_MILLIS);
    writing = false;
    Future.all(writers).await();
    int rows = auditor.run("select count(*) from orders").await().iterator().next().getInteger(0);
    System.out.printf(
        "%n%s writes were acknowledged, %d rows are stored, and clients got %s errors.%n",
        acknowledged, rows, errors);
    return status == 0 && errors.get() == 0 && rows == acknowledged.get();
  }

  private void write(Vertx vertx, DemoClients clients, Promise<Void> stopped) {
    if (!writing) {
      stopped.complete();
      return;
    }
    clients
        .run("insert into orders default values")
        .onComplete(
            done -> {
              (done.succeeded() ? acknowledged : errors).incrementAndGet();
              vertx.setTimer(10, timer -> write(vertx, clients, stopped));
            });
  }
}
