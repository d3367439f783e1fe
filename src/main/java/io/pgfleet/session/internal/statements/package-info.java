/**
 * Prepared statements, which follow their client. It runs on the link's event loop; texts and keys
 * are shared by all.
 */
@NullMarked
package io.pgfleet.session.internal.statements;

import org.jspecify.annotations.NullMarked;
