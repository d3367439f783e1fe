package io.pgfleet.auth;

import static java.util.Objects.requireNonNullElse;

import com.unboundid.ldap.sdk.Filter;
import com.unboundid.ldap.sdk.LDAPConnection;
import com.unboundid.ldap.sdk.LDAPConnectionOptions;
import com.unboundid.ldap.sdk.LDAPException;
import com.unboundid.ldap.sdk.LDAPURL;
import com.unboundid.ldap.sdk.ResultCode;
import com.unboundid.ldap.sdk.SearchResultEntry;
import com.unboundid.ldap.sdk.SearchScope;
import com.unboundid.ldap.sdk.SimpleBindRequest;
import com.unboundid.ldap.sdk.extensions.StartTLSExtendedRequest;
import com.unboundid.util.ssl.HostNameSSLSocketVerifier;
import io.pgfleet.config.Line;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import javax.net.SocketFactory;
import javax.net.ssl.SSLSocketFactory;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Checks a password with LDAP, using the options of {@code pg_hba.conf}. The check blocks. */
final class Ldap {
  private static final Logger LOG = LoggerFactory.getLogger(Ldap.class);
  private static final int TIMEOUT_MILLIS = 5000;
  private static final Set<String> SEARCH_OPTIONS =
      Set.of(
          "ldapbasedn", "ldapbinddn", "ldapbindpasswd", "ldapsearchattribute", "ldapsearchfilter");
  private static final Set<String> OTHER_OPTIONS =
      Set.of(
          "ldapserver", "ldapport", "ldapscheme", "ldaptls", "ldapprefix", "ldapsuffix", "ldapurl");

  private final Map<String, String> options;
  private final SearchScope scope;

  Ldap(Map<String, String> given, Line line) {
    options = new HashMap<>(given);
    for (String name : given.keySet()) {
      if (!SEARCH_OPTIONS.contains(name) && !OTHER_OPTIONS.contains(name)) {
        throw line.error("unknown LDAP option \"" + name + "\"");
      }
    }
    scope = given.containsKey("ldapurl") ? takeUrl(options, line) : SearchScope.SUB;
    if (option("ldapserver").isBlank()
        || !option("ldapport").matches("\\d{0,5}")
        || !option("ldapscheme").matches("(ldaps?)?")) {
      throw line.error(
          "LDAP needs ldapserver or ldapurl; ldapport is a number, and ldapscheme ldap or ldaps");
    }
    if (bindsDirectly()
        ? SEARCH_OPTIONS.stream().anyMatch(options::containsKey)
        : !options.containsKey("ldapbasedn")) {
      throw line.error(
          "LDAP needs either ldapbasedn, or ldapprefix and ldapsuffix without the search options");
    }
    if (options.containsKey("ldapsearchattribute") && options.containsKey("ldapsearchfilter")) {
      throw line.error("ldapsearchattribute and ldapsearchfilter exclude each other");
    }
  }

  private static SearchScope takeUrl(Map<String, String> options, Line line) {
    try {
      LDAPURL url = new LDAPURL(options.get("ldapurl"));
      options.put("ldapscheme", url.getScheme());
      options.put("ldapserver", requireNonNullElse(url.getHost(), ""));
      options.put("ldapport", String.valueOf(url.getPort()));
      if (url.baseDNProvided()) {
        options.put("ldapbasedn", url.getBaseDN().toString());
      }
      if (url.attributesProvided()) {
        options.put("ldapsearchattribute", url.getAttributes()[0]);
      }
      if (url.filterProvided()) {
        options.put("ldapsearchfilter", url.getFilter().toString());
      }
      return url.getScope();
    } catch (LDAPException e) {
      throw line.error("ldapurl is not a valid LDAP URL");
    }
  }

  boolean accepts(String user, byte[] password) {
    // An empty password would make an anonymous bind, which succeeds.
    if (password.length == 0 || (bindsDirectly() && !user.matches("[^,+\"\\\\<>;=]+"))) {
      return false;
    }
    for (String server : option("ldapserver").strip().split("\\s+", -1)) {
      try (LDAPConnection connection = connect(server)) {
        String name =
            bindsDirectly()
                ? option("ldapprefix") + user + option("ldapsuffix")
                : search(connection, user);
        return name != null
            && connection
                .bind(new SimpleBindRequest(name, password))
                .getResultCode()
                .equals(ResultCode.SUCCESS);
      } catch (LDAPException e) {
        LOG.warn(
            "LDAP login of \"{}\" at {} failed: {}", user, server, e.getResultCode().getName());
        if (e.getResultCode().isConnectionUsable()) {
          return false;
        }
      }
    }
    return false;
  }

  private LDAPConnection connect(String server) throws LDAPException {
    LDAPConnectionOptions settings = new LDAPConnectionOptions();
    settings.setConnectTimeoutMillis(TIMEOUT_MILLIS);
    settings.setResponseTimeoutMillis(TIMEOUT_MILLIS);
    settings.setUseSynchronousMode(true);
    settings.setSSLSocketVerifier(new HostNameSSLSocketVerifier(true));
    boolean secure = option("ldapscheme").equals("ldaps");
    int usualPort = secure ? 636 : 389;
    int port = option("ldapport").isEmpty() ? usualPort : Integer.parseInt(option("ldapport"));
    String[] hostAndPort = server.split("(?<=^[^:]{1,255}):(?=\\d{1,5}$)", 2);
    LDAPConnection connection =
        new LDAPConnection(
            secure ? SSLSocketFactory.getDefault() : SocketFactory.getDefault(),
            settings,
            hostAndPort[0],
            hostAndPort.length == 2 ? Integer.parseInt(hostAndPort[1]) : port);
    try {
      if (option("ldaptls").equals("1")) {
        ResultCode result =
            connection
                .processExtendedOperation(
                    new StartTLSExtendedRequest((SSLSocketFactory) SSLSocketFactory.getDefault()))
                .getResultCode();
        if (!result.equals(ResultCode.SUCCESS)) {
          throw new LDAPException(result);
        }
      }
      return connection;
    } catch (LDAPException e) {
      connection.close();
      throw e;
    }
  }

  private @Nullable String search(LDAPConnection connection, String user) throws LDAPException {
    connection.bind(option("ldapbinddn"), option("ldapbindpasswd"));
    Filter filter =
        options.containsKey("ldapsearchfilter")
            ? Filter.create(
                option("ldapsearchfilter").replace("$username", Filter.encodeValue(user)))
            : Filter.createEqualityFilter(options.getOrDefault("ldapsearchattribute", "uid"), user);
    List<SearchResultEntry> found =
        connection.search(option("ldapbasedn"), scope, filter, "1.1").getSearchEntries();
    return found.size() == 1 ? found.get(0).getDN() : null;
  }

  private boolean bindsDirectly() {
    return options.containsKey("ldapprefix") || options.containsKey("ldapsuffix");
  }

  private String option(String name) {
    return options.getOrDefault(name, "");
  }
}
