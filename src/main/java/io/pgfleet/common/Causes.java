package io.pgfleet.common;

import java.io.EOFException;
import java.io.IOException;
import java.net.UnknownHostException;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.UnresolvedAddressException;
import java.nio.file.AccessDeniedException;
import java.nio.file.DirectoryNotEmptyException;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.FileSystemException;
import java.nio.file.NoSuchFileException;
import java.nio.file.NotDirectoryException;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.concurrent.TimeoutException;
import java.util.regex.Pattern;
import org.apache.commons.lang3.exception.ExceptionUtils;

/** Describes a failure for people. The text is never "null" or a bare exception name. */
public final class Causes {
  /** How Netty's native transport begins a message, as in "recv(..) failed: ". */
  private static final Pattern SYSTEM_CALL = Pattern.compile("^\\w++\\(\\.\\.\\) failed[^:]*+: ");

  private Causes() {}

  /** Describes the outermost exception that does more than wrap its cause. */
  public static String of(Throwable failure) {
    List<Throwable> chain = ExceptionUtils.getThrowableList(failure);
    return words(
        chain.stream()
            .filter(each -> !onlyWraps(each))
            .findFirst()
            .orElse(chain.get(chain.size() - 1)));
  }

  /** Describes the innermost cause, for libraries whose own messages hide it. */
  public static String root(Throwable failure) {
    return words(ExceptionUtils.getRootCause(failure));
  }

  private static boolean onlyWraps(Throwable failure) {
    Throwable inner = failure.getCause();
    String message = failure.getMessage();
    return inner != null && (message == null || message.equals(inner.toString()));
  }

  private static String words(Throwable failure) {
    String message = failure.getMessage();
    if (failure instanceof FileSystemException file && file.getReason() == null) {
      return message == null ? reason(file) : message + ": " + reason(file);
    }
    if (failure instanceof TimeoutException) {
      return "no answer came in time";
    }
    if (message == null || message.isBlank()) {
      return unspoken(failure);
    }
    // The JDK's message may be just the host name.
    if (failure instanceof UnknownHostException && !message.contains(" ")) {
      return "\"" + message + "\" has no address";
    }
    return SYSTEM_CALL.matcher(message).replaceFirst("");
  }

  /** Describes an exception whose message is only a path, and whose type gives the reason. */
  private static String reason(FileSystemException failure) {
    if (failure instanceof NoSuchFileException) {
      return "no such file or directory";
    } else if (failure instanceof AccessDeniedException) {
      return "permission denied";
    } else if (failure instanceof FileAlreadyExistsException) {
      return "a file of that name exists";
    } else if (failure instanceof NotDirectoryException) {
      return "not a directory";
    } else if (failure instanceof DirectoryNotEmptyException) {
      return "it is a directory that is not empty";
    }
    return "the file system refused";
  }

  private static String unspoken(Throwable failure) {
    if (failure instanceof ClosedChannelException || failure instanceof EOFException) {
      return "the connection was closed";
    } else if (failure instanceof UnresolvedAddressException
        || failure instanceof UnknownHostException) {
      return "the host's name has no address";
    } else if (failure instanceof InterruptedException
        || failure instanceof CancellationException) {
      return "it was stopped before it finished";
    }
    return (failure instanceof IOException ? "input or output failed" : "internal error in pgfleet")
        + " ("
        + failure.getClass().getSimpleName()
        + ")";
  }
}
