package io.pgfleet.protocol;

import io.netty.buffer.ByteBuf;
import io.pgfleet.wire.Backend;
import io.pgfleet.wire.ErrorOrNotice;
import io.pgfleet.wire.ProtocolException;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** A query that the node sends for itself, and whose replies no client sees. */
public final class InternalQuery implements ReplyObserver {
  /** The maximum size of a result, in which settings and channels are hexadecimal. */
  private static final int MAX_BYTES = 4 << 20;

  /** About what a row takes beside its values. */
  private static final int ROW_BYTES = 200;

  private long bytes;

  private final List<List<@Nullable String>> rows = new ArrayList<>();
  private @Nullable ErrorOrNotice error;

  /** Receives the rows one by one, for a result that may be too large to keep in the list. */
  private final @Nullable Consumer<List<@Nullable String>> reader;

  InternalQuery() {
    this(null);
  }

  InternalQuery(@Nullable Consumer<List<@Nullable String>> reader) {
    this.reader = reader;
  }

  /** Returns the result's rows, as raw strings. */
  public List<List<@Nullable String>> rows() {
    return rows;
  }

  /** Returns the first value of a row, or null if there is no such row. */
  public @Nullable String value(int row) {
    return row < rows.size() ? rows.get(row).get(0) : null;
  }

  public @Nullable ErrorOrNotice error() {
    return error;
  }

  @Override
  public boolean reads() {
    return true;
  }

  @Override
  public void saw(byte type, ByteBuf in, int index, int length) {
    if (type == Backend.DATA_ROW && reader != null) {
      reader.accept(Backend.readRow(in.slice(index, length)));
    } else if (type == Backend.DATA_ROW) {
      bytes += ROW_BYTES + length;
      if (bytes > MAX_BYTES) {
        throw new ProtocolException("a query of the pooler's own gave more than 4 MiB");
      }
      rows.add(Backend.readRow(in.slice(index, length)));
    }
  }

  @Override
  public ErrorOrNotice explain(ErrorOrNotice report) {
    error = error == null ? report : error;
    return report;
  }
}
