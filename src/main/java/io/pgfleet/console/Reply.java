package io.pgfleet.console;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import io.pgfleet.wire.Backend;
import io.pgfleet.wire.ErrorOrNotice;
import io.pgfleet.wire.Frames;
import io.vertx.core.json.JsonObject;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** The messages that answer one console command. */
final class Reply {
  private final ByteBuf out = Unpooled.buffer();

  static Reply done(String tag) {
    return new Reply().complete(tag);
  }

  static Reply empty() {
    Reply reply = new Reply();
    Frames.empty(reply.out, Backend.EMPTY_QUERY);
    return reply;
  }

  Reply report(ErrorOrNotice report) {
    report.write(out);
    return this;
  }

  Reply notice(String message) {
    return report(ErrorOrNotice.of("NOTICE", "00000", message));
  }

  Reply warnings(List<String> messages) {
    messages.forEach(message -> report(ErrorOrNotice.of("WARNING", "01000", message)));
    return this;
  }

  Reply table(TableSnapshot snapshot) {
    warnings(snapshot.warnings());
    int mark = Frames.begin(out, Backend.ROW_DESCRIPTION);
    out.writeShort(snapshot.columns().size());
    for (Column column : snapshot.columns()) {
      Frames.writeText(out, column.name());
      out.writeZero(6)
          .writeInt(column.type().oid)
          .writeShort(column.type().size)
          .writeInt(-1)
          .writeShort(0);
    }
    Frames.end(out, mark);
    for (JsonObject row : snapshot.rows()) {
      List<@Nullable String> values = new ArrayList<>();
      snapshot
          .columns()
          .forEach(column -> values.add(Objects.toString(row.getValue(column.name()), null)));
      Backend.dataRow(out, values);
    }
    return this;
  }

  Reply complete(String tag) {
    Backend.commandComplete(out, tag);
    return this;
  }

  byte[] bytes() {
    return ByteBufUtil.getBytes(out);
  }
}
