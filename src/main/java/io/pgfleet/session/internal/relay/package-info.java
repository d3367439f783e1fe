/** The messages in each direction, and the ledger of replies. It runs on the link's event loop. */
@NullMarked
package io.pgfleet.session.internal.relay;

import org.jspecify.annotations.NullMarked;
