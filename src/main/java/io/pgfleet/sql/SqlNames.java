package io.pgfleet.sql;

import java.util.Arrays;
import java.util.EnumSet;
import java.util.Set;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * The names that some SQL mentions, by which the catalog finds the code that it can reach.
 *
 * <p>Each name is kept as a hash, with flags in the low bits that say where the name stood. Schemas
 * and types are not resolved.
 */
public final class SqlNames {
  /** The name stands before a bracket, and so may be a function's. */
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

  /** For text that could not be read, and so may mention anything. */
  public static final SqlNames ANY =
      new SqlNames(new long[0], EnumSet.of(Trait.UNREAD, Trait.QUERY));

  /** PostgreSQL cuts a name after 63 bytes, or up to three earlier to end with a character. */
  private static final int COMPARED_BYTES = 60;

  /** What the SQL does besides naming things. */
  public enum Trait {
    /** It may write to a relation that it names. */
    WRITES,
    CASTS,
    /** It has a statement that evaluates expressions, such as a SELECT or an INSERT. */
    QUERY,
    /** It has DDL or a maintenance command, which can fire an event trigger. */
    UTILITY,
    /** It may create or alter something that outlives the session. */
    CHANGES_CATALOG,
    /** It has more than one statement. */
    SEVERAL,
    /** It has a DO block. */
    BLOCK,
    /** It executes an INSERT, UPDATE or DELETE whose text is put together at run time. */
    DYNAMIC_WRITE,
    /** It executes another kind of statement whose text is put together at run time. */
    DYNAMIC,
    /** Not all of it could be read. */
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

  /** Hashes a name with its schema, by which the catalog only tells whether the object exists. */
  public static long hash(String rawSchema, String rawName) {
    return Long.rotateLeft(hash(rawSchema), 1) * (FLAGS + 2) * (FLAGS + 1) + hash(rawName);
  }

  /** Whether a built-in function of this name gives the same result in any session and server. */
  public static boolean isListed(String function) {
    return HarmlessNames.FUNCTIONS.contains(function);
  }

  public LongStream entries() {
    return Arrays.stream(entries);
  }

  public boolean has(Trait trait) {
    return traits.contains(trait);
  }

  /** Whether the SQL can reach no code whatever the catalog holds, as BEGIN and SELECT 1 cannot. */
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
