package io.pgfleet.console;

import io.pgfleet.budget.Budget;
import io.pgfleet.common.ControlLoop;
import io.pgfleet.endpoint.DnsCache;
import io.pgfleet.endpoint.Health;
import io.pgfleet.fleet.Fleet;
import io.pgfleet.fleet.Rollouts;
import io.pgfleet.pool.Pools;
import io.pgfleet.proxy.Proxy;
import io.pgfleet.stats.Traffic;
import io.vertx.core.Context;
import java.util.List;
import java.util.Map;
import java.util.function.LongSupplier;
import java.util.function.Supplier;
import java.util.stream.Stream;

/**
 * Builds the console's tables and commands, and gives each the parts of the node that it needs. It
 * runs on the control loop.
 *
 * @param traffic copies each database's counters, and leaves adding them up to the thread that asks
 */
public record ConsoleWiring(
    ControlLoop control,
    Proxy proxy,
    Pools pools,
    Budget budget,
    DnsCache dns,
    Health health,
    Fleet fleet,
    Rollouts rollouts,
    Lifecycle lifecycle,
    NodeConfig nodeConfig,
    AbsentNodes absent,
    FileWarnings files,
    Pusher pusher,
    EventLog events,
    Supplier<Supplier<Map<String, Traffic>>> traffic,
    LongSupplier droppedLogLines) {
  Tables tables(Context admin) {
    Snapshots snapshots = new Snapshots(control, proxy, pools, new Slices(control.context()));
    NodeProblems problems =
        new NodeProblems(
            proxy, pools, budget, health, fleet, lifecycle, absent, files, new ServerProblems());
    Recorder recorder =
        new Recorder(
            control,
            proxy,
            fleet,
            rollouts,
            lifecycle,
            problems,
            events,
            admin,
            () -> snapshots.ofEachPool(PoolSample::of));
    SettingTables settings = new SettingTables(snapshots, proxy, pools);
    List<Table> ofNode =
        Stream.of(
                new PoolTables(snapshots, proxy, traffic).all(),
                new SocketTables(snapshots).all(),
                settings.all(),
                new ProcessTables(control, proxy, pools, dns, settings).all(),
                new VitalTables(snapshots, proxy).all(),
                new WarningTables(proxy, files).all(),
                new WorkloadTables(control, snapshots, proxy, events).all(),
                new ReadTables(snapshots).all(),
                new LossTables(snapshots).all(),
                List.of(ProblemTable.own(control, recorder)))
            .flatMap(List::stream)
            .toList();
    NodeTables onlyOfFleet =
        new NodeTables(
            snapshots,
            proxy,
            pools,
            budget,
            fleet,
            rollouts,
            lifecycle,
            nodeConfig,
            absent,
            files,
            droppedLogLines);
    return new Tables(control, admin, fleet, rollouts, recorder, ofNode, onlyOfFleet.all());
  }

  List<Command> commands() {
    PoolCommands local = new PoolCommands(control, proxy, pools, lifecycle);
    PauseChecks checks = new PauseChecks(nodeConfig, pools, dns, fleet);
    TimedPauses timed = new TimedPauses(control, proxy, pools, health, fleet, nodeConfig, checks);
    return Stream.of(
            local.all(),
            new NodeCommands(lifecycle, nodeConfig).all(),
            new FleetSwitches(fleet, pools, nodeConfig, absent, local, checks, timed).all(),
            new FleetKills(control, proxy, fleet, events).all(),
            new QueryCommands(control, proxy, fleet, events).all(),
            new PushCommands(control, nodeConfig, fleet, rollouts, pusher).all(),
            List.of(new Eviction(fleet, budget).command()))
        .flatMap(List::stream)
        .toList();
  }
}
