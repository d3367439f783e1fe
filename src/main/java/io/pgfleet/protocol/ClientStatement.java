package io.pgfleet.protocol;

import io.netty.buffer.Unpooled;
import io.pgfleet.memory.Area;
import io.pgfleet.memory.MemoryHolder;
import io.pgfleet.parameters.LiteralSettings;
import io.pgfleet.sql.SqlFindings;
import io.pgfleet.stats.Shape;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/** A statement that a client has prepared under a name, with Parse or with SQL's PREPARE. */
final class ClientStatement {
  /** About what a name, its entry and its statement take in a client's catalog. */
  private static final int OWN_BYTES = 200;

  private static final AtomicLong SERIAL = new AtomicLong();

  /** Identifies the statement, so that a server connection need not keep its text. */
  final long id = SERIAL.incrementAndGet();

  final SqlFindings findings;

  /** Whether its text is a whole PREPARE command. */
  final boolean fromSql;

  /** The settings by which the server read the statement's literals when the client prepared it. */
  final LiteralSettings literalSettings;

  /** The statement's name on the linked server, until the reply to its Parse arrives. */
  @Nullable String pendingName;

  Shape.@Nullable Handle shape;

  private StatementKey key;
  private @Nullable MemoryHolder holder;
  private int share;

  ClientStatement(
      StatementKey key, SqlFindings findings, boolean fromSql, LiteralSettings literalSettings) {
    this.key = key;
    this.findings = findings;
    this.fromSql = fromSql;
    this.literalSettings = literalSettings;
  }

  StatementKey key() {
    return key;
  }

  /** Returns the statement's shape, and scans the text again if the table has dropped it. */
  Shape shapeFor(ClientSession client) {
    Shape known = shape == null ? null : shape.get();
    if (known == null) {
      client
          .shapes()
          .scan(Unpooled.wrappedBuffer(key.text), 0, key.text.length, client.parameters(), true);
      known = client.shapes().last();
      shape = known.handle;
    }
    return known;
  }

  void rekey(StatementKey next) {
    MemoryHolder held = holder;
    release();
    key = next;
    if (held != null) {
      hold(held);
    }
  }

  /** Charges the statement to its client's memory, until {@link #release}. */
  void hold(MemoryHolder client) {
    holder = client;
    share = key.sharedText.memory.hold(client.account(), 1) + key.memory.hold(client.account(), 1);
    client.share(share);
    client.add(Area.HEAP, ownBytes());
  }

  void release() {
    MemoryHolder client = holder;
    if (client != null) {
      holder = null;
      key.sharedText.memory.release(client.account());
      key.memory.release(client.account());
      client.share(-share);
      client.add(Area.HEAP, -ownBytes());
    }
  }

  private long ownBytes() {
    return OWN_BYTES + findings.bytes() + literalSettings.bytes();
  }
}
