"""Why a drain hangs, and the ways out."""
