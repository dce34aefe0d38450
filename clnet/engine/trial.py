"""The child process in which a driver may crash: ``load``, or ``compile PLATFORM_NUMBER``."""

import sys

from clnet.engine.drivers import list_platforms


def compile_and_run(platform_number: int) -> None:
    import numpy as np

    from clnet.engine.core import Engine
    from clnet.engine.devices import describe
    from clnet.engine.sources import SHARED_PACKAGE

    engine = Engine(describe(list_platforms()[platform_number].get_devices()[0]))
    bits = engine.empty(8, np.uint32)
    engine.build(SHARED_PACKAGE, "probe.cl")["probe"](1, bits, 8)
    if not np.array_equal(bits.read(), np.bitwise_count(np.arange(8))):
        raise RuntimeError("a test kernel gave the wrong answer")


if __name__ == "__main__":
    try:
        if sys.argv[1] == "compile":
            compile_and_run(int(sys.argv[2]))
        else:
            list_platforms()
    except Exception as error:
        sys.exit(str(error))
