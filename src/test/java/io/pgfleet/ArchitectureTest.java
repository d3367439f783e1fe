package io.pgfleet;

import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.core.domain.JavaClass;
import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.core.importer.ImportOption;
import com.tngtech.archunit.library.dependencies.SlicesRuleDefinition;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ArchitectureTest {
  private static final List<String> TOP_DOWN =
      List.of(
          "cli",
          "node",
          "web",
          "console",
          "fleet",
          "proxy",
          "protocol",
          "catalog",
          "sql",
          "parameters",
          "net",
          "pool",
          "budget",
          "endpoint",
          "auth",
          "tls",
          "stats",
          "memory",
          "config",
          "wire",
          "common");
  private static final JavaClasses CLASSES =
      new ClassFileImporter()
          .withImportOption(new ImportOption.DoNotIncludeTests())
          .importPackages("io.pgfleet");

  @Test
  void aPackageImportsOnlyThoseBelowIt() {
    for (JavaClass from : CLASSES) {
      int level = level(from);
      assertThat(level).as(from.getName()).isNotNegative();
      assertThat(from.getDirectDependenciesFromSelf())
          .noneMatch(
              use -> level(use.getTargetClass()) >= 0 && level(use.getTargetClass()) < level);
    }
  }

  /** A subpackage stands where its parent does; -1 for a class that is not ours. */
  private static int level(JavaClass type) {
    String name = type.getPackageName();
    return name.startsWith("io.pgfleet.") ? TOP_DOWN.indexOf(name.split("\\.")[2]) : -1;
  }

  @Test
  void subpackagesFormNoCycle() {
    SlicesRuleDefinition.slices()
        .matching("io.pgfleet.(**)")
        .should()
        .beFreeOfCycles()
        .check(CLASSES);
  }

  @Test
  void hazelcastStaysInsideFleet() {
    noClasses()
        .that()
        .resideOutsideOfPackage("io.pgfleet.fleet")
        .should()
        .dependOnClassesThat()
        .resideInAPackage("com.hazelcast..")
        .check(CLASSES);
  }

  @ParameterizedTest
  @CsvSource({
    "io.vertx.core.internal.., io.vertx.core..impl.., (Sockets|HealthSockets)",
    "com.hazelcast.internal.., com.hazelcast..impl.., HazelcastMember"
  })
  void aLibrarysInternalsStayInsideTheClassesThatWrapThem(
      String internal, String implementation, String keeper) {
    noClasses()
        .that()
        .haveNameNotMatching(".*\\." + keeper + "(\\$.*)?")
        .should()
        .dependOnClassesThat()
        .resideInAnyPackage(internal, implementation)
        .check(CLASSES);
  }

  @Test
  void poolsAndBudgetsKnowNoSocketAndNoClock() {
    noClasses()
        .that()
        .resideInAnyPackage("io.pgfleet.pool", "io.pgfleet.budget")
        .should()
        .dependOnClassesThat()
        .resideInAPackage("io.netty.channel..")
        .orShould()
        .callMethod(System.class, "nanoTime")
        .orShould()
        .callMethod(System.class, "currentTimeMillis")
        .check(CLASSES);
  }
}
