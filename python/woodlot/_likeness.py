"""Metaclasses by which a subclass of woodlot's estimator passes for scikit-learn's class itself."""

from abc import ABCMeta
from functools import wraps
from types import FunctionType
from typing import Any

from woodlot._estimator import Estimator


class Exact(ABCMeta):
    """Goes by inheritance alone. ABCMeta would also ask each subclass, and a stand-in says yes."""

    __instancecheck__ = type.__instancecheck__
    __subclasscheck__ = type.__subclasscheck__


class LikeOriginal(Exact):
    """Makes a stand-in pass for its original wherever a program uses the class itself."""

    _original: Any

    def __new__(cls, name: str, bases: tuple[type, ...], body: dict[str, Any], **rest: Any) -> Any:
        if not any(isinstance(own, cls) for own in bases):
            return super().__new__(cls, name, bases, body, **rest)
        # A subclass may rely on any private part, so it is one of the original.
        originals = (own._original if isinstance(own, cls) else own for own in bases)
        return type(name, tuple(originals), body, **rest)

    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, cls._original)

    def __subclasscheck__(cls, subclass: type) -> bool:
        return any(own is cls._original for own in getattr(subclass, "__mro__", ()))

    def __eq__(cls, other: object) -> bool:
        """Tools such as skl2onnx keep a dict by class."""
        return other is cls or other is cls._original

    def __hash__(cls) -> int:
        return hash(cls._original)

    def __getattribute__(cls, name: str) -> Any:
        """Serves a subclass that calls `RandomForestClassifier.fit(self, X, y)`."""
        found = super().__getattribute__(name)
        if not isinstance(found, FunctionType) or found.__code__.co_varnames[:1] != ("self",):
            return found

        @wraps(found)
        def either(self: Any, *args: Any, **kwargs: Any) -> Any:
            method = found if isinstance(self, Estimator) else getattr(cls._original, name)
            return method(self, *args, **kwargs)

        return either
