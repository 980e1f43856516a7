"""The matrix: pods down, nodes across, each cell read off the one evaluation."""
