package io.pgfleet.auth;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.pgfleet.config.AuthType;
import io.pgfleet.config.Config;
import io.pgfleet.config.ConfigException;
import io.pgfleet.config.Database;
import io.pgfleet.config.Line;
import io.pgfleet.config.Settings;
import io.pgfleet.wire.Backend;
import java.security.MessageDigest;
import java.security.SecureRandom;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.function.Predicate;
import org.apache.commons.lang3.StringUtils;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A snapshot of the user, HBA and ident files, which decides who may log in and how. */
public final class AuthRules {
  private static final Logger LOG = LoggerFactory.getLogger(AuthRules.class);
  private static final SecureRandom RANDOM = new SecureRandom();
  private static final AuthStep WRONG_PASSWORD =
      new AuthStep.Refuse("password authentication failed");

  private final Config config;
  private final Map<String, Optional<Secret>> users;
  private final List<HbaRule> rules;
  private final Method global;
  private final List<String> warnings = new ArrayList<>();
  private final SaltKey saltKey;
  private final MajoritySecretForm majorityForm;
  private final Map<String, Long> digests;
  private @Nullable ConfigException loadFailure;
  private ReplacedSecrets replaced = ReplacedSecrets.NONE;
  private OldPasswords oldPasswords = OldPasswords.NONE;

  /** Reads the files that the configuration names. */
  public AuthRules(Config config) {
    this(config, Map.of());
  }

  /** Uses the files that a generation carries, or the node's own if {@code carried} is empty. */
  public AuthRules(Config config, Map<String, List<Line>> carried) {
    this(config, new AuthFiles(config, carried), new SaltKey(config));
  }

  private AuthRules(Config config, AuthFiles files, SaltKey saltKey) {
    this.config = config;
    this.saltKey = saltKey;
    users = readUsers(files);
    majorityForm = new MajoritySecretForm(config, users);
    AuthType type = config.get(Settings.AUTH_TYPE);
    if (type == AuthType.HBA) {
      HbaFile hba = HbaFile.read(config, files);
      rules = hba.rules();
      warnings.addAll(hba.warnings());
    } else {
      rules = List.of();
    }
    digests = loadFailure == null ? files.digests() : Map.of(Settings.AUTH_FILE.name(), 0L);
    Line options =
        new Line(config.place(Settings.AUTH_LDAP_OPTIONS), config.get(Settings.AUTH_LDAP_OPTIONS));
    global =
        new Method(
            type,
            null,
            type == AuthType.LDAP
                ? new Ldap(HbaToken.options(HbaToken.fields(options), options), options)
                : null);
  }

  /** As in PgBouncer, a missing file is only a warning, as is a bad one that no login needs. */
  private Map<String, Optional<Secret>> readUsers(AuthFiles files) {
    try {
      Map<String, Optional<Secret>> read = UserFile.read(files);
      List<Line> lines = files.read().getOrDefault(Settings.AUTH_FILE.name(), List.of());
      if (read.size() < lines.size()) {
        warnings.addAll(UserFile.repeats(lines));
      }
      return read;
    } catch (ConfigException e) {
      if (files.areCarried()
          || (Line.canOpen(config.get(Settings.AUTH_FILE))
              && config.get(Settings.AUTH_TYPE) != AuthType.ANY)) {
        throw e;
      }
      loadFailure = e;
      warnings.add(e.getMessage() + "; auth_file gives no users until it is mended and reloaded");
      return Map.of();
    }
  }

  /**
   * Reloads the files. The salt key and the secrets found by {@code auth_query} carry over, so that
   * unknown users get the same challenge as before.
   */
  public AuthRules next(Config changed, Map<String, List<Line>> carried, List<PushedUsers> pushes) {
    AuthRules next = new AuthRules(changed, new AuthFiles(changed, carried), saltKey);
    majorityForm.passOn(next.majorityForm);
    next.replaced = replaced.after(this, next);
    next.oldPasswords =
        oldPasswords.after(users, pushes, next.users, changed.get(Settings.CLIENT_PASSWORD_GRACE));
    List<String> unserved =
        next.oldPasswords.beyondScram(next::secret).stream()
            .filter(user -> !Objects.equals(secret(user), next.secret(user)))
            .toList();
    if (!unserved.isEmpty()) {
      next.warnings.add(
          "client_password_grace cannot keep the old password of "
              + StringUtils.abbreviate(String.join(", ", unserved), 500)
              + " for SCRAM logins, so it stops at once; give the new secret the old one's salt, or give one of the two as a plain password");
    }
    return next;
  }

  /**
   * Makes the rules for a node that starts, which learns the old passwords from its stored
   * generations.
   */
  public static AuthRules atStart(
      Config config, Map<String, List<Line>> carried, List<PushedUsers> pushes) {
    AuthRules rules = new AuthRules(config, carried);
    if (!carried.isEmpty()) {
      rules.oldPasswords =
          OldPasswords.NONE.after(
              Map.of(), pushes, rules.users, config.get(Settings.CLIENT_PASSWORD_GRACE));
    }
    return rules;
  }

  /**
   * Returns when the user's old password stops working, in milliseconds since the epoch; 0 if none
   * works.
   */
  public long oldPasswordExpiry(String user) {
    OldPasswords.Old old = oldPasswords.of(user);
    return old == null ? 0 : old.expiresMillis();
  }

  private @Nullable Secret oldSecret(String user) {
    OldPasswords.Old old = oldPasswords.of(user);
    return old == null ? null : old.secret();
  }

  /** Why {@code auth_file} gave no users; null if it was read, or is not set. */
  public @Nullable ConfigException loadFailure() {
    return loadFailure;
  }

  /** Returns a digest of each file in use, keyed by the name of its setting. */
  public Map<String, Long> digests() {
    return digests;
  }

  /** Reads and checks the user, HBA and ident files, for a generation to carry. */
  public static Map<String, List<Line>> filesOf(Config config) {
    AuthFiles files = new AuthFiles(config, Map.of());
    if (!files.has(Settings.AUTH_FILE)) {
      throw config.error(
          Settings.AUTH_FILE, "there are no users to push, since auth_file is not set");
    }
    UserFile.read(files);
    if (config.get(Settings.AUTH_TYPE) == AuthType.HBA
        || Line.canOpen(config.get(Settings.AUTH_HBA_FILE))) {
      HbaFile.read(config, files);
    }
    return files.read();
  }

  /** Describes how two results of {@link #filesOf} differ, without showing any password. */
  public static List<String> changes(
      Map<String, List<Line>> before, Map<String, List<Line>> after) {
    return AuthChanges.between(before, after);
  }

  /** Returns the user names in a result of {@link #filesOf}. */
  public static Set<String> usersOf(Map<String, List<Line>> files) {
    return AuthChanges.passwords(files).keySet();
  }

  public List<String> warnings() {
    return List.copyOf(warnings);
  }

  public Set<String> users() {
    return Collections.unmodifiableSet(users.keySet());
  }

  public @Nullable Secret secret(String user) {
    return users.getOrDefault(user, Optional.empty()).orElse(null);
  }

  /** The password that an entry of {@code [databases]} itself gives for this user. */
  public static @Nullable Secret inEntry(Database database, String user) {
    return user.equals(database.forcedUser())
        ? Secret.parse(database.values().get(Settings.PASSWORD))
        : null;
  }

  /**
   * Returns the user's previous secret, if it was replaced within {@code server_password_grace}.
   * Only logins to servers may use it; it never admits a client.
   *
   * @param entry the database entry that gives the password; null for {@code auth_file}
   */
  public @Nullable Secret replaced(@Nullable Database entry, String user) {
    return replaced.of(entry, user, config);
  }

  Config config() {
    return config;
  }

  /** Checks a user's password against {@code auth_file}. This can be slow: it may derive a key. */
  public AuthStep check(String user, byte[] password) {
    return checkPassword(user, secret(user), password);
  }

  /** Returns how the client must authenticate, or null if no line of the HBA file matches. */
  public @Nullable Method method(LoginAttempt attempt) {
    if (global.type() != AuthType.HBA) {
      return global;
    }
    return rules.stream()
        .filter(rule -> rule.matches(attempt))
        .map(HbaRule::method)
        .findFirst()
        .orElse(null);
  }

  /** Records a secret from {@code auth_query}, so that unknown users get a similar challenge. */
  public void recordQueriedSecret(Secret secret) {
    majorityForm.recordQueriedSecret(secret);
  }

  /**
   * Returns the first step of a client's login.
   *
   * @param known whether the user exists, with or without a password
   */
  public AuthStep begin(
      Method method, LoginAttempt attempt, boolean known, @Nullable Secret secret) {
    String user = attempt.user();
    AuthStep admit = new AuthStep.Admit("", secret);
    return switch (method.type()) {
      case ANY -> admit;
      case TRUST -> known ? admit : new AuthStep.Refuse("\"trust\" authentication failed");
      case CERT ->
          known && method.permits(attempt.certificateNames()::contains, user)
              ? admit
              : unmatched(attempt, "certificate authentication failed");
      case PEER ->
          known && method.permits(attempt.systemUser(), user)
              ? admit
              : unmatched(attempt, "unix socket login rejected");
      case PLAIN -> askPassword(password -> checkPassword(user, secret, password));
      case LDAP ->
          askPassword(
              password ->
                  method.ldap().accepts(user, password)
                      ? new AuthStep.Admit(
                          "",
                          secret != null ? secret : new PlainSecret(new String(password, UTF_8)))
                      : new AuthStep.Refuse("LDAP authentication failed"));
      case MD5 ->
          secret instanceof ScramSecret
                  || (secret instanceof PlainSecret && oldSecret(user) instanceof ScramSecret)
                  || (secret == null && majorityForm.form().scram())
              ? scram(attempt, secret)
              : md5(user, secret);
      case SCRAM_SHA_256 -> scram(attempt, secret);
      case HBA, PAM, REJECT -> new AuthStep.Refuse("login rejected");
    };
  }

  private static AuthStep unmatched(LoginAttempt attempt, String message) {
    LOG.warn(
        "user \"{}\" is unknown, or {} does not have a match in its name or ident map",
        attempt.user(),
        attempt.address() == null
            ? "the socket's peer"
            : "the certificate " + attempt.certificateNames());
    return new AuthStep.Refuse(message);
  }

  private AuthStep scram(LoginAttempt attempt, @Nullable Secret secret) {
    if (secret instanceof Md5Secret) {
      LOG.warn("SCRAM authentication failed: user \"{}\" has an MD5 secret", attempt.user());
    }
    SecretForm form =
        secret instanceof PlainSecret
            ? SecretForm.unsalted(config.get(Settings.SCRAM_ITERATIONS))
            : majorityForm.form();
    Secret old = secret instanceof Md5Secret ? null : oldSecret(attempt.user());
    ScramServerExchange exchange = new ScramServerExchange(attempt, secret, old, form.iterations());
    return secret instanceof ScramSecret || old instanceof ScramSecret
        ? exchange.start()
        : exchange.start(saltKey, form.saltBytes());
  }

  private AuthStep md5(String user, @Nullable Secret secret) {
    byte[] salt = new byte[4];
    RANDOM.nextBytes(salt);

    return new AuthStep.Ask(
        Backend.AUTH_MD5,
        salt,
        false,
        answer ->
            judge(
                user,
                secret,
                secret,
                candidate -> {
                  Md5Secret hash = Md5Secret.from(user, candidate);
                  return hash != null && MessageDigest.isEqual(answer, hash.answer(salt));
                }));
  }

  private static AuthStep askPassword(Function<byte[], AuthStep> check) {
    return new AuthStep.Ask(
        Backend.AUTH_PLAIN,
        new byte[0],
        true,
        body ->
            body.length < 2 || body[body.length - 1] != 0
                ? WRONG_PASSWORD
                : check.apply(Arrays.copyOf(body, body.length - 1)));
  }

  private AuthStep checkPassword(String user, @Nullable Secret secret, byte[] password) {
    SecretForm form = majorityForm.form();
    if (secret == null && form.scram()) {
      // Derive a key anyway, so that an unknown user takes as long as a wrong password.
      ScramSecret.derive(
          new String(password, UTF_8), new byte[form.saltBytes()], form.iterations());
    }
    return judge(
        user,
        secret,
        new PlainSecret(new String(password, UTF_8)),
        candidate -> candidate.accepts(user, password));
  }

  /**
   * Tests the user's secret and then the old one. Only the former reveals a secret for logins to
   * servers.
   */
  private AuthStep judge(
      String user, @Nullable Secret secret, @Nullable Secret revealed, Predicate<Secret> proved) {
    if (secret != null && proved.test(secret)) {
      return new AuthStep.Admit("", revealed);
    }
    Secret old = oldSecret(user);
    return old != null && proved.test(old) ? new AuthStep.Admit("", null, true) : WRONG_PASSWORD;
  }
}
