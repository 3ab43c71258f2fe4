"""Learning from noisy labels without knowing the noise rates."""

__version__ = "0.1.0"


# Each package lists its names in `__init__.pyi`, and imports one when it is first used. This one
# puts off even reading that list, so that the command can catch Ctrl-C from its first moment.
def _attach() -> tuple:
    import lazy_loader

    return lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    get, _, names = _attach()
    globals()[name] = names if name == "__all__" else get(name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *_attach()[2]})
