package io.pgfleet.config;

/** What a node does when its files change. */
public enum WatchMode {
  OFF,
  RELOAD,
  PUSH
}
