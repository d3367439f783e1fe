/**
 * Metrics, probes, the JSON API and the dashboard. It runs on the admin loop, and renders on
 * workers.
 */
@NullMarked
package io.pgfleet.web;

import org.jspecify.annotations.NullMarked;
