package io.pgfleet.sql;

import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.wire.Frames;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ApplicationNameTest {
  @ParameterizedTest
  @CsvSource({
    "Z??hlung, Zählung",
    "Z\\xc3\\xa4hlung, Zählung",
    "Zählung, Zählung",
    "Z?hlung, Z?hlung",
    "other, other"
  })
  void theGivenNameReplacesOnlyItsOwnSpelling(String spelled, String expected) {
    assertThat(
            Frames.text(ApplicationName.asGiven(Frames.raw(spelled), null, Frames.raw("Zählung"))))
        .isEqualTo(expected);
  }

  @Test
  void aNameThatTheServerHasCutIsStillKnown() {
    String name = Frames.raw("ä".repeat(40));
    assertThat(ApplicationName.asGiven("?".repeat(62), name)).isEqualTo(name);
    assertThat(ApplicationName.asGiven("\\xc3\\xa4".repeat(40).substring(0, 63), name))
        .isEqualTo(name);
  }
}
