"""Writes docs/op-types.md from the registry: `python -m tests.tf.op_type_table`."""

import textwrap
from pathlib import Path

from actorflow._tf import registry

PAGE = Path(__file__).parents[2] / "docs" / "op-types.md"
MARKER = "<!-- The rest is written by `python -m tests.tf.op_type_table`. -->"

# By the module that holds the lowering.
FAMILIES = {
    "Constants, casts, checks and printing": ["values", "printing"],
    "Math": ["arithmetic"],
    "Comparison and logic": ["comparison"],
    "Reductions": ["reductions"],
    "Shapes and ranges": ["shapes"],
    "Slicing, joining and padding": ["slicing"],
    "Gather and scatter": ["gathering"],
    "Segments and counts": ["segments"],
    "Searching": ["searching"],
    "Linear algebra": ["linear_algebra", "diagonals"],
    "Fourier transforms": ["spectral"],
    "Neural networks": ["convolution", "pooling", "nn", "nn_layout", "nn_recurrent", "losses"],
    "Images": ["image"],
    "Quantization": ["quantization"],
    "Random": ["sampling"],
    "Placeholders, variables, control flow and containers": [None],
}


def _listing(names):
    return textwrap.fill(", ".join(f"`{name}`" for name in sorted(names)), 110)


def page():
    """The page as it should be: its introduction as it is, and the lists made anew."""
    titles = {module: title for title, modules in FAMILIES.items() for module in modules}
    families, reasons = {title: [] for title in FAMILIES}, {}
    for name, op_type in registry.op_types().items():
        module = op_type.function and op_type.function.__module__.rpartition(".")[2]
        families[titles[module]].append(name)
    for name, reason in registry.refused_types().items():
        reasons.setdefault(reason, []).append(name)
    parts = [
        PAGE.read_text().partition(MARKER)[0] + MARKER,
        f"## The {len(registry.op_types())} supported types",
    ]
    parts += [f"### {title}\n\n{_listing(names)}" for title, names in families.items()]
    parts.append("## Refused on purpose")
    parts += [
        f"{reason[0].upper()}{reason[1:]}:\n{_listing(names)}" for reason, names in sorted(reasons.items())
    ]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
