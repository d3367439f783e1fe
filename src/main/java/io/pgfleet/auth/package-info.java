/**
 * Who may log in, and the password exchanges of both sides. Rules are immutable; an exchange
 * belongs to one connection, and its costly steps run on a worker thread.
 */
@NullMarked
package io.pgfleet.auth;

import org.jspecify.annotations.NullMarked;
