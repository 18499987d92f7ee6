"""Sends sparksplit's own source along with each job, so that executors need not have it installed."""

from __future__ import annotations

import gc
import hashlib
import importlib.util
import json
import pickle
import sys
import zlib
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from typing import Any

_WORKER_PACKAGES = ("model", "sources", "counting", "scoring", "engines")


@cache
def _sources() -> bytes:
    root = files("sparksplit")
    modules = {"sparksplit": "", "sparksplit.version": (root / "version.py").read_text("utf-8")}
    for package in _WORKER_PACKAGES:
        for file in (root / package).iterdir():
            if file.name.endswith(".py"):
                name = f"sparksplit.{package}.{file.name[:-3]}".removesuffix(".__init__")
                modules[name] = file.read_text("utf-8")
    return zlib.compress(json.dumps(modules, sort_keys=True).encode())


def shipped(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """`function`, in a form that an executor unpickles with the standard library alone.

    Spark pickles nested functions and classes by value, so nothing below may refer to a name of this package.
    """
    sources, payload = _sources(), zlib.compress(pickle.dumps(function), 1)
    digest = hashlib.sha256(sources).hexdigest()
    loaded: list[Callable[[Any], Any]] = []

    def install() -> None:
        modules = json.loads(zlib.decompress(sources))

        class Importer:
            shipped_digest = digest

            def find_spec(self, name: str, *_: Any) -> Any:
                if name not in modules:
                    return None
                return importlib.util.spec_from_loader(name, self, is_package=name.count(".") < 2)  # type: ignore[arg-type]

            def create_module(self, spec: Any) -> None:
                return None

            def exec_module(self, module: Any) -> None:
                exec(compile(modules[module.__name__], f"<{module.__name__}>", "exec"), module.__dict__)

        # A reused worker may hold another version, whether installed or shipped.
        for name in [name for name in sys.modules if name.partition(".")[0] == "sparksplit"]:
            del sys.modules[name]
        sys.meta_path[:] = [Importer(), *(finder for finder in sys.meta_path if not hasattr(finder, "shipped_digest"))]

    def run(data):  # type: ignore[no-untyped-def]  # Spark would read annotations as the kind of UDF
        if not loaded:
            if not any(getattr(finder, "shipped_digest", None) == digest for finder in sys.meta_path):
                install()
                importlib.import_module("sparksplit.engines.udfs")
                gc.freeze()  # a worker collects garbage after every task; this spares it walking the libraries
            loaded.append(pickle.loads(zlib.decompress(payload)))
        return loaded[0](data)

    return run
