"""Viéville and Crahay's (κ, ν) rule, which lowers Σ‖aₕ‖² and keeps every margin at every step."""
