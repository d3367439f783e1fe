package io.pgfleet.stats;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;

import java.util.List;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class ShapeTableTest {
  private final ShapeTable table = new ShapeTable();

  private Shape run(String text, long nanos) {
    byte[] bytes = text.getBytes(UTF_8);
    Shape shape = table.of("app", bytes, bytes.length);
    table.count(shape, 1, nanos, false);
    return shape;
  }

  private List<QueryTotals> rows() {
    return table.snapshot().stream().map(Supplier::get).toList();
  }

  @Test
  void aFloodOfNewShapesNeitherGrowsItNorHidesAHeavyOneNorLosesACall() {
    run("heavy once", 1_000_000_000);
    for (int i = 0; i < 50_000; i++) {
      run("select c" + i, 10);
      run("often", 10);
    }
    assertThat(rows()).hasSizeLessThanOrEqualTo(ShapeTable.MAX_ROWS + 1);
    assertThat(rows())
        .extracting(QueryTotals::query, QueryTotals::calls)
        .contains(tuple("heavy once", 1L), tuple("often", 50_000L));
    assertThat(rows().stream().mapToLong(QueryTotals::calls).sum()).isEqualTo(100_001);
  }

  @Test
  void aStatementThatOutlastsItsRowIsStillCountedUnderItsShape() {
    Shape slow = run("slow", 0);
    IntStream.range(0, 5000).forEach(i -> run("select c" + i, 10));
    table.count(slow, 1, 5_000_000, false);
    assertThat(rows())
        .extracting(QueryTotals::query, QueryTotals::nanos)
        .contains(tuple("slow", 5_000_000L));
  }

  @Test
  void longTextsThatBeginAlikeAreKeptApartAndCut() {
    run("x".repeat(5000) + "a", 1);
    run("x".repeat(5000) + "b", 1);
    assertThat(rows()).hasSize(2).allMatch(row -> row.query().equals("x".repeat(1024) + "..."));
  }
}
