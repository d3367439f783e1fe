package io.pgfleet.auth;

import static java.util.Objects.requireNonNull;
import static org.assertj.core.api.Assertions.assertThat;

import io.pgfleet.config.Config;
import io.pgfleet.node.OneLoop;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;

class ReplacedSecretsTest {
  private static @Nullable Secret replacedAfterMovingTo(String ports) {
    Config before = OneLoop.config("host=a,a port=5432,5433 user=u password=old");
    Config after = OneLoop.config("host=a,a port=" + ports + " user=u password=new");
    return new AuthRules(before)
        .next(after, Map.of(), List.of())
        .replaced(requireNonNull(after.database("app")), "u");
  }

  @Test
  void anEntrysOldPasswordIsForTheSameServersAlone() {
    assertThat(replacedAfterMovingTo("5432,5433")).isEqualTo(new PlainSecret("old"));
    assertThat(replacedAfterMovingTo("5432,5434")).isNull();
  }
}
