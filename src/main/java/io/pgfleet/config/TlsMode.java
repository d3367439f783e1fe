package io.pgfleet.config;

/** The values of {@code client_tls_sslmode} and {@code server_tls_sslmode}, weakest first. */
public enum TlsMode {
  DISABLE,
  ALLOW,
  PREFER,
  REQUIRE,
  VERIFY_CA,
  VERIFY_FULL;

  public boolean required() {
    return this == REQUIRE || verifies();
  }

  public boolean verifies() {
    return this == VERIFY_CA || this == VERIFY_FULL;
  }
}
