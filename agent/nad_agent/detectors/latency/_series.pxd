ctypedef Py_ssize_t[::1] Numbers
ctypedef const Py_ssize_t[::1] Slots
