"""How loops are compiled: once, and free of the interpreter's lock."""

import numba

kernel = numba.njit(cache=True, nogil=True, error_model="numpy")
# For what a kernel calls at every fix. It allocates nothing, so it can do without counting references to a
# track's arrays, which costs more than its own work.
inner = numba.njit(cache=True, nogil=True, error_model="numpy", _nrt=False)  # type: ignore[call-overload]
