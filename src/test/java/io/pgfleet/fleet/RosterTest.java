package io.pgfleet.fleet;

import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.budget.Claim;
import io.pgfleet.budget.FenceLiveness;
import io.vertx.core.json.JsonObject;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What it takes for a silent node to be down or gone, on a clock that the test moves. */
class RosterTest {
  private static final String ADDRESS = "10.0.0.2:5701";
  private static final NodeAnnouncement SELF = NodeAnnouncement.unheard(1, "self", "10.0.0.1:5701");

  private final Fences fences = new Fences();
  private Roster roster = new Roster();
  private long now;

  private static final class Fences implements FenceLiveness {
    final Map<Integer, Set<Integer>> present = new HashMap<>();
    Presence finding = Presence.UNKNOWN;

    @Override
    public void setMarks(Set<Integer> marks) {}

    @Override
    public Map<Integer, Set<Integer>> present() {
      return present;
    }

    @Override
    public Presence find(List<Claim> claims) {
      return finding;
    }

    @Override
    public void recount() {}
  }

  private static NodeAnnouncement notice(
      int tag, long serial, String address, boolean fenced, boolean leaving) {
    Claim claim = new Claim(tag, "db:5432", "id", 10, fenced, 0, List.of(77), List.of(), 1);
    return new NodeAnnouncement(
        tag, serial, "other", address, List.of(claim), new JsonObject(), leaving);
  }

  private void hear(boolean fenced) {
    roster.hear(notice(2, 5, ADDRESS, fenced, false), now);
  }

  private List<String> after(int seconds) {
    for (int i = 0; i < seconds; i++) {
      now += TimeUnit.SECONDS.toNanos(1);
      roster.age(now);
      roster.judge(fences, now);
    }
    return roster.members().stream()
        .map(member -> member.name() + " " + member.presence())
        .toList();
  }

  @Test
  void aLostNodeThatAnswersIsOnlyLateUntilTheFleetShouldHaveHealed() {
    hear(true);
    assertThat(after(14)).containsExactly("other LOST");
    assertThat(roster.isOnlyLate(2, now)).isTrue();
    after(1);
    assertThat(roster.isOnlyLate(2, now)).isFalse();
  }

  @Test
  void aLostNodeThatHasMissedAQuestionIsNotMerelyLate() {
    hear(true);
    roster.unanswered(ADDRESS);
    assertThat(after(5)).containsExactly("other LOST");
    assertThat(roster.isOnlyLate(2, now)).isFalse();
  }

  @Test
  void neitherTimeNorARefusalIsEvidence() {
    hear(true);
    after(5);
    roster.refused(ADDRESS);
    assertThat(after(3600)).containsExactly("other LOST");
    assertThat(roster.awaited()).isEmpty();
  }

  @Test
  void aNodeIsDownOnceItHasBeenOffTheFenceForAWhileAndUntilItShowsThereAgain() {
    hear(true);
    fences.finding = FenceLiveness.Presence.VANISHED;
    assertThat(after(6)).containsExactly("other LOST");
    assertThat(roster.isUndecided(now)).isTrue();
    assertThat(after(1)).containsExactly("other DEAD");
    fences.finding = FenceLiveness.Presence.UNKNOWN;
    assertThat(after(3600)).containsExactly("other DEAD");
    fences.present.put(2, Set.of());
    assertThat(after(1)).containsExactly("other LOST");
  }

  @Test
  void aNodeThatHadNoFenceIsNotMissedThere() {
    hear(false);
    fences.finding = FenceLiveness.Presence.VANISHED;
    assertThat(after(60)).containsExactly("other LOST");
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void aPodIsGoneOnceItHasLeftDnsAndTheFence(boolean fenced) {
    hear(fenced);
    roster.listed(Set.of(ADDRESS));
    fences.present.put(2, Set.of());
    Stream.of(1, 2).forEach(answer -> roster.listed(Set.of()));
    assertThat(after(60)).containsExactly("other LOST");
    fences.present.clear();
    fences.finding = FenceLiveness.Presence.VANISHED;
    assertThat(after(3)).isEmpty();
  }

  @Test
  void dnsSaysNothingOfANodeThatItNeverListed() {
    hear(false);
    Stream.of(1, 2, 3).forEach(answer -> roster.listed(Set.of()));
    assertThat(after(60)).containsExactly("other LOST");
  }

  @Test
  void aConfiguredAddressThatTheFenceShowsIsOneNode() {
    roster.expect(ADDRESS, now);
    fences.present.put(9, Roster.marks("other", ADDRESS));
    after(1);
    roster.refused(ADDRESS);
    assertThat(roster.members()).map(Member::tag).containsExactly(9);
    roster.hear(notice(9, 1, ADDRESS, true, false), now);
    assertThat(after(1)).containsExactly("other HEARD");
  }

  @Test
  void anEvictedNodeThatLivesOnIsListedAgainByItsName() {
    hear(true);
    after(5);
    roster.forget(last -> last.name().equals("other"), now);
    assertThat(after(60)).isEmpty();
    fences.present.put(2, Set.of());
    assertThat(after(1)).containsExactly("other LOST");
  }

  @Test
  void theNextProcessMissesWhomThisOneHeardUntilItIsToldOfAGoodbye() {
    hear(true);
    Absences stored = Absences.of(new JsonObject(roster.toRemember(true).json().encode()));
    roster.hear(notice(2, 6, ADDRESS, true, true), now);
    Absences told = roster.absences();
    roster.learn(stored, SELF, Set.of(), now);
    assertThat(after(1)).isEmpty();

    roster = new Roster();
    roster.learn(stored, SELF, Set.of(), now);
    assertThat(after(1)).containsExactly("other LOST");
    roster.learn(told, SELF, Set.of(), now);
    roster.expect(ADDRESS, now);
    assertThat(after(1)).isEmpty();
  }

  @Test
  void anOldAnnouncementInTheMapGivesWayToNewerWordOfADeath() {
    hear(true);
    fences.finding = FenceLiveness.Presence.VANISHED;
    assertThat(after(7)).containsExactly("other DEAD");
    Absences told = roster.absences();

    roster = new Roster();
    roster.hear(notice(2, 4, ADDRESS, false, false), now);
    roster.learn(told, SELF, Set.of(), now);
    assertThat(after(0)).containsExactly("other DEAD");

    roster.hear(notice(2, 6, ADDRESS, true, false), now);
    roster.learn(told, SELF, Set.of(), now);
    assertThat(after(0)).containsExactly("other HEARD");
  }

  @Test
  void anOldAnnouncementInTheMapGivesWayToWordOfAGoodbye() {
    hear(false);
    roster.hear(notice(2, 6, ADDRESS, false, true), now);
    Absences told = roster.absences();

    roster = new Roster();
    hear(false);
    roster.learn(told, SELF, Set.of(), now);
    assertThat(after(0)).isEmpty();

    roster.hear(notice(2, 7, ADDRESS, false, false), now);
    roster.learn(told, SELF, Set.of(), now);
    assertThat(after(0)).containsExactly("other HEARD");
  }
}
