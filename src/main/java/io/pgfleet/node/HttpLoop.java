package io.pgfleet.node;

import io.vertx.core.Context;
import io.vertx.core.VerticleBase;

/** The verticle whose loop reads HTTP requests, so that probes are answered whatever is stuck. */
final class HttpLoop extends VerticleBase {
  Context context() {
    return context;
  }
}
