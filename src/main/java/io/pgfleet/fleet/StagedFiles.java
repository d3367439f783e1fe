package io.pgfleet.fleet;

import static java.nio.file.StandardOpenOption.CREATE_NEW;
import static java.nio.file.StandardOpenOption.SYNC;
import static java.nio.file.StandardOpenOption.WRITE;

import io.pgfleet.common.Causes;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Files that are written beside their place and then renamed into it. They can hold passwords, so
 * none outlasts its use. Each is locked meanwhile: the lock ends with its process, and so tells an
 * abandoned file from that of another node in the same folder.
 */
final class StagedFiles {
  static final String SUFFIX = ".staged";
  private static final Logger LOG = LoggerFactory.getLogger(StagedFiles.class);

  private final Map<Path, FileChannel> live = new ConcurrentHashMap<>();

  void write(Path staged, byte[] content) throws IOException {
    discard(staged);
    FileChannel file =
        FileChannel.open(
            staged,
            Set.of(CREATE_NEW, WRITE, SYNC),
            PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rw-------")));
    live.put(staged, file);
    tryLock(file);
    try {
      ByteBuffer rest = ByteBuffer.wrap(content);
      while (rest.hasRemaining()) {
        file.write(rest);
      }
    } catch (IOException e) {
      discard(staged);
      throw e;
    }
  }

  /** Moves the staged file into place. The staged file is gone afterwards, even if this fails. */
  void publish(Path staged, Path place) throws IOException {
    try {
      Files.move(staged, place, StandardCopyOption.ATOMIC_MOVE);
    } finally {
      discard(staged);
    }
  }

  void discard(Path staged) throws IOException {
    FileChannel file = live.remove(staged);
    try (file) {
      Files.deleteIfExists(staged);
    }
  }

  void discardAll() throws IOException {
    for (Path staged : live.keySet()) {
      discard(staged);
    }
  }

  /** Removes the staged files that no process holds. */
  void removeAbandoned(Path folder) throws IOException {
    try (DirectoryStream<Path> found = Files.newDirectoryStream(folder, "*.json*" + SUFFIX)) {
      for (Path staged : found) {
        if (!live.containsKey(staged)) {
          removeIfAbandoned(staged);
        }
      }
    }
  }

  private static void removeIfAbandoned(Path staged) {
    try (FileChannel file = FileChannel.open(staged, WRITE, LinkOption.NOFOLLOW_LINKS)) {
      if (tryLock(file)) {
        Files.delete(staged);
        LOG.info("removed {}, which an earlier process left unfinished", staged);
      }
    } catch (IOException e) {
      LOG.warn("cannot remove an unfinished file of state_dir: {}", Causes.of(e));
    }
  }

  /**
   * Locks the file, and returns false if another process holds it. On a file system without locks,
   * this process counts as the only user.
   */
  private static boolean tryLock(FileChannel file) {
    try {
      return file.tryLock() != null;
    } catch (IOException noLocks) {
      return true;
    }
  }
}
