# The C types of kernel.py.

cimport cython
from libc.stdint cimport int64_t, uint8_t

cdef int64_t PREFIX_BYTES


@cython.final
cdef class Framing:
    cdef bint allowed, required
    cdef int64_t schema_id

    @cython.locals(schema_id=int64_t, index=int64_t)
    cdef int64_t open(self, const uint8_t *data, int64_t at, int64_t end) except -1
    cpdef bytes payload(self, bytes value)
