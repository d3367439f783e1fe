package io.pgfleet.auth;

import static java.util.Objects.requireNonNull;

import io.pgfleet.config.AuthType;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** How a client must log in: {@code auth_type}, or the method and options of its HBA line. */
public final class Method {
  private final AuthType type;
  private final @Nullable IdentMap map;
  private final @Nullable Ldap ldap;

  Method(AuthType type, @Nullable IdentMap map, @Nullable Ldap ldap) {
    this.type = type;
    this.map = map;
    this.ldap = ldap;
  }

  public AuthType type() {
    return type;
  }

  /** Whether the user must be in {@code auth_file}, or be found by {@code auth_query}. */
  public boolean needsKnownUser() {
    return type != AuthType.ANY && type != AuthType.LDAP && type != AuthType.REJECT;
  }

  Ldap ldap() {
    return requireNonNull(ldap);
  }

  /** Whether a verified certificate name or system user name may log in as this user. */
  boolean permits(Predicate<String> vouched, String user) {
    return map == null ? vouched.test(user) : map.lets(vouched, user);
  }
}
