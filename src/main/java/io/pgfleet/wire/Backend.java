package io.pgfleet.wire;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.netty.buffer.ByteBuf;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The messages that a server sends: their types, and writers for those that we send ourselves. */
public final class Backend {
  public static final byte AUTHENTICATION = 'R';
  public static final byte KEY_DATA = 'K';
  public static final byte NEGOTIATE_VERSION = 'v';
  public static final byte PARAMETER_STATUS = 'S';
  public static final byte READY = 'Z';
  public static final byte ERROR = 'E';
  public static final byte NOTICE = 'N';
  public static final byte NOTIFICATION = 'A';
  public static final byte PARSE_COMPLETE = '1';
  public static final byte BIND_COMPLETE = '2';
  public static final byte CLOSE_COMPLETE = '3';
  public static final byte PARAMETER_DESCRIPTION = 't';
  public static final byte ROW_DESCRIPTION = 'T';
  public static final byte NO_DATA = 'n';
  public static final byte DATA_ROW = 'D';
  public static final byte COMMAND_COMPLETE = 'C';
  public static final byte EMPTY_QUERY = 'I';
  public static final byte PORTAL_SUSPENDED = 's';
  public static final byte FUNCTION_RESULT = 'V';
  public static final byte COPY_IN = 'G';
  public static final byte COPY_OUT = 'H';
  public static final byte COPY_BOTH = 'W';
  public static final byte COPY_DATA = 'd';
  public static final byte COPY_DONE = 'c';

  /** The status in a ReadyForQuery outside a transaction. */
  public static final byte IDLE = 'I';

  /** The status in a ReadyForQuery inside a transaction block. */
  public static final byte IN_TRANSACTION = 'T';

  /** The status in a ReadyForQuery inside a failed transaction. */
  public static final byte FAILED = 'E';

  public static final int AUTH_OK = 0;
  public static final int AUTH_PLAIN = 3;
  public static final int AUTH_MD5 = 5;
  public static final int AUTH_SASL = 10;
  public static final int AUTH_SASL_CONTINUE = 11;
  public static final int AUTH_SASL_FINAL = 12;

  private Backend() {}

  public static void authentication(ByteBuf out, int code, byte[] data) {
    out.writeByte(AUTHENTICATION).writeInt(8 + data.length).writeInt(code).writeBytes(data);
  }

  /** Writes BackendKeyData. The key is the process id and the secret, as in a cancel request. */
  public static void keyData(ByteBuf out, byte[] key) {
    out.writeByte(KEY_DATA).writeInt(4 + key.length).writeBytes(key);
  }

  public static void negotiateVersion(ByteBuf out, int version, List<String> rawUnknownOptions) {
    int mark = Frames.begin(out, NEGOTIATE_VERSION);
    out.writeInt(version).writeInt(rawUnknownOptions.size());
    rawUnknownOptions.forEach(option -> Frames.writeRaw(out, option));
    Frames.end(out, mark);
  }

  public static void parameterStatus(ByteBuf out, String rawName, String rawValue) {
    int mark = Frames.begin(out, PARAMETER_STATUS);
    Frames.writeRaw(out, rawName);
    Frames.writeRaw(out, rawValue);
    Frames.end(out, mark);
  }

  public static void ready(ByteBuf out, byte status) {
    out.writeByte(READY).writeInt(5).writeByte(status);
  }

  public static void commandComplete(ByteBuf out, String tag) {
    int mark = Frames.begin(out, COMMAND_COMPLETE);
    Frames.writeText(out, tag);
    Frames.end(out, mark);
  }

  /** Writes a DataRow in text format. */
  public static void dataRow(ByteBuf out, List<@Nullable String> values) {
    int mark = Frames.begin(out, DATA_ROW);
    out.writeShort(values.size());
    for (String value : values) {
      if (value == null) {
        out.writeInt(-1);
      } else {
        byte[] bytes = value.getBytes(UTF_8);
        out.writeInt(bytes.length).writeBytes(bytes);
      }
    }
    Frames.end(out, mark);
  }

  /** Reads the body of a DataRow in text format, as raw strings. */
  public static List<@Nullable String> readRow(ByteBuf body) {
    List<@Nullable String> values = new ArrayList<>();
    for (int left = body.readUnsignedShort(); left > 0; left--) {
      int length = body.readInt();
      values.add(length < 0 ? null : body.readCharSequence(length, ISO_8859_1).toString());
    }
    return values;
  }
}
