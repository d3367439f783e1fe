package io.pgfleet.config;

/** How a client authenticates. {@code PEER} and {@code REJECT} are valid only in an HBA file. */
public enum AuthType {
  ANY,
  TRUST,
  PLAIN,
  MD5,
  SCRAM_SHA_256,
  CERT,
  HBA,
  LDAP,
  PAM,
  PEER,
  REJECT
}
