package io.pgfleet.console;

import static java.util.Objects.requireNonNull;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import io.pgfleet.proxy.client.ConsoleHandler;
import io.pgfleet.wire.ErrorOrNotice;
import io.vertx.core.Future;
import io.vertx.core.VerticleBase;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/** Owns the console's commands and tables, the recorder's timer, and the running queries. */
public final class ConsoleVerticle extends VerticleBase implements ConsoleHandler {
  private final ConsoleWiring wiring;

  /** The running queries, of which each console client has at most one. */
  private final Map<Long, CompletableFuture<byte[]>> unanswered = new ConcurrentHashMap<>();

  private final AtomicLong serial = new AtomicLong();

  private volatile @Nullable Tables tables;
  private volatile @Nullable Console console;

  public ConsoleVerticle(ConsoleWiring wiring) {
    this.wiring = wiring;
  }

  /** The tables and commands register with the fleet, so the control loop builds them. */
  @Override
  public Future<?> start() {
    vertx.setPeriodic(
        1000, timer -> Optional.ofNullable(tables).ifPresent(made -> made.recorder().record()));
    return wiring
        .control()
        .call(
            () -> {
              tables = wiring.tables(context);
              console = new Console(wiring.control(), tables(), wiring.commands());
              return Future.succeededFuture(true);
            },
            context);
  }

  @Override
  public Future<?> stop() {
    console = null;
    unanswered.values().forEach(answer -> answer.complete(closed()));
    return Future.succeededFuture();
  }

  /** Returns the tables, which exist once the verticle has started. */
  public Tables tables() {
    return requireNonNull(tables);
  }

  @Override
  public CompletionStage<byte[]> answer(String sql, String user, Role role, String address) {
    CompletableFuture<byte[]> answer = new CompletableFuture<>();
    // Listed first, so that a stop either finds it or is seen here.
    long id = serial.incrementAndGet();
    unanswered.put(id, answer);
    Console open = console;
    if (open == null) {
      answer.complete(closed());
    } else {
      open.answer(sql, user, role, address).thenAccept(answer::complete);
    }
    return answer.whenComplete((messages, failure) -> unanswered.remove(id));
  }

  private static byte[] closed() {
    ByteBuf out = Unpooled.buffer();
    ErrorOrNotice.error(ErrorOrNotice.PROTOCOL_VIOLATION, "pooler is shutting down").write(out);
    return ByteBufUtil.getBytes(out);
  }
}
