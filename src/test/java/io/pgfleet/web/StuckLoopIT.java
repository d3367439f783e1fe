package io.pgfleet.web;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.sun.jdi.Bootstrap;
import com.sun.jdi.ReferenceType;
import com.sun.jdi.ThreadReference;
import com.sun.jdi.VirtualMachine;
import com.sun.jdi.connect.AttachingConnector;
import com.sun.jdi.connect.Connector;
import com.sun.jdi.event.BreakpointEvent;
import com.sun.jdi.event.Event;
import com.sun.jdi.request.BreakpointRequest;
import com.sun.jdi.request.EventRequest;
import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Scratch;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

/** A debugger stops single threads of a node, as a bug or a blocked system call would. */
class StuckLoopIT {
  private static final HttpClient HTTP = HttpClient.newHttpClient();

  private final int httpPort = Scratch.port();
  private final int debugPort = Scratch.port();

  private String get(String path) throws Exception {
    HttpResponse<String> answer =
        HTTP.send(
            HttpRequest.newBuilder(URI.create("http://127.0.0.1:" + httpPort + path))
                .timeout(Duration.ofSeconds(30))
                .build(),
            HttpResponse.BodyHandlers.ofString());
    return answer.statusCode() + " " + answer.body();
  }

  private VirtualMachine attach() throws Exception {
    AttachingConnector connector =
        Bootstrap.virtualMachineManager().attachingConnectors().stream()
            .filter(each -> each.name().equals("com.sun.jdi.SocketAttach"))
            .findAny()
            .orElseThrow();
    Map<String, Connector.Argument> arguments = connector.defaultArguments();
    arguments.get("hostname").setValue("127.0.0.1");
    arguments.get("port").setValue(String.valueOf(debugPort));
    return connector.attach(arguments);
  }

  /** All but the loop that serves HTTP, which is the one that is seen to run the watch. */
  private static List<ThreadReference> watchedLoops(VirtualMachine node) throws Exception {
    ReferenceType watch = node.classesByName(LoopWatch.class.getName()).get(0);
    BreakpointRequest round =
        node.eventRequestManager()
            .createBreakpointRequest(watch.methodsByName("start").get(0).location());
    round.setSuspendPolicy(EventRequest.SUSPEND_NONE);
    round.enable();
    ThreadReference http = null;
    while (http == null) {
      for (Event event : node.eventQueue().remove()) {
        http = event instanceof BreakpointEvent hit ? hit.thread() : http;
      }
    }
    round.disable();
    List<ThreadReference> loops = new ArrayList<>(node.allThreads());
    loops.remove(http);
    loops.removeIf(thread -> !thread.name().startsWith("vert.x-eventloop-thread-"));
    return loops;
  }

  private void awaitStuck(int loops) {
    for (String probe : List.of("/healthz", "/readyz")) {
      await()
          .untilAsserted(
              () -> {
                String answer = get(probe);
                assertThat(answer).startsWith(loops == 0 ? "200" : "503");
                assertThat(answer.lines().filter(line -> line.contains("is stuck"))).hasSize(loops);
              });
    }
  }

  @Test
  void bothProbesNameAStuckLoopUntilItRunsAgain() throws Exception {
    try (Pooler node =
        new Pooler("[pgfleet]\nhttp_listen = 127.0.0.1:" + httpPort)
            .java(
                "-XX:TieredStopAtLevel=1 -agentlib:jdwp=transport=dt_socket,server=y,suspend=n,address=127.0.0.1:"
                    + debugPort)
            .start()) {
      awaitStuck(0);
      VirtualMachine debugged = attach();
      List<ThreadReference> loops = watchedLoops(debugged);
      loops.forEach(ThreadReference::suspend);
      awaitStuck(3);
      assertThat(get("/healthz")).contains("\"control\"", "\"listener 0\"", "\"listener 1\"");
      assertThat(get("/metrics")).startsWith("503");
      while (!loops.isEmpty()) {
        loops.remove(0).resume();
        awaitStuck(loops.size());
      }
      debugged.dispose();
      node.awaitLog("event loop \"control\" runs again");
    }
  }
}
