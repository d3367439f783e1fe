package io.pgfleet.cli;

import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.fixture.Pooler;
import io.pgfleet.fixture.Scratch;
import io.pgfleet.fixture.Shell;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The launcher runs in a mount namespace of its own, where files stand in for a container's. */
class MemoryLimitsIT {
  private static final String IN_A_CONTAINER =
      "mount --bind \"$0/sys\" /sys/fs/cgroup && mount --bind \"$0/cgroup\" /proc/$$/cgroup && exec \"$@\"";

  /** What the JVM says of its flags. The limit is on the parent of the process's group. */
  private static String flags(int version, int limitMib, String variable, String options)
      throws IOException {
    Shell.assume(Shell.run("unshare", "-m", "true").status() == 0, "mount namespaces need root");
    Path folder = Scratch.folder();
    Path pod = folder.resolve(version == 1 ? "sys/memory/pod" : "sys/pod");
    String file = version == 1 ? "memory.limit_in_bytes" : "memory.max";
    Files.writeString(
        Files.createDirectories(pod.resolve("node")).resolve(file),
        version == 1 ? "9223372036854771712\n" : "max\n");
    Files.writeString(pod.resolve(file), ((long) limitMib << 20) + "\n");
    Files.writeString(
        folder.resolve("cgroup"), version == 1 ? "4:memory:/pod/node\n0::/\n" : "0::/pod/node\n");
    return Shell.run(
            Map.of(variable, options + " -XX:+PrintFlagsFinal -XX:TieredStopAtLevel=1"),
            "",
            "unshare",
            "-m",
            "sh",
            "-c",
            IN_A_CONTAINER,
            folder,
            Pooler.LAUNCHER,
            "--version")
        .ok();
  }

  private static long mebibytes(String flags, String name) {
    Matcher value = Pattern.compile(" " + name + " += (\\d+)").matcher(flags);
    assertThat(value.find()).isTrue();
    return Long.parseLong(value.group(1)) >> 20;
  }

  @ParameterizedTest
  @CsvSource({
    "2, 512, '', 212, 108",
    "2, 576, '', 256, 128",
    "1, 768, '', 384, 192",
    "2, 512, -Xmx256m, 256, 128",
    "1, 4096, -Xmx256m, 256, 128",
    "2, 1024, -Xmx1g -XX:MaxHeapSize=734003200, 700, 128",
    "2, 1024, -XX:MaxDirectMemorySize=512M, 256, 512",
    "2, 1024, -XX:MaxRAMPercentage=25, 256, 128",
    "2, 1024, -Xms600m, 600, 168",
    "2, 1024, -Xmx64m -XX:MaxDirectMemorySize=16m, 64, 16"
  })
  void theHeapAndDirectBuffersLeaveRoomForTheJvm(
      int version, int limit, String options, int heap, int direct) throws IOException {
    String flags = flags(version, limit, "PGFLEET_JAVA_OPTS", options);
    assertThat(mebibytes(flags, "MaxDirectMemorySize")).isEqualTo(direct);
    assertThat(mebibytes(flags, "MaxHeapSize")).isEqualTo(heap);
    assertThat(flags).doesNotContain("pgfleet: ");
  }

  @Test
  void flagsThatCannotFitWinWithAWarning() throws IOException {
    String flags = flags(2, 512, "JDK_JAVA_OPTIONS", "-Xmx500m");
    assertThat(mebibytes(flags, "MaxHeapSize")).isEqualTo(500);
    assertThat(flags.lines().filter(line -> line.startsWith("pgfleet: ")))
        .singleElement()
        .asString()
        .contains("do not fit in 512 MiB");
  }
}
