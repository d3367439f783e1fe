/**
 * What the parts of {@code proxy} share. Nothing under {@code internal} is offered to other
 * programs.
 */
@NullMarked
package io.pgfleet.proxy.internal;

import org.jspecify.annotations.NullMarked;
