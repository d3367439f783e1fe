package io.pgfleet.config;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.pgfleet.common.Causes;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.AccessDeniedException;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** One line of a configuration file that is neither blank nor a comment, stripped of spaces. */
public record Line(String place, String text) {
  /** This limit is far above the size of a user list with 100,000 SCRAM secrets. */
  static final int MAX_FILE_BYTES = 64 << 20;

  /** About what the heap needs for a line and its parsed form, beside two copies of its text. */
  private static final int BYTES_PER_LINE = 500;

  /** A file that needs less than this is always read, so that a busy node can still reload. */
  private static final int SMALL_BYTES = 4 << 20;

  /**
   * Reads a UTF-8 file.
   *
   * @param commentMarks the characters that start a comment line
   * @param namedAt where the file's name was given, for the error if it cannot be read
   */
  public static List<Line> readAll(String file, String commentMarks, String namedAt) {
    String content = new String(bytes(file, namedAt), UTF_8).replaceFirst("^\uFEFF", "");
    requireHeap(2L * content.length() + BYTES_PER_LINE * content.lines().count(), file, namedAt);
    List<Line> lines = new ArrayList<>();
    int number = 0;
    for (String raw : content.lines().toList()) {
      number++;
      Line line = new Line(file + ":" + number, raw.strip());
      if (line.text.isEmpty() || commentMarks.indexOf(line.text.charAt(0)) >= 0) {
        continue;
      }
      if (line.text.indexOf('\uFFFD') >= 0 || line.text.indexOf(0) >= 0) {
        throw line.error("this is not UTF-8 text; save the file as UTF-8");
      }
      lines.add(line);
    }
    return lines;
  }

  /** Whether the path exists, is readable and is not a directory. */
  public static boolean canOpen(String file) {
    File named = new File(file);
    return named.canRead() && !named.isDirectory();
  }

  /** Reads a whole file. {@code namedAt} is where its name was given, for error messages. */
  public static byte[] bytes(String file, String namedAt) {
    try (InputStream in = Files.newInputStream(Path.of(file))) {
      long size = new File(file).length();
      requireHeap(size > MAX_FILE_BYTES ? 0 : 3 * size, file, namedAt);
      // A pipe has no size, so the read has a limit too.
      byte[] bytes = in.readNBytes(size > MAX_FILE_BYTES ? 0 : MAX_FILE_BYTES + 1);
      if (Math.max(size, bytes.length) > MAX_FILE_BYTES) {
        throw new ConfigException(namedAt, "\"" + file + "\" is larger than 64 MiB");
      }
      return bytes;
    } catch (NoSuchFileException e) {
      ConfigException absent =
          new ConfigException(namedAt, "cannot read \"" + file + "\": no such file");
      absent.initCause(e);
      throw absent;
    } catch (AccessDeniedException e) {
      throw new ConfigException(namedAt, "cannot read \"" + file + "\": permission denied");
    } catch (IOException | InvalidPathException e) {
      throw new ConfigException(namedAt, "cannot read \"" + file + "\": " + Causes.of(e));
    }
  }

  /** Refuses a file whose reading would leave less than a fifth of the heap for the node's work. */
  private static void requireHeap(long bytes, String file, String namedAt) {
    if (bytes < SMALL_BYTES || bytes < spareHeap()) {
      return;
    }
    // What seems to be in use may be garbage.
    System.gc();
    if (bytes > spareHeap()) {
      throw new ConfigException(
          namedAt,
          "\"%s\" needs about %d MiB of memory to be read, and %d MiB are spare; raise -Xmx in PGFLEET_JAVA_OPTS"
              .formatted(file, bytes >> 20, Math.max(0, spareHeap() >> 20)));
    }
  }

  private static long spareHeap() {
    Runtime heap = Runtime.getRuntime();
    return heap.maxMemory() / 5 * 4 - (heap.totalMemory() - heap.freeMemory());
  }

  public ConfigException error(String cause) {
    return new ConfigException(place, cause);
  }

  @Override
  public String toString() {
    return place;
  }
}
