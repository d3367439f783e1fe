/**
 * Decides who may log in, and runs the password exchanges with clients and servers. Rules are
 * immutable; an exchange belongs to one connection, and its costly steps run on a worker thread.
 */
@NullMarked
package io.pgfleet.auth;

import org.jspecify.annotations.NullMarked;
