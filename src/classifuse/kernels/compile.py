"""The one way in which kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Lets sums be vectorised. Full fastmath would also assume that there is no NaN or infinity.
REORDER = {"reassoc", "contract", "nsz", "arcp"}


def kernel(**options: Any) -> Callable[[Function], Function]:
    """Compile a serial loop that releases the GIL; callers spread it over threads.

    Numba's own `parallel=True` is not safe after a fork or under other threads.
    """

    def compile_lazily(function: Function) -> Function:
        settings = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **options}
        try:
            return cast(Function, numba.njit(cache=True, **settings)(function))
        except RuntimeError:  # Neither the package nor the home folder is writable.
            return cast(Function, numba.njit(**settings)(function))

    return compile_lazily


def subkernel(**options: Any) -> Callable[[Function], Function]:
    """Compile a part of a kernel, which allocates nothing and which Python must never call.

    Without reference counts it costs no more than its body, and without a wrapper for Python it
    compiles far sooner.
    """
    return kernel(**{"forceinline": True, "_nrt": False, "no_cpython_wrapper": True, **options})
