"""The compared functions run in CPython, or compiled with the builder that COMPARED_BUILDER names."""

import os

import numba

BUILDER = os.environ.get("COMPARED_BUILDER")


def jit(**options):
    return numba.njit(debug=True, **options) if BUILDER else lambda function: function
