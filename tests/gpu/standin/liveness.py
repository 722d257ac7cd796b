"""Which registers a thread must keep while it waits at a barrier."""

from .ptx import REGISTER, Label

_NO_RESULT = ("st.", "bra", "brx.", "bar.sync", "barrier.sync")


def live_after(entry):
    """For each item of the body, the registers that may be read before they are next written."""
    body = entry.body
    places = {item.name: index for index, item in enumerate(body) if isinstance(item, Label)}
    following = [_following(entry, index, places) for index in range(len(body))]
    uses = [_reads_and_writes(item) for item in body]
    before, after = [frozenset()] * (len(body) + 1), [frozenset()] * len(body)
    changed = True
    while changed:
        changed = False
        for index in reversed(range(len(body))):
            reads, writes = uses[index]
            after[index] = frozenset().union(*(before[other] for other in following[index]))
            live = after[index] - writes | reads
            changed |= live != before[index]
            before[index] = live
    return after


def _following(entry, index, places):
    item = entry.body[index]
    if isinstance(item, Label):
        return [index + 1]
    if item.opcode.startswith("bra"):
        labels = item.operands
    elif item.opcode.startswith("brx"):
        labels = entry.jump_tables[item.operands[1]]
    elif item.opcode in ("ret", "exit"):
        labels = []
    else:
        return [index + 1]
    return [places[label] for label in labels] + ([index + 1] if item.guard else [])


def _reads_and_writes(item):
    if isinstance(item, Label):
        return set(), set()
    results = 0 if item.opcode.startswith(_NO_RESULT) else 1
    reads = REGISTER.findall(" ".join([item.guard or "", *item.operands[results:]]))
    # A guarded instruction may leave the old value in place.
    writes = [] if item.guard else REGISTER.findall(" ".join(item.operands[:results]))
    return set(reads), set(writes)
