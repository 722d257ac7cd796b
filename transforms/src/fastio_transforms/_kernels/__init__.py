"""numba kernels. Import these modules only inside the function that uses a kernel.

Most are `chained`, and make one sheet at a time (see `links`). A plain `kernel` takes a whole
chunk, and is for work whose results Python needs, or that spans rows.
numba's cache notices a change only in a kernel's own file, so helpers stay beside their callers.
Without fastmath every platform rounds alike.
"""
