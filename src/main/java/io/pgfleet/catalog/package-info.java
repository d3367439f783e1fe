/**
 * What the node knows of a database's catalog: which names lead to code that can leave state behind
 * or have effects. A survey is immutable, and any thread may use it.
 */
@NullMarked
package io.pgfleet.catalog;

import org.jspecify.annotations.NullMarked;
