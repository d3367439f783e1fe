package io.pgfleet.node;

import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.config.Assignment;
import io.pgfleet.config.Section;
import io.pgfleet.fleet.Generation;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** However copies of a file reach the nodes, the fleet only ever moves to a later version. */
class FileVersionsTest {
  private static final int NODES = 3;

  private final List<Generation> history = new ArrayList<>();

  private static Generation.Content content(int value) {
    return Generation.Content.ofFile(
        List.of(new Assignment(Section.PGBOUNCER, "default_pool_size", "" + value, "file")));
  }

  private FileVersions startedWith(int value) {
    return new FileVersions(content(value).settingsDigest(), history);
  }

  private void push(int value, String author) {
    history.add(
        new Generation(
            history.size() + 1, "", author + "@n", history.size() + 1, List.of(), content(value)));
  }

  private FileVersions.Comparison see(
      FileVersions node, int value, long writtenAt, boolean everyoneHasIt) {
    FileVersions.Comparison verdict =
        node.judge(content(value).settingsDigest(), history, writtenAt, everyoneHasIt);
    if (verdict == FileVersions.Comparison.PUSH) {
      push(value, FileVersions.AUTHOR);
      node.settle(content(value).settingsDigest(), history.size());
    }
    return verdict;
  }

  private List<Integer> pushed() {
    return history.stream()
        .map(each -> Integer.parseInt(each.content().assignments().get(0).value()))
        .toList();
  }

  @Test
  void copiesThatLagAndSkipGiveEachVersionOnceAndInOrder() {
    for (int seed = 0; seed < 300; seed++) {
      history.clear();
      Random random = new Random(seed);
      List<FileVersions> nodes = Stream.generate(() -> startedWith(0)).limit(NODES).toList();
      int[] copies = new int[NODES];
      for (int step = 0; step < 40 + NODES * 2; step++) {
        int node = step < 40 ? random.nextInt(NODES) : step % NODES;
        copies[node] = step < 40 ? Math.min(12, copies[node] + random.nextInt(3)) : 12;
        see(
            nodes.get(node),
            copies[node],
            Long.MAX_VALUE,
            Arrays.stream(copies).distinct().count() == 1);
      }
      assertThat(pushed()).as("seed " + seed).isSorted().doesNotHaveDuplicates().endsWith(12);
    }
  }

  @Test
  void aRevertIsPushedAndANodeThatFollowsLateRepeatsNeitherStep() {
    FileVersions early = startedWith(1);
    FileVersions late = startedWith(1);
    Stream.of(early, late)
        .forEach(node -> Stream.of(2, 1).forEach(value -> see(node, value, 0, false)));
    assertThat(pushed()).containsExactly(2, 1);
  }

  @Test
  void aPushByHandIsNotUndoneByCopiesThatArriveAfterIt() {
    FileVersions node = startedWith(1);
    Stream.of(2, 3).forEach(value -> push(value, "admin"));
    Stream.of(1, 2, 3, 4).forEach(value -> see(node, value, 0, true));
    assertThat(pushed()).containsExactly(2, 3, 4);
  }

  @Test
  void aFileThatChangedWhileEveryNodeWasStoppedIsPushedAndAnOldOneIsNot() {
    see(startedWith(1), 2, 0, true);
    assertThat(see(startedWith(1), 1, 0, true)).isEqualTo(FileVersions.Comparison.KNOWN);
    assertThat(see(startedWith(3), 3, 100, false)).isEqualTo(FileVersions.Comparison.KNOWN);
    assertThat(see(startedWith(3), 3, 100, true)).isEqualTo(FileVersions.Comparison.PUSH);
  }
}
