"""Frames of liquid water, labelled by a toy potential, in DeePMD-kit's npy layout."""

from __future__ import annotations

from pathlib import Path

import numpy as np

VOLUME = 29.915  # Å³ a molecule at 1 g/cm³
BOND = 0.9572  # Å
ANGLE = np.radians(104.52)
STIFFNESS = 20.0  # eV/Å², of the O-H bonds
REPULSION = 1.0  # eV, between any two atoms at no distance
REACH = 3.0  # Å, where the repulsion ends: under half of the smallest box


def lattice(side: int, rng: np.random.Generator) -> tuple[np.ndarray, float]:
    """Return side³ jittered, randomly turned molecules as (O, H, H) rows, and the box's edge."""
    spacing = VOLUME ** (1 / 3)
    sites = (np.indices((side,) * 3).reshape(3, -1).T + 0.5) * spacing
    shape = BOND * np.array([[0, 0, 0], [1, 0, 0], [np.cos(ANGLE), np.sin(ANGLE), 0]])
    turns = np.linalg.qr(rng.normal(size=(len(sites), 3, 3)))[0]
    molecules = shape @ turns + rng.normal(sites, 0.1)[:, None]
    return rng.normal(molecules, 0.02).reshape(-1, 3), side * spacing


def label(atoms: np.ndarray, edge: float) -> tuple[float, np.ndarray]:
    """Return the energy and its exact forces: harmonic bonds plus a soft periodic repulsion."""
    offset = atoms[:, None] - atoms[None]
    offset -= edge * np.round(offset / edge)
    distance = np.linalg.norm(offset, axis=-1)
    np.fill_diagonal(distance, REACH)

    molecule, place = np.divmod(np.arange(len(atoms)), 3)
    oxygen = place == 0
    bonded = (molecule[:, None] == molecule) & (oxygen[:, None] != oxygen)
    stretch = np.where(bonded, distance - BOND, 0)
    overlap = np.maximum(1 - distance / REACH, 0)

    energy = STIFFNESS * stretch**2 + REPULSION * overlap**3
    slope = 2 * STIFFNESS * stretch - 3 * REPULSION * overlap**2 / REACH
    return float(energy.sum() / 2), -((slope / distance)[..., None] * offset).sum(axis=1)


def write(folder: Path, side: int, frames: int = 20, seed: int = 0) -> None:
    """Write one DeePMD system of side³ molecules."""
    if side < 2:
        raise ValueError(f"side is {side}: the potential needs a box of 2 molecules a side or more")
    rng = np.random.default_rng(seed)
    columns: dict[str, list] = {"coord": [], "box": [], "energy": [], "force": []}
    for _ in range(frames):
        atoms, edge = lattice(side, rng)
        energy, force = label(atoms, edge)
        columns["coord"].append((atoms % edge).ravel())
        columns["box"].append((edge * np.eye(3)).ravel())
        columns["energy"].append(energy)
        columns["force"].append(force.ravel())

    (folder / "set.000").mkdir(parents=True, exist_ok=True)
    for name, rows in columns.items():
        np.save(folder / "set.000" / f"{name}.npy", np.array(rows))
    (folder / "type.raw").write_text("0\n1\n1\n" * side**3)
    (folder / "type_map.raw").write_text("O\nH\n")
