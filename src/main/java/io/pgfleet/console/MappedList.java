package io.pgfleet.console;

import java.util.AbstractList;
import java.util.List;
import java.util.RandomAccess;
import java.util.function.Function;

/** A view that makes each element when it is asked for, so that a long table retains little. */
final class MappedList<S, T> extends AbstractList<T> implements RandomAccess {
  private final List<? extends S> source;
  private final Function<S, T> make;

  MappedList(List<? extends S> source, Function<S, T> make) {
    this.source = source;
    this.make = make;
  }

  @Override
  public T get(int index) {
    return make.apply(source.get(index));
  }

  @Override
  public int size() {
    return source.size();
  }
}
