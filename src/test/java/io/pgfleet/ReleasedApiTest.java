package io.pgfleet;

import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.core.domain.JavaClass;
import io.pgfleet.auth.Responder;
import io.pgfleet.auth.Secret;
import java.io.IOException;
import java.util.List;
import java.util.Set;
import java.util.SortedMap;
import java.util.TreeMap;
import org.junit.jupiter.api.Test;

/**
 * What the last release offered to other programs is still there. At a release, {@code mvn test
 * -Dtest=ReleasedApiTest -Drelease} adds what is new to the listing.
 */
class ReleasedApiTest {
  @Test
  void everyReleasedTypeAndMemberStays() throws IOException {
    ApiListing now =
        ApiListing.of(ArchitectureTest.CLASSES.stream().<Class<?>>map(JavaClass::reflect).toList());
    assertThat(ApiListing.read(ApiListing.RELEASED).breaksIn(now)).isEmpty();
    if (System.getProperty("release") != null) {
      now.write(ApiListing.RELEASED);
    }
  }

  @Test
  void aLostMemberALostTraitAndANewAbstractMethodAreBreaks() {
    ApiListing before = ApiListing.of(List.of(Secret.class, Responder.class));
    SortedMap<String, Set<String>> after = new TreeMap<>(before.entries());
    after.remove("auth.Secret#parse(String): auth.Secret");
    after.put("auth.Responder#isCostly(int): boolean", Set.of("concrete", "instance"));
    after.put("auth.Secret#added(): void", Set.of("instance", "public"));
    after.put("auth.Secret#withDefault(): void", Set.of("concrete", "instance", "public"));
    after.put("auth.Unreleased#added(): void", Set.of("instance", "public"));
    assertThat(before.breaksIn(new ApiListing(after)))
        .containsExactlyInAnyOrder(
            "auth.Secret#parse(String): auth.Secret is gone",
            "auth.Responder#isCostly(int): boolean is no longer public",
            "auth.Secret#added(): void is a new abstract method");
  }
}
