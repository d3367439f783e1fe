package io.pgfleet.memory.internal;

/** The bytes of one thing that grows and shrinks, as last told to its holder. For one loop. */
public final class Charge {
  private final Area area;
  private MemoryHolder holder;
  private long bytes;

  public Charge(MemoryHolder holder, Area area) {
    this.holder = holder;
    this.area = area;
  }

  /** Costs nothing while the size stays the same. */
  public void set(long size) {
    if (size != bytes) {
      holder.add(area, size - bytes);
      bytes = size;
    }
  }

  public long bytes() {
    return bytes;
  }

  /** Makes the thing another's. */
  public void moveTo(MemoryHolder other) {
    if (bytes != 0) {
      holder.add(area, -bytes);
      other.add(area, bytes);
    }
    holder = other;
  }
}
