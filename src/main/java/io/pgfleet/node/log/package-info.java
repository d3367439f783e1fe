/** The node's log. Any thread may write a line, and each destination has a thread of its own. */
@NullMarked
package io.pgfleet.node.log;

import org.jspecify.annotations.NullMarked;
