"""What is compared."""

from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = ROOT / "examples" / "kernels"

#: Each language's name, and its file in a program's folder.
LANGUAGES = {
    "python": ("Python", "__main__.py"),
    "rust": ("Rust", "main.rs"),
    "cuda": ("CUDA C++", "main.cu"),
}


@dataclass(frozen=True)
class Program:
    """A folder of examples/kernels."""

    name: str
    #: What its size counts.
    unit: str
    sizes: tuple[int, ...]
    #: The sizes whose energy is measured. Each takes a second a language.
    metered: tuple[int, ...]


#: A pass of this program at this size is one launch that has next to nothing to do.
ONE_LAUNCH = ("vector_add", 1)

PROGRAMS = (
    Program("vector_add", "items", (1, 10**4, 10**6, 10**7, 5 * 10**7), (1, 5 * 10**7)),
    Program("reduction", "items", (100, 10**4, 10**6, 10**7, 10**8), (10**8,)),
    Program("matrix_product", "rows", (10, 50, 200, 500, 1000, 2000), (2000,)),
    Program("particle_simulation", "particles along an edge", (4, 16, 32, 48, 80), (80,)),
)

#: Small enough for the emulated device. The last sizes need several blocks, and leave one unfilled.
QUICK_PROGRAMS = (
    Program("vector_add", "items", (1, 1000), (1,)),
    Program("reduction", "items", (100, 5000), ()),
    Program("matrix_product", "rows", (1, 37), ()),
    Program("particle_simulation", "particles along an edge", (4, 7), ()),
)
