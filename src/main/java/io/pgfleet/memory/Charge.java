package io.pgfleet.memory;

/** The bytes of one thing that grows and shrinks, as last told to its holder. For one loop. */
public final class Charge {
  private final Area area;
  private MemoryHolder holder;
  private long bytes;
  private long share;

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

  /**
   * Sets the thing's part of bytes that others hold too, as {@link MemoryHolder#share} notes it.
   */
  public void setShare(long size) {
    if (size != share) {
      holder.share(size - share);
      share = size;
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
    if (share != 0) {
      holder.share(-share);
      other.share(share);
    }
    holder = other;
  }
}
