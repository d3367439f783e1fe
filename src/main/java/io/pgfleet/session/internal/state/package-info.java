/**
 * Settings, sequence values and channels, which are each client's own. It runs on the link's event
 * loop.
 */
@NullMarked
package io.pgfleet.session.internal.state;

import org.jspecify.annotations.NullMarked;
