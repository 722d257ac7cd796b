"""Placing threads and arrays on NUMA nodes.

Where there is no NUMA, the machine is the one node 0 and every function still works.
"""

from ._system.numa import available, bind, current_node, empty, move, node_count, node_of

__all__ = ["available", "bind", "current_node", "empty", "move", "node_count", "node_of"]
