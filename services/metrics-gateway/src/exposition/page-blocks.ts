/**
 * The blocks that no page uses, by size. The reference is weak, so a full garbage collection frees them, and a gateway
 * does not hold on to the memory of its largest page.
 */
let spare = new WeakRef(new Map<number, Buffer[]>());

function spareOfSize(size: number): Buffer[] {
  const bySize = spare.deref() ?? new Map<number, Buffer[]>();
  if (bySize.size === 0) spare = new WeakRef(bySize);
  const blocks = bySize.get(size) ?? [];
  bySize.set(size, blocks);
  return blocks;
}

/**
 * The memory of one page's lines, which a later page can use again. Left to the garbage collector, the blocks of
 * several scrapes would pile up, and then cause a full collection.
 */
export class PageBlocks {
  private readonly blocks: Buffer[] = [];
  private readers = 0;

  /** The block has arbitrary content. */
  take(size: number): Buffer {
    const block = spareOfSize(size).pop() ?? Buffer.allocUnsafe(size);
    this.blocks.push(block);
    return block;
  }

  /** Every reader of the page must be added before the first one finishes. */
  addReader(): void {
    this.readers++;
  }

  /**
   * Promises that one reader will never touch the page's lines again. A reader that cannot be sure, such as one that
   * has failed halfway, does not call this, and the blocks are then left to the garbage collector.
   */
  finishReading(): void {
    if (--this.readers > 0) return;
    for (const block of this.blocks.splice(0)) spareOfSize(block.length).push(block);
  }
}
