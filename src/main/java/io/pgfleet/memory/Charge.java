package io.pgfleet.memory;

/** Charges the changing size of one object to a {@link MemoryHolder}. One event loop owns it. */
public final class Charge {
  private final Area area;
  private MemoryHolder holder;
  private long bytes;
  private long share;

  public Charge(MemoryHolder holder, Area area) {
    this.holder = holder;
    this.area = area;
  }

  /** Sets the charged size. The call costs nothing if the size has not changed. */
  public void set(long size) {
    if (size != bytes) {
      holder.add(area, size - bytes);
      bytes = size;
    }
  }

  /** Sets this object's share of some {@link SharedBytes}; see {@link MemoryHolder#share}. */
  public void setShare(long size) {
    if (size != share) {
      holder.share(size - share);
      share = size;
    }
  }

  public long bytes() {
    return bytes;
  }

  /** Transfers the charge to another holder. */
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
