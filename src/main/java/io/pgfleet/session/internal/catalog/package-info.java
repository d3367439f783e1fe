/**
 * What the node knows of a database's catalog: which names lead to code that can leave state behind
 * or have effects. A {@link io.pgfleet.session.internal.catalog.Catalog} is immutable, and any
 * thread may use it.
 */
@NullMarked
package io.pgfleet.session.internal.catalog;

import org.jspecify.annotations.NullMarked;
