package io.pgfleet.sql;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.stats.ReadVerdict;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class PlainReadRulesTest {
  /** FUNCTION stands for any call that the catalog must judge. */
  static ReadVerdict judge(String sql) {
    byte[] shape = ShapeWriterTest.shape(sql, false, true).getBytes(ISO_8859_1);
    ReadVerdict verdict =
        shape.length == 0 ? ReadVerdict.UNREADABLE : PlainReadRules.judge(shape, shape.length);
    return verdict == ReadVerdict.PLAIN && SqlNames.of(shape, shape.length, false).callsUnlisted()
        ? ReadVerdict.FUNCTION
        : verdict;
  }

  @ParameterizedTest
  @CsvSource(
      delimiterString = "=>",
      quoteCharacter = '`',
      textBlock =
          """
      PLAIN => select 1;
      PLAIN => /* why */ (SELECT a FROM t) UNION ALL (VALUES (1))
      PLAIN => table t
      PLAIN => select 'insert into; nextval(' as "update", t.delete, t.share from t
      PLAIN => select count(*) filter (where a in (1, 2)) over (partition by b), pg_catalog.lower(c), "upper"(d) from t
      PLAIN => with recursive r(n) as (select 1 union select n + 1 from r) select n::numeric(3, 1), cast(n as money(2)) from r
      PLAIN => select substring(a from 1 for 2) from unnest($1) as u(a) fetch first (3) rows only
      PLAIN => select a::character varying(3), b at time zone (c) from t left join (select 1) s on a not like (b)
      PLAIN => with w as not materialized (select 1) select from w group by grouping sets ((a), ()) order by (a)
      PLAIN => select sum(a) over (order by b rows (1) preceding) from t join (table u) s on a like (b) escape ('!')
      NO_READ => insert into t select 1
      NO_READ => explain analyze select 1
      NO_READ => show all
      NO_READ => selected
      LOCKS_OR_WRITES => select * from t FOR UPDATE
      LOCKS_OR_WRITES => select * from t for no key update skip locked
      LOCKS_OR_WRITES => select * from t for/**/share
      LOCKS_OR_WRITES => select * from (select * from t for key share) s
      LOCKS_OR_WRITES => select 1 into t
      LOCKS_OR_WRITES => select 1. into t
      LOCKS_OR_WRITES => with d as (delete from t returning *) select * from d
      LOCKS_OR_WRITES => with s as (select 1) update t set a = 1
      SEVERAL_STATEMENTS => select 1; select 2
      FUNCTION => select nextval('s')
      FUNCTION => select nextval /**/ ('s')
      FUNCTION => select next('jobs')
      FUNCTION => select a, first(b) from t group by a
      FUNCTION => select * from join('room')
      FUNCTION => select 1 + zone(2)
      FUNCTION => select a from t order by filter(a)
      FUNCTION => select pg_sleep(1)
      FUNCTION => select pg_catalog.pg_advisory_lock(1)
      FUNCTION => select set_config('a.b', 'c', true)
      FUNCTION => select current_setting('transaction_read_only')
      FUNCTION => select txid_current()
      FUNCTION => select mine.lower(a) from t
      FUNCTION => select mine.in(a) from t
      FUNCTION => select "Lower"(a) from t
      FUNCTION => select "select"(a) from t
      FUNCTION => select * from launch() l
      FUNCTION => select distinct on (a) launch(b) from t
      FUNCTION => select a[1:launch(2)] from t
      FUNCTION => select "as", é(1)
      FUNCTION => select query_to_xml('select 1', true, true, '')
      CATALOG => select * from pg_stat_activity
      CATALOG => select * from pg_catalog."pg_class"
      CATALOG => select * from Information_Schema.tables
      CATALOG => select * from pg_temp.mine
      UNREADABLE => select * from U&"\\0070g_locks"
      """)
  void whenInDoubtItIsNotPlain(ReadVerdict expected, String sql) {
    assertThat(judge(sql)).isEqualTo(expected);
  }

  @Test
  void whatOrmsSendIsPlainUnlessItLocks() throws IOException {
    List<String> lines = Files.readAllLines(Path.of("src/test/resources/reads/orm-shapes.txt"));
    assertThat(lines.subList(1, lines.size()))
        .hasSizeGreaterThan(60)
        .allSatisfy(
            line ->
                assertThat(judge(line.split(": ", 2)[1]))
                    .as(line)
                    .isEqualTo(
                        line.matches("(?i).* for (no key )?update")
                            ? ReadVerdict.LOCKS_OR_WRITES
                            : ReadVerdict.PLAIN));
  }
}
