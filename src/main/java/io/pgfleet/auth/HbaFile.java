package io.pgfleet.auth;

import io.netty.util.NetUtil;
import io.pgfleet.config.AuthType;
import io.pgfleet.config.Config;
import io.pgfleet.config.Line;
import io.pgfleet.config.Settings;
import java.math.BigInteger;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import org.apache.commons.lang3.EnumUtils;
import org.jspecify.annotations.Nullable;

/**
 * Reads {@code auth_hba_file}. An invalid line is an error, because skipping it could admit a
 * client that the line was meant to reject.
 */
final class HbaFile {
  private static final int MAX_DEPTH = 10;

  /** A placeholder for the HBA file's path, against which included paths are resolved. */
  private static final Path RULES = Path.of("rules");

  private final AuthFiles files;
  private final IdentFile ident;
  private final List<HbaRule> rules = new ArrayList<>();
  private final List<String> warnings;

  private HbaFile(AuthFiles files, IdentFile ident) {
    this.files = files;
    this.ident = ident;
    warnings = new ArrayList<>(ident.warnings());
  }

  static HbaFile read(Config config, AuthFiles files) {
    if (!files.has(Settings.AUTH_HBA_FILE)) {
      throw config.error(
          Settings.AUTH_TYPE,
          "auth_type = hba needs auth_hba_file"
              + (files.areCarried() ? ", pushed with the users" : ""));
    }
    List<Line> lines = files.lines(Settings.AUTH_HBA_FILE, "#");
    HbaFile reader = new HbaFile(files, IdentMap.read(files));
    lines.forEach(reader::add);
    return reader;
  }

  List<HbaRule> rules() {
    return List.copyOf(rules);
  }

  List<String> warnings() {
    return List.copyOf(warnings);
  }

  /**
   * Adds a line's rule. An address with bits set beyond its mask matches nobody in PgBouncer, but
   * its whole network in PostgreSQL. Such a rule is dropped if its method is trust. Any other is
   * kept, because dropping it could let a laxer rule match.
   */
  private void add(Line line) {
    HbaRule rule = rule(line);
    HbaRule.Network network = rule.network();
    boolean stray = network != null && network.base().andNot(network.mask()).signum() != 0;
    boolean dropped = stray && rule.method().type() == AuthType.TRUST;
    if (network != null && stray) {
      warnings.add(
          "%s: the address has bits beyond its mask, so the line matches %s; write %s, or a longer mask"
              .formatted(
                  line.place(), dropped ? "nobody" : "the whole network", network.firstAddress()));
    }
    if (!dropped) {
      rules.add(rule);
    }
  }

  private HbaRule rule(Line line) {
    Deque<List<HbaToken>> fields = new ArrayDeque<>(HbaToken.fields(line));
    HbaRule.Kind kind = kind(single(fields, line, "a connection type"), line);
    List<HbaToken> databases = names(next(fields, line, "a database"), RULES, line, 0);
    List<HbaToken> users = names(next(fields, line, "a user"), RULES, line, 0);
    HbaRule.Network network = kind == HbaRule.Kind.LOCAL ? null : network(fields, line);
    AuthType type = type(single(fields, line, "a method"), line);
    return new HbaRule(
        kind,
        databases,
        users,
        network,
        method(type, HbaToken.options(List.copyOf(fields), line), line));
  }

  private static HbaRule.Kind kind(String word, Line line) {
    HbaRule.Kind kind = EnumUtils.getEnumIgnoreCase(HbaRule.Kind.class, word);
    if (kind == null) {
      throw line.error(
          "unknown connection type \"" + word + "\"; expected local, host, hostssl or hostnossl");
    }
    return kind;
  }

  private List<HbaToken> names(List<HbaToken> words, Path from, Line line, int depth) {
    List<HbaToken> names = new ArrayList<>();
    for (HbaToken word : words) {
      if (!word.quoted() && word.text().startsWith("@")) {
        if (depth == MAX_DEPTH) {
          throw line.error("@ files are nested more than 10 deep");
        }
        Path other = from.resolveSibling(word.text().substring(1));
        for (Line inner : files.included(other, line)) {
          HbaToken.fields(inner)
              .forEach(field -> names.addAll(names(field, other, inner, depth + 1)));
        }
      } else if (word.is("samerole")
          || word.is("samegroup")
          || (!word.quoted() && word.text().matches("[+/].*"))) {
        throw line.error(
            "\""
                + word.text()
                + "\": roles and regular expressions are not supported; list the names");
      } else {
        names.add(word);
      }
    }
    return names;
  }

  private static HbaRule.@Nullable Network network(Deque<List<HbaToken>> fields, Line line) {
    String[] components = single(fields, line, "an address").split("/", 2);
    if (components.length == 1 && components[0].equalsIgnoreCase("all")) {
      return null;
    }
    byte[] base = address(components[0], line);
    int bits = base.length * 8;
    if (components.length == 1) {
      byte[] mask = address(single(fields, line, "a mask"), line);
      if (mask.length != base.length) {
        throw line.error("the address and the mask are of different families");
      }
      return new HbaRule.Network(base.length, new BigInteger(1, base), new BigInteger(1, mask));
    }
    if (!components[1].matches("\\d{1,3}") || Integer.parseInt(components[1]) > bits) {
      throw line.error("the prefix length must be from 0 to " + bits);
    }
    return new HbaRule.Network(
        base.length,
        new BigInteger(1, base),
        BigInteger.valueOf(-1).shiftLeft(bits - Integer.parseInt(components[1])));
  }

  private static byte[] address(String text, Line line) {
    byte[] bytes = NetUtil.createByteArrayFromIpAddressString(text);
    if (bytes == null) {
      throw line.error(
          "\""
              + text
              + "\" is not an IP address; expected address/length, address and mask, or all");
    }
    return bytes;
  }

  private static AuthType type(String word, Line line) {
    return switch (word.toLowerCase(Locale.ROOT)) {
      case "trust" -> AuthType.TRUST;
      case "reject" -> AuthType.REJECT;
      case "md5" -> AuthType.MD5;
      case "password" -> AuthType.PLAIN;
      case "scram-sha-256" -> AuthType.SCRAM_SHA_256;
      case "peer" -> AuthType.PEER;
      case "cert" -> AuthType.CERT;
      case "ldap" -> AuthType.LDAP;
      default ->
          throw line.error(
              "unsupported method \""
                  + word
                  + "\"; expected trust, reject, md5, password, scram-sha-256, peer, cert or ldap");
    };
  }

  private Method method(AuthType type, Map<String, String> options, Line line) {
    if (type == AuthType.LDAP) {
      return new Method(type, null, new Ldap(options, line));
    }
    String name = options.remove("map");
    if (!options.isEmpty()) {
      throw line.error("unsupported option \"" + options.keySet().iterator().next() + "\"");
    }
    if (name == null) {
      return new Method(type, null, null);
    }
    IdentMap map = ident.maps().get(name);
    if (map == null) {
      throw Objects.requireNonNullElse(
          ident.failure(), line.error("auth_ident_file has no map \"" + name + "\""));
    }
    if (type != AuthType.PEER && type != AuthType.CERT) {
      warnings.add(line.place() + ": only peer and cert use a map; remove it");
    }
    return new Method(type, map, null);
  }

  private static String single(Deque<List<HbaToken>> fields, Line line, String what) {
    List<HbaToken> field = next(fields, line, what);
    if (field.size() > 1) {
      throw line.error("expected " + what + ", not a list");
    }
    return field.get(0).text();
  }

  private static List<HbaToken> next(Deque<List<HbaToken>> fields, Line line, String what) {
    if (fields.isEmpty()) {
      throw line.error("the line ends where " + what + " is expected");
    }
    return fields.remove();
  }
}
