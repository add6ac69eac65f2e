"""Which source file uses which, in Rust, CUDA and Python."""

import ast
import re
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parents[2]

NOT_CODE = re.compile(r'//.*|r(#+)"[\s\S]*?"\1|\'"\'|"(?:\\[\s\S]|[^"\\])*"')
USE = re.compile(r"(pub(?:\([^)]*\))? )?\buse ([^;]+);")


def flatten(tree):
    """The paths of a `use`, such as `a::{b, c as d}`, each with the name that it gets."""
    paths, stack, path, alias = [], [[]], [], None
    for token in [*re.findall(r"as \w+|\w+|[{},*]", tree), ","]:
        if token == "{":
            stack.append(stack[-1] + path)
        elif token.startswith("as "):
            alias = token[3:]
            continue
        elif token not in ",}":
            path.append(token)
            continue
        elif path:
            whole = stack[-1] + (path if path != ["self"] else [])
            paths.append((alias or whole[-1], whole))
        if token == "}":
            stack.pop()
        path, alias = [], None
    return paths


@cache
def code_of(file):
    return NOT_CODE.sub("", file.read_text().partition("#[cfg(test)]\nmod tests")[0])


@cache
def names_in(file):
    return dict(pair for _, tree in USE.findall(code_of(file)) for pair in flatten(tree))


def is_root(file):
    return file.stem in ("lib", "main")


def child(file, name):
    if moved := re.search(rf'#\[path = "(.+)"\]\s*(?:pub\S* )?mod {name};', file.read_text()):
        return (file.parent / moved[1]).resolve()
    folder = file.parent if is_root(file) or file.stem == "mod" else file.with_suffix("")
    options = folder / f"{name}.rs", folder / name / "mod.rs"
    return next((own for own in options if own.exists() and own != file), None)


def parent(file):
    folder = file.parent.parent if file.stem == "mod" else file.parent
    options = *(folder / f"{stem}.rs" for stem in ("mod", "lib", "main")), folder.with_suffix(".rs")
    return next((own for own in options if own.exists() and not is_root(file)), file)


def owner(file, path):
    """The file that defines what `path` names in `file`, or None if another crate does."""
    first, *rest = path
    if first == "crate":
        while not is_root(file):
            file = parent(file)
    elif first == "super":
        file = parent(file)
    elif module := child(file, first):
        file = module
    elif (imported := names_in(file).get(first)) and imported != [first]:
        return owner(file, imported + rest) if imported[0] != first else None
    elif first != "self":
        return file if re.search(rf"\b{re.escape(first)}\b(?!::)", code_of(file)) else None
    return owner(file, rest) if rest and rest != ["*"] else file


def rust_uses(file):
    """The files that define what `file` names. Passing a name on with `pub use` is no use of it."""
    code, names = code_of(file), names_in(file)
    body = re.sub(r"pub\(in [^)]*\)|\bmod \w+;", "", USE.sub("", code))

    def is_module(name, path):
        end = owner(file, path)
        return end and end.stem in (name, "mod") and name.islower() and f"{name}::" in body

    private = [own for public, tree in USE.findall(code) if not public for own in flatten(tree)]
    paths = [path for name, path in private if not is_module(name, path)]
    paths += [[name] for name in names if re.search(rf"\b{re.escape(name)}\b(?!::)", body)]
    for path in (own.split("::") for own in re.findall(r"\w+(?:::\w+)+", body)):
        if path[0] in ("crate", "super", *names) or child(file, path[0]):
            paths.append(path)
    return {owner(file, path) for path in paths} - {None, file}


def cuda_uses(file):
    names = re.findall(r'#include "(.+)"', file.read_text())
    return {own for name in names for folder in file.parents[:4] if (own := folder / name).exists()}


def python_uses(file):
    modules = []
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.ImportFrom):
            modules += [node.module, *(f"{node.module}.{own.name}" for own in node.names)]
    paths = (ROOT / "python" / f"{module.replace('.', '/')}.py" for module in modules)
    return {path for path in paths if path.exists()}


def graph():
    rust = [*ROOT.glob("crates/*/src/**/*.rs"), *ROOT.glob("crates/*/tracer/**/*.rs")]
    uses = {file: rust_uses(file) for file in rust}
    uses |= {file: cuda_uses(file) for file in ROOT.glob("crates/*/kernels/**/*.cu*")}
    return uses | {file: python_uses(file) for file in ROOT.glob("python/**/*.py")}
