"""Placing threads and arrays on NUMA nodes.

Memory is a preference: when a node is full, another one serves. Without NUMA (macOS, a container
that forbids the calls, a build without libnuma) the machine is the one node 0, and every function
still works. A node that does not exist is an error.
"""

from ._system.numa import available, bind, current_node, empty, move, node_count, node_of

__all__ = ["available", "bind", "current_node", "empty", "move", "node_count", "node_of"]
