package io.pgfleet.config;

/** How a client proves who it is. {@code PEER} and {@code REJECT} stand only in an HBA file. */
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
