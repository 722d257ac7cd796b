"""numba kernels. Import these modules only inside the function that calls a kernel.

Each kernel takes a whole chunk: a flat array and a table of its sheets (see `_shared.sheets`).
numba's cache notices a change only in a kernel's own file, so helpers stay beside their callers.
Without fastmath every platform rounds alike.
"""
