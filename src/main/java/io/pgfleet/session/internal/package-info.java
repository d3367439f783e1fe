/**
 * What the parts of {@code session} share. Nothing under {@code internal} is offered to other
 * programs.
 */
@NullMarked
package io.pgfleet.session.internal;

import org.jspecify.annotations.NullMarked;
