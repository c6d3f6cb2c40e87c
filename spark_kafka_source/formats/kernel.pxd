# The C types of kernel.py.

cimport cython
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy

from .framing.kernel cimport Framing

cdef int64_t MAX_INT64
cdef int MAX_DEPTH, NUMBER, WIDE, BYTES, LIST, STRUCT


@cython.final
cdef class Column:
    cdef int layout
    cdef readonly bint holds_bytes
    cdef readonly list children
    cdef readonly int64_t count
    cdef readonly bytearray valid_buffer, number_buffer, data_buffer
    cdef object limit
    cdef int64_t low, high, capacity, data_capacity
    cdef uint8_t *valid
    cdef uint8_t *data
    cdef long long *numbers

    @cython.locals(child=Column)
    cdef void add_null(self)
    cdef bint add_number(self, int64_t value) except -1

    @cython.locals(used=int64_t)
    cdef void add_bytes(self, const uint8_t *source, int64_t start, int64_t size)
    cdef bint add_object(self, value) except -1

    @cython.locals(child=Column)
    cdef void close(self)

    @cython.locals(child=Column)
    cdef void truncate(self, int64_t count)
    cdef void _add(self, bint valid)
    cdef void _grow(self, int64_t capacity)
    cdef void _grow_data(self, int64_t capacity)


cdef class Reader:
    cdef readonly Column root
    cdef bytes text
    cdef const uint8_t *data
    cdef int64_t began, at, end, schema_id

    @cython.locals(row=Py_ssize_t)
    cpdef dict read(self, bytes text, list offsets, bytes present, Framing framing)
    cdef void value(self)
    cdef void switch_to(self, bytes text)
    cdef int64_t take(self, int64_t size) except -1

    @cython.locals(value=int64_t, byte=int64_t, shift=int)
    cdef int64_t varint(self) except? -1

    @cython.locals(raw=int64_t, half=int64_t)
    cdef int64_t zigzag(self) except? -1

    @cython.locals(start=int64_t, value=int64_t, index=int64_t, byte=int64_t)
    cdef int64_t integer(self, int64_t size, bint little_endian) except? -1

    @cython.locals(start=int64_t, index=int64_t, bits=uint8_t)
    cdef void copy(self, Column column, int64_t size, bint is_text)
