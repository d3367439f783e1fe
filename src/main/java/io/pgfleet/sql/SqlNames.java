package io.pgfleet.sql;

import java.util.Arrays;
import java.util.EnumSet;
import java.util.Set;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * The names that some SQL mentions, which the catalog uses to find the code that the SQL can run.
 *
 * <p>Each name is kept as a hash, with flags in the low bits that say how the name was used.
 * Schemas and types are not resolved.
 */
public final class SqlNames {
  /** The name comes before a parenthesis, and so may be a function call. */
  public static final int CALL = 1;

  /** The name follows a dot, and so may be a function in attribute notation. */
  public static final int ATTRIBUTE = 2;

  /** The statement fails unless a function of this name exists. */
  public static final int REQUIRED_FUNCTION = 4;

  /** The statement fails unless a relation of this name exists. */
  public static final int REQUIRED_RELATION = 8;

  public static final int OPERATOR = 16;

  /** The bits of an entry that are not its hash. */
  public static final long FLAGS = 31;

  /** Stands for every name that is not valid UTF-8, since its spelling cannot be compared. */
  public static final long OTHER_ENCODING = hash("");

  public static final SqlNames NONE = new SqlNames(new long[0], EnumSet.noneOf(Trait.class));

  /** The names to assume for unreadable text, which may mention anything. */
  public static final SqlNames ANY =
      new SqlNames(new long[0], EnumSet.of(Trait.UNREAD, Trait.QUERY));

  /** Only this many bytes are hashed, as PostgreSQL cuts a long name to between 60 and 63. */
  private static final int COMPARED_BYTES = 60;

  /** What the SQL does besides naming things. */
  public enum Trait {
    /** The SQL may write to a relation that it names. */
    WRITES,
    CASTS,
    /** The SQL has a statement that evaluates expressions, such as a SELECT or an INSERT. */
    QUERY,
    /** The SQL has DDL or a maintenance command, which can fire an event trigger. */
    UTILITY,
    /** The SQL may create or alter something that outlives the session. */
    CHANGES_CATALOG,
    /** The SQL has a query that is followed by another statement that can run code. */
    SEVERAL,
    /** The SQL has a DO block. */
    BLOCK,
    /** The SQL executes an INSERT, UPDATE or DELETE whose text is built at run time. */
    DYNAMIC_WRITE,
    /** The SQL executes another kind of statement whose text is built at run time. */
    DYNAMIC,
    /** Part of the SQL could not be analyzed. */
    UNREAD
  }

  private final long[] entries;
  private final Set<Trait> traits;

  SqlNames(long[] entries, Set<Trait> traits) {
    this.entries = entries;
    this.traits = traits;
  }

  public static SqlNames of(byte[] sql, int length, boolean backslashEscapes) {
    NameScan scan = new NameScan();
    scan.read(sql, length, backslashEscapes, false);
    return scan.names();
  }

  /** Hashes a raw name with FNV-1a, and leaves the flags' bits clear. */
  public static long hash(String rawName) {
    long hash = 0xcbf29ce484222325L;
    for (int i = 0; i < Math.min(rawName.length(), COMPARED_BYTES); i++) {
      hash = (hash ^ rawName.charAt(i)) * 0x100000001b3L;
    }
    return hash * (FLAGS + 1);
  }

  /** Hashes a qualified name. The catalog uses it only to check that the object exists. */
  public static long hash(String rawSchema, String rawName) {
    return Long.rotateLeft(hash(rawSchema), 1) * (FLAGS + 2) * (FLAGS + 1) + hash(rawName);
  }

  /** Whether this is one of the harmless built-in functions in {@link HarmlessNames#FUNCTIONS}. */
  public static boolean isHarmlessBuiltIn(String function) {
    return HarmlessNames.FUNCTIONS.contains(function);
  }

  public LongStream entries() {
    return Arrays.stream(entries);
  }

  public boolean has(Trait trait) {
    return traits.contains(trait);
  }

  /** Whether the SQL, like BEGIN or SELECT 1, can run no user code whatever the catalog holds. */
  public boolean isEmpty() {
    return entries.length == 0
        && !has(Trait.UNREAD)
        && !has(Trait.UTILITY)
        && !has(Trait.BLOCK)
        && !has(Trait.CASTS);
  }

  /** Whether the SQL calls a function that is not a listed built-in one. */
  public boolean callsUnlisted() {
    return entries().anyMatch(entry -> (entry & REQUIRED_FUNCTION) != 0);
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof SqlNames that
        && Arrays.equals(entries, that.entries)
        && traits.equals(that.traits);
  }

  @Override
  public int hashCode() {
    return Arrays.hashCode(entries);
  }

  int bytes() {
    return entries.length * Long.BYTES;
  }
}
