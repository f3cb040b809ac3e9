"""The paper's studies and OpenOOD's benchmark, rerun."""
