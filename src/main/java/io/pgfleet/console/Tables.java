package io.pgfleet.console;

import static java.util.Objects.requireNonNull;

import io.pgfleet.common.ControlLoop;
import io.pgfleet.fleet.Fleet;
import io.pgfleet.fleet.FleetReplies;
import io.pgfleet.fleet.Rollouts;
import io.pgfleet.fleet.Topic;
import io.vertx.core.Context;
import io.vertx.core.Future;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.Callable;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Every table, as this node has it and as the whole fleet has it. The control loop only takes
 * snapshots; sorting and merging, which grow with a table, run on the admin context's workers.
 */
public final class Tables {

  /** A node that has not answered by then is named instead of waited for. */
  public static final Duration REPLY_TIMEOUT = Duration.ofMillis(900);

  private static final Column NODE = new Column("node", Column.Type.TEXT);

  /** What the control loop gathers for a table's fleet form. */
  private record Gathered(FleetReplies answers, List<JsonObject> absent, List<String> divergence) {}

  private final ControlLoop control;
  private final Context admin;
  private final Fleet peers;
  private final Rollouts rollouts;
  private final Recorder recorder;
  private final Map<String, Table> local;
  private final Map<String, Table> fleet;

  /** It must be made on the control loop. Its futures complete on {@code admin}. */
  Tables(
      ControlLoop control,
      Context admin,
      Fleet peers,
      Rollouts rollouts,
      Recorder recorder,
      List<Table> ofNode,
      List<Table> onlyOfFleet) {
    this.control = control;
    this.admin = admin;
    this.peers = peers;
    this.rollouts = rollouts;
    this.recorder = recorder;
    local = byName(ofNode.stream());
    fleet =
        byName(
            Stream.concat(
                onlyOfFleet.stream(), ofNode.stream().filter(table -> table.fleetForm() != null)));
    peers.answer(Topic.TABLE, this::answerPeer);
  }

  public Recorder recorder() {
    return recorder;
  }

  private Future<JsonObject> answerPeer(JsonObject request) {
    Table table = fleet.get(request.getString("name"));
    return table == null
        ? Future.failedFuture("its release does not have this table")
        : control.when(
            rows(table)
                .map(rows -> JsonObject.of("rows", new JsonArray(rows)))
                .toCompletionStage());
  }

  private static Map<String, Table> byName(Stream<Table> tables) {
    return tables.collect(
        Collectors.toMap(Table::name, table -> table, (first, second) -> first, TreeMap::new));
  }

  public Set<String> localNames() {
    return local.keySet();
  }

  public Set<String> fleetNames() {
    return fleet.keySet();
  }

  /** Whether the fleet form adds nodes up, unless it is asked for by node. */
  boolean isMerged(String name) {
    return fleetForm(name).isMerged();
  }

  private FleetForm fleetForm(String name) {
    return requireNonNull(requireNonNull(fleet.get(name)).fleetForm());
  }

  /** Returns this node's rows, also of a table that the console shows only for the fleet. */
  public Future<TableSnapshot> local(String name) {
    List<Column> columns = table(name).columns();
    return view(name).compose(rows -> copied(new TableSnapshot(columns, rows, List.of())));
  }

  /** Returns the same rows as {@link #local}, but unchangeable and in far less memory. */
  public Future<List<JsonObject>> view(String name) {
    return rows(table(name));
  }

  public List<Column> columns(String name) {
    return table(name).columns();
  }

  private Table table(String name) {
    return requireNonNull(local.getOrDefault(name, fleet.get(name)));
  }

  private Future<List<JsonObject>> rows(Table table) {
    Future<Supplier<List<JsonObject>>> snapshot = control.call(table.reader(), admin);
    return snapshot.compose(rows -> offLoop(rows::get));
  }

  /** Copies a snapshot, so that its rows can be changed. */
  private Future<TableSnapshot> copied(TableSnapshot snapshot) {
    return offLoop(
        () ->
            new TableSnapshot(
                snapshot.columns(),
                snapshot.rows().stream().map(Tables::copy).toList(),
                snapshot.warnings()));
  }

  private static JsonObject copy(JsonObject row) {
    return new JsonObject(new LinkedHashMap<>(row.getMap()));
  }

  /** Runs work on the admin workers, one at a time, which bounds the memory that it takes. */
  <T> Future<T> offLoop(Callable<T> work) {
    return admin.executeBlocking(work);
  }

  Context admin() {
    return admin;
  }

  public Future<TableSnapshot> fleet(String name, boolean byNode) {
    if (name.equals(ProblemTable.NAME)) {
      return ProblemTable.fleet(recorder).compose(this::copied);
    }
    return control
        .call(() -> gather(name), admin)
        .compose(gathered -> offLoop(() -> merge(name, byNode, gathered)));
  }

  private Future<Gathered> gather(String name) {
    return peers
        .requests()
        .askAll(Topic.TABLE, JsonObject.of("name", name), REPLY_TIMEOUT)
        .map(
            answers ->
                new Gathered(
                    answers, fleetForm(name).absentRows().apply(answers), rollouts.divergence()));
  }

  private TableSnapshot merge(String name, boolean byNode, Gathered gathered) {
    List<Column> columns = new ArrayList<>(requireNonNull(fleet.get(name)).columns());
    FleetForm form = fleetForm(name);
    boolean merged = form.isMerged() && !byNode;
    if (!merged && !columns.contains(NODE)) {
      columns.add(form.nodeColumn(), NODE);
    }
    FleetReplies answers = gathered.answers;
    List<JsonObject> rows = answers.rows();
    rows.addAll(gathered.absent);
    List<JsonObject> shown =
        form.arrangement()
            .apply(merged ? Merge.by(form.mergeKeys(), rows) : rows, answers.given().size());
    return new TableSnapshot(
        columns,
        shown,
        Stream.concat(answers.complaints().stream(), gathered.divergence.stream()).toList());
  }
}
