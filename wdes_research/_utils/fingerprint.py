"""A hash of what a plug-in does, so that an edited one is never taken for the old."""

import dis
import functools
import hashlib
import importlib
import inspect
import re
import site
import sys
import sysconfig
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from joblib.hashing import NumpyHasher

LIBRARIES = (
    *(sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")),
    *site.getsitepackages(),
    site.getusersitepackages(),
)
# Names by which code reaches files, the environment or other code that only a run would show.
UNSEEN = re.compile(
    r"eval|exec|globals|__import__|import_module|environ|getenv|urlopen|"
    r"(im)?read(_\w+|lines?)?|load|loadtxt|loadmat|genfromtxt|fromfile|memmap"
)
WRITING = {"write", "writelines", "print", "dump"}
LOCKS = (type(threading.Lock()), type(threading.RLock()))


def is_library(name: str | None) -> bool:
    """Whether a module is installed, as opposed to the user's own."""
    if name == "__main__":  # under `python -m tool` its file is the tool's, not the user's
        return False
    if name and name.partition(".")[0] in ("wdes_research", *sys.builtin_module_names):
        return True
    module = sys.modules.get(name or "")
    places = [
        getattr(module, "__file__", None),
        *getattr(module, "__dict__", {}).get("__path__", ()),
    ]
    return any(str(place).startswith(LIBRARIES) for place in places)


def _with_inner(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_inner(constant)


def _imports(function: FunctionType) -> Iterator[str]:
    """The modules that the import statements inside a function may name."""
    for code in _with_inner(function.__code__):
        steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
        for n, step in enumerate(steps):
            if step.opname == "IMPORT_NAME":
                level, members = steps[n - 2].argval, steps[n - 1].argval
                name = resolve_name(
                    "." * level + step.argval, function.__globals__.get("__package__")
                )
                yield from (name.partition(".")[0], name)
                yield from (f"{name}.{member}" for member in members or ())


class _Hasher(NumpyHasher):
    """joblib's hash, but a user's code inside a library's object counts by its content."""

    def __init__(self, describe: Callable[[Any], Any]) -> None:
        super().__init__()
        self._describe = describe

    def persistent_id(self, value: Any) -> str | None:
        code = isinstance(value, FunctionType | type) and not is_library(value.__module__)
        wraps = callable(value) and not isinstance(value, FunctionType | type)
        special = isinstance(value, (ModuleType, *LOCKS)) or (
            wraps and hasattr(value, "__wrapped__")
        )
        return repr(self._describe(value)) if code or special else None


class Fingerprint:
    """The hash of values and functions: their code, and the helpers and values that it names.

    `modules` holds the user's modules that were met, and `unseen` says what could not be followed.
    An object can say what stands for it with a `__fingerprint__` method.
    """

    def __init__(self, value: Any) -> None:
        self.modules: dict[str, ModuleType] = {}
        self.unseen: list[str] = []
        self._open: set[int] = set()
        self._done: dict[int, tuple[Any, str]] = {}  # with the value, so that its id stays its own
        self.digest = hashlib.sha256(repr(self._describe(value)).encode()).hexdigest()

    def _describe(self, value: Any) -> Any:
        """Plain values that stand for `value`, the same in every process."""
        if value is None or isinstance(value, str | bytes | int | float):
            return value
        if id(value) in self._open:
            return "again"
        if id(value) not in self._done:  # or every path to a shared helper would be followed
            self._open.add(id(value))
            content = repr(self._content(value)).encode(errors="surrogatepass")
            self._open.remove(id(value))
            self._done[id(value)] = value, hashlib.sha256(content).hexdigest()
        return self._done[id(value)][1]

    def _content(self, value: Any) -> Any:
        inner = self._describe
        if hasattr(type(value), "__fingerprint__"):
            return inner(value.__fingerprint__())
        if isinstance(value, Code):
            return self._body(value.function)
        if isinstance(value, Mapping):
            return sorted(([inner(k), inner(v)] for k, v in value.items()), key=repr)
        if isinstance(value, set | frozenset):
            return sorted(map(inner, value), key=repr)
        if isinstance(value, list | tuple):
            return [inner(item) for item in value]
        if isinstance(value, CodeType):  # without its file and lines, which a notebook changes
            return [value.co_code, value.co_names, inner(value.co_consts)]
        if isinstance(value, functools.partial):
            return [inner(value.func), inner(value.args), inner(value.keywords)]
        if isinstance(value, ModuleType):
            return self._module(value)
        if inspect.ismethod(value):
            return [inner(value.__func__), inner(value.__self__)]
        if isinstance(value, property | functools.cached_property):
            return inner(value.fget if isinstance(value, property) else value.func)
        value = getattr(value, "py_func", value)
        if isinstance(value, FunctionType | type):
            if is_library(value.__module__) and "<locals>" not in value.__qualname__:
                return self._installed(value)
            return self._body(value)
        return self._object(value)

    def _object(self, value: Any) -> Any:
        kind, state = type(value), getattr(value, "__dict__", None)
        if state is not None and not is_library(kind.__module__):
            slots = {n: getattr(value, n, None) for n in getattr(kind, "__slots__", ())}
            return [self._describe(kind), self._describe({**slots, **state})]
        if hasattr(value, "__wrapped__"):  # as by functools.cache, np.vectorize or staticmethod
            settings = {k: v for k, v in (state or {}).items() if not k.startswith("_")}
            return [kind.__qualname__, self._describe([value.__wrapped__, settings])]
        try:
            return _Hasher(self._describe).hash(value)
        except Exception:  # pickling fails in many ways
            if not isinstance(value, LOCKS):
                self.unseen.append(f"an object of the type {kind.__qualname__}")
            return kind.__qualname__

    def _installed(self, value: Any) -> str:
        """A library's function, known by its name; and by its version, unless that is ours."""
        package = value.__module__.partition(".")[0]
        version = vars(sys.modules.get(package, sys)).get("__version__", "")
        return f"{value.__module__}.{value.__qualname__}" + f" {version}".rstrip()

    def _meet(self, name: str | None) -> None:
        while name and name in sys.modules and name != "__main__" and not is_library(name):
            self.modules[name] = sys.modules[name]
            name = name.rpartition(".")[0]

    def _module(self, module: ModuleType) -> Any:
        self._meet(module.__name__)
        file = Path(getattr(module, "__file__", None) or "")
        is_users = file.is_file() and not is_library(module.__name__)
        return [
            module.__name__,
            hashlib.sha256(file.read_bytes()).hexdigest() if is_users else None,
        ]

    def _imported(self, function: FunctionType) -> dict[str, ModuleType]:
        """The user's modules that a function imports as it runs. They are imported now."""
        attributes = {}
        with suppress(ImportError):
            for name in _imports(function):
                with suppress(Exception):  # no module, or a broken one, which the run will report
                    top = name.partition(".")[0]
                    spec = None if top in sys.modules else find_spec(top)
                    if not (is_library(top) or str(spec and spec.origin).startswith(LIBRARIES)):
                        attributes[name] = importlib.import_module(name)
        return attributes

    def _body(self, value: Any) -> Any:
        self._meet(getattr(value, "__module__", None))
        if isinstance(value, type):
            state_of = {
                name: member
                for name, member in vars(value).items()
                if callable(member) or not re.fullmatch(r"__\w+__|_abc_impl", name)
                if not inspect.ismemberdescriptor(member)
            }
            return [self._describe(state_of), self._describe(value.__bases__)]
        if not isinstance(value, FunctionType):
            return self._describe(value)
        names = [name for code in _with_inner(value.__code__) for name in code.co_names]
        used = {name: value.__globals__[name] for name in names if name in value.__globals__}
        cells = []
        for cell in value.__closure__ or ():
            with suppress(ValueError):  # a variable that has no value yet
                cells.append(cell.cell_contents)
        if not is_library(value.__globals__.get("__name__")):
            used |= self._imported(value)
            self.unseen += filter(UNSEEN.fullmatch, names)
            if "open" in names and WRITING.isdisjoint(names):
                self.unseen.append("open")
        defaults = [value.__defaults__, value.__kwdefaults__]
        used |= _members([*used.values(), *cells, *(defaults[0] or ())], names)
        attributes = [vars(value)] if vars(value) else []
        return self._describe([value.__code__, *defaults, cells, used, *attributes])


def _members(values: list[Any], names: list[str]) -> dict[str, Any]:
    """What code with these names may take from those of the values that are the user's modules."""
    reached: dict[str, Any] = {}
    dynamic = not {"getattr", "vars", "__dict__"}.isdisjoint(names)
    for module in values:
        is_users = isinstance(module, ModuleType) and not is_library(module.__name__)
        if is_users and (key := f"{module.__name__}.") not in reached:
            wanted = [n for n in vars(module) if not n.startswith("__")] if dynamic else names
            reached[key] = {name: vars(module)[name] for name in wanted if name in vars(module)}
            values += reached[key].values()
    return reached


@functools.cache
def package_digest() -> str:
    """Of this package's own source, so that editing a built-in makes new runs."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    texts = (file.read_bytes().replace(b"\r\n", b"\n") for file in files)
    return hashlib.sha256(b"".join(texts)).hexdigest()


class Code:
    """Marks a function that counts by its code even if it is part of an installed package."""

    def __init__(self, function: Any) -> None:
        self.function = function


def fingerprint(value: Any) -> str:
    """The digest of a value's `Fingerprint`."""
    return Fingerprint(value).digest
