"""Fixtures that spare work at which a test does not look. With --full, none of them does anything."""

import re

import pytest

_built = {}


@pytest.fixture
def spare(request, monkeypatch):
    """Like `monkeypatch.setattr`, but only without --full."""
    return (lambda *_: None) if request.config.getoption("--full") else monkeypatch.setattr


@pytest.fixture(autouse=True)
def programs_built_once(request, spare):
    """Each run opens a new engine, and PoCL takes 40 ms to find each of its programs in the cache again."""
    if request.path.parent.name not in ("engine", "library"):  # they test how programs are built and freed
        spare("clnet.engine.core.build_program", _build_once)


def _build_once(context, device, source, options):
    import pyopencl as cl

    from clnet.engine import programs, quirks

    if not quirks.is_pocl(device.platform):  # Intel's runtime will not give back a kernel's program
        return programs.build_program(context, device, source, options)
    # Here the workers share one device and so one queue. They need no copy each, which would compile anew.
    source = re.sub(r"\nconstant int clnet_twin_.*\n", "", source)
    if (key := (context, source, *options)) not in _built:
        _built[key] = programs.build_program(context, device, source, options)
        return _built[key]
    with programs.COMPILING:  # a kernel holds its arguments, so no two engines may share one
        return [
            each._replace(handle=cl.Kernel(each.handle.program, each.handle.function_name))
            for each in _built[key]
        ]


@pytest.fixture
def drawn_here(spare):
    """Spares a command's page the child process, which takes a second to load matplotlib."""

    def cannot_start(*arguments, **options):
        raise OSError

    spare("clnet.api.renderer.start_module", cannot_start)


@pytest.fixture
def without_pdf(spare, drawn_here):
    """It takes half of a figure's time, and other tests make it."""
    from clnet.report import figures

    export = figures._export
    spare(figures, "_export", lambda figure, ending: export(figure, ending) if ending == "svg" else b"")


@pytest.fixture
def blank_figures(spare, drawn_here):
    """For a test of a page's words. Each figure is filled, but is neither laid out nor painted."""
    spare("clnet.report.figures._export", lambda figure, ending: b"<svg></svg>")
