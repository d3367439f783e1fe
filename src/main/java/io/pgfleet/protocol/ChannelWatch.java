package io.pgfleet.protocol;

import io.netty.buffer.ByteBuf;
import io.pgfleet.sql.SessionStateKind;
import io.pgfleet.sql.SqlFindings;
import io.pgfleet.sql.SqlLexer;
import io.pgfleet.wire.Backend;
import io.pgfleet.wire.Frames;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Keeps a linked client's replies in step with its notifications, which all come from the pool's
 * listening connection.
 *
 * <p>That connection listens before a LISTEN is sent, so that nothing is missed between the commit
 * and our hearing of it. And when the linked server has a notification for the client, such as its
 * own, the ReadyForQuery waits until the same one has come that other way.
 */
public final class ChannelWatch {
  private enum Wait {
    NONE,
    BEFORE_REQUEST,
    BEFORE_READY
  }

  private final ProtocolState protocol;
  private Wait wait = Wait.NONE;

  /** Takes the notifications, if this is a pool's listening connection. */
  private @Nullable Consumer<ByteBuf> listener;

  /** Whether the linked server has had a notification that the client has not been sent. */
  private boolean heard;

  /** Whether a LISTEN may have taken effect, although the server has not been idle since. */
  private boolean committed;

  /** Whether the listener has caught up since the last ReadyForQuery. */
  private boolean listenerCaughtUp;

  ChannelWatch(ProtocolState protocol) {
    this.protocol = protocol;
  }

  void link() {
    wait = Wait.NONE;
    heard = false;
    committed = false;
    listenerCaughtUp = true;
  }

  /** Says whether SQL can be sent, or must wait until its channels are listened to. */
  boolean admit(SqlFindings findings) {
    if (findings.channels().isEmpty() && findings.commands().isEmpty()) {
      return true;
    }
    ClientSession session = protocol.session();
    if (!protocol.settings().followsSql()
        || session.listensLate
        || protocol.parameters().isHotStandby()) {
      return true;
    }
    Set<String> expected = new HashSet<>(session.expected);
    Stream.concat(
            Stream.of(findings),
            protocol.placer().executed(findings).map(statement -> statement.findings))
        .flatMap(each -> each.channels().stream())
        .filter(this::canBeListenedTo)
        .map(SqlLexer::truncatedText)
        .filter(channel -> !session.channels.contains(channel))
        .forEach(expected::add);
    if (expected.size() == session.expected.size()) {
      return true;
    }
    // What the requests ahead of it commit, or what is notified while they run, is not for it.
    if (!protocol.ledger().isEmpty()) {
      return false;
    }
    session.expected = expected;
    session.updateMemoryCharge();
    wait = Wait.BEFORE_REQUEST;
    return false;
  }

  /** Checks a channel's name, since an invalid one would stop the listener for every client. */
  private boolean canBeListenedTo(String raw) {
    Map<String, String> reported = protocol.parameters().reported();
    return !raw.isEmpty()
        && (raw.chars().allMatch(c -> c > 0 && c < 128)
            || ("UTF8".equals(reported.get("client_encoding"))
                && "UTF8".equals(reported.get("server_encoding"))
                && raw.indexOf('\0') < 0
                && Frames.raw(Frames.text(raw)).equals(raw)));
  }

  /**
   * Says whether any request must wait. Within the transaction of a LISTEN each does, since it may
   * be the commit, and what was notified before that is not for the client.
   */
  boolean holdsRequests() {
    if (!listenerCaughtUp
        && isUncommitted()
        && !protocol.session().expected.isEmpty()
        && protocol.isQuiet()) {
      wait = Wait.BEFORE_REQUEST;
    }
    return wait != Wait.NONE;
  }

  /** Whether it is certain that the client's LISTEN has not yet been committed. */
  public boolean isUncommitted() {
    return protocol.status() != Backend.IDLE && !committed;
  }

  /** Gives the body of each notification to the consumer instead of a client. Null stops that. */
  public void divertTo(@Nullable Consumer<ByteBuf> sink) {
    listener = sink;
  }

  /**
   * Takes a notification, and returns whether to pass it on. Those of the client's established
   * channels come from the pool's listener instead.
   */
  boolean notified(ByteBuf body) {
    Frames.atLeast(body, 4);
    if (listener != null) {
      listener.accept(body);
      return false;
    }
    String channel = Frames.readText(body.skipBytes(4));
    boolean elsewhere =
        protocol.session().channels.contains(channel)
            || protocol.session().expected.contains(channel);
    heard |=
        elsewhere
            && protocol.ledger().visibility() == ReplyVisibility.CLIENT
            && !protocol.ledger().isEmpty();
    return !elsewhere;
  }

  /** Whether the end of a reply must wait. After a LISTEN, the state query waits instead. */
  boolean holdsReady() {
    if (heard && !protocol.possibleChanges().suspects.contains(SessionStateKind.LISTEN)) {
      wait = Wait.BEFORE_READY;
    }
    return wait == Wait.BEFORE_READY;
  }

  void committed() {
    committed |= !protocol.session().expected.isEmpty();
  }

  void ready(boolean idle) {
    heard = false;
    listenerCaughtUp = false;
    committed &= !idle;
  }

  /** Whether the relay waits until {@link #caughtUp}. */
  public boolean isWaiting() {
    return wait != Wait.NONE;
  }

  /** Whether ReadyForQuery is held back until the client's notifications have been delivered. */
  public boolean isWaitingBeforeReady() {
    return wait == Wait.BEFORE_READY;
  }

  /** Resumes the relay, once the pool's listener has delivered the client's notifications. */
  public void caughtUp() {
    heard &= wait != Wait.BEFORE_READY;
    wait = Wait.NONE;
    listenerCaughtUp = true;
  }
}
