package io.pgfleet.tls;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.pgfleet.common.Causes;
import io.pgfleet.config.Config;
import io.pgfleet.config.ConfigException;
import io.pgfleet.config.Line;
import io.pgfleet.config.Setting;
import java.io.IOException;
import java.io.StringReader;
import java.security.GeneralSecurityException;
import java.security.PrivateKey;
import java.security.PublicKey;
import java.security.Signature;
import java.security.cert.CertificateException;
import java.security.cert.X509Certificate;
import java.util.ArrayList;
import java.util.List;
import org.bouncycastle.asn1.pkcs.PrivateKeyInfo;
import org.bouncycastle.asn1.x9.X9ObjectIdentifiers;
import org.bouncycastle.cert.X509CertificateHolder;
import org.bouncycastle.cert.jcajce.JcaX509CertificateConverter;
import org.bouncycastle.openssl.PEMEncryptedKeyPair;
import org.bouncycastle.openssl.PEMKeyPair;
import org.bouncycastle.openssl.PEMParser;
import org.bouncycastle.openssl.jcajce.JcaPEMKeyConverter;
import org.bouncycastle.pkcs.PKCS8EncryptedPrivateKeyInfo;

/** Reads the PEM file that a setting names. */
final class Pem {
  private final Config config;
  private final Setting<String> setting;
  private final List<Object> blocks = new ArrayList<>();

  Pem(Config config, Setting<String> setting) {
    this.config = config;
    this.setting = setting;
    if (config.get(setting).isEmpty()) {
      throw config.error(setting, setting + " must be set");
    }
    String text = new String(Line.bytes(config.get(setting), config.place(setting)), UTF_8);
    try (PEMParser parser = new PEMParser(new StringReader(text.replace("\uFEFF", "")))) {
      for (Object block = parser.readObject(); block != null; block = parser.readObject()) {
        blocks.add(block);
      }
    } catch (IOException | IllegalStateException | IllegalArgumentException e) {
      throw error("is not valid PEM");
    }
  }

  X509Certificate[] certificates() {
    List<X509Certificate> found = new ArrayList<>();
    try {
      for (Object block : blocks) {
        if (block instanceof X509CertificateHolder holder) {
          found.add(new JcaX509CertificateConverter().getCertificate(holder));
        }
      }
    } catch (CertificateException e) {
      throw error("holds a bad certificate: " + Causes.of(e));
    }
    if (found.isEmpty()) {
      throw error("holds no PEM certificate");
    }
    return found.toArray(X509Certificate[]::new);
  }

  /** Returns the file's private key, after checking that it matches the certificate. */
  PrivateKey keyOf(X509Certificate certificate) {
    try {
      PrivateKey key =
          new JcaPEMKeyConverter()
              .setAlgorithmMapping(X9ObjectIdentifiers.id_ecPublicKey, "EC")
              .getPrivateKey(keyBlock());
      if (!belongTogether(key, certificate.getPublicKey())) {
        throw error("is not the key of the certificate");
      }
      return key;
    } catch (IOException | GeneralSecurityException e) {
      throw error("holds no RSA or EC key that fits the certificate");
    }
  }

  private PrivateKeyInfo keyBlock() {
    for (Object block : blocks) {
      if (block instanceof PEMKeyPair pair) {
        return pair.getPrivateKeyInfo();
      } else if (block instanceof PrivateKeyInfo info) {
        return info;
      } else if (block instanceof PEMEncryptedKeyPair
          || block instanceof PKCS8EncryptedPrivateKeyInfo) {
        throw error("has a passphrase; remove it with openssl pkey");
      }
    }
    throw error("holds no PEM private key");
  }

  private static boolean belongTogether(PrivateKey key, PublicKey publicKey)
      throws GeneralSecurityException {
    Signature signature =
        Signature.getInstance(
            key.getAlgorithm().equals("EC") ? "SHA256withECDSA" : "SHA256withRSA");
    signature.initSign(key);
    byte[] signed = signature.sign();
    signature.initVerify(publicKey);
    return signature.verify(signed);
  }

  private ConfigException error(String cause) {
    return config.error(setting, setting + " \"" + config.get(setting) + "\" " + cause);
  }
}
