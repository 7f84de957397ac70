"""Hooks for the functions of a toolbox, which remain when the user registers those again."""

from functools import partial
from operator import attrgetter, getitem
from typing import Any

from deap.base import Toolbox

from deap_stop.options import Options
from deap_stop.repairs import Function
from deap_stop.tracking import Tracker
from pymoo_stop.utils.validation import InputError

_TRACKER_METHODS = {
    "map": "map_function",
    "evaluate": "evaluate",
    "population": "create_population",
    "select": "select_individuals",
    "mate": "vary_individuals",
    "mutate": "mutate_individual",
    "clone": "clone_individual",
    "generate": "generate",
    "update": "update",
}


class Hook(partial[Any]):
    """Calls a method of `tracker`, with the user's function `inner`, registered as `name`, as its first argument.

    It is a `partial` for the speed of its calls, and shows the attributes of the user's function.
    """

    __slots__ = ("inner", "name", "tracker")  # `Toolbox.register` and `functools.wraps` copy `__dict__`.
    name: str
    inner: Function
    tracker: Tracker

    func = property(attrgetter("inner.func"))  # `decorate` reads these three.
    args = property(attrgetter("inner.args"))
    keywords = property(attrgetter("inner.keywords"))

    @classmethod
    def from_function(cls, name: str, inner: Function, tracker: Tracker) -> Hook:
        """Return the hook for `inner`."""
        hook = cls(getattr(tracker, _TRACKER_METHODS[name]), inner)
        hook.name = name
        hook.inner = inner
        hook.tracker = tracker
        hook.__doc__ = inner.__doc__  # An instance attribute also keeps another `partial` from unwrapping the hook.
        return hook

    def __getattr__(self, name: str) -> Any:
        return getattr(self.inner, name)

    def __reduce__(self) -> tuple[Any, ...]:
        # A worker must get the user's function: it could only overwrite its own copy of an individual.
        self.tracker.has_escaped |= self.name == "evaluate"
        return getitem, ((self.inner,), 0)

    def get_objective(self, tracker: Tracker) -> Function | None:
        """Return the user's function if this is the hook of `tracker` for `evaluate`."""
        return self.inner if self.tracker is tracker and self.name == "evaluate" else None


def _resolve_alias(value: object) -> object:
    """Return what to register for `value`, which may be `evaluate` under another name.

    With further arguments it is another objective, whose calls are not part of the run.
    """
    if type(value) is not partial or not isinstance(value.func, Hook) or value.func.name != "evaluate":
        return value
    if not (value.args or value.keywords):
        return value.func
    alias = partial(value.func.inner, *value.args, **value.keywords)
    vars(alias).update(vars(value))
    return alias


class _Hooking:
    tracker: Tracker

    def __setattr__(self, name: str, value: object) -> None:
        super().__setattr__(name, _resolve_alias(value))
        if name in _TRACKER_METHODS:
            refresh_hooks(self)

    def __reduce__(self) -> tuple[Any, ...]:
        state = {name: get_user_function(value) for name, value in vars(self).items()}
        return _restore_toolbox, (type(self).__bases__[1], state)


def _restore_toolbox(kind: type, state: dict[str, object]) -> Toolbox:
    toolbox: Toolbox = object.__new__(kind)
    vars(toolbox).update(state)
    _install_hooks(toolbox)
    return toolbox


def _install_hooks(toolbox: Toolbox) -> None:
    toolbox.__class__ = type(type(toolbox).__name__, (_Hooking, type(toolbox)), {})
    refresh_hooks(toolbox)


def refresh_hooks(toolbox: Toolbox) -> None:
    """Put the hooks in if the tracker needs them, and take them out if not."""
    tracker = toolbox.tracker
    attributes = vars(toolbox)
    functions = {name: get_user_function(attributes[name]) for name in _TRACKER_METHODS if name in attributes}
    for name, function in functions.items():
        if tracker.functions.get(name) is not function:
            tracker.register(name, function)
    for name, function in functions.items():
        attributes[name] = Hook.from_function(name, function, tracker) if tracker.is_needed else function


def get_user_function(value: Any) -> Any:
    """Return the user's function behind a hook."""
    return value.inner if isinstance(value, Hook) else value


def check_toolbox(toolbox: object) -> None:
    """Refuse a first argument that is not a toolbox."""
    if not isinstance(toolbox, Toolbox):
        raise InputError(f"The first argument must be a deap.base.Toolbox; got {type(toolbox).__name__}")


def get_tracker(toolbox: Toolbox) -> Tracker:
    """Return the toolbox's tracker. The first call puts the hooks in."""
    check_toolbox(toolbox)
    if not isinstance(toolbox, _Hooking):
        toolbox.tracker = Tracker(Options())
        _install_hooks(toolbox)
    return toolbox.tracker


def configure_toolbox(toolbox: Toolbox, options: Options) -> None:
    """Change a toolbox's options, for the runs that begin from now on."""
    get_tracker(toolbox).set_options(options)
    refresh_hooks(toolbox)
