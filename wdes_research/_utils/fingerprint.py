"""A hash of what a plug-in does, so that an edited one is never taken for the old.

An object is taken apart as pickle would do it. A user's function counts by its instructions and by
all that it names. What cannot be followed is reported, and the caller then runs the plug-in again.
"""

import ast
import copyreg
import dis
import functools
import hashlib
import importlib
import inspect
import pickle
import re
import site
import sys
import sysconfig
import threading
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

PACKAGE = Path(__file__).parents[1]
# The parts of this package that cannot change a run. All others are hashed, including any new one.
# The readers and the search for look-alikes are listed because their results are hashed instead,
# as a part of the problem.
CANNOT_CHANGE_A_RUN = re.compile(
    r"(cli|plot|scores)/|studies/(?!workers\.py)|"
    r"data/(exporters|labels|pixels|published|readers)/|leakage/lookalikes/|"
    r"results/(audit|stored|summary|table|wording)\.py|_utils/(cache|cluster|files|progress)\.py|"
    r"(__main__|auditing|crossval|datasets|duplicates|errors|exporting|testing|version)\.py"
)
LIBRARIES = (
    *(sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")),
    *site.getsitepackages(),
    site.getusersitepackages(),
)
# Names by which code reaches files, the environment or other code that only a run would show.
UNSEEN = re.compile(
    r"eval|exec|globals|__import__|__doc__|import_module|environ|getenv|argv|urlopen|"
    r"(im)?read(_\w+|lines?)?|load|loadtxt|loadmat|genfromtxt|fromfile|memmap"
)
WRITING = {"write", "writelines", "print", "dump"}
LOCKS = (type(threading.Lock()), type(threading.RLock()))
ATOMS = (type(None), bool, int, float, complex, str, bytes)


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


def _nested_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested_code(constant)


@functools.lru_cache(4096)
def _instructions(code: CodeType) -> list[dis.Instruction]:
    return [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]


def _imports(function: FunctionType) -> Iterator[str]:
    """The modules that the import statements inside a function may name."""
    package = function.__globals__.get("__package__")
    for code in _nested_code(function.__code__):
        steps = _instructions(code)
        for position, step in enumerate(steps):
            if step.opname == "IMPORT_NAME":
                # The two instructions before it load the number of leading dots, and the names.
                level = steps[position - 2].argval
                members = steps[position - 1].argval or ()
                name = resolve_name("." * level + step.argval, package)
                yield from (name.partition(".")[0], name)
                yield from (f"{name}.{member}" for member in members)


def _imported(function: FunctionType) -> dict[str, ModuleType]:
    """The user's modules that a function imports as it runs. They are imported now."""
    modules = {}
    with suppress(ImportError):
        for name in _imports(function):
            with suppress(Exception):  # no module, or a broken one, which the run will report
                top = name.partition(".")[0]
                spec = None if top in sys.modules else find_spec(top)
                is_installed = spec is not None and str(spec.origin).startswith(LIBRARIES)
                if not (is_library(top) or is_installed):
                    modules[name] = importlib.import_module(name)
    return modules


def _members(values: list[Any], names: list[str]) -> dict[str, Any]:
    """The members of the user's modules among `values` that code with these names can reach.

    Code that looks names up as it runs can reach every member.
    """
    reached: dict[str, Any] = {}
    is_dynamic = not {"getattr", "vars", "__dict__"}.isdisjoint(names)
    for module in values:  # the list grows, since a member may be a module too
        if not isinstance(module, ModuleType) or is_library(module.__name__):
            continue
        key = f"{module.__name__}."
        if key in reached:
            continue
        members = vars(module)
        wanted = [name for name in members if not name.startswith("__")] if is_dynamic else names
        reached[key] = {name: members[name] for name in wanted if name in members}
        values += reached[key].values()
    return reached


def _version(module: str) -> str:
    package = sys.modules.get(module.partition(".")[0], sys)
    return str(vars(package).get("__version__", ""))


def _reduced(value: Any) -> Any:
    """What pickle would store of an object: how it is built, its state and its items."""
    reduce = copyreg.dispatch_table.get(type(value))
    parts = reduce(value) if reduce else value.__reduce_ex__(4)
    if isinstance(parts, str):  # a constant, such as a compiled function, that has only its name
        module_name = pickle.whichmodule(value, parts)  # type: ignore[attr-defined]
        if not is_library(module_name):
            raise pickle.PicklingError(parts)
        return [pickle.dumps(value, 4), _version(module_name)]
    return [type(value), *(list(part) if isinstance(part, Iterator) else part for part in parts)]


class Code:
    """Marks a function that counts by its code even if it is part of an installed package."""

    def __init__(self, function: Any) -> None:
        self.function = function


class Fingerprint:
    """The hash of values and functions: their code, and the helpers and values that it names.

    `modules` holds the user's modules that were met, and `unseen` says what could not be followed.
    An object can say what stands for it with a `__fingerprint__` method.
    """

    def __init__(self, value: Any) -> None:
        self.modules: dict[str, ModuleType] = {}
        self.unseen: list[str] = []
        self._in_progress: dict[int, int] = {}  # the depth of each object that is being taken apart
        # Each finished object is kept with its digest, so that no other object can take its id.
        self._done: dict[int, tuple[Any, str]] = {}
        self.digest = hashlib.sha256(repr(self._describe(value)).encode()).hexdigest()

    def _describe(self, value: Any) -> Any:
        """A plain value that stands for `value`, the same in every process."""
        if type(value) is bytes:
            return hashlib.sha256(value).digest()
        if type(value) in ATOMS:
            return value
        if id(value) in self._in_progress:
            return ["cycle", len(self._in_progress) - self._in_progress[id(value)]]
        # A helper that many functions share is taken apart only once.
        if id(value) not in self._done:
            self._in_progress[id(value)] = len(self._in_progress)
            try:
                content = repr(self._content(value)).encode(errors="surrogatepass")
            finally:
                del self._in_progress[id(value)]
            self._done[id(value)] = value, hashlib.sha256(content).hexdigest()
        return self._done[id(value)][1]

    def _content(self, value: Any) -> Any:
        describe = self._describe
        kind = type(value)
        if hasattr(kind, "__fingerprint__"):
            return describe(value.__fingerprint__())
        if kind in (list, tuple):
            return [kind.__name__, *map(describe, value)]
        if kind in (dict, MappingProxyType):  # in its order, which code can see
            return ["dict", *([describe(key), describe(item)] for key, item in value.items())]
        if kind in (set, frozenset):
            return ["set", *sorted(map(describe, value), key=repr)]
        if kind is Code:
            return self._body(value.function)
        if kind is CodeType:
            return self._code(value)
        if isinstance(value, ModuleType):
            return self._module(value)
        if inspect.ismethod(value):
            return describe([value.__func__, value.__self__])
        if isinstance(value, property | functools.cached_property):
            return describe(value.fget if isinstance(value, property) else value.func)
        value = getattr(value, "py_func", value)  # the function behind one that Numba compiles
        if not isinstance(value, FunctionType | type):
            return self._object(value)
        if is_library(value.__module__) and "<locals>" not in value.__qualname__:
            return [value.__module__, value.__qualname__, _version(value.__module__)]
        return self._body(value)

    def _code(self, code: CodeType) -> Any:
        """What a code object does, without its docstring.

        Its file and its line numbers are left out too, since a notebook changes them.
        """
        steps = [[step.opname, self._describe(step.argval)] for step in _instructions(code)]
        return [code.co_argcount, code.co_varnames, code.co_exceptiontable, steps]

    def _object(self, value: Any) -> Any:
        kind = type(value)
        state = getattr(value, "__dict__", {})
        is_installed = is_library(str(kind.__module__))
        if isinstance(value, LOCKS):
            return "lock"
        # A wrapper as functools.cache, np.vectorize or staticmethod make it.
        if is_installed and hasattr(value, "__wrapped__"):
            settings = {name: item for name, item in state.items() if not name.startswith("_")}
            return self._describe([kind, value.__wrapped__, settings])
        try:
            # A user's class may keep some of its state from pickle, and a run still sees that.
            return self._describe([_reduced(value), None if is_installed else state])
        except Exception:  # pickling fails in many ways
            self.unseen.append(f"an object of the type {kind.__qualname__}")
            return kind.__qualname__

    def _note_module(self, name: str | None) -> None:
        """Add a module and its parent packages to `modules`, as far as they are the user's."""
        while name and name in sys.modules and name != "__main__" and not is_library(name):
            self.modules[name] = sys.modules[name]
            name = name.rpartition(".")[0]

    def _module(self, module: ModuleType) -> Any:
        self._note_module(module.__name__)
        file = Path(getattr(module, "__file__", None) or "")
        if file.is_file() and not is_library(module.__name__):
            return [module.__name__, self._describe(file.read_bytes())]
        return [module.__name__, _version(module.__name__)]

    def _body(self, value: Any) -> Any:
        """What stands for a class or a function that counts by its code."""
        self._note_module(getattr(value, "__module__", None))
        if isinstance(value, type):
            return self._class(value)
        if isinstance(value, FunctionType):
            return self._function(value)
        return self._describe(value)

    def _class(self, value: type) -> Any:
        members = {
            name: member
            for name, member in vars(value).items()
            if callable(member) or not re.fullmatch(r"__\w+__|_abc_impl", name)
            if not inspect.ismemberdescriptor(member)
        }
        return self._describe([members, value.__bases__, type(value)])

    def _function(self, function: FunctionType) -> Any:
        """A function's code, with its defaults, its closure and the globals that it names."""
        names = [name for code in _nested_code(function.__code__) for name in code.co_names]
        used = {name: function.__globals__[name] for name in names if name in function.__globals__}
        cells = []
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # a variable that has no value yet
                cells.append(cell.cell_contents)
        if not is_library(function.__globals__.get("__name__")):
            used |= _imported(function)
            self.unseen += filter(UNSEEN.fullmatch, names)
            # A function that opens a file and writes nothing is taken to read it.
            if "open" in names and WRITING.isdisjoint(names):
                self.unseen.append("open")
        defaults = [*(function.__defaults__ or ()), function.__kwdefaults__]
        used |= _members([*used.values(), *cells, *defaults], names)
        return self._describe([function.__code__, defaults, cells, used, vars(function)])


def fingerprint(value: Any) -> str:
    """The digest of a value's `Fingerprint`."""
    return Fingerprint(value).digest


class _WithoutDocstrings(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.Expr | None:
        return None if isinstance(node.value, ast.Constant) else node

    def generic_visit(self, node: ast.AST) -> ast.AST:
        # An expression holds no statement, and most nodes are in expressions.
        return node if isinstance(node, ast.expr) else super().generic_visit(node)


@functools.cache
def package_digest(package: Path = PACKAGE) -> str:
    """A hash of this package's code that can change a run, without comments and docstrings."""
    digest = hashlib.sha256()
    for name in sorted(file.relative_to(package).as_posix() for file in package.rglob("*.py")):
        if not CANNOT_CHANGE_A_RUN.match(name):
            tree = ast.parse((package / name).read_bytes())
            digest.update(ast.dump(_WithoutDocstrings().visit(tree)).encode())
    return digest.hexdigest()
