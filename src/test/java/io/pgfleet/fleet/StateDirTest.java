package io.pgfleet.fleet;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.pgfleet.config.Assignment;
import io.pgfleet.config.Line;
import io.pgfleet.fixture.Scratch;
import io.vertx.core.json.JsonObject;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class StateDirTest {
  /** A state folder of format 1, which every later release must open. */
  private static final Path FORMAT_1 = Path.of("src/test/resources/state-format-1");

  private static StateDir at(Path folder) {
    return StateDir.at(folder);
  }

  @Test
  void formatOneOpensWhole() {
    History history = at(FORMAT_1).history();
    assertThat(history.generations()).extracting(Generation::number).containsExactly(1L, 2L);
    assertThat(history.head().content().assignments())
        .extracting(Assignment::key)
        .contains("app", "default_pool_size");
    assertThat(at(FORMAT_1).timelines()).containsValue(2L);
  }

  @Test
  void whatIsCommittedIsPrivateAndComesBack() throws IOException {
    Path folder = Scratch.folder().resolve("state");
    History history = at(FORMAT_1).history();
    at(folder).stage(history);
    assertThat(at(folder).history().generations()).isEmpty();
    at(folder).commit(history);
    assertThat(at(folder).history().generations()).isEqualTo(history.generations());
    assertThat(
            PosixFilePermissions.toString(
                Files.getPosixFilePermissions(folder.resolve("generations.json"))))
        .isEqualTo("rw-------");
  }

  @Test
  void onlyAHistoryWithUsersTakesFormatTwo() throws IOException {
    Path folder = Scratch.folder();
    History old = at(FORMAT_1).history();
    Generation.Content content =
        old.head()
            .content()
            .withUsers(Map.of("auth_file", List.of(new Line("users:1", "\"a\" \"b\""))));
    History withUsers = old.then(new Generation(3, old.hash(), "me", 1, List.of(), content));
    for (History history : List.of(old, withUsers)) {
      at(folder).stage(history);
      at(folder).commit(history);
      assertThat(at(folder).history().generations()).isEqualTo(history.generations());
      assertThat(
              new JsonObject(Files.readString(folder.resolve("generations.json")))
                  .getInteger("format"))
          .isEqualTo(history == old ? 1 : 2);
    }
  }

  @ParameterizedTest
  @CsvSource({
    "'(?s)(.{200}).*', $1, torn",
    "(?s).*, '', torn",
    "transaction, session, torn",
    "'\"format\" : 1', '\"format\" : 4', newer release"
  })
  void aDamagedOrNewerFileIsRefused(String from, String to, String cause) throws IOException {
    Path folder = Scratch.folder();
    Files.writeString(
        folder.resolve("generations.json"),
        Files.readString(FORMAT_1.resolve("generations.json")).replaceFirst(from, to));
    assertThatThrownBy(at(folder)::history)
        .hasMessageContaining("generations.json")
        .hasMessageContaining(cause);
  }

  @Test
  void aLargeHistoryWritesEachGenerationOnceAndKeepsNoOther() throws IOException {
    Path folder = Scratch.folder();
    StateDir state = at(folder);
    History history = at(FORMAT_1).history();
    List<Line> users =
        IntStream.range(0, 6000).mapToObj(n -> new Line("users:" + n, "u" + n)).toList();
    Generation.Content content = history.head().content().withUsers(Map.of("auth_file", users));
    for (int number = 3; number < 25; number++) {
      history = history.then(new Generation(number, history.hash(), "me", 1, List.of(), content));
      state.stage(history);
      state.commit(history);
    }
    Path last = folder.resolve("generation-" + history.hash() + ".json");
    Files.setLastModifiedTime(last, FileTime.fromMillis(0));
    History aborted = history.then(new Generation(25, history.hash(), "me", 1, List.of(), content));
    state.stage(aborted);
    state.discard(aborted);

    assertThat(Files.getLastModifiedTime(last).toMillis()).isZero();
    assertThat(folder.toFile().list()).hasSize(History.KEPT + 1);
    assertThat(at(folder).history().generations()).isEqualTo(history.generations());
    Files.delete(last);
    assertThatThrownBy(at(folder)::history).hasMessageContaining("torn");
  }
}
