"""Which bids have been booked as won, so that no copy of a `Bid` is booked again."""

BLOCK_BITS = 12  # A block is a bit mask for 4,096 consecutive ids.
MOST_BLOCKS = 4096  # So the record reaches back at least 16 million bids, in about 2.5 MB.


class BookedWins:
    def __init__(self) -> None:
        self.blocks: dict[int, int] = {}
        self.first_block = 0  # Those before it are forgotten.

    def add(self, bid_id: int) -> None:
        block = bid_id >> BLOCK_BITS
        self.blocks[block] = self.blocks.get(block, 0) | 1 << (bid_id - (block << BLOCK_BITS))
        if len(self.blocks) > MOST_BLOCKS:
            oldest = min(self.blocks)
            del self.blocks[oldest]
            self.first_block = max(self.first_block, oldest + 1)

    def __contains__(self, bid_id: int) -> bool:
        block = bid_id >> BLOCK_BITS
        return bool(self.blocks.get(block, 0) >> (bid_id - (block << BLOCK_BITS)) & 1)

    def forgot(self, bid_id: int) -> bool:
        return bid_id >> BLOCK_BITS < self.first_block

    def to_saved(self) -> tuple[int, dict[str, str]]:
        return self.first_block, {str(block): f"{mask:x}" for block, mask in self.blocks.items()}

    def restore(self, first_block: int, blocks: dict[str, str]) -> None:
        self.first_block = first_block
        self.blocks = {int(block): int(mask, 16) for block, mask in blocks.items()}
