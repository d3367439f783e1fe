package io.pgfleet.config;

import static io.pgfleet.config.Section.DATABASES;
import static io.pgfleet.config.Section.PEERS;
import static io.pgfleet.config.Section.USERS;
import static io.pgfleet.config.Setting.Trait.FIXED;
import static io.pgfleet.config.Setting.Trait.NODE;
import static io.pgfleet.config.Setting.Trait.NO_EFFECT;
import static io.pgfleet.config.Setting.Trait.SECRET;
import static io.pgfleet.config.ValueType.ADDRESSES;
import static io.pgfleet.config.ValueType.BUDGET;
import static io.pgfleet.config.ValueType.BYTES;
import static io.pgfleet.config.ValueType.COUNT;
import static io.pgfleet.config.ValueType.FLAG;
import static io.pgfleet.config.ValueType.HOSTS;
import static io.pgfleet.config.ValueType.LIST;
import static io.pgfleet.config.ValueType.PORT;
import static io.pgfleet.config.ValueType.SECONDS;
import static io.pgfleet.config.ValueType.SWITCH;
import static io.pgfleet.config.ValueType.TEXT;
import static io.pgfleet.config.ValueType.choice;
import static io.pgfleet.config.ValueType.range;

import io.pgfleet.common.IpNetwork;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.Set;

/** The settings table. Parsing, SHOW CONFIG, SET, {@code check} and the reference page read it. */
public final class Settings {
  static final int MAX_PEER_ID = 16_383;
  static final int MAX_SOCKET_MODE = 07777;
  static final int MAX_STATS_PERIOD = 86_400_000;
  static final int MAX_SCRAM_ITERATIONS = 10_000_000;

  private static final List<Setting<?>> ALL = new ArrayList<>();

  // Listening and the process
  public static final Setting<List<String>> LISTEN_ADDR =
      bouncer(
              "listen_addr",
              LIST,
              "",
              "Addresses or names to take TCP clients on; `*` is all of them.")
          .with(FIXED, NODE);
  public static final Setting<Integer> LISTEN_PORT =
      bouncer("listen_port", PORT, "6432", "The port, which also names the Unix socket.")
          .with(FIXED, NODE);
  public static final Setting<Integer> LISTEN_BACKLOG =
      bouncer(
              "listen_backlog",
              COUNT,
              "128",
              "Connections that the kernel queues before they are accepted.")
          .with(FIXED, NODE);
  public static final Setting<String> UNIX_SOCKET_DIR =
      bouncer(
              "unix_socket_dir",
              TEXT,
              "/tmp",
              "Folder of our Unix socket, and of servers with no host. `@` starts an abstract name; empty is none.")
          .with(FIXED, NODE);
  public static final Setting<Integer> UNIX_SOCKET_MODE =
      bouncer(
              "unix_socket_mode",
              range(0, MAX_SOCKET_MODE),
              "0777",
              "File mode of the Unix socket; octal needs its leading 0.")
          .with(FIXED, NODE);
  public static final Setting<String> UNIX_SOCKET_GROUP =
      bouncer("unix_socket_group", TEXT, "", "Group of the Unix socket.").with(FIXED, NODE);
  public static final Setting<Boolean> SO_REUSEPORT =
      bouncer("so_reuseport", FLAG, "0", "Lets several processes listen on one port.")
          .with(FIXED, NODE);
  public static final Setting<Integer> PEER_ID =
      bouncer(
              "peer_id",
              range(0, MAX_PEER_ID),
              "0",
              "This process's number in `[peers]`, for forwarding cancels without a cluster.")
          .with(NODE);
  public static final Setting<String> PIDFILE =
      bouncer("pidfile", TEXT, "", "Where the process id is written.").with(FIXED, NODE);
  public static final Setting<String> USER =
      bouncer("user", TEXT, "", "The Unix user to run as, when started as root.").with(FIXED, NODE);
  public static final Setting<String> CONFFILE =
      bouncer("conffile", TEXT, "", "The file that RELOAD reads.").with(NODE);

  // Pools
  public static final Setting<PoolMode> POOL_MODE =
      bouncer(
              "pool_mode",
              choice(PoolMode.class),
              "session",
              "When a server connection goes back to its pool.")
          .alsoIn(DATABASES)
          .alsoIn(USERS);
  public static final Setting<Integer> DEFAULT_POOL_SIZE =
      bouncer(
              "default_pool_size",
              COUNT,
              "20",
              "Server connections per pool on this node; 0 is no limit.")
          .alsoIn(DATABASES, "pool_size")
          .alsoIn(USERS, "pool_size")
          .alsoIn(PEERS, "pool_size");
  public static final Setting<Integer> MIN_POOL_SIZE =
      bouncer(
              "min_pool_size",
              COUNT,
              "0",
              "Connections kept open for a pool that has a client or a forced user.")
          .alsoIn(DATABASES);
  public static final Setting<Integer> RESERVE_POOL_SIZE =
      bouncer(
              "reserve_pool_size",
              COUNT,
              "0",
              "Extra connections for a pool whose clients have waited `reserve_pool_timeout`.")
          .alsoIn(DATABASES, "reserve_pool_size", "reserve_pool")
          .alsoIn(USERS);
  public static final Setting<Duration> RESERVE_POOL_TIMEOUT =
      bouncer(
          "reserve_pool_timeout",
          SECONDS,
          "5",
          "How long a client waits before the reserve is used; 0 is never.");
  public static final Setting<Integer> MAX_CLIENT_CONN =
      bouncer("max_client_conn", COUNT, "100", "Client connections on this node.");
  public static final Setting<Integer> MAX_DB_CONNECTIONS =
      bouncer(
              "max_db_connections",
              COUNT,
              "0",
              "Server connections per database on this node; 0 is no limit.")
          .alsoIn(DATABASES);
  public static final Setting<Integer> MAX_DB_CLIENT_CONNECTIONS =
      bouncer(
              "max_db_client_connections",
              COUNT,
              "0",
              "Client connections per database on this node; 0 is no limit.")
          .alsoIn(DATABASES);
  public static final Setting<Integer> MAX_USER_CONNECTIONS =
      bouncer(
              "max_user_connections",
              COUNT,
              "0",
              "Server connections per user on this node; 0 is no limit.")
          .alsoIn(USERS);
  public static final Setting<Integer> MAX_USER_CLIENT_CONNECTIONS =
      bouncer(
              "max_user_client_connections",
              COUNT,
              "0",
              "Client connections per user on this node; 0 is no limit.")
          .alsoIn(USERS);
  public static final Setting<Boolean> SERVER_ROUND_ROBIN =
      bouncer(
          "server_round_robin",
          FLAG,
          "0",
          "Reuses the longest idle connection first, instead of the latest.");
  public static final Setting<Integer> MAX_PREPARED_STATEMENTS =
      bouncer(
          "max_prepared_statements",
          COUNT,
          "200",
          "Named statements kept on each server connection; 0 passes them through untracked.");
  public static final Setting<String> LOGIN_NOTIFY_MESSAGE =
      bouncer(
          "login_notify_message",
          TEXT,
          "",
          "A notice that each client gets when it has logged in.");
  public static final Setting<List<String>> TRACK_EXTRA_PARAMETERS =
      bouncer(
              "track_extra_parameters",
              LIST,
              "IntervalStyle",
              "More parameters that follow their client under `session_state = off`.")
          .with(FIXED);
  public static final Setting<List<String>> IGNORE_STARTUP_PARAMETERS =
      bouncer(
          "ignore_startup_parameters",
          LIST,
          "",
          "Startup parameters that are dropped. Others follow their client, or with `session_state = off` are refused.");
  public static final Setting<Boolean> APPLICATION_NAME_ADD_HOST =
      bouncer(
          "application_name_add_host",
          FLAG,
          "0",
          "Adds the client's address to `application_name`.");
  public static final Setting<Boolean> DISABLE_PQEXEC =
      bouncer("disable_pqexec", FLAG, "0", "Refuses the simple query protocol.").with(FIXED);
  public static final Setting<Long> MAX_PACKET_SIZE =
      bouncer("max_packet_size", BYTES, "2147483647", "The largest message that is passed on.");

  // Logging in
  public static final Setting<AuthType> AUTH_TYPE =
      bouncer(
          "auth_type",
          choice(AuthType.class),
          "md5",
          "How clients log in. `peer` and `reject` stand only in an HBA file; `pam` is refused.");
  public static final Setting<String> AUTH_FILE =
      bouncer("auth_file", TEXT, "", "The file of user names and passwords.").with(NODE);
  public static final Setting<String> AUTH_HBA_FILE =
      bouncer("auth_hba_file", TEXT, "", "The rules for `auth_type = hba`.").with(NODE);
  public static final Setting<String> AUTH_IDENT_FILE =
      bouncer("auth_ident_file", TEXT, "", "The user name maps that those rules name.").with(NODE);
  public static final Setting<String> AUTH_USER =
      bouncer("auth_user", TEXT, "", "Looks up users that `auth_file` lacks, with `auth_query`.")
          .alsoIn(DATABASES);
  public static final Setting<String> AUTH_QUERY =
      bouncer(
              "auth_query",
              TEXT,
              "SELECT rolname, CASE WHEN rolvaliduntil < now() THEN NULL ELSE rolpassword END FROM pg_authid WHERE rolname=$1 AND rolcanlogin",
              "Gives the name and password of user `$1`.")
          .alsoIn(DATABASES);
  public static final Setting<String> AUTH_DBNAME =
      bouncer(
              "auth_dbname",
              TEXT,
              "",
              "The entry of `[databases]` in which `auth_query` runs; by default the client's.")
          .alsoIn(DATABASES);
  public static final Setting<String> AUTH_LDAP_OPTIONS =
      bouncer(
              "auth_ldap_options",
              TEXT,
              "",
              "The options for `auth_type = ldap`, as in `pg_hba.conf`.")
          .with(SECRET);
  public static final Setting<Integer> SCRAM_ITERATIONS =
      bouncer(
          "scram_iterations",
          range(1, MAX_SCRAM_ITERATIONS),
          "4096",
          "Iterations for SCRAM secrets made from plain passwords.");
  public static final Setting<List<String>> ADMIN_USERS =
      bouncer("admin_users", LIST, "", "Users who may run every console command.");
  public static final Setting<List<String>> STATS_USERS =
      bouncer("stats_users", LIST, "", "Users who may run the console's SHOW commands.");

  // Server connections
  public static final Setting<String> SERVER_RESET_QUERY =
      bouncer(
          "server_reset_query", TEXT, "DISCARD ALL", "Cleans a server connection after a session.");
  public static final Setting<Boolean> SERVER_RESET_QUERY_ALWAYS =
      bouncer("server_reset_query_always", FLAG, "0", "Runs it in every pool mode.");
  public static final Setting<String> SERVER_CHECK_QUERY =
      bouncer(
          "server_check_query",
          TEXT,
          "<empty>",
          "Tests a long idle connection before use; `<empty>` is the empty query, and nothing is no test.");
  public static final Setting<Duration> SERVER_CHECK_DELAY =
      bouncer(
          "server_check_delay",
          SECONDS,
          "30",
          "How long a connection may be idle and go untested.");
  public static final Setting<Boolean> SERVER_FAST_CLOSE =
      bouncer(
          "server_fast_close",
          FLAG,
          "0",
          "Ends a session between transactions once its server is marked `close_needed`.");
  public static final Setting<Duration> SERVER_LIFETIME =
      bouncer(
              "server_lifetime",
              SECONDS,
              "3600",
              "The age at which a free connection is closed; 0 is after one use.")
          .alsoIn(DATABASES);
  public static final Setting<Duration> SERVER_IDLE_TIMEOUT =
      bouncer(
          "server_idle_timeout",
          SECONDS,
          "600",
          "Closes a connection that has been idle this long; 0 is never.");
  public static final Setting<Duration> SERVER_CONNECT_TIMEOUT =
      bouncer(
          "server_connect_timeout", SECONDS, "15", "Bounds connecting and logging in to a server.");
  public static final Setting<Duration> SERVER_LOGIN_RETRY =
      bouncer(
          "server_login_retry",
          SECONDS,
          "15",
          "The pause after a failed server login; meanwhile new clients get its error.");
  public static final Setting<Duration> AUTODB_IDLE_TIMEOUT =
      bouncer(
          "autodb_idle_timeout", SECONDS, "3600", "Forgets an unused database of the `*` entry.");
  public static final Setting<Duration> POOL_IDLE_TIMEOUT =
      bouncer(
          "pool_idle_timeout",
          SECONDS,
          "0",
          "Forgets a pool, with its statistics, that has had no client and no server connection for this long; 0 is never.");
  public static final Setting<Duration> DNS_MAX_TTL =
      bouncer("dns_max_ttl", SECONDS, "15", "How long an answer is cached, whatever its own TTL.");
  public static final Setting<Duration> DNS_NXDOMAIN_TTL =
      bouncer("dns_nxdomain_ttl", SECONDS, "15", "How long a failed lookup is cached.");
  public static final Setting<String> RESOLV_CONF =
      bouncer("resolv_conf", TEXT, "", "A `resolv.conf` to use instead of the system's.")
          .with(FIXED, NODE);

  // Timeouts; 0 turns one off
  public static final Setting<Duration> CLIENT_LOGIN_TIMEOUT =
      bouncer("client_login_timeout", SECONDS, "60", "Bounds a client's whole login.");
  public static final Setting<Duration> QUERY_WAIT_TIMEOUT =
      bouncer(
              "query_wait_timeout",
              SECONDS,
              "120",
              "Disconnects a client that has waited this long for a server.")
          .alsoIn(DATABASES)
          .alsoIn(USERS);
  public static final Setting<Duration> QUERY_WAIT_NOTIFY =
      bouncer(
          "query_wait_notify",
          SECONDS,
          "5",
          "Sends a notice to a client that has waited this long.");
  public static final Setting<Duration> QUERY_TIMEOUT =
      bouncer(
              "query_timeout",
              SECONDS,
              "0",
              "Disconnects a client whose query has run this long, or has waited this long in the queue. A user's own value limits only the run.")
          .alsoIn(USERS);
  public static final Setting<Duration> TRANSACTION_TIMEOUT =
      bouncer(
              "transaction_timeout",
              SECONDS,
              "0",
              "Disconnects a client whose transaction is this old.")
          .alsoIn(USERS);
  public static final Setting<Duration> IDLE_TRANSACTION_TIMEOUT =
      bouncer(
              "idle_transaction_timeout",
              SECONDS,
              "0",
              "Disconnects a client that has been idle this long in a transaction.")
          .alsoIn(USERS);
  public static final Setting<Duration> CLIENT_IDLE_TIMEOUT =
      bouncer(
              "client_idle_timeout",
              SECONDS,
              "0",
              "Disconnects a client that has been idle this long without a server.")
          .alsoIn(USERS);
  public static final Setting<Duration> CANCEL_WAIT_TIMEOUT =
      bouncer("cancel_wait_timeout", SECONDS, "10", "Bounds the delivery of a cancel request.");

  // TLS
  public static final Setting<TlsMode> CLIENT_TLS_SSLMODE =
      bouncer(
          "client_tls_sslmode",
          choice(TlsMode.class),
          "disable",
          "Whether clients may or must use TLS, and show a certificate.");
  public static final Setting<String> CLIENT_TLS_KEY_FILE =
      bouncer("client_tls_key_file", TEXT, "", "Our private key for clients, as PEM.").with(NODE);
  public static final Setting<String> CLIENT_TLS_CERT_FILE =
      bouncer("client_tls_cert_file", TEXT, "", "Its certificate and chain.").with(NODE);
  public static final Setting<String> CLIENT_TLS_CA_FILE =
      bouncer("client_tls_ca_file", TEXT, "", "The authorities that sign clients' certificates.")
          .with(NODE);
  public static final Setting<String> CLIENT_TLS_PROTOCOLS =
      bouncer("client_tls_protocols", TEXT, "secure", "`tlsv1.2`, `tlsv1.3`, `secure` or `all`.");
  public static final Setting<String> CLIENT_TLS_CIPHERS =
      bouncer("client_tls_ciphers", TEXT, "default", "Ciphers for TLS 1.2, in OpenSSL's syntax.");
  public static final Setting<String> CLIENT_TLS13_CIPHERS =
      bouncer("client_tls13_ciphers", TEXT, "", "Ciphers for TLS 1.3, separated by colons.");
  public static final Setting<String> CLIENT_TLS_ECDHCURVE =
      bouncer("client_tls_ecdhcurve", TEXT, "auto", "The curve for key exchange.");
  public static final Setting<TlsMode> SERVER_TLS_SSLMODE =
      bouncer(
              "server_tls_sslmode",
              choice(TlsMode.class),
              "prefer",
              "Whether servers may or must use TLS, and how their certificate is checked.")
          .alsoIn(DATABASES, "sslmode", "server_tls_sslmode");
  public static final Setting<String> SERVER_TLS_KEY_FILE =
      bouncer("server_tls_key_file", TEXT, "", "Our private key for servers, as PEM.").with(NODE);
  public static final Setting<String> SERVER_TLS_CERT_FILE =
      bouncer("server_tls_cert_file", TEXT, "", "Its certificate and chain.").with(NODE);
  public static final Setting<String> SERVER_TLS_CA_FILE =
      bouncer("server_tls_ca_file", TEXT, "", "The authorities that sign servers' certificates.")
          .with(NODE);
  public static final Setting<String> SERVER_TLS_PROTOCOLS =
      bouncer("server_tls_protocols", TEXT, "secure", "As `client_tls_protocols`.");
  public static final Setting<String> SERVER_TLS_CIPHERS =
      bouncer("server_tls_ciphers", TEXT, "default", "As `client_tls_ciphers`.");
  public static final Setting<String> SERVER_TLS13_CIPHERS =
      bouncer("server_tls13_ciphers", TEXT, "", "As `client_tls13_ciphers`.");

  // Logs
  public static final Setting<String> LOGFILE =
      bouncer("logfile", TEXT, "", "The log file, reopened on RELOAD.").with(NODE);
  public static final Setting<Boolean> SYSLOG = bouncer("syslog", FLAG, "0", "Logs to syslog too.");
  public static final Setting<String> SYSLOG_IDENT =
      bouncer("syslog_ident", TEXT, "pgbouncer", "The name in syslog.");
  public static final Setting<String> SYSLOG_FACILITY =
      bouncer("syslog_facility", TEXT, "daemon", "The facility in syslog.");
  public static final Setting<Boolean> LOG_CONNECTIONS =
      bouncer("log_connections", FLAG, "1", "Logs each login.");
  public static final Setting<Boolean> LOG_DISCONNECTIONS =
      bouncer("log_disconnections", FLAG, "1", "Logs each close, with its reason.");
  public static final Setting<Boolean> LOG_POOLER_ERRORS =
      bouncer("log_pooler_errors", FLAG, "1", "Logs the errors that clients get from the pooler.");
  public static final Setting<Boolean> LOG_STATS =
      bouncer("log_stats", FLAG, "1", "Logs traffic every `stats_period`.");
  public static final Setting<Integer> STATS_PERIOD =
      bouncer(
          "stats_period",
          range(1, MAX_STATS_PERIOD),
          "60",
          "Seconds over which averages are taken.");
  public static final Setting<Integer> VERBOSE =
      bouncer("verbose", COUNT, "0", "1 or more adds debug lines.");

  // Sockets; 0 is the system's default
  public static final Setting<Boolean> TCP_KEEPALIVE =
      bouncer("tcp_keepalive", FLAG, "1", "Turns on TCP keepalives.");
  public static final Setting<Integer> TCP_KEEPCNT =
      bouncer("tcp_keepcnt", COUNT, "0", "Unanswered keepalives before a connection is dropped.");
  public static final Setting<Integer> TCP_KEEPIDLE =
      bouncer("tcp_keepidle", COUNT, "0", "Idle seconds before the first keepalive.");
  public static final Setting<Integer> TCP_KEEPINTVL =
      bouncer("tcp_keepintvl", COUNT, "0", "Seconds between keepalives.");
  public static final Setting<Integer> TCP_USER_TIMEOUT =
      bouncer("tcp_user_timeout", COUNT, "0", "Milliseconds that sent data may go unacknowledged.");
  public static final Setting<Integer> TCP_SOCKET_BUFFER =
      bouncer("tcp_socket_buffer", COUNT, "0", "Bytes in each socket's kernel buffers.");

  // Accepted, without effect
  public static final Setting<Integer> PKT_BUF =
      bouncer("pkt_buf", COUNT, "4096", "Buffers size themselves.").with(FIXED, NO_EFFECT);
  public static final Setting<Integer> SBUF_LOOPCNT =
      bouncer("sbuf_loopcnt", COUNT, "5", "The event loops take turns by themselves.")
          .with(NO_EFFECT);
  public static final Setting<Boolean> TCP_DEFER_ACCEPT =
      bouncer("tcp_defer_accept", FLAG, "1", "`client_login_timeout` ends silent connections.")
          .with(NO_EFFECT);
  public static final Setting<Duration> SUSPEND_TIMEOUT =
      bouncer("suspend_timeout", SECONDS, "10", "There is no SUSPEND.").with(NO_EFFECT);
  public static final Setting<Duration> DNS_ZONE_CHECK_PERIOD =
      bouncer(
              "dns_zone_check_period",
              SECONDS,
              "0",
              "Names in use are looked up again every `dns_max_ttl`.")
          .with(NO_EFFECT);
  public static final Setting<String> CLIENT_TLS_DHEPARAMS =
      bouncer("client_tls_dheparams", TEXT, "auto", "Key exchange uses elliptic curves.")
          .with(NO_EFFECT);
  public static final Setting<String> JOB_NAME =
      bouncer("job_name", TEXT, "pgbouncer", "Names a Windows service.").with(FIXED, NO_EFFECT);
  public static final Setting<String> SERVICE_NAME =
      bouncer("service_name", TEXT, "pgbouncer", "Names a Windows service.").with(FIXED, NO_EFFECT);

  // [pgfleet]
  public static final Setting<Integer> THREADS =
      fleet(
              "threads",
              range(0, 1024),
              "0",
              "Event loops that serve clients; 0 is one per available core.")
          .with(FIXED, NODE);
  public static final Setting<String> NODE_NAME =
      fleet(
              "node_name",
              TEXT,
              "",
              "What people call this node; by default its host name and cluster port.")
          .with(FIXED, NODE);
  public static final Setting<List<HostPort>> CLUSTER_LISTEN =
      fleet(
              "cluster_listen",
              ADDRESSES,
              "",
              "Where Hazelcast listens; the event bus takes the next port. A second address is for `RESTART`. Without any, the node runs alone.")
          .with(FIXED, NODE);
  public static final Setting<List<HostPort>> CLUSTER_MEMBERS =
      fleet("cluster_members", ADDRESSES, "", "The `cluster_listen` addresses of some members.")
          .with(FIXED, NODE);
  public static final Setting<String> CLUSTER_NAME =
      fleet("cluster_name", TEXT, "pgfleet", "Only nodes with the same name join.")
          .with(FIXED, NODE);
  public static final Setting<String> CLUSTER_DNS =
      fleet(
              "cluster_dns",
              TEXT,
              "",
              "A name that resolves to the members, which all use this node's cluster port.")
          .with(FIXED, NODE);
  public static final Setting<String> CLUSTER_SECRET =
      fleet(
              "cluster_secret",
              TEXT,
              "",
              "32 characters or more, the same on all nodes; required unless `cluster_listen` is loopback, where the nodes of one system user share a generated one. It also keys the SCRAM salts of unknown users.")
          .with(FIXED, NODE, SECRET);
  public static final Setting<String> CLUSTER_SECRET_FILE =
      fleet("cluster_secret_file", TEXT, "", "A file that holds the secret instead.")
          .with(FIXED, NODE);
  public static final Setting<String> STATE_DIR =
      fleet(
              "state_dir",
              TEXT,
              "",
              "Where pushed generations, timelines and members are kept; by default a folder for this node, under systemd's `STATE_DIRECTORY` or else the user's state folder.")
          .with(FIXED, NODE);
  public static final Setting<Target> TARGET_SESSION_ATTRS =
      fleet(
              "target_session_attrs",
              choice(Target.class),
              "any",
              "The role that a server must have to be used; needs `health_check_user`.")
          .alsoIn(DATABASES);
  public static final Setting<Duration> SWITCH_TIMEOUT =
      fleet(
          "switch_timeout",
          SECONDS,
          "10",
          "How long a push or FLEET PAUSE waits for transactions to end; 0 is not at all.");
  public static final Setting<SessionState> SESSION_STATE =
      fleet(
              "session_state",
              choice(SessionState.class),
              "preserve",
              "What becomes of state that outlives a transaction, outside session mode.")
          .alsoIn(DATABASES);
  public static final Setting<QueueOrder> POOL_QUEUE =
      fleet(
              "pool_queue",
              choice(QueueOrder.class),
              "fair",
              "Who gets a free connection: the application that holds the fewest, or the oldest waiter.")
          .alsoIn(DATABASES);
  public static final Setting<Integer> PIPELINE_DEPTH =
      fleet(
              "pipeline_depth",
              range(1, 64),
              "32",
              "Queued plain reads that a server connection takes in one write; 1 is off.")
          .alsoIn(DATABASES);
  public static final Setting<Boolean> RETRY_READS =
      fleet(
              "retry_reads",
              SWITCH,
              "on",
              "A plain read whose server connection dies runs again, once.")
          .alsoIn(DATABASES);
  public static final Setting<Boolean> LAZY_TRANSACTIONS =
      fleet(
              "lazy_transactions",
              SWITCH,
              "off",
              "A READ COMMITTED transaction takes no server connection while it has only made plain reads.")
          .alsoIn(DATABASES);
  public static final Setting<String> SERVER_PASSWORD_COMMAND =
      fleet(
              "server_password_command",
              TEXT,
              "",
              "A shell command that prints the server password, where the entry gives none. SET cannot change it.")
          .with(NODE, SECRET);
  public static final Setting<Duration> SERVER_PASSWORD_TTL =
      fleet(
          "server_password_ttl",
          SECONDS,
          "300",
          "How long that command's output is used; at 0, each login starts it anew.");
  public static final Setting<Duration> SERVER_PASSWORD_GRACE =
      fleet(
          "server_password_grace",
          SECONDS,
          "300",
          "How long a replaced server password is tried if the new one is refused; 0 is not at all.");
  public static final Setting<Duration> CLIENT_PASSWORD_GRACE =
      fleet(
          "client_password_grace",
          SECONDS,
          "0",
          "How long a user's replaced password still logs clients in; 0 is not at all.");
  public static final Setting<LogFormat> LOG_FORMAT =
      fleet("log_format", choice(LogFormat.class), "text", "`json` writes one object a line.");
  public static final Setting<StandbyReads> STANDBY_READS =
      fleet(
              "standby_reads",
              choice(StandbyReads.class),
              "off",
              "`consistent` sends plain reads to those standbys in `host` that have every commit.")
          .alsoIn(DATABASES);
  public static final Setting<Duration> STANDBY_WAIT =
      fleet(
          "standby_wait",
          SECONDS,
          "0.01",
          "How long such a read waits for a standby before it goes to the primary.");
  public static final Setting<Duration> MAX_STANDBY_LAG =
      fleet(
              "max_standby_lag",
              SECONDS,
              "0",
              "A standby that is further behind is not used; 0 is no limit.")
          .alsoIn(DATABASES);
  public static final Setting<WatchMode> WATCH_FILES =
      fleet(
              "watch_files",
              choice(WatchMode.class),
              "off",
              "`reload` when the ini, user, HBA or TLS files change; `push` also pushes a changed ini.")
          .with(NODE);
  public static final Setting<List<HostPort>> HTTP_LISTEN =
      fleet(
              "http_listen",
              ADDRESSES,
              "",
              "Where the dashboard, metrics, probes and API are served.")
          .with(FIXED, NODE);
  public static final Setting<String> HTTP_TLS_CERT_FILE =
      fleet(
              "http_tls_cert_file",
              TEXT,
              "",
              "Makes it HTTPS, with this certificate and chain. RELOAD reads the file again.")
          .with(FIXED, NODE);
  public static final Setting<String> HTTP_TLS_KEY_FILE =
      fleet("http_tls_key_file", TEXT, "", "Its private key.").with(FIXED, NODE);
  public static final Setting<List<IpNetwork>> PROXY_PROTOCOL_NETWORKS =
      fleet(
          "proxy_protocol_networks",
          ValueType.NETWORKS,
          "",
          "The balancers, whose connections must begin with a PROXY header. No other address may send one.");
  public static final Setting<Duration> DRAIN_PATIENCE =
      fleet(
          "drain_patience",
          SECONDS,
          "0",
          "How long a draining node waits for its clients to leave by themselves, before `drain_timeout` begins.");
  public static final Setting<Duration> DRAIN_TIMEOUT =
      fleet("drain_timeout", SECONDS, "25", "The time over which DRAIN closes clients.");
  public static final Setting<Integer> CONNECTION_BUDGET =
      fleet(
              "connection_budget",
              BUDGET,
              "0",
              "Pooled backends per PostgreSQL server, fleet-wide; 0 is no limit.")
          .alsoIn(DATABASES);
  public static final Setting<Boolean> BUDGET_FENCE =
      fleet(
          "budget_fence",
          SWITCH,
          "on",
          "Whether PostgreSQL's locks enforce the budget; `off` for a server behind another proxy.");
  public static final Setting<Integer> DIRECT_CONNECTIONS =
      fleet(
          "direct_connections",
          COUNT,
          "10",
          "What `auto` leaves for people, migrations and other tools.");
  public static final Setting<Integer> FLEET_POOL_SIZE =
      fleet(
              "fleet_pool_size",
              COUNT,
              "0",
              "One pool's server connections, fleet-wide; 0 is no limit.")
          .alsoIn(DATABASES)
          .alsoIn(USERS);
  public static final Setting<String> HEALTH_CHECK_USER =
      fleet(
          "health_check_user",
          TEXT,
          "",
          "The ordinary role of the health connection; by default `auth_user`. Its password is in `auth_file`.");
  public static final Setting<String> HEALTH_CHECK_DBNAME =
      fleet(
              "health_check_dbname",
              TEXT,
              "postgres",
              "Its database: the same on all nodes, and not one that applications use.")
          .with(FIXED);
  public static final Setting<Duration> HEALTH_CHECK_INTERVAL =
      fleet(
          "health_check_interval",
          SECONDS,
          "1",
          "How often it takes the census and asks for the server's role.");

  // Only in [databases]
  public static final Setting<String> DBNAME =
      database("dbname", TEXT, "", "The database on the server; by default the entry's name.");
  public static final Setting<List<String>> HOST =
      database(
              "host",
              HOSTS,
              "",
              "Names, addresses or socket folders; by default `unix_socket_dir`.")
          .alsoIn(PEERS);
  public static final Setting<Integer> SERVER_PORT =
      database(
              "port",
              PORT,
              "5432",
              "The server's port, or a list with one for each host; for a peer, 6432 by default.")
          .alsoIn(PEERS);

  /** Holds an entry's ports if {@code port} is a list. {@link #SERVER_PORT} holds the first. */
  static final Setting<List<Integer>> SERVER_PORTS =
      new Setting<>(DATABASES, "port", ValueType.PORTS, "", "");

  public static final Setting<String> FORCED_USER =
      database(
          "user",
          TEXT,
          "",
          "Logs every server connection in as this user, so that there is one pool.");
  public static final Setting<String> PASSWORD =
      database("password", TEXT, "", "That user's password; by default the one in `auth_file`.")
          .with(SECRET);
  public static final Setting<String> CONNECT_QUERY =
      database("connect_query", TEXT, "", "Runs on each new server connection.");
  public static final Setting<HostOrder> LOAD_BALANCE_HOSTS =
      database(
          "load_balance_hosts",
          choice(HostOrder.class),
          "round-robin",
          "Whether new connections take the hosts in turn, or keep to one until it fails.");
  public static final Setting<String> CLIENT_ENCODING =
      database("client_encoding", TEXT, "", "Asked of the server at login.");
  public static final Setting<String> DATESTYLE =
      database("datestyle", TEXT, "", "Asked of the server at login.");
  public static final Setting<String> TIMEZONE =
      database("timezone", TEXT, "", "Asked of the server at login.");
  public static final Setting<String> APPLICATION_NAME =
      database("application_name", TEXT, "", "Asked of the server at login.");

  // Only in [applications]
  public static final Setting<Integer> APPLICATION_POOL_SIZE =
      add(
          new Setting<>(
              Section.APPLICATIONS,
              "pool_size",
              COUNT,
              "0",
              "What the application may hold of one pool on one node; 0 is no limit."));

  /** As in PgBouncer, a database or user that sets one of these to 0 takes the global value. */
  private static final Set<Setting<?>> ZERO_INHERITS =
      Set.of(
          MAX_DB_CONNECTIONS,
          MAX_DB_CLIENT_CONNECTIONS,
          MAX_USER_CONNECTIONS,
          MAX_USER_CLIENT_CONNECTIONS,
          SERVER_LIFETIME,
          QUERY_TIMEOUT,
          TRANSACTION_TIMEOUT,
          IDLE_TRANSACTION_TIMEOUT,
          CLIENT_IDLE_TIMEOUT);

  private Settings() {}

  public static List<Setting<?>> all() {
    return Collections.unmodifiableList(ALL);
  }

  /** Returns the settings of {@code [pgbouncer]} and {@code [pgfleet]}, sorted by name. */
  public static List<Setting<?>> global() {
    return ALL.stream()
        .filter(Setting::isGlobal)
        .sorted(Comparator.comparing(Setting::name))
        .toList();
  }

  /** The global setting of this name, in any letter case. */
  public static Optional<Setting<?>> global(String name) {
    return ALL.stream()
        .filter(each -> each.isGlobal() && each.name().equalsIgnoreCase(name))
        .findAny();
  }

  static boolean zeroInherits(Setting<?> setting) {
    return ZERO_INHERITS.contains(setting);
  }

  /** The setting that an assignment's key names in its section. */
  static Setting<?> named(Assignment assignment) {
    Section section = assignment.section();
    String key = assignment.key().toLowerCase(Locale.ROOT);
    for (Setting<?> setting : ALL) {
      if (setting.keysIn(section).contains(key)) {
        return setting;
      }
    }
    List<String> valid = ALL.stream().flatMap(each -> each.keysIn(section).stream()).toList();
    String hint =
        global(key)
            .map(other -> "; it belongs in [" + other.section() + "]")
            .orElseGet(() -> KeySuggestion.hint(key, valid));
    throw assignment.error(
        "unknown setting \"" + assignment.key() + "\" in [" + section + "]" + hint);
  }

  private static <T> Setting<T> bouncer(String name, ValueType<T> type, String text, String about) {
    return add(new Setting<>(Section.PGBOUNCER, name, type, text, about));
  }

  private static <T> Setting<T> fleet(String name, ValueType<T> type, String text, String about) {
    return add(new Setting<>(Section.PGFLEET, name, type, text, about));
  }

  private static <T> Setting<T> database(
      String name, ValueType<T> type, String text, String about) {
    return add(new Setting<>(DATABASES, name, type, text, about));
  }

  private static <T> Setting<T> add(Setting<T> setting) {
    ALL.add(setting);
    return setting;
  }
}
